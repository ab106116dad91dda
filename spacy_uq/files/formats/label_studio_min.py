"""Label Studio's JSON-MIN, CSV and TSV: a record an annotation, under the project's own names."""

from collections.abc import Iterator
from itertools import dropwhile, takewhile
from typing import Any

from ..read.annotation import are_spans, parsed
from ..read.column_roles import rows_of
from ..read.columns import CHOICES, LABEL_NAMES, TEXT_NAMES, Columns, is_blank, plain_name
from ..read.protocol import Format, ReadContext, Sureness
from ..read.records import Records
from ..rows import Ballot, DataError, Record, Row, quoted

_BOOKKEEPING = {
    "id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement",
}  # fmt: skip


def sureness(records: Records, context: ReadContext) -> Sureness:
    return Sureness.CERTAIN.when(
        context.annotated and {"annotator", "annotation_id"} <= records.first.keys()
    )


def _choices(value: Any) -> list[Any] | None:
    """Return the choices of a taxonomy, or of a question where several were ticked."""
    value = parsed(value)
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    if isinstance(value, dict) and isinstance(paths := value.get("taxonomy"), list):
        return ["/".join(map(str, path)) for path in paths if isinstance(path, list)]
    is_several = isinstance(value, dict) and isinstance(value.get("choices"), list)
    return value["choices"] if is_several else None


def _questions(records: Records, spans: list[str]) -> list[str]:
    """Find the columns that hold answers.

    In JSON they come between the task's id and the annotator. A CSV's columns are sorted, so there
    only the values can tell.
    """
    found: dict[str, None] = {}
    for record in records.sample:
        fields = record.fields
        between = takewhile(lambda x: x != "annotator", dropwhile(lambda x: x != "id", fields))
        names = [] if records.tabular else list(between)
        if len(names) == list(fields).index("annotator") if "annotator" in fields else True:
            names = []  # The id came first, so it belongs to the data and not to the task.
        names += [name for name, value in fields.items() if _choices(value) is not None]
        found |= dict.fromkeys(names)
    names = [x for x in found if x not in (*_BOOKKEEPING, *spans) and x not in TEXT_NAMES]
    return [name for name in names if plain_name(name) in LABEL_NAMES] or names


def read(records: Records, context: ReadContext) -> Iterator[Row]:
    if not context.annotated or not records.sample:
        return rows_of(records, context)
    spans = Columns(records.sample).holding(are_spans, ("input", "suggestion"))
    questions = _questions(records, spans)
    if spans:  # Beside spans, a question is as often a box for remarks.
        questions = [
            x for x in questions if plain_name(x) in LABEL_NAMES or x in context.label_columns
        ]

    def plain(record: Record) -> Iterator[Record]:
        fields = dict(record.fields)
        is_done = not is_blank(fields.get("annotation_id"))
        found = [parsed(fields.pop(name, None)) or [] for name in spans]
        if broken := [value for value in found if not isinstance(value, list)]:
            raise DataError(f"{record.place}: expected a list of entities: {quoted(broken[0])}.")
        if spans:
            fields["spans"] = [span for some in found for span in some] if is_done else None
        for name in questions:
            value = fields.pop(name, None)
            answer = _choices(value) or ([] if is_blank(value) else value)
            answer = answer if isinstance(answer, list) else [answer]
            fields[CHOICES + name] = answer if is_done else None
        ballot = None if is_blank(fields.get("id")) else Ballot(f"{records.name} {fields['id']}")
        yield Record(record.place, fields, ballot=ballot)

    return rows_of(records.recast("a short export from Label Studio", plain), context)


FORMAT = Format(("label-studio-min",), Records, sureness, read)
