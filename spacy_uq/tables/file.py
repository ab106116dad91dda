"""A file of a model's answers: a score for each label, or a predicted label with one score."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from ..files import labels as tidying
from ..files.labelled.customers import mark_customers
from ..files.limits import MAX_LOADED_ROWS, too_many
from ..files.read import own_output
from ..files.read.annotation import parsed, read_labels
from ..files.read.numbered import resolve_numbers
from ..files.read.protocol import label_names_of
from ..files.read.table import Headings
from ..files.reader import Reader, Reading, listed
from ..files.rows import DataError, Record, Row, Skipped, log
from .columns import HEADINGS, ScoreColumns, Unclear, is_plainly_true, is_the_models
from .footer import without_footer
from .layout import NamedColumns, ScoreLayout, check_against_answers, find_layout, layout_like
from .table import ScoreTable


def _flat(record: Record) -> Record:
    """Flatten a record's objects, so that `{"cats": {"a": 1}}` has the column `cats.a`."""
    if {"row", "input"} & record.fields.keys():  # Our own output has one of these.
        record = own_output.without_predictions(record, ())
    fields: dict[str, Any] = {}
    for name, value in record.fields.items():
        if type(value) is str and value.startswith("{") and (name == "cats" or is_the_models(name)):
            value = parsed(value)  # This is how a table holds an object.
        inner = value.items() if isinstance(value, dict) else ()
        fields |= {f"{name}.{key}": item for key, item in inner} or {name: value}
    return Record(record.place, fields)


def score_records(
    location: str | Path,
    reading: Reading,
    names: Iterable[str],
    *,
    bounded: bool,
    labels: Collection[str] = (),
) -> Iterator[Record]:
    """Yield a table's flattened records.

    `names` are columns that it has, which help to find its header. The model's `labels` help to
    tell its last rows from a summary.
    """
    reader = Reader(location, reading)
    reader.context.headings = Headings([*HEADINGS, *names, *listed(reading.get("label_column"))])
    return without_footer(map(_flat, reader.records(bounded=bounded)), labels)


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


def _true_column(columns: ScoreColumns, wanted: NamedColumns, fitted: ScoreLayout | None) -> str:
    """Find the column of true labels. If it is unclear, the error lists what else is, too."""
    taken = columns.given([*wanted.scores, *wanted.answer])
    try:
        return columns.true_label(fitted.columns if fitted else taken)
    except Unclear as unclear:
        needs = list(unclear.needs)
    # Several columns of numbers may well be the labels' scores, which need no option.
    if not fitted and sum(map(columns.has_fractions, columns.numeric)) < 2:
        try:
            find_layout(columns, wanted, (), set())
        except Unclear as unclear:
            needs += unclear.needs
    raise columns.unclear(*needs)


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
    taken = layout.columns if layout else columns.given([*wanted.scores, *wanted.answer])
    given = columns.given(listed(reading.get("label_column")))
    true, *more = given or [_true_column(columns, wanted, layout)]
    if more:
        raise ValueError(
            "A table of scores has one column of true labels. Put several labels in one cell, as "
            "a|b."
        )
    text = columns.given(listed(reading.get("text_column"))) or columns.text([true, *taken])
    rows = [_row(record, true, text) for record in records]
    resolve_numbers(rows, label_names_of(reading))
    tidying.split_cells(rows, layout.labels if layout else columns.numeric, surely=False)
    tidying.trim(rows)
    if not (labels := {label for row in rows for label in row.labels or ()}):
        raise DataError(f"{location}: no row has a true label in {true!r}.")
    own_labels = labels.difference(label_map.values()).union(label_map)
    layout = layout or find_layout(columns, wanted, [true, *text], own_labels)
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
    if all(len(labels) == 1 for labels in file.gold):
        check_against_answers(layout, file.table, kept, wanted, columns, [true])
    if not (given or is_plainly_true(true)) and _agrees_everywhere(file):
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
