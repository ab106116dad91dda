"""NER Annotator's export: `{"classes": […], "annotations": [[text, {"entities": …}], …]}`."""

from collections.abc import Iterator

from ..read.column_roles import rows_of
from ..read.protocol import Format, ReadContext, Sureness
from ..read.records import Records
from ..rows import DataError, Record, Row
from .json_values import record_of


def sureness(records: Records, context: ReadContext) -> Sureness:
    first = records.first
    items = first.get("annotations")
    if not isinstance(items, list) or first.keys() & {"text", "data"}:
        return Sureness.NO
    pairs = (x for x in items if isinstance(x, list) and len(x) == 2 and isinstance(x[1], dict))
    return Sureness.CERTAIN.when("classes" in first or any(pairs))


def read(records: Records, context: ReadContext) -> Iterator[Row]:
    def texts(record: Record) -> Iterator[Record]:
        if not isinstance(items := record.fields.get("annotations"), list):
            raise DataError(f'{record.place}: expected a list of texts under "annotations".')
        for number, item in enumerate(items, start=1):
            place = f"{records.name}, item {number}"
            if item is None:
                context.skipped.add("that the annotator passed over", place)
            else:
                yield record_of(item, place)

    return rows_of(records.recast("an export from NER Annotator", texts), context)


FORMAT = Format(("ner-annotator",), Records, sureness, read)
