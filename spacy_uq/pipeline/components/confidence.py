"""`uq_confidence`: scores for a stock component, whose predictions it leaves alone."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc

from ...core.predictions import KINDS, Task
from ...models.task import misses_its_encoder
from ..extensions.writing import Destination, write_scores
from ..sources.fingerprint import Fingerprint, WeightsChecksum
from ..sources.reader import Reader
from ..sources.stock_ner import StockNerReader
from ..sources.stock_textcat import StockTextcatReader
from ..storage.parts import Parts
from .untrained import UntrainedSource

_READERS: tuple[type[Reader], ...] = (StockNerReader, StockTextcatReader)


def reader_for(pipe: object) -> type[Reader] | None:
    return next((reader for reader in _READERS if reader.accepts(pipe)), None)


class StockConfidence(UntrainedSource):
    def __init__(self, nlp: Language, name: str, component: str, spans_key: str | None) -> None:
        stock = [other for other, pipe in nlp.components if reader_for(pipe)]
        if component not in stock:
            raise ValueError(
                f"{name} scores a stock ner, textcat or textcat_multilabel that is already in the "
                f"pipeline. Set component to one of {stock}, not {component!r}."
            )
        super().__init__(nlp, name)
        self.component, self.spans_key = component, spans_key
        self._checksum = WeightsChecksum(self.host)

    @property
    def _reader(self) -> Reader:
        """Looked up each time, since the component may have been replaced or moved."""
        components: dict[str, Any] = dict(self.host.nlp.components)
        order, pipe = list(components.values()), components.get(self.component)
        kind = reader_for(pipe)
        if kind is None or (self in order and order.index(self) < order.index(pipe)):
            raise ValueError(
                f"{self.name} must come after a stock component named {self.component!r}."
            )
        return kind(pipe, self.host)

    @property
    def filed_under(self) -> str:
        return self.component

    @property
    def task(self) -> Task:
        return self._reader.task

    @property
    def labels(self) -> Sequence[str]:  # type: ignore[override]
        if self.component not in self.host.nlp.component_names:
            return ()  # spaCy asks while a pipeline is being rearranged
        calibration = self.calibration.current()
        return self._reader.labels if calibration is None else calibration.labels

    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self._checksum.of(self._reader.models), {})

    def annotate(self, docs: Sequence[Doc]) -> None:
        reader, nlp = self._reader, self.host.nlp
        scored: Any = nlp.get_pipe(self.component)
        if not scored.labels:
            raise ValueError(
                f"{self.name} has nothing to score: train or initialize {self.component} first."
            )
        # There is nothing to score where the component or its encoder was switched off.
        first = next(filter(len, docs), None)
        if self.component in nlp.disabled or (first and misses_its_encoder(scored.model, first)):
            return
        self.host.vocab = docs[0].vocab
        ready = reader.annotated(docs, labels := self.labels)
        where = Destination(self.component, reader.task, labels, spans_key=self.spans_key)
        write_scores(ready, self.predict(ready), where, self.calibration.current())

    def predict(self, docs: Iterable[Doc]) -> list[Any]:
        reader = self._reader
        if KINDS[reader.task].pooled:
            self._warn_of_retokenising()
        return reader.score(list(docs), tuple(self.labels))

    def _warn_of_retokenising(self) -> None:
        nlp = self.host.nlp
        names = nlp.pipe_names
        if self.component in names and self.name in names:
            for name in names[names.index(self.component) : names.index(self.name)]:
                if nlp.get_pipe_meta(name).retokenizes:
                    warnings.warn(
                        f"{name} changes the tokens before {self.name} sees them, so entities "
                        f"lose their scores. Add {self.name} with after={self.component!r}.",
                        stacklevel=2,
                    )

    def _restore(self, parts: Parts) -> None:
        super()._restore(parts)
        self._checksum.forget()


@Language.factory(
    "uq_confidence",
    assigns=["doc._.uq"],
    default_config={"component": "ner", "spans_key": None},
)
def make_confidence(
    nlp: Language, name: str, component: str, spans_key: str | None
) -> StockConfidence:
    return StockConfidence(nlp, name, component, spans_key)
