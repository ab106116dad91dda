"""What a user is told about one prediction, once the calibration has been applied.

A result is stored on a Doc as a *record*: a plain dict, which `._.uq` shows and a `DocBin` can
save. Exported rows, and so Arrow's columns, are made from the results that are read back. To tell
users something new, add a field here, with its key in `to_record` and `_read_other_keys`.

The classes have slots, since one is made for every prediction. `super()` does not work in such a
dataclass, so their methods name the base class.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..stats.entropy import Measures, binary_entropy, entropy
from .hidden_spans import HiddenSpan
from .predictions import Answers, Predictions, Reason

Record = dict[str, Any]
Kind = TypeVar("Kind", bound="Result")
# The keys that every record has, in the order of the fields of a `Result`.
_common_values = itemgetter(
    "entropy", "aleatoric", "epistemic", "confidence", "calibrated", "label", "abstain"
)


class AnsweredBy(NamedTuple):
    """Which model gave the answer, for a source that holds several."""

    stage: str | None  # None for an empty Doc.
    failure: str | None  # Why the model that should have answered did not.


class AuditDraw(NamedTuple):
    calibration: str  # The calibration's id.
    drawn: bool  # Whether the random draw takes this text, even if the Doc abstains.


class Redactions(NamedTuple):
    spans: list[HiddenSpan] | None  # None if the promise to redact has been withdrawn.
    ruler_groups: Sequence[str] = ()  # The keys in `doc.spans` whose spans are hidden too.


@dataclass(slots=True)
class Result:
    """The result of an entity, and the fields that every other result has too."""

    entropy: float | None = None
    aleatoric: float | None = None
    epistemic: float | None = None
    confidence: float | None = None
    calibrated: bool = False
    label: str | None = None
    abstain: bool | None = None
    reason: Reason | None = None
    threshold: float | None = None
    answered_by: AnsweredBy | None = None

    def to_record(self) -> Record:
        record: Record = {
            "entropy": self.entropy,
            "aleatoric": self.aleatoric,
            "epistemic": self.epistemic,
            "confidence": self.confidence,
            "calibrated": self.calibrated,
            "abstain": self.abstain,
            "reason": self.reason,
            "threshold": self.threshold,
            "label": self.label,
        }
        if self.answered_by is not None:
            record["stage"], record["failure"] = self.answered_by
        return record

    @classmethod
    def from_record(cls: type[Kind], record: Record) -> Kind:
        result = cls(*_common_values(record))
        result._read_other_keys(record)
        return result

    def _read_other_keys(self, record: Record) -> None:
        # Docs of earlier releases lack these two.
        self.reason, self.threshold = record.get("reason"), record.get("threshold")
        if "stage" in record:
            self.answered_by = AnsweredBy(record["stage"], record["failure"])


@dataclass(slots=True)
class DocResult(Result):
    """The result of a whole Doc. For a recogniser or a tagger, it sums up the Doc's tokens."""

    audit: AuditDraw | None = None
    candidates: list[Record] | None = None  # Set under a promise of recall.
    redactions: Redactions | None = None  # Set once there has been a promise to redact.
    span_group: str | None = None  # The key in `doc.spans`, if the spans are not `doc.ents`.

    def to_record(self) -> Record:
        record = Result.to_record(self)
        if self.candidates is not None:
            record["candidates"] = self.candidates
        if self.redactions is not None:
            record["redactions"] = self.redactions.spans
            if self.redactions.ruler_groups:
                record["ruler_groups"] = self.redactions.ruler_groups
        if self.span_group is not None:
            record["span_group"] = self.span_group
        if self.audit is not None:
            record["calibration"], record["drawn"] = self.audit
        return record

    def _read_other_keys(self, record: Record) -> None:
        Result._read_other_keys(self, record)
        self.candidates, self.span_group = record.get("candidates"), record.get("span_group")
        if "redactions" in record:
            self.redactions = Redactions(record["redactions"], record.get("ruler_groups", ()))
        if "drawn" in record:
            self.audit = AuditDraw(record["calibration"], record["drawn"])


@dataclass(slots=True)
class TextResult(DocResult):
    """A classifier's result."""

    label_set: list[str] | None = None
    novelty: float | None = None

    def to_record(self) -> Record:
        record = DocResult.to_record(self)
        record["label_set"], record["novelty"] = self.label_set, self.novelty
        return record

    def _read_other_keys(self, record: Record) -> None:
        DocResult._read_other_keys(self, record)
        self.label_set, self.novelty = record["label_set"], record["novelty"]


@dataclass(slots=True)
class MultilabelResult(TextResult):
    """The result of a classifier that gives a text any number of labels."""

    labels: list[str] | None = None
    label_entropy: dict[str, float] | None = None
    label_scores: dict[str, float] | None = None  # Calibrated, even where `doc.cats` is not.

    def to_record(self) -> Record:
        record = TextResult.to_record(self)
        record["labels"], record["label_entropy"] = self.labels, self.label_entropy
        record["label_scores"] = self.label_scores
        return record

    def _read_other_keys(self, record: Record) -> None:
        TextResult._read_other_keys(self, record)
        self.labels, self.label_entropy = record["labels"], record["label_entropy"]
        self.label_scores = record.get("label_scores")  # Docs of earlier releases lack it.


def result_type(record: Record) -> type[DocResult]:
    """Tell which type of result a Doc's record holds.

    Saved Docs do not name the type, so it is recognised by a key that only that type writes. No
    other code should go by a record's keys.
    """
    if "label_entropy" in record:
        return MultilabelResult
    return TextResult if "novelty" in record else DocResult


def read_result(record: Record) -> DocResult:
    """Read a Doc's record back, as the type that it was written from."""
    return result_type(record).from_record(record)


def _likeliest_first(labels: Sequence[str], probs: NDArray, members: NDArray) -> list[list[str]]:
    """List the labels that `members` marks in each row, from the likeliest down."""
    sets: list[list[str]] = [[] for _ in probs]
    rows, columns = np.nonzero(members)
    order = np.argsort(-probs[rows, columns], kind="stable")
    for row, label in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        sets[row].append(labels[label])
    return sets


def calibrated_measures(measures: Measures, predictions: Predictions, answers: Answers) -> Measures:
    """Measure the entropy of a classifier's calibrated probabilities, which are those shown.

    The aleatoric and epistemic parts keep their shares of the total.
    """
    probs = measures.probs if answers.probs is None else answers.probs
    total = entropy(probs) if predictions.task == "textcat" else binary_entropy(probs).sum(axis=1)
    if measures.aleatoric is None or measures.epistemic is None:
        return Measures(probs, total, None, None)
    scale = total / np.maximum(measures.entropy, 1e-30)
    return Measures(probs, total, measures.aleatoric * scale, measures.epistemic * scale)


def text_results(
    predictions: Predictions, answers: Answers, measures: Measures | None
) -> list[TextResult]:
    """Build each text's result. `measures` is None if a text has one score, and no others."""
    labels, unknown = predictions.labels, [None] * len(answers)
    parts = (None, None, None) if measures is None else measures[1:]
    columns: list[list[Any]] = [
        *(unknown if part is None else part.tolist() for part in parts),
        answers.confidence.tolist(),
        answers.calibrated.tolist(),
        [labels[i] for i in predictions.label.tolist()],
        *answers.decisions(),
    ]
    kind = TextResult if answers.chosen is None else MultilabelResult
    results: list[Any] = list(map(kind, *columns))  # The columns are in the order of the fields.
    if answers.novelty is not None:
        for result, novelty in zip(results, answers.novelty.tolist(), strict=True):
            result.novelty = novelty
    if measures is not None and answers.label_set is not None:
        sets = _likeliest_first(labels, measures.probs, answers.label_set)
        for result, members in zip(results, sets, strict=True):
            result.label_set = members if result.calibrated else None
    if measures is not None and answers.chosen is not None:
        entropies = binary_entropy(measures.probs).tolist()
        for result, chosen, row in zip(results, answers.chosen, entropies, strict=True):
            result.labels = [labels[i] for i in np.flatnonzero(chosen).tolist()]
            result.label_entropy = dict(zip(labels, row, strict=True))
        for result, row in zip(results, measures.probs.tolist(), strict=True):
            result.label_scores = dict(zip(labels, row, strict=True))
    return results
