"""Rasa's JSON: `{"rasa_nlu_data": {"common_examples": […]}}`."""

from collections.abc import Iterator

from ..read.column_roles import rows_of
from ..read.protocol import Format, ReadContext, Sureness
from ..read.records import Records
from ..rows import DataError, Record, Row

_KEY = "rasa_nlu_data"
_LISTS = ("common_examples", "intent_examples", "entity_examples")


def sureness(records: Records, context: ReadContext) -> Sureness:
    return Sureness.CERTAIN.when(_KEY in records.first)


def read(records: Records, context: ReadContext) -> Iterator[Row]:
    def examples(record: Record) -> Iterator[Record]:
        data = record.fields.get(_KEY)
        lists = [data.get(key) or [] for key in _LISTS] if isinstance(data, dict) else [None]
        if not all(isinstance(x, list) and all(isinstance(y, dict) for y in x) for x in lists):
            raise DataError(f"{record.place}: expected a list of objects in {_KEY}.{_LISTS[0]}.")
        for number, example in enumerate((x for some in lists for x in some or ()), start=1):
            fields = {key: value for key, value in example.items() if key != "intent"}
            fields["label" if context.annotated else "intent"] = example.get("intent")
            if context.annotated:
                fields.setdefault("entities", [])
            yield Record(f"{records.name}, example {number}", fields)

    return rows_of(records.recast("Rasa's JSON", examples), context)


FORMAT = Format(("rasa-json",), Records, sureness, read)
