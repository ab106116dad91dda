"""The one place that says whether a prediction is right.

Spans and tags are matched by character offset, so it does not matter how either side was cut
into tokens.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..stats import biluo
from ..stats.guarantees import NEVER
from ..stats.overlaps import overlapped_range
from .evidence import (
    Annotated,
    Docs,
    Evidence,
    LabelSetEvidence,
    Marks,
    SpanEvidence,
    TagEvidence,
    TextEvidence,
    TrueSpans,
    Truths,
    highest_by_name,
)
from .predictions import (
    LabelSetPredictions,
    PlacedPredictions,
    Predictions,
    ScoredAnswers,
    SpanPredictions,
    TagPredictions,
    TextPredictions,
)
from .rows import Rows
from .spans import Spans
from .word_table import WordTable

# Each Doc's character offsets are shifted by a multiple of this, so that one search covers a whole
# batch.
_DOC_STRIDE = 2**32


@dataclass(frozen=True, kw_only=True, eq=False)
class GoldLabels(Rows):
    """A row for each label that the annotation of a text mentions."""

    name: NDArray
    value: NDArray  # 1 for true and 0 for false, or a share of annotators between


@dataclass(frozen=True, kw_only=True, eq=False)
class GoldSpans(Spans):
    """True entities or tagged tokens, in order of Doc and start."""

    gaps: Spans | None = None  # text that nobody annotated


Gold = GoldLabels | GoldSpans
Placed = Spans | TrueSpans | PlacedPredictions | WordTable


def judge(
    predictions: Predictions,
    gold: Gold,
    docs: Docs,
    label_map: Mapping[str, str] | None = None,
) -> Evidence:
    """Compare predictions with the annotation, and return the evidence.

    `label_map` maps the model's labels to the annotation's.
    """
    renamed = label_map or {}
    names = tuple(renamed.get(label, label) for label in predictions.labels)
    shared = {"doc": predictions.doc, "predictions": predictions, "names": names, "docs": docs}
    return _judge(predictions, gold, renamed, shared)


@singledispatch
def _judge(
    predictions: Predictions, gold: Any, label_map: Mapping[str, str], shared: dict[str, Any]
) -> Evidence:
    """Judge one kind of predictions. `shared` holds the fields that all evidence has."""
    raise TypeError(f"Cannot judge {type(predictions).__name__}.")


def _as_matrix(gold: GoldLabels, names: tuple[str, ...], n_docs: int) -> NDArray:
    """Return a mask of the shape (texts, labels), which is True where `gold` has a row."""
    column = {name: i for i, name in enumerate(names)}
    at = np.array([column.get(name, -1) for name in gold.name.tolist()], int)
    matrix = np.zeros((n_docs, len(names)), bool)
    matrix[gold.doc[at >= 0], at[at >= 0]] = True
    return highest_by_name(matrix, names)


def true_labels(gold: GoldLabels) -> GoldLabels:
    """Select the true labels of single-label texts.

    A label is true if its value is at least 0.5, or if the values are shares of votes and it has
    more than any other label.
    """
    highest = np.zeros(gold.doc.max(initial=0) + 1)
    np.maximum.at(highest, gold.doc, gold.value)
    on_top = gold.value == highest[gold.doc]
    alone = np.bincount(gold.doc, on_top)[gold.doc] == 1
    all_votes = np.bincount(gold.doc, gold.value)[gold.doc] > 0.99
    return gold.take((gold.value >= 0.5) | (on_top & alone & all_votes))


@_judge.register
def _texts(
    predictions: TextPredictions, gold: GoldLabels, label_map: Mapping, shared: dict
) -> Evidence:
    true = true_labels(gold)
    truth = _as_matrix(true, shared["names"], len(predictions))
    return TextEvidence(
        # A text whose true label the model lacks is judged too, as a mistake.
        judged=np.isin(predictions.doc, true.doc),
        right=truth[predictions.doc, predictions.label],
        truth=truth,
        truths=Truths(doc=true.doc, name=true.name),
        **shared,
    )


@_judge.register
def _answers(
    predictions: ScoredAnswers, gold: GoldLabels, label_map: Mapping, shared: dict
) -> Evidence:
    true, true_name = true_labels(gold), np.full(len(predictions), None)
    true_name[true.doc] = true.name
    return Evidence(
        judged=np.isin(predictions.doc, true.doc),
        right=np.array(shared["names"], object)[predictions.label] == true_name,
        truths=Truths(doc=true.doc, name=true.name),
        **shared,
    )


@_judge.register
def _label_sets(
    predictions: LabelSetPredictions, gold: GoldLabels, label_map: Mapping, shared: dict
) -> Evidence:
    true, names = gold.take(gold.value >= 0.5), shared["names"]
    truth, known = (_as_matrix(some, names, len(predictions)) for some in (true, gold))
    chosen = highest_by_name(predictions.probs >= 0.5, names)
    return LabelSetEvidence(
        judged=np.asarray(known.any(axis=1)),
        right=np.asarray(((chosen == truth) | ~known).all(axis=1)),
        truth=truth,
        known=known,
        truths=Truths(doc=true.doc, name=true.name),
        **shared,
    )


def _on_one_line(rows: Placed) -> tuple[NDArray, NDArray]:
    offset = rows.doc.astype(np.int64) * _DOC_STRIDE
    return offset + rows.start, offset + rows.end


def overlapped(rows: Placed, others: Spans | WordTable) -> tuple[NDArray, NDArray]:
    """The first and last of `others` that each row overlaps; first > last if there is none."""
    return overlapped_range(*_on_one_line(rows), *_on_one_line(others))


def _clear_of_gaps(rows: Placed, gold: GoldSpans) -> NDArray:
    if gold.gaps is None:
        return np.ones(len(rows), bool)
    first, last = overlapped(rows, gold.gaps)
    return first > last


@_judge.register
def _tags(
    predictions: TagPredictions, gold: GoldSpans, label_map: Mapping, shared: dict
) -> Evidence:
    # A token that covers several annotated tokens is judged only if their tags agree.
    first, last = overlapped(predictions, gold)
    tags = np.append(gold.name, "")
    run = np.cumsum(np.append(False, tags[1:] != tags[:-1]))
    judged = (first <= last) & (run[first] == run[last]) & _clear_of_gaps(predictions, gold)
    true_name = np.where(judged, tags[first], "")
    return TagEvidence(
        judged=judged,
        right=judged & (np.array(shared["names"], object)[predictions.label] == true_name),
        true_name=true_name,
        truths=Truths(doc=predictions.doc[judged], name=true_name[judged]),
        **shared,
    )


class _Matcher:
    """Finds the true span with the same Doc, bounds and label."""

    def __init__(self, gold: GoldSpans, names: tuple[str, ...]) -> None:
        self._gold, self._names = gold, np.array(names, object)
        self._row_of = {key: i for i, key in enumerate(self._keys(gold, gold.name))}

    @staticmethod
    def _keys(rows: Spans | PlacedPredictions, names: NDArray) -> Any:
        return zip(*(c.tolist() for c in (rows.doc, rows.start, rows.end, names)), strict=True)

    def rows(self, spans: Spans | PlacedPredictions, names: NDArray) -> NDArray:
        """Return the row of the matching true span for each span, or -1 if there is none."""
        return np.array([self._row_of.get(key, -1) for key in self._keys(spans, names)], int)

    def marks(self, spans: SpanPredictions) -> tuple[Marks, NDArray]:
        rows = self.rows(spans, self._names[spans.label])
        judged = (rows >= 0) | _clear_of_gaps(spans, self._gold)
        return Marks(doc=spans.doc, judged=judged, right=rows >= 0), rows


def _entity_tags(tokens: TagPredictions, gold: GoldSpans, names: tuple[str, ...]) -> Marks:
    """Judge each token's BILUO tag. A token that an entity's edge cuts through is not judged."""
    first, last = overlapped(tokens, gold)
    inside = first <= last
    true_start, true_end, true_name = (
        np.append(column, 0)[first] for column in (gold.start, gold.end, gold.name)
    )
    whole = (first == last) & (tokens.start >= true_start) & (tokens.end <= true_end)
    begins, ends = tokens.start == true_start, tokens.end == true_end
    true_part = np.where(
        begins, np.where(ends, biluo.UNIT, biluo.BEGIN), np.where(ends, biluo.LAST, biluo.INSIDE)
    )
    kind, part = np.divmod(tokens.label - 1, 4)
    same = (
        (tokens.label > 0)
        & (part == true_part)
        & (np.array([*names, ""], object)[kind] == true_name)
    )
    return Marks(
        doc=tokens.doc,
        judged=(whole | ~inside) & _clear_of_gaps(tokens, gold),
        right=np.where(inside, same, tokens.label == 0),
    )


@_judge.register
def _spans(
    predictions: SpanPredictions, gold: GoldSpans, label_map: Mapping, shared: dict
) -> Evidence:
    matcher, near_marks = _Matcher(gold, shared["names"]), None
    # The extra last element absorbs writes for unmatched spans, whose row is -1.
    score = np.full(len(gold) + 1, NEVER)
    if (near := predictions.near_misses) is not None:
        near_marks, rows = matcher.marks(near)
        np.maximum.at(score, rows, near.confidence)
    if (others := predictions.set_by_others) is not None:
        renamed = [label_map.get(name, name) for name in others.name.tolist()]
        score[matcher.rows(others, np.array(renamed, object))] = 1
    marks, rows = matcher.marks(predictions)
    score[rows] = 1
    tokens, words = predictions.tokens, predictions.words
    return SpanEvidence(
        judged=marks.judged,
        right=marks.right,
        truths=TrueSpans(
            doc=gold.doc,
            name=gold.name,
            start=gold.start,
            end=gold.end,
            found=np.isin(np.arange(len(gold)), rows),
            candidate_score=score[:-1],
        ),
        near_misses=near_marks,
        tokens=None if tokens is None else _entity_tags(tokens, gold, shared["names"]),
        annotated=None
        if words is None
        else Annotated(doc=words.doc, judged=_clear_of_gaps(words, gold)),
        **shared,
    )
