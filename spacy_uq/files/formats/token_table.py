"""A table with a token and its tag in each row, and perhaps its sentence's id."""

from collections.abc import Iterable, Iterator

from ..read.class_names import name_of
from ..read.protocol import Format, ReadContext, Sureness
from ..read.records import Records
from ..read.table import EMPTY, Cells
from ..read.tags import rows_of
from ..read.token_columns import TokenLayout, layout_of, sentences_of
from ..rows import DataError, Record, Row

_SAMPLED = 5000


def _cells(records: Records, some: Iterable[Record], context: ReadContext) -> Iterator[Cells]:
    columns = list(records.first)
    names = {i: records.class_names.get(name) for i, name in enumerate(columns)}
    for i, name in enumerate(columns):
        if context.label_names and (
            name in context.label_columns if context.label_columns else i == len(columns) - 1
        ):
            names[i] = context.label_names
    for record in some:
        values = [
            "" if (x := record.fields.get(name)) is None else str(x).strip() for name in columns
        ]
        for i, known in names.items():
            if known:
                values[i] = name_of(values[i], known, record.place)
        yield Cells(record.place, values, record.after_gap)


def _layout(records: Records, context: ReadContext) -> TokenLayout | None:
    sample = list(_cells(records, records.sample[:_SAMPLED], context))
    names = list(records.first)
    header = None if all(name.isdecimal() for name in names) else names
    has_gaps = any(row.after_gap for row in sample[1:])
    return layout_of(sample, header, context, has_gaps=has_gaps) if len(names) > 1 else None


def sureness(records: Records, context: ReadContext) -> Sureness:
    """Look for tokens. Beside a column of prose, their column must be called `word` or `token`."""
    start = records.start(100)
    if len(start) < 2 or any(isinstance(value, list | dict) for value in start[0].values()):
        return Sureness.NO
    has_prose = any(
        sum(str(fields.get(name)).count(" ") > 2 for fields in start) > len(start) / 2
        for name in records.first
    )
    if has_prose and not {"word", "token"} & {name.lower().rstrip("s") for name in records.first}:
        return Sureness.NO
    layout = _layout(records, context)
    return Sureness.LIKELY.when(layout and layout.is_evident)


def read(records: Records, context: ReadContext) -> Iterator[Row]:
    if not records.sample:
        return
    if (layout := _layout(records, context)) is None:
        raise DataError(f"{records.name}: expected a column of tokens and a column of tags.")
    context.say(records.name, f"{records.kind}, a token a row; {layout}")
    yield from rows_of(sentences_of(_cells(records, records, context), layout, context))
    context.skipped.forget(EMPTY)  # Empty rows end sentences, so they were not skipped.


FORMAT = Format(("token-table",), Records, sureness, read)
