"""`uq_confidence`: scores for a stock component, whose predictions it leaves alone."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import srsly
from numpy.typing import NDArray
from spacy.attrs import LOWER
from spacy.language import Language
from spacy.pipeline import EntityRecognizer, MultiLabel_TextCategorizer, Pipe, TextCategorizer
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import minibatch
from thinc.api import Model, to_numpy

from ...models.task import misses_its_encoder
from ...stats.entropy import measure
from ..calibration.state import Calibration
from ..extensions.attributes import Writer, register_extensions
from ..extensions.write_texts import annotate_texts
from ..extensions.write_tokens import annotate_empty, annotate_entities
from ..judging import scorers
from ..sources.stock_ner import score_stock_ner, stable_layers, trained_labels
from ..sources.token_scores import TextScores
from ..sources.tokens import by_token_count
from ..storage.parts import FORMAT_VERSION, Parts, bytes_parts, disk_parts
from ..training.targets import Task

_WORD_FEATURES = 512


def task_of(pipe: object) -> Task | None:
    if isinstance(pipe, EntityRecognizer) and pipe.cfg.get("beam_width", 1) <= 1:
        return "ner"
    if isinstance(pipe, MultiLabel_TextCategorizer):
        return "textcat_multilabel"
    return "textcat" if isinstance(pipe, TextCategorizer) else None


def word_features(docs: Sequence[Doc]) -> NDArray:
    """Which words a text has, hashed with signs. A bag-of-words model has no dense features."""
    features = np.zeros((len(docs), _WORD_FEATURES), dtype=np.float32)
    for row, doc in zip(features, docs, strict=True):
        bucket = (np.unique(doc.to_array(LOWER)) % (2 * _WORD_FEATURES)).astype(int)
        np.add.at(row, bucket // 2, (2 * (bucket % 2) - 1) / np.sqrt(len(bucket)))
    return features


class StockConfidence(Pipe):
    def __init__(self, nlp: Language, name: str, component: str, spans_key: str | None) -> None:
        stock = [other for other, pipe in nlp.components if task_of(pipe)]
        if component not in stock:
            raise ValueError(
                f"{name} scores a stock ner, textcat or textcat_multilabel that is already in the "
                f"pipeline. Set component to one of {stock}, not {component!r}."
            )
        self.name, self.component, self.spans_key = name, component, spans_key
        self.calibration = Calibration(nlp)
        register_extensions()

    @property
    def _scored(self) -> Any:
        components: dict[str, Any] = dict(self.calibration.nlp.components)
        order = list(components.values())
        pipe = components.get(self.component)
        if not task_of(pipe) or (self in order and order.index(self) < order.index(pipe)):
            raise ValueError(
                f"{self.name} must come after a stock component named {self.component!r}."
            )
        return pipe

    @property
    def task(self) -> Task:
        return task_of(self._scored) or "textcat"

    @property
    def labels(self) -> Sequence[str]:  # type: ignore[override]
        if self.component not in self.calibration.nlp.component_names:
            return ()  # spaCy asks while a pipeline is being rearranged
        if fit := self.calibration.current(self):
            return fit["labels"]
        return trained_labels(self._scored) if self.task == "ner" else self._scored.labels

    @property
    def label_data(self) -> None:
        return None

    @property
    def scored_models(self) -> Sequence[Model]:
        return stable_layers(self._scored) if self.task == "ner" else [self._scored.model]

    def scoring_settings(self) -> dict[str, Any]:
        return {}

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]), doc)

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 128) -> Iterator[Doc]:
        for docs in minibatch(stream, size=batch_size):
            try:
                ready = self._annotated(docs)
                self.set_annotations(ready, self.predict(ready))
            except Exception as error:
                self.get_error_handler()(self.name, self, docs, error)
            else:
                yield from docs

    def _annotated(self, docs: Sequence[Doc]) -> list[Doc]:
        """There is nothing to score where the stock component or its encoder was switched off."""
        scored, nlp = self._scored, self.calibration.nlp
        if not scored.labels:
            raise ValueError(
                f"{self.name} has nothing to score: train or initialize {self.component} first."
            )
        first = next(filter(len, docs), None)
        if self.component in nlp.disabled or (first and misses_its_encoder(scored.model, first)):
            return []
        self.calibration.vocab = docs[0].vocab
        if self.task == "ner":
            return [doc for doc in docs if not len(doc) or doc.has_annotation("ENT_IOB")]
        labels = set(self.labels)
        ready = [doc for doc in docs if not len(doc) or doc.cats.keys() >= labels]
        if first and first.vocab is not nlp.vocab and first.cats.keys() >= labels:
            self._require_its_own_cats(first)
        return ready

    def _require_its_own_cats(self, doc: Doc) -> None:
        """Sourced into another pipeline, it cannot see which component stands before it."""
        own = to_numpy(self._scored.predict([doc]))[0]
        if not np.allclose(own, [doc.cats[label] for label in self._scored.labels], atol=1e-4):
            raise ValueError(
                f"{self.name} was made for another pipeline's {self.component}. Source that too, "
                "or add a new uq_confidence."
            )

    def _warn_of_retokenising(self) -> None:
        nlp = self.calibration.nlp
        names = nlp.pipe_names
        if self.component in names and self.name in names:
            for name in names[names.index(self.component) : names.index(self.name)]:
                if nlp.get_pipe_meta(name).retokenizes:
                    warnings.warn(
                        f"{name} changes the tokens before {self.name} sees them, so entities "
                        f"lose their scores. Add {self.name} with after={self.component!r}.",
                        stacklevel=2,
                    )

    def initialize(self, get_examples: Callable, *, nlp: Language | None = None) -> None:
        self.calibration.nlp = nlp or self.calibration.nlp

    def predict(self, docs: Iterable[Doc]) -> list[Any]:
        scored, labels = self._scored, self.labels
        if self.task == "ner":
            self._warn_of_retokenising()
            batches = by_token_count(docs, len(labels))
            return [score_stock_ner(scored, batch, labels) for batch in batches]
        return [self._score_texts(batch, labels) for batch in by_token_count(docs)]

    def _score_texts(self, docs: list[Doc], labels: Sequence[str]) -> TextScores:
        probs = np.array([[doc.cats[label] for label in labels] for doc in docs])
        measures = measure(probs[:, None], exclusive=self.task == "textcat")
        return TextScores(docs, measures, word_features(docs))

    def set_annotations(self, docs: Sequence[Doc], scores: list[Any]) -> None:
        fit, labels = self.calibration.current(self), self.labels
        if self.task == "ner":
            writer = Writer(self.component)
            for part in scores:
                annotate_entities(part, writer, labels, fit, self.spans_key)
            annotate_empty(docs, writer, fit, self.spans_key)
        else:
            exclusive = self.task == "textcat"
            annotate_texts(
                docs, scores, self.component, labels, fit, exclusive=exclusive, set_cats=False
            )

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        judge = scorers.entity_honesty if self.task == "ner" else scorers.text_honesty
        return judge(examples, self.component)

    def _parts(self) -> dict[str, bytes]:
        cfg = srsly.json_dumps({"format_version": FORMAT_VERSION}).encode()
        return {"cfg": cfg, "calibration": self.calibration.to_bytes()}

    def to_bytes(self, *, exclude: Sequence[str] = ()) -> bytes:
        return srsly.msgpack_dumps(self._parts())

    def to_disk(self, path: str | Path, *, exclude: Sequence[str] = ()) -> None:
        Path(path).mkdir(parents=True, exist_ok=True)
        for part, content in self._parts().items():
            (Path(path) / part).write_bytes(content)

    def from_bytes(self, bytes_data: bytes, *, exclude: Sequence[str] = ()) -> "StockConfidence":
        return self._restore(bytes_parts(bytes_data, self.name))

    def from_disk(self, path: str | Path, *, exclude: Sequence[str] = ()) -> "StockConfidence":
        return self._restore(disk_parts(Path(path)))

    def _restore(self, parts: Parts) -> "StockConfidence":
        parts.cfg()
        parts.load("calibration", self.calibration.from_bytes)
        return self


@Language.factory(
    "uq_confidence",
    assigns=["doc._.uq"],
    default_config={"component": "ner", "spans_key": None},
)
def make_confidence(
    nlp: Language, name: str, component: str, spans_key: str | None
) -> StockConfidence:
    return StockConfidence(nlp, name, component, spans_key)
