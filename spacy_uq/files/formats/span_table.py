"""A table with an entity in each row: its text, start, end and label."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from ..read.annotation import SPAN_ENDS, SPAN_LABELS, SPAN_STARTS, offset_of
from ..read.column_roles import rows_of
from ..read.columns import is_blank, plain_name
from ..read.protocol import Format, ReadContext, Sureness
from ..read.records import Records
from ..rows import DataError, Record, Row

_SAMPLED = 1000


class _SpanColumns(NamedTuple):
    text: str
    start: str
    end: str
    label: str


def _columns(records: Records, context: ReadContext) -> _SpanColumns | None:
    names = {plain_name(name): name for name in records.first}

    def called(*wanted: str) -> str | None:
        return next((names[x] for x in map(plain_name, wanted) if x in names), None)

    start, end = called(*SPAN_STARTS), called(*SPAN_ENDS)
    label = called(*context.label_columns or SPAN_LABELS)
    if not (start and end and label):
        return None
    # Take the longest column, since one called `text` may hold only the entity's own words.
    text = called(*context.text_columns) or max(
        records.first, key=lambda name: sum(len(str(x.get(name, ""))) for x in records.start())
    )
    return _SpanColumns(text, start, end, label)


def _cells(records: Iterable[Record], columns: _SpanColumns) -> Iterator[tuple[Any, ...]]:
    """Yield each row's place and cells. A row with an empty text belongs to the text above it."""
    text = None
    for record in records:
        own, *span = map(record.fields.get, columns)
        text = text if is_blank(own) else own
        yield record.place, text, *span


def sureness(records: Records, context: ReadContext) -> Sureness:
    """Check that the offsets lie inside the text. Subtitles have a start and an end too."""
    if not context.annotated or (columns := _columns(records, context)) is None:
        return Sureness.NO
    fitting = []
    for _, text, start, end, _ in _cells(records.sample[:_SAMPLED], columns):
        if not is_blank(start):
            first, last = offset_of(start), offset_of(end)
            fitting.append(first is not None and first < (last or 0) <= len(str(text)) + 1)
    return Sureness.LIKELY.when(sum(fitting) > 0.8 * len(fitting))


def read(records: Records, context: ReadContext) -> Iterator[Row]:
    if (columns := _columns(records, context)) is None:
        raise DataError(f"{records.name}: expected the columns text, start, end and label.")
    texts: dict[str, Record] = {}
    for place, text, start, end, label in _cells(records, columns):
        whole = texts.setdefault(str(text), Record(place, {columns.text: text, "spans": []}))
        if not all(map(is_blank, (start, end, label))):
            whole.fields["spans"].append({"start": start, "end": end, "label": label})
    kind = f"{records.kind}, an entity a row"
    joined = replace(records, kind=kind, sample=list(texts.values()), rest=iter(()))
    return rows_of(joined, replace(context, options={**context.options, "label_column": None}))


FORMAT = Format(("span-table",), Records, sureness, read)
