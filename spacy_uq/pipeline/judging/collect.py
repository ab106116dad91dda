"""Running a source over examples and judging it, a batch at a time, so that no Doc is kept."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example, validate_examples

from ...core.batching import batched
from ...core.calibration.fitted import Calibration
from ...core.copies import Outline, groups_of_outlines, text_hashes
from ...core.evidence import Docs, Evidence, customer_numbers, joined_evidence
from ...core.judge import Gold, judge
from ...core.predictions import ClassPredictions, Detail
from ...core.word_table import MAX_TOKENS
from ...stats.neighbours import unit
from ..sources.protocol import Scores, Source
from ..sources.redactor import predictions_of
from ..sources.upstream import run_before
from .gold import gold_reader

Item = TypeVar("Item", Doc, Example)
_TOKENS_A_BATCH, _DOCS_A_BATCH = 16_384, 1000
_DOCS_IN_FULL_PRECISION = 10_000
# A recogniser's token tags carry no promise, and this many are ample to calibrate them.
_TOKENS_KEPT = 1_000_000


def batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    """Group Docs or Examples so that only one batch of them need be held at a time."""
    return batched(items, len, _TOKENS_A_BATCH, _DOCS_A_BATCH)


def scores_of(nlp: Language, source: Source, docs: Iterable[Doc]) -> Iterator[Scores]:
    """Score copies of the Docs that are not empty, as the source would score them in `nlp`."""
    name = next(name for name, pipe in nlp.pipeline if pipe is source)  # type: ignore[comparison-overlap]
    for batch in batches(docs):
        yield from source.predict(run_before(nlp, name, batch))


def validated(examples: Iterable[Example], caller: str) -> Iterator[Example]:
    for example in examples:
        validate_examples([example], caller)
        yield example


def label_map_of(source: Source, given: Mapping[str, str] | None) -> dict[str, str]:
    """Keep the entries of `given` for this source's labels. None means its calibration's map."""
    if given is None:
        calibration = source.calibration.current()
        given = {} if calibration is None else calibration.label_map
    return {label: name for label, name in given.items() if label in source.labels}


def _in_the_annotated_text(example: Example) -> Example:
    """Predict on the annotated text if the two differ, since the offsets refer to that text."""
    if example.predicted.text == example.reference.text:
        return example
    return Example(example.reference, example.reference)


def _with_smaller_features(evidence: Evidence) -> Evidence:
    """Keep a classifier's features in half precision. They are large, and only give distances."""
    texts = evidence.predictions
    if not isinstance(texts, ClassPredictions) or texts.features is None:
        return evidence
    if texts.features.dtype == np.float16:
        return evidence
    return replace(evidence, predictions=replace(texts, features=unit(texts.features).astype("f2")))


@dataclass
class Collector:
    """Gathers one source's evidence. Examples that are empty or not annotated are skipped."""

    nlp: Language
    source: Source
    detail: Detail
    label_map: Mapping[str, str] = field(default_factory=dict)
    n_examples: int = 0  # This includes the skipped examples.
    n_tokens: int = 0
    only_predictions: bool = True  # Whether every annotation so far is a model's own prediction.
    # Columns of `Docs` that the caller knows, such as `customer`, with a row for each example.
    about_examples: Mapping[str, NDArray] = field(default_factory=dict)
    _parts: list[Evidence] = field(default_factory=list)
    _outlines: list[Outline] = field(default_factory=list)

    def judge(self, examples: Sequence[Example]) -> Iterator[Evidence]:
        """Yield the evidence of the next batch, without keeping it."""
        task, first = self.source.task, self.n_examples
        gold = gold_reader(task, self.source.span_group)
        self.n_examples += len(examples)
        positions = [i for i, example in enumerate(examples) if gold.can_judge(example)]
        usable = [examples[i] for i in positions]
        if self.only_predictions:
            self.only_predictions = all(gold.is_predicted(eg.reference) for eg in usable)
        if task == "ner":
            usable = list(map(_in_the_annotated_text, usable))
        done = 0
        for scores in scores_of(self.nlp, self.source, (example.predicted for example in usable)):
            some = slice(done, done := done + len(scores.docs))
            texts = [example.reference.text for example in usable[some]]
            self._outlines += map(Outline.of, texts)
            docs = replace(
                Docs.distinct(len(texts)),
                position=first + np.array(positions[some]),
                text_hash=text_hashes(texts),
                trained_on=self.source.trained_on(texts),
                profile=scores.profile(),
            )
            self.n_tokens += sum(map(len, scores.docs))
            yield self._judged(scores, gold.read(usable[some]), docs)

    def _judged(self, scores: Scores, gold: Gold, docs: Docs) -> Evidence:
        predictions = predictions_of(scores, self.detail, self.nlp, self.source)
        return judge(predictions, gold, docs, self.label_map)

    def add(self, examples: Sequence[Example]) -> None:
        if self.detail.words and self.n_tokens + sum(map(len, examples)) > MAX_TOKENS:
            raise ValueError(
                f"Redaction is calibrated or evaluated on at most {MAX_TOKENS:,} tokens. Pass a "
                f"random sample of about {self.n_examples:,} of these Docs, or fewer."
            )
        self._parts += self.judge(examples)
        if self.n_examples > _DOCS_IN_FULL_PRECISION:
            self._parts = list(map(_with_smaller_features, self._parts))
        if self.n_tokens > _TOKENS_KEPT:
            self.detail = replace(self.detail, tokens=False)

    def add_all(self, examples: Iterable[Example]) -> "Collector":
        for batch in batches(examples):
            self.add(batch)
        return self

    def evidence(self) -> Evidence | None:
        """Join all the evidence that was added. Returns None if no example could be judged."""
        if len(self._parts) > 1:
            self._parts = [joined_evidence(self._parts)]
        return self._with_all_known(self._parts[0]) if self._parts else None

    def _with_all_known(self, evidence: Evidence) -> Evidence:
        """Add what can be told only once every example is in, such as which are near-copies."""
        docs = evidence.docs
        columns = {name: column[docs.position] for name, column in self.about_examples.items()}
        columns["trained_on"] = docs.trained_on | columns.get("trained_on", False)
        docs = replace(docs, group=groups_of_outlines(self._outlines), **columns)
        return replace(evidence, docs=docs)

    def cascade_figures(self, evidence: Evidence) -> dict[str, Any] | None:
        """Return `evaluate`'s figures on what was sent on, if the source asks a second model."""
        return None

    def completed(self, calibration: Calibration, evidence: Evidence) -> Calibration:
        """Add to a new calibration what was learnt while its evidence was gathered."""
        skipped = self.n_examples - len(evidence.docs)
        return replace(calibration, summary={**calibration.summary, "skipped": skipped})


def set_customers(collectors: Iterable[Collector], groups: Iterable[Any] | None) -> None:
    """Tell the collectors the customer or thread of each example that they were given."""
    if groups is None:
        return
    customers = customer_numbers(groups)
    for collector in collectors:
        if len(customers) != (count := collector.n_examples):
            raise ValueError(
                f"groups has {len(customers)} items, for {count} examples. Give one for each."
            )
        collector.about_examples = {**collector.about_examples, "customer": customers}
