"""Where a file of answers keeps its scores, and the check of that against its own answers."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.saving import saved_as
from ..files.labelled.customers import NO_COLUMN
from ..files.read.annotation import as_text
from ..files.read.columns import is_blank, plain_name
from ..files.reader import listed
from ..files.rows import DataError, Record, counted, log, quoted
from .columns import ScoreColumns, Unclear, as_label, as_score, words_of
from .table import ScoreTable

_FEWEST_ROWS = 5  # It takes this many rows to show a contradiction.


@dataclass(frozen=True)
class NamedColumns:
    """The columns that the user has named."""

    scores: Sequence[str] = ()
    prediction: str | None = None

    @property
    def answer(self) -> list[str]:
        return [] if self.prediction == NO_COLUMN else listed(self.prediction)

    @property
    def names(self) -> list[str]:
        return [end for name in self.scores for end in name.split("..")] + self.answer


@saved_as("chance_of_label")
@dataclass(frozen=True)
class ChanceOf:
    """Marks a lone score as the chance of one of two labels, whichever of them was answered."""

    label: str
    certainty: float = 1.0  # This is 100 for percentages.


@dataclass(frozen=True)
class ScoreLayout:
    """The column of each label's score.

    With no labels, `columns` are the answer's and its score's. With `chance` and two labels, the
    one column has the second label's score.
    """

    columns: Sequence[str]
    labels: Sequence[str] = ()
    chance: ChanceOf | None = None

    def __str__(self) -> str:
        score = repr(self.columns[-1])
        if self.chance:
            score += f", which is the chance of {quoted(self.chance.label)}"
        if not self.labels:
            return f"the answer from {self.columns[0]!r}, its score from {score}"
        return f"scores from {score if self.chance else quoted(list(self.columns), 200)}"

    def table(self, records: Sequence[Record]) -> ScoreTable:
        places = [record.place for record in records]
        if self.labels:
            scores = np.array([[_score(x, name) for name in self.columns] for x in records])
            if self.chance:
                scores = np.hstack([self.chance.certainty - scores, scores])
            return ScoreTable(scores, self.labels, places)
        answer, score = self.columns
        labels = [as_text(_cell(x, answer), "the answer", x.place).strip() for x in records]
        scores = np.array([_score(record, score) for record in records])
        if self.chance:
            is_other = np.array(labels) != self.chance.label
            scores[is_other] = self.chance.certainty - scores[is_other]
        return ScoreTable(scores, labels, places)


def _cell(record: Record, name: str) -> Any:
    if is_blank(value := record.fields.get(name)):
        raise DataError(f"{record.place}: {name!r} is empty or missing. Is the row too short?")
    return value


def _score(record: Record, name: str) -> float:
    if math.isnan(number := as_score(value := _cell(record, name))):
        raise DataError(f"{record.place}: {name!r} is {quoted(value)}, which is not a number.")
    return number


def _certainty(scores: NDArray) -> float | None:
    """Return 1 for chances and 100 for percentages, or None if the scores are neither."""
    tops = (1.0, 100.0) if len(scores) and scores.min() >= 0 else ()
    return next((top for top in tops if scores.max() <= top), None)


def _with_answers(columns: ScoreColumns, answer: str, score: str, labels: set[str]) -> ScoreLayout:
    """Tell a confidence in each answer from the chance of one label, such as `y_prob`.

    That chance is lower for every answer of the other label, and it goes below one half, which a
    confidence in one of two answers does not.
    """
    answers, scores = columns.answers_with_scores(answer, score)
    if len(given := set(answers.tolist())) == 2 and (certainty := _certainty(scores)):
        no, yes = sorted(given, key=lambda label: (scores[answers == label].mean(), label))
        lower, upper = scores[answers == no], scores[answers == yes]
        is_split = lower.max() <= upper.min() and min(len(lower), len(upper)) > 1
        if is_split and len(labels) <= 2 and lower.min() < certainty / 2 < upper.max():
            if lower.max() <= certainty / 2 <= upper.min() and labels <= given:
                return ScoreLayout([score], [no, yes], ChanceOf(yes, certainty))
            # The model cuts at another threshold than one half, so its own answers must be kept.
            return ScoreLayout([answer, score], chance=ChanceOf(yes, certainty))
    return ScoreLayout([answer, score])


def _without_answers(columns: ScoreColumns, score: str, labels: set[str]) -> ScoreLayout | None:
    """Read a lone score whose name says which of two labels it is the chance of, as `p_spam`."""
    words = words_of(score)
    named = [label for label in labels if plain_name(label) in words]
    certainty = _certainty(columns.scores(score))
    if len(labels) != 2 or len(named) != 1 or not certainty or words & {"not", "non"}:
        return None
    return ScoreLayout([score], [*labels.difference(named), *named], ChanceOf(named[0], certainty))


def find_layout(
    columns: ScoreColumns, wanted: NamedColumns, taken: Sequence[str], labels: set[str]
) -> ScoreLayout:
    """Find the scores of the true `labels`. Raises `Unclear` with all that the user must name."""
    scores, answer = columns.given(wanted.scores), columns.given(wanted.answer)
    if len(scores) > 1:
        named = columns.by_label(labels, scores)
        return ScoreLayout(scores, [named.get(name, name) for name in scores])
    numeric = [name for name in columns.numeric if name not in (*taken, *answer)]
    # Naming the answer asks for its one score, if there is such a column.
    wants_one = scores or (answer and any(map(columns.is_lone_score, numeric)))
    if not wants_one and (named := columns.by_label(labels, numeric)):
        named = columns.only_scores(named, labels)
        return ScoreLayout(list(named), list(named.values()))
    needs: list[Any] = []
    try:
        scores = scores or [columns.one_score([*taken, *answer], labels, beside=answer)]
    except Unclear as unclear:
        needs += unclear.needs
    try:
        answer = answer or [columns.prediction([*taken, *scores], labels, beside=scores)]
    except Unclear as unclear:
        if scores and (layout := _without_answers(columns, scores[0], labels)):
            return layout
        needs += unclear.needs
    if needs:
        raise columns.unclear(*needs)
    return _with_answers(columns, answer[0], scores[0], labels)


def layout_like(fitted: ScoreLayout, columns: ScoreColumns, wanted: NamedColumns) -> ScoreLayout:
    """Find the layout of another table from the same model."""
    if set(fitted.columns) <= set(columns.names) and not wanted.names:
        return fitted
    scores, answer = columns.given(wanted.scores), columns.given(wanted.answer)
    if fitted.chance or not fitted.labels:
        scores = scores[:1] or [columns.one_score(answer, fitted.labels, beside=answer)]
        if fitted.labels:
            return ScoreLayout(scores, fitted.labels, fitted.chance)
        answer = answer or [columns.prediction(scores, (), beside=scores)]
        return ScoreLayout([*answer, *scores], chance=fitted.chance)
    named = columns.by_label(fitted.labels, scores or columns.numeric)
    column_of = {label: name for name, label in named.items()}
    if lacking := [label for label in fitted.labels if label not in column_of]:
        raise DataError(f"{columns.place}: no column has the scores of {quoted(lacking, 200)}.")
    return ScoreLayout([column_of[label] for label in fitted.labels], fitted.labels)


class _Answer(NamedTuple):
    row: int
    label: str
    scores_highest: bool


def _answers(table: ScoreTable, records: Sequence[Record], column: str) -> list[_Answer]:
    """Return the answers in a column that are among the table's labels."""
    number = {plain_name(label): i for i, label in enumerate(table.labels)}
    is_best = table.scores == table.scores.max(axis=1, keepdims=True)
    found = (number.get(plain_name(as_label(x.fields.get(column)))) for x in records)
    return [
        _Answer(row, table.labels[i], bool(is_best[row, i]))
        for row, i in enumerate(found)
        if i is not None
    ]


def _mostly_differ(answers: Sequence[_Answer]) -> bool:
    """Whether the scores are against most of the answers, or most of those of some label."""
    total = Counter(answer.label for answer in answers)
    against = Counter(answer.label for answer in answers if not answer.scores_highest)
    counts = [(against.total(), len(answers)), *((against[x], total[x]) for x in against)]
    return any(some >= _FEWEST_ROWS and some > every / 2 for some, every in counts)


def check_against_answers(
    layout: ScoreLayout,
    table: ScoreTable,
    records: Sequence[Record],
    wanted: NamedColumns,
    columns: ScoreColumns,
    taken: Collection[str] = (),
) -> None:
    """Raise if a score for each label contradicts the table's own column of answers.

    Columns that are named in the wrong order give a wrong best label in most rows of some answer.
    A few differences, as from sampling, get a warning. With several models' answers in the table,
    the closest counts.
    """
    if table.has_one_score or wanted.prediction == NO_COLUMN:
        return
    names = columns.given(wanted.answer) or columns.predicted([*layout.columns, *taken])
    names = names or columns.replies(taken)
    found = {name: answers for name in names if (answers := _answers(table, records, name))}
    differing = {name: [x for x in found[name] if not x.scores_highest] for name in found}
    name = min(found, key=lambda x: len(differing[x]) / len(found[x]), default=None)
    if name is None or not differing[name]:
        return
    row, label, _ = differing[name][0]
    best = table.labels[table.scores[row].argmax()]
    message = (
        f"{records[row].place}: {name!r} is {quoted(label)}, but the scores in "
        f"{quoted(list(layout.columns), 200)} are highest for {quoted(best)}. The scores "
        f"contradict it in {len(differing[name]):,} of {counted(len(found[name]), 'row')}."
    )
    if _mostly_differ(found[name]):
        raise DataError(
            f"{message} Are the score columns named in the right order? If they are, and the "
            f"highest score is to be the answer, pass --prediction-column {NO_COLUMN}."
        )
    log.warning(f"{message} The highest score is taken as the answer.")
