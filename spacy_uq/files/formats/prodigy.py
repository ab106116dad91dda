"""Prodigy's tasks, each with the answer that it was given."""

from collections.abc import Iterator
from typing import Any

from ..read.column_roles import rows_of
from ..read.columns import CHOICES
from ..read.protocol import Format, ReadContext, Sureness
from ..read.records import Records
from ..rows import Record, Row, quoted


def is_task(fields: dict[str, Any]) -> bool:
    return fields.get("answer") in ("accept", "reject", "ignore")


def sureness(records: Records, context: ReadContext) -> Sureness:
    if records.tabular or not context.annotated or "answer" in context.label_columns:
        return Sureness.NO
    return Sureness.CERTAIN.when(any(is_task(record.fields) for record in records.sample))


def read(records: Records, context: ReadContext) -> Iterator[Row]:
    def plain(record: Record) -> Iterator[Record]:
        if not is_task(record.fields) or not context.annotated:
            yield record
            return
        fields = dict(record.fields)
        answer = fields.pop("answer")
        yes_or_no = isinstance(fields.get("label"), str) and "accept" not in fields
        if answer == "ignore" or (answer == "reject" and not yes_or_no):
            context.skipped.add(f"answered {quoted(answer)} in Prodigy", record.place)
            return
        if yes_or_no:
            fields["label"] = {fields["label"]: answer == "accept"}
        elif "accept" in fields:
            fields[f"{CHOICES}accept"] = fields.pop("accept")
        else:
            fields.setdefault("spans", [])
        if isinstance(spans := fields.get("spans"), list):
            # A person has answered, so the spans are no longer a model's suggestions.
            judged = {"source": None} | ({"answer": answer} if answer == "reject" else {})
            fields["spans"] = [x | judged if isinstance(x, dict) else x for x in spans]
        # In the `ner` view, and in a rejection, one span was judged and not the whole text.
        is_partial = fields.get("_view_id") == "ner" or answer == "reject"
        yield Record(record.place, fields, is_partial=is_partial)

    return rows_of(records.recast("an export from Prodigy", plain), context)


FORMAT = Format(("prodigy",), Records, sureness, read)
