"""A chatbot's `intents.json`: each intent's name, with a list of the texts that express it."""

from collections.abc import Iterator
from typing import Any

from ..read.column_roles import rows_of
from ..read.protocol import Format, ReadContext, Sureness
from ..read.records import Records
from ..rows import DataError, Record, Row, quoted

_NAMES = ("tag", "intent", "name", "label")
_TEXTS = ("patterns", "examples", "utterances", "training_phrases", "questions", "text")


def _parts(intent: Any) -> tuple[Any, list[Any]] | None:
    """Return an intent's name and its texts, or None if this is no intent."""
    if not isinstance(intent, dict):
        return None
    name = next((intent[key] for key in _NAMES if isinstance(intent.get(key), str | int)), None)
    texts = next((intent[key] for key in _TEXTS if isinstance(intent.get(key), list)), None)
    return None if name is None or texts is None else (name, texts)


def _intents(fields: dict[str, Any]) -> list[Any]:
    found = fields.get("intents")
    if isinstance(found, dict):  # The intents are keyed by their names.
        named = found.items()
        return [{"tag": k, **(v if isinstance(v, dict) else {"patterns": v})} for k, v in named]
    return found if isinstance(found, list) else [fields]


def sureness(records: Records, context: ReadContext) -> Sureness:
    """Look for intents. Outside `intents`, a list called `text` is more often one text's tokens."""
    first = records.first
    if "text" in first or any(_parts(x) is None for x in _intents(first)[:1] or [None]):
        return Sureness.NO
    return Sureness.CERTAIN.when(first.keys() & {"intents", *_TEXTS[:-2]})


def read(records: Records, context: ReadContext) -> Iterator[Row]:
    def examples(record: Record) -> Iterator[Record]:
        for intent in _intents(record.fields):
            if (parts := _parts(intent)) is None:
                raise DataError(
                    f'{record.place}: expected an intent with a "tag" and a list of "patterns", '
                    f"not {quoted(intent)}."
                )
            name, texts = parts
            for number, text in enumerate(texts, start=1):
                place = f"{records.name}, intent {quoted(name)}, text {number}"
                fields = text if isinstance(text, dict) else {"text": text}
                yield Record(place, fields | {"label": [name] if context.annotated else name})

    return rows_of(records.recast("a list of intents", examples), context)


FORMAT = Format(("intents",), Records, sureness, read)
