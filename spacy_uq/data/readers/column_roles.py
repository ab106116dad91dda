"""From a record to a row, once it is known which column holds what."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

from ..rows import DataError, Entity, Record, Row
from .annotation import as_text, read_entities, read_flags, read_labels
from .columns import is_blank
from .exports import INCOMPLETE


def _tidy_cells(row: Row) -> None:
    """Windows's line endings become newlines, and an empty cell with no heading is no column."""
    if "\r\n" in row.text:
        returns = [i for i in range(len(row.text)) if row.text.startswith("\r\n", i)]
        row.text = row.text.replace("\r\n", "\n")

        def moved(offset: int) -> int:
            return offset - bisect_left(returns, offset)

        row.entities, row.overlapping = (
            spans and [Entity(moved(start), moved(end), label) for start, end, label in spans]
            for spans in (row.entities, row.overlapping)
        )
    row.other = {
        name: value.replace("\r\n", "\n")
        for name, value in row.other.items()
        if not (name.isdecimal() and is_blank(value))
    }


@dataclass
class ColumnRoles:
    text: list[str]
    labels: list[str]
    entities: str | None
    tabular: bool

    def __str__(self) -> str:
        parts = {"text": self.text, "labels": self.labels, "entities": [self.entities or ""]}
        return ", ".join(
            f"{what} from {' + '.join(map(repr, names))}"
            for what, names in parts.items()
            if any(names)
        )

    def row(self, record: Record) -> Row:
        place, fields = record.place, dict(record.fields)
        if not any(name in fields for name in self.text):
            raise DataError(f"{place}: the key {self.text[0]!r}, which holds the text, is missing.")
        parts = (fields.pop(name, None) for name in self.text)
        texts = [as_text(part, "the text", place) for part in parts if part not in (None, "")]
        row = Row(place, "\n".join(texts), other=fields)
        self._annotate(row, fields)
        if self.tabular:
            _tidy_cells(row)
        return row

    def _annotate(self, row: Row, fields: dict[str, Any]) -> None:
        if self.entities is not None:
            try:
                read_entities(row, fields.pop(self.entities, None))
            except DataError as error:
                row.entities, row.entity_fault = None, error
            if fields.pop(INCOMPLETE, False):
                row.gaps = [(0, len(row.text))]
        if len(self.labels) > 1:
            read_flags(
                row, {name: fields.pop(name, None) for name in self.labels}, blank_is_no=True
            )
        elif self.labels:
            read_labels(row, fields.pop(self.labels[0], None))
