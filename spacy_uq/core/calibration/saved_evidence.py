"""The evidence behind a calibration, saved with it so that other levels need no data.

It holds scores, labels, character offsets and a hash of each text. It holds no text and no vector.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import evidence as judged
from .. import predictions as predicted
from ..evidence import Evidence, SpanEvidence
from ..predictions import ClassPredictions
from ..promises import REDACT, Recall
from ..rows import Rows
from ..saving import saved_as
from ..spans import Spans
from .novelty import Bank
from .request import Request

MAX_BYTES = 32_000_000
# These names, and the names of the tables' fields, are part of the saved format.
_TABLES: Mapping[str, type[Rows]] = {
    "docs": judged.Docs,
    "truths": judged.Truths,
    "true_spans": judged.TrueSpans,
    "marks": judged.Marks,
    "text_evidence": judged.TextEvidence,
    "label_set_evidence": judged.LabelSetEvidence,
    "tag_evidence": judged.TagEvidence,
    "span_evidence": judged.SpanEvidence,
    "text_predictions": predicted.TextPredictions,
    "fine_tuned_predictions": predicted.FineTunedPredictions,
    "label_set_predictions": predicted.LabelSetPredictions,
    "tag_predictions": predicted.TagPredictions,
    "span_predictions": predicted.SpanPredictions,
    "spans": Spans,
}
_TABLE_NAMES = {kind: name for name, kind in _TABLES.items()}


@saved_as("saved_labels")
@dataclass(frozen=True)
class _SavedLabels:
    """A column of label names. An array of Python strings could be saved only by pickling it."""

    names: Sequence[str]
    index: NDArray


@saved_as("saved_table")
@dataclass(frozen=True)
class _SavedTable:
    kind: str
    columns: dict[str, Any]


def _packed(value: Any) -> Any:
    if isinstance(value, Rows):
        columns = {field.name: _packed(getattr(value, field.name)) for field in fields(value)}
        return _SavedTable(_TABLE_NAMES[type(value)], columns)
    if isinstance(value, np.ndarray) and value.dtype == object:
        names, index = np.unique(value, return_inverse=True)
        return _SavedLabels(list(map(str, names)), index.astype(np.int32))
    return value


def _unpacked(value: Any) -> Any:
    if isinstance(value, _SavedTable):
        return _TABLES[value.kind](**{name: _unpacked(x) for name, x in value.columns.items()})
    if isinstance(value, _SavedLabels):
        return np.array(value.names, object)[value.index]
    return tuple(value) if isinstance(value, list) else value


def _size_in_bytes(value: Any) -> int:
    if isinstance(value, _SavedTable | _SavedLabels):
        value = vars(value)
    if isinstance(value, dict):
        return sum(map(_size_in_bytes, value.values()))
    return value.nbytes if isinstance(value, np.ndarray) else 0


def _needed_for_promises(evidence: Evidence, bank: Bank | None) -> Evidence:
    """Drop the entities' tokens, and replace each text's vector by its distance from the bank."""
    if isinstance(evidence, SpanEvidence):
        spans = replace(evidence.predictions, tokens=None, words=None)
        return replace(evidence, predictions=spans, tokens=None, annotated=None)
    texts = evidence.predictions
    if not isinstance(texts, ClassPredictions) or texts.features is None or bank is None:
        return evidence
    no_features = np.zeros((len(texts), 0), np.float32)
    texts = replace(texts, features=no_features, distance=bank.distance(texts))
    return replace(evidence, predictions=texts)


def _without_near_misses(evidence: Evidence) -> Evidence:
    assert isinstance(evidence, SpanEvidence)
    spans = replace(evidence.predictions, near_misses=None)
    return replace(evidence, predictions=spans, near_misses=None)


@saved_as("saved_evidence")
@dataclass(frozen=True)
class SavedEvidence:
    """What `fit_calibration` was given, as far as the calibration does not hold it already."""

    packed: _SavedTable
    packed_recurring: _SavedTable | None
    risk: float
    learning: float
    is_watched: bool = False
    labels_per_example: float = 1.0

    @classmethod
    def of(
        cls, evidence: Evidence, request: Request, bank: Bank | None, recurring: Evidence | None
    ) -> "SavedEvidence | None":
        """Return None if the evidence is too large, or could not be used without its vectors.

        A promise to redact rests on every word of the texts, so its evidence is never saved.
        """
        texts = evidence.predictions
        needs_bank = isinstance(texts, ClassPredictions) and texts.features is not None
        if REDACT in request.levels or (needs_bank and bank is None):
            return None
        packed, packed_recurring = (
            None if each is None else _packed(_needed_for_promises(each, bank))
            for each in (evidence, recurring)
        )
        assert packed is not None
        if _size_in_bytes(packed) + _size_in_bytes(packed_recurring) <= MAX_BYTES:
            asked = request.risk, request.learning, request.is_watched, request.labels_per_example
            return cls(packed, packed_recurring, *asked)
        if not isinstance(evidence, SpanEvidence) or evidence.near_misses is None:
            return None
        # Near misses can far outnumber the entities, and only a promise of recall needs them.
        recurring = None if recurring is None else _without_near_misses(recurring)
        return cls.of(_without_near_misses(evidence), request, bank, recurring)

    @property
    def evidence(self) -> Evidence:
        return _unpacked(self.packed)

    @property
    def recurring(self) -> Evidence | None:
        return _unpacked(self.packed_recurring)

    def lacks(self, promises: Collection[str]) -> str | None:
        """Name one of the promises that needs more than was saved, if there is one."""
        if REDACT in promises:
            return REDACT
        has_near_misses = self.packed.columns.get("near_misses") is not None
        return Recall.name if Recall.name in promises and not has_near_misses else None
