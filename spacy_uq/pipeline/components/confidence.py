"""`uq_confidence`: scores for another component, whose predictions it leaves alone."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc

from ...core.calibration.fitted import Calibration
from ...core.predictions import KINDS, Task
from ..annotation.answering import annotate_docs
from ..annotation.writing import Destination
from ..sources.readers.custom_cats import CustomCatsReader
from ..sources.readers.custom_spans import CustomSpansReader
from ..sources.readers.protocol import ComponentReader, StockReader, group_in
from ..sources.readers.stock_ner import StockNerReader
from ..sources.readers.stock_spancat import StockSpancatReader
from ..sources.readers.stock_tagger import StockTaggerReader
from ..sources.readers.stock_textcat import StockTextcatReader
from ..sources.validity.fingerprint import Fingerprint
from .saved_parts import Parts
from .untrained import UntrainedSource

_STOCK_READERS = (StockNerReader, StockTextcatReader, StockTaggerReader, StockSpancatReader)
_CUSTOM_READERS: dict[str, type[CustomCatsReader | CustomSpansReader]] = {
    "cats": CustomCatsReader,
    "multilabel": CustomCatsReader,
    "ents": CustomSpansReader,
}
_CHOICES = '"cats", "multilabel", "ents" or "spans:KEY"'


def stock_reader_for(pipe: object) -> type[StockReader] | None:
    """Find the reader for one of spaCy's own components, or None if the pipe is not one."""
    return next((reader for reader in _STOCK_READERS if reader.accepts(pipe)), None)


class Confidence(UntrainedSource):
    """Scores the predictions of an earlier component, through the reader that suits it."""

    def __init__(
        self,
        nlp: Language,
        name: str,
        component: str,
        spans_key: str | None,
        reads: str | None,
        labels: Sequence[str],
        probe: bool,
    ) -> None:
        if component not in nlp.component_names:
            raise ValueError(
                f"{name} scores a component that is already in the pipeline. Set component to one "
                f"of {nlp.component_names}, not {component!r}."
            )
        super().__init__(nlp, name)
        self.component, self.spans_key = component, spans_key
        self._reads, self._given_labels, self._probe = reads, labels, probe
        self._known_reader: ComponentReader | None = None
        if self.span_group is not None and spans_key is not None:
            raise ValueError(f"{component}'s spans are in a group already: leave spans_key out.")

    def _new_reader(self, pipe: Any) -> ComponentReader:
        if stock := stock_reader_for(pipe):
            reader = stock(pipe, self.host)
            if self._reads in (None, reader.reads):
                return reader
        if self._reads is None:
            raise ValueError(
                f"{self.component} is not a stock ner, spancat, tagger or textcat that {self.name} "
                f"can read. If it leaves scores on the Doc, set reads to {_CHOICES}."
            )
        custom = CustomSpansReader if group_in(self._reads) else _CUSTOM_READERS.get(self._reads)
        if custom is None:
            raise ValueError(f"{self.name}: reads must be {_CHOICES}, not {self._reads!r}.")
        return custom(pipe, self.host, self.component, self._reads, self._given_labels, self._probe)

    @property
    def reader(self) -> ComponentReader:
        """The reader of the scored component, which is looked up anew in case it was replaced."""
        components: dict[str, Any] = dict(self.host.nlp.components)
        order, pipe = list(components.values()), components.get(self.component)
        if pipe is None or (self in order and order.index(self) < order.index(pipe)):
            raise ValueError(f"{self.name} must come after a component named {self.component!r}.")
        if self._known_reader is None or self._known_reader.pipe is not pipe:
            self._known_reader = self._new_reader(pipe)
        return self._known_reader

    @property
    def filed_under(self) -> str:
        return self.component

    @property
    def task(self) -> Task:
        return self.reader.task

    @property
    def span_group(self) -> str | None:
        return group_in(self.reader.reads)

    @property
    def hide_labels(self) -> bool:
        """Whether spaCy should skip these labels when it lists those of the pipeline.

        spaCy lists them while it loads or rearranges a pipeline. Finding a custom component's
        labels may mean running it, and it cannot run yet.
        """
        return self._reads is not None or self.component not in self.host.nlp.component_names

    @property
    def labels(self) -> Sequence[str]:  # type: ignore[override]
        return self._labels_under(self.calibration.current())

    def _labels_under(self, calibration: Calibration | None) -> Sequence[str]:
        return self.reader.labels if calibration is None else calibration.labels

    def fingerprint(self) -> Fingerprint:
        return self.reader.fingerprint()

    def annotate(self, docs: Sequence[Doc]) -> None:
        reader = self.reader
        self.host.note_docs(docs[0].vocab)
        if self.component in self.host.running.disabled:
            return
        labels = self._labels_under(calibration := self.calibration.current())
        scores = self.predict(ready := reader.annotated(docs, labels), labels)
        where = Destination(self, scores[0].labels if scores else labels, spans_key=self.spans_key)
        annotate_docs(ready, scores, where, calibration)

    def predict(self, docs: Iterable[Doc], labels: Sequence[str] | None = None) -> list[Any]:
        reader = self.reader
        if KINDS[reader.task].pooled:
            self._warn_of_retokenising()
        return reader.score(list(docs), tuple(self.labels if labels is None else labels))

    def _warn_of_retokenising(self) -> None:
        nlp = self.host.nlp
        names = nlp.pipe_names
        if self.component in names and self.name in names:
            for name in names[names.index(self.component) + 1 : names.index(self.name)]:
                if nlp.get_pipe_meta(name).retokenizes:
                    warnings.warn(
                        f"{name} changes the tokens before {self.name} sees them, so entities "
                        f"lose their scores. Add {self.name} with after={self.component!r}.",
                        stacklevel=2,
                    )

    def _restore(self, parts: Parts) -> None:
        super()._restore(parts)
        self._known_reader = None  # The reader's cache describes the weights from before loading.
