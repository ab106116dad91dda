"""A file of a model's answers: a score for each label, or a predicted label with one score."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ..files import labels as tidying
from ..files.labelled.customers import mark_customers
from ..files.limits import MAX_LOADED_ROWS, too_many
from ..files.read import own_output
from ..files.read.annotation import as_text, read_labels
from ..files.read.columns import is_blank
from ..files.read.table import Headings
from ..files.reader import Reader, Reading, listed
from ..files.rows import DataError, Record, Row, Skipped, log, quoted
from .columns import HEADINGS, ScoreColumns, as_number, is_plainly_true
from .table import ScoreTable


def _flat(record: Record) -> Record:
    """Flatten a record's objects, so that `{"cats": {"a": 1}}` has the column `cats.a`."""
    if {"row", "input"} & record.fields.keys():  # Our own output has one of these.
        record = own_output.without_predictions(record, ())
    fields: dict[str, Any] = {}
    for name, value in record.fields.items():
        inner = value.items() if isinstance(value, dict) else ()
        fields |= {f"{name}.{key}": item for key, item in inner} or {name: value}
    return Record(record.place, fields)


def score_records(
    location: str | Path, reading: Reading, names: Iterable[str], *, bounded: bool
) -> Iterator[Record]:
    """Yield a table's flattened records.

    `names` are columns that it has, which help to find its header.
    """
    reader = Reader(location, reading)
    reader.context.headings = Headings([*HEADINGS, *names, *listed(reading.get("label_column"))])
    return map(_flat, reader.records(bounded=bounded))


@dataclass(frozen=True)
class ScoreLayout:
    """The column of each label's score.

    With no labels, `columns` are the answer's and its score's.
    """

    columns: Sequence[str]
    labels: Sequence[str] = ()

    def __str__(self) -> str:
        if self.labels:
            return f"scores from {quoted(list(self.columns), 200)}"
        return "the answer from {!r}, its score from {!r}".format(*self.columns)

    def table(self, records: Sequence[Record]) -> ScoreTable:
        places = [record.place for record in records]
        if self.labels:
            scores = [[_score(record, name) for name in self.columns] for record in records]
            return ScoreTable(np.array(scores), self.labels, places)
        answer, score = self.columns
        labels = [as_text(_cell(x, answer), "the answer", x.place).strip() for x in records]
        return ScoreTable(np.array([_score(record, score) for record in records]), labels, places)


def _cell(record: Record, name: str) -> Any:
    if is_blank(value := record.fields.get(name)):
        raise DataError(f"{record.place}: {name!r} is empty or missing. Is the row too short?")
    return value


def _score(record: Record, name: str) -> float:
    if math.isnan(number := as_number(value := _cell(record, name))):
        raise DataError(f"{record.place}: {name!r} is {quoted(value)}, which is not a number.")
    return number


@dataclass(frozen=True)
class NamedColumns:
    """The columns that the user has named."""

    scores: Sequence[str] = ()
    prediction: str | None = None

    @property
    def names(self) -> list[str]:
        return [end for name in self.scores for end in name.split("..")] + listed(self.prediction)


def _layout(
    columns: ScoreColumns, wanted: NamedColumns, taken: list[str], labels: set[str]
) -> ScoreLayout:
    scores, answer = columns.given(wanted.scores), columns.given(listed(wanted.prediction))
    if len(scores) > 1:
        named = columns.by_label(labels, scores)
        return ScoreLayout(scores, [named.get(name, name) for name in scores])
    numeric = [name for name in columns.numeric if name not in taken]
    if not (scores or answer) and (named := columns.by_label(labels, numeric)):
        named = columns.without_bystanders(named, labels)
        return ScoreLayout(list(named), list(named.values()))
    if (score := scores[0] if scores else columns.one_score([*taken, *answer])) is None:
        raise DataError(
            f"{columns.place}: the true labels {quoted(sorted(labels), 200)} match no column of "
            f"numbers, which are {quoted(numeric, 200)}, and none of those is called score or "
            "confidence. Pass --score-column, and --label-map if the names differ. In JSON, "
            "scores are an object with a key for each label, not a list."
        )
    return ScoreLayout([answer[0] if answer else columns.prediction([*taken, score]), score])


def layout_like(fitted: ScoreLayout, columns: ScoreColumns, wanted: NamedColumns) -> ScoreLayout:
    """Find the layout of another table from the same model."""
    if set(fitted.columns) <= set(columns.names) and not wanted.names:
        return fitted
    scores, answer = columns.given(wanted.scores), columns.given(listed(wanted.prediction))
    if not fitted.labels:
        score = scores[0] if scores else columns.one_score(answer) or columns.given(["score"])[0]
        return ScoreLayout([answer[0] if answer else columns.prediction([score]), score])
    named = columns.by_label(fitted.labels, scores or columns.numeric)
    column_of = {label: name for name, label in named.items()}
    if lacking := [label for label in fitted.labels if label not in column_of]:
        raise DataError(f"{columns.place}: no column has the scores of {quoted(lacking, 200)}.")
    return ScoreLayout([column_of[label] for label in fitted.labels], fitted.labels)


@dataclass(frozen=True)
class LabelledScores:
    """The rows that have a true label."""

    layout: ScoreLayout
    table: ScoreTable
    rows: list[Row]

    @property
    def gold(self) -> list[list[str]]:
        return [row.labels or [] for row in self.rows]

    @property
    def texts(self) -> list[str]:
        """Each row's text, which is empty if the table has none."""
        return [row.text for row in self.rows]


def read_labelled(
    location: str | Path,
    reading: Reading,
    wanted: NamedColumns,
    label_map: Mapping[str, str],
    fitted: ScoreLayout | None = None,
) -> LabelledScores:
    """Read the labelled rows of a table of scores.

    If they are to test a calibration, `fitted` is the layout that the calibration was made on.
    """
    found = score_records(location, reading, wanted.names, bounded=True)
    if len(records := list(islice(found, MAX_LOADED_ROWS + 1))) > MAX_LOADED_ROWS:
        raise too_many(records[-1].place)
    if not records:
        raise DataError(f"{location}: there are no rows of data in it.")
    columns = ScoreColumns(records)
    layout = fitted and layout_like(fitted, columns, wanted)
    taken = (
        layout.columns if layout else columns.given([*wanted.scores, *listed(wanted.prediction)])
    )
    true, *more = columns.given(listed(reading.get("label_column"))) or [columns.true_label(taken)]
    if more:
        raise ValueError("A table of scores has one column of true labels: join several by |.")
    text = columns.given(listed(reading.get("text_column"))) or columns.text([true, *taken])
    rows = [_row(record, true, text) for record in records]
    tidying.split_cells(rows, layout.labels if layout else columns.numeric, surely=False)
    tidying.trim(rows)
    if not (labels := {label for row in rows for label in row.labels or ()}):
        raise DataError(f"{location}: no row has a true label in {true!r}.")
    own_labels = labels.difference(label_map.values()).union(label_map)
    layout = layout or _layout(columns, wanted, [true, *text], own_labels)
    log.info(f"{location}: {layout}, true labels from {true!r}.")
    kept, skipped = [], Skipped()
    for record, row in zip(records, rows, strict=True):
        if row.labels is None:
            layout.table([record])  # This raises if the row is cut short, and not just unlabelled.
            skipped.add("with no true label", row.place)
        else:
            kept.append(record)
    skipped.report()
    mark_customers(rows, reading.get("group_column"), str(location))
    file = LabelledScores(layout, layout.table(kept), [r for r in rows if r.labels is not None])
    if not (reading.get("label_column") or is_plainly_true(true)) and _agrees_everywhere(file):
        raise DataError(
            f"{location}: {true!r} is the model's best label in every row, so it seems to hold its "
            "answers and not the truth. Name the column of true labels with --label-column."
        )
    return file


def _agrees_everywhere(file: LabelledScores) -> bool:
    scores, labels = file.table.scores, file.table.labels
    best = labels if file.table.has_one_score else [labels[i] for i in scores.argmax(axis=1)]
    return all([label] == true for label, true in zip(best, file.gold, strict=True))


def _row(record: Record, true: str, text: Sequence[str]) -> Row:
    other = dict(record.fields)
    parts = (other.pop(name, None) for name in text)
    row = Row(record.place, "\n".join(str(part) for part in parts if part is not None), other=other)
    read_labels(row, other.pop(true, None))
    return row
