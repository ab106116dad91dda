"""Dataturks's export, whose offsets end at an entity's last character."""

from collections.abc import Iterator
from typing import Any

from ..read.annotation import offset_of
from ..read.column_roles import rows_of
from ..read.protocol import Format, ReadContext, Sureness
from ..read.records import Records
from ..rows import DataError, Record, Row, log, quoted


def _is_annotation(value: Any) -> bool:
    if isinstance(value, dict):
        return "labels" in value
    return isinstance(value, list) and any(isinstance(x, dict) and "points" in x for x in value)


def sureness(records: Records, context: ReadContext) -> Sureness:
    if not context.annotated or "content" not in records.first:
        return Sureness.NO
    return Sureness.CERTAIN.when(
        any(_is_annotation(x.fields.get("annotation")) for x in records.sample)
    )


def _spans(annotation: list[Any], place: str, context: ReadContext) -> Iterator[dict[str, Any]]:
    for each in annotation:
        points = each.get("points") if isinstance(each, dict) else None
        if not isinstance(points, list) or not all(isinstance(x, dict) for x in points):
            raise DataError(f"{place}: an entity needs a label and points: {quoted(each)}.")
        if not each.get("label"):
            context.say(
                place, "a span with no label is left out, as are any later ones", log.warning
            )
            continue
        for point in points:
            last = offset_of(point.get("end"))
            yield point | {"end": None if last is None else last + 1, "label": each["label"]}


def read(records: Records, context: ReadContext) -> Iterator[Row]:
    def plain(record: Record) -> Iterator[Record]:
        fields = dict(record.fields)
        annotation = fields.pop("annotation", None)
        fields["text"] = fields.pop("content", None)
        if isinstance(annotation, dict):
            fields["label"] = annotation.get("labels")
        elif isinstance(annotation, list):
            fields["spans"] = list(_spans(annotation, record.place, context))
        yield Record(record.place, fields)

    return rows_of(records.recast("an export from Dataturks", plain), context)


FORMAT = Format(("dataturks",), Records, sureness, read)
