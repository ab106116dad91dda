"""From records to rows: which column has which role, and what each row then holds."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..rows import DataError, Entity, Origin, Record, Row, log, quoted
from . import own_output
from .annotation import (
    are_spans,
    as_text,
    holds_spans,
    names_in_cell,
    parsed,
    read_flags,
    read_labels,
    read_marks,
)
from .columns import (
    BOOKKEEPING,
    CHOICES,
    ENTITY_NAMES,
    LABEL_NAMES,
    TEXT_NAMES,
    Columns,
    is_blank,
    plain_name,
)
from .numbered import resolve_numbers
from .offsets import Marked, place_entities
from .protocol import ReadContext
from .records import Records
from .served import CORRECTED, has_review_columns, is_audit_queue, marks_audits, with_true_labels

SUGGESTED_BY = "spacy-uq"  # This is the `source` of a span in a review queue.
# A column with one of these in its name holds a model's guesses.
_NOT_TRUE = ("pred", "suggest", "candidate", "redaction", "model")


def _shown(column: str) -> str:
    """Quote a column's name.

    An unusual one is treated as secret, since it could be a row of data.
    """
    is_usual = plain_name(column) in (*TEXT_NAMES, *LABEL_NAMES, *ENTITY_NAMES)
    return repr(column) if is_usual else quoted(column)


def _is_suggested(spans: Any) -> bool:
    return isinstance(spans, list) and any(
        isinstance(span, dict) and span.get("source") == SUGGESTED_BY for span in spans
    )


def _tidy_cells(row: Row) -> None:
    """Turn Windows's line endings into newlines, and drop empty cells that have no heading."""
    if "\r\n" in row.text:
        returns = [i for i in range(len(row.text)) if row.text.startswith("\r\n", i)]
        row.text = row.text.replace("\r\n", "\n")

        def moved(offset: int) -> int:
            return offset - bisect_left(returns, offset)

        row.entities, row.overlapping = (
            spans and [Entity(moved(start), moved(end), label) for start, end, label in spans]
            for spans in (row.entities, row.overlapping)
        )
        row.gaps = row.gaps and [(moved(start), moved(end)) for start, end in row.gaps]
    if row.other:
        row.other = {
            name: value.replace("\r\n", "\n") if isinstance(value, str) else value
            for name, value in row.other.items()
            if not (name.isdecimal() and is_blank(value))
        }


@dataclass
class ColumnRoles:
    text: list[str]
    labels: Sequence[str] = ()
    entities: str | None = None
    class_names: Sequence[str] = ()
    origin: Origin | None = None

    def __str__(self) -> str:
        parts = {"text": self.text, "labels": self.labels, "entities": [self.entities or ""]}
        return ", ".join(
            f"{what} from {' + '.join(map(_shown, names))}"
            for what, names in parts.items()
            if any(names)
        )

    def row(self, record: Record, marked: list[Marked]) -> Row:
        """Make a row from a record.

        Its entities are put in `marked` for later, since it takes the whole file to show how the
        offsets were counted.
        """
        place, fields = record.place, dict(record.fields)
        if len(self.text) == 1 and type(text := fields.get(self.text[0])) is str:
            del fields[self.text[0]]
            text = text if text.isascii() else as_text(text, "the text", place)
        elif any(name in fields for name in self.text):
            parts = (fields.pop(name, None) for name in self.text)
            text = "\n".join(as_text(x, "the text", place) for x in parts if x not in (None, ""))
        else:
            key = quoted(self.text[0])
            raise DataError(f"{place}: the key {key}, which holds the text, is missing.")
        row = Row(place, text, other=fields, ballot=record.ballot, origin=self.origin)
        spans = None if self.entities is None else fields.pop(self.entities, None)
        if len(self.labels) > 1:
            read_flags(row, {x: fields.pop(x, None) for x in self.labels}, blank_is_no=True)
        elif self.labels and holds_spans(value := parsed(fields.pop(self.labels[0], None))):
            spans = value  # doccano and Label Studio keep labels and spans under the same key.
        elif self.labels:
            read_labels(row, value)
            spans = [] if value == [] and spans is None else spans
        # Our own suggested spans count only once a person has accepted them.
        if spans is not None and not _is_suggested(spans):
            try:
                if (marks := read_marks(spans, place, text)) is not None:
                    marked.append((row, marks))
            except DataError as error:
                row.entity_fault = error
            row.gaps = [(0, len(text))] if record.is_partial else None
        return row


def class_names_of(column: str, records: Records, context: ReadContext) -> Sequence[str]:
    """Return the names of a column's numbered labels.

    There are none if the model's labels are the numbers.
    """
    names, known = records.class_names.get(column, ()), set(context.known_labels)
    by_number = known.isdisjoint(names) and not known.isdisjoint(map(str, range(len(names))))
    return context.label_names or (() if by_number else names)


def _is_plain_label(value: Any) -> bool:
    if isinstance(value, dict):
        return all(flag in (0, 1) for flag in value.values())
    return all(isinstance(x, str) for x in (value if isinstance(value, list) else [value]))


def intent_among(columns: Columns, taken: Sequence[str], *names: str) -> list[str]:
    """Find the column with a label for the whole text, which a file of entities may also have."""
    found = columns.holding(_is_plain_label, taken)
    return [name for name in found if plain_name(name) in ("intent", "cats", *names)][:1]


def _columns_of_names(records: Records, text: Sequence[str]) -> list[str]:
    """Find the columns that list entities by their words, as in `{"LOC": ["Bern"]}`.

    Other objects have that shape too, so most of the names must be in their rows' texts.
    """
    found: dict[str, list[bool]] = {}
    certain: set[str] = set()  # Lists under a name such as `entities` need no such evidence.
    taken = {*text, *BOOKKEEPING} - {"answer"}
    for fields in records.start():
        whole = " ".join(str(fields.get(name)) for name in text).casefold()
        for column, value in fields.items():
            is_named = plain_name(column) in ENTITY_NAMES
            if column not in taken and (names := names_in_cell(value, is_named=is_named)):
                if is_named and names_in_cell(value, is_named=False):
                    certain.add(column)
                found.setdefault(column, []).extend(name.casefold() in whole for name, _ in names)
    return [
        column
        for column, occur in found.items()
        if sum(occur) > len(occur) / 2 or column in certain
    ]


def _roles(records: Records, context: ReadContext) -> ColumnRoles:
    columns = Columns(records.sample)
    # Presidio keeps a masked copy beside each text, and the two look equally like prose.
    presidios = ["full_text"] if {"full_text", "masked"} <= records.first.keys() else []
    text = columns.text(context.text_columns or presidios, context.label_columns)
    if not context.annotated:
        return ColumnRoles(text)
    if context.held_predictions and CORRECTED in records.first and not context.label_columns:
        # The reviewer's answers replace any labels that the input had.
        return ColumnRoles(text, [CORRECTED])
    entities, is_required = columns.entities(), context.annotation == "required"
    by_name = _columns_of_names(records, text)
    spans = [
        name
        for name in (*columns.holding(are_spans, [*text, *BOOKKEEPING]), *by_name)
        if not any(word in name.lower() for word in _NOT_TRUE)
    ]
    entities = entities or next((x for x in by_name if plain_name(x) in ENTITY_NAMES), None)
    # Guess a label column only if no column holds entities, and no reviewer was to give the labels.
    guess = is_required and entities not in columns.holding(bool, ())
    guess = guess and not marks_audits(records.first)
    labels = columns.labels(
        context.label_columns, text, context.known_labels, guess=guess, spans=spans
    )
    if len(labels) == 1 and labels[0] in by_name:
        entities, labels = labels[0], []
    come_second = False
    if not labels and entities:
        labels = intent_among(columns, text)
        come_second = bool(labels)
    if entities is None and len(spans) == 1 and is_required and not labels:
        entities = spans[0]
    if records.tabular and (spilled := columns.spilled([*text, *labels])):
        context.say(
            records.name,
            f"a few rows fill the columns {', '.join(spilled)}, which have no heading and are not "
            "read. If a text was cut at a separator, put quotes around it",
            log.warning,
        )
    label = labels[0] if len(labels) == 1 else ""
    is_told = context.label_columns or label.startswith(CHOICES) or len(labels) != 1
    origin = Origin(
        label,
        text_is_guessed=not context.text_columns and plain_name(text[0]) not in TEXT_NAMES,
        labels_are_guessed=not is_told and plain_name(label) not in ("label", "labels"),
        labels_come_second=come_second,
    )
    return ColumnRoles(text, labels, entities, class_names_of(label, records, context), origin)


def _layouts(records: Records) -> Iterator[dict[str, Any]]:
    """Yield the records that show which columns there are. In a table, the first is enough."""
    return (record.fields for record in records.sample[: 1 if records.tabular else None])


def without_own_predictions(records: Records, context: ReadContext) -> Records:
    if context.annotated and is_audit_queue(records.first):
        return replace(records, sample=with_true_labels(records.sample, context.known_labels))
    if not context.annotated or not any(map(own_output.is_own_output, _layouts(records))):
        return records
    context.held_predictions = True
    # Reading back a file that was made for review needs no warning.
    is_for_review = all(map(has_review_columns, _layouts(records)))
    (log.info if is_for_review else log.warning)(
        f"{records.name}: written by `spacy-uq predict`. The model's own labels and entities "
        "never count as true, so those columns are left out."
    )
    asked_for = [*context.text_columns, *context.label_columns]
    sample = own_output.as_reviewed(records.sample, asked_for, context.known_labels)
    return replace(records, sample=sample)


def forget_input_labels(context: ReadContext) -> None:
    """In a folder that has corrections, treat the files that have none as not yet reviewed.

    Their labels came from `predict`'s input, and would otherwise count as reviews.
    """
    for row in context.uncorrected if context.held_corrections else ():
        row.labels = row.denied = row.entities = row.overlapping = row.entity_fault = None


def rows_of(records: Records, context: ReadContext) -> Iterator[Row]:
    is_for_review = context.annotated and has_review_columns(records.first)
    if context.is_weak and (
        weak := own_output.as_weak_labels(records.sample, context.known_labels)
    ):
        records, roles = replace(records, sample=weak), ColumnRoles(["text"], ["label"], "ents")
    elif (records := without_own_predictions(records, context)).sample:
        roles = _roles(records, context)
    else:
        return
    context.say(records.name, f"{records.kind}; {roles}")
    marked: list[Marked] = []
    rows: Any = (roles.row(record, marked) for record in records)
    if context.annotated:
        rows = list(rows)
        resolve_numbers(rows, roles.class_names)
        place_entities(records.name, marked)
    if is_for_review and not (context.is_weak or context.label_columns):
        if CORRECTED in records.first:
            context.held_corrections = True
        else:
            context.uncorrected += rows
    for row in rows:
        if records.tabular:
            _tidy_cells(row)
        yield row
