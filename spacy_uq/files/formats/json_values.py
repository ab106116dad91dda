"""JSON lines, and JSON arrays of any size, a record at a time."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from ...core.tag_schemes import scheme_of
from ..limits import MAX_DEPTH, MAX_ROW, row_too_long
from ..read.class_names import names_beside
from ..read.columns import ENTITY_NAMES, TEXT_NAMES, plain_name
from ..read.protocol import Format, ReadContext, Sureness
from ..read.records import Records
from ..read.text import Text
from ..rows import DataError, Record, log, quoted
from . import label_studio, prodigy

# White space, comments and Markdown's fences may all stand between two values.
_SPACE = re.compile(r"[\s\ufeff]*(?:(?://|#|```).*(?!.)[\s\ufeff]*)*")
# A bracket alone is no sign: a plain text may begin "[urgent]" or "{name}".
_START = re.compile(_SPACE.pattern + r"""(\{\s*["'}]|\[\s*(\{|\[\s*(\[\s*)?"|"|\]\s*$))""")


def _number(digits: str) -> float | None:
    """Read NaN, which pandas writes for a gap, and infinity as None.

    Minus infinity stays, as the logarithm of 0.
    """
    return number if (number := float(digits)) < math.inf else None


_DECODER = json.JSONDecoder(parse_constant=_number, parse_float=_number)


def is_json(head: str) -> bool:
    """Whether a text is JSON. A damaged first line does not hide that, so it gets reported."""
    lines = head.split("\n", 20)[:20]
    return bool(_START.match(head)) or sum(x.startswith('{"') for x in lines) >= len(lines) / 2


def _too_deep(place: str) -> DataError:
    return DataError(f"{place}: the JSON is nested deeper than the limit of {MAX_DEPTH}.")


def check_depth(value: Any, place: str) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [item for item in level if isinstance(item, dict | list)]
        if not nested:
            return
        level = [x for item in nested for x in (item.values() if isinstance(item, dict) else item)]
    raise _too_deep(place)


class _ValueStream:
    """Feeds the standard decoder a value at a time, so that an array need not fit in memory."""

    def __init__(self, text: Text) -> None:
        self._chunks = text.chunks()
        self._buffer, self._at, self.line = "", 0, 1

    def _fill(self) -> bool:
        chunk = next(self._chunks, None)
        self._buffer, self._at = self._buffer[self._at :] + (chunk or ""), 0
        return chunk is not None

    def _move_to(self, end: int) -> None:
        self.line += self._buffer.count("\n", self._at, end)
        self._at = end

    def peek(self) -> str:
        """Return the next character that is not a space, or an empty string at the end."""
        while True:
            self._move_to(_SPACE.match(self._buffer, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._buffer) or not self._fill():
                return self._buffer[self._at : self._at + 1]

    def skip(self, character: str) -> bool:
        found = self.peek() == character
        self._at += found
        return found

    def value(self, place: str) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
                break
            except RecursionError:
                raise _too_deep(place) from None
            except ValueError as error:
                # Only a fault at the end of the buffer can be mended by reading on.
                cause, at = getattr(error, "msg", "a number is too long"), getattr(error, "pos", 0)
                cut = at > len(self._buffer) - 16 or cause.startswith("Unterminated")
                if cut and len(self._buffer) - self._at > MAX_ROW:
                    raise row_too_long(place) from None
                near = quoted(self._buffer[max(at - 30, self._at) : at + 10])
                if not cut or not self._fill():
                    cause = cause.removesuffix(" at").removesuffix(" starting")
                    raise DataError(f"{place}: not valid JSON ({cause}) near {near}.") from None
        if sum(self._buffer.count(bracket, self._at, end) for bracket in "[{") > MAX_DEPTH:
            check_depth(value, place)
        self._move_to(end)
        return value


def record_of(value: Any, place: str) -> Record:
    match value:
        case dict():
            return Record(place, value)
        case str():
            return Record(place, {"text": value})
        case [str() as text, dict() as annotation]:  # spaCy's own examples are written so.
            return Record(place, {"text": text, **annotation})
        case [str() as text, label]:
            return Record(place, {"text": text, "label": label})
        case [list(), *_] if all(isinstance(item, list) and item for item in value):
            lengths = set(map(len, value))
            if len(value) == 2 and scheme_of(map(str, value[1])) and len(lengths) == 1:
                return Record(place, {"tokens": value[0], "tags": value[1]})
            if lengths <= {2, 3, 4}:  # NLTK writes each word with its tags.
                words, tags = [item[0] for item in value], [item[-1] for item in value]
                return Record(place, {"tokens": words, "tags": tags})
    raise DataError(f'{place}: expected an object such as {{"text": …}}, not {quoted(value)}.')


def _wrapped(value: Any) -> list[dict[str, Any]] | None:
    """Find the records in a file such as {"name": "export", "rows": [{"text": …}, …]}."""

    def has_text(item: Any) -> bool:
        return isinstance(item, dict) and any(
            key == "tokens" or plain_name(key) in TEXT_NAMES and isinstance(item[key], str)
            for key in item
        )

    if not isinstance(value, dict) or "text" in value:
        return None
    if label_studio.is_task(value) or prodigy.is_task(value):
        return None
    lists = [v for v in value.values() if isinstance(v, list) and v and all(map(has_text, v))]
    return lists[0] if len(lists) == 1 and not value.keys() & {*ENTITY_NAMES, "label"} else None


def _by_column(value: Any) -> list[dict[str, Any]] | None:
    """Find the records in {"text": {"0": …, "1": …}, …}, which pandas writes by default."""
    columns = list(value.values()) if isinstance(value, dict) else []
    if not columns or not all(
        isinstance(x, dict) and x.keys() == columns[0].keys() for x in columns
    ):
        return None
    if not all(map(str.isdecimal, columns[0])):
        return None
    return [{name: column[row] for name, column in value.items()} for row in columns[0]]


def _unwrapped(value: Any, name: str, context: ReadContext) -> list[dict[str, Any]] | None:
    """Like `_wrapped`, but if whole rows are wanted, a ticket with its comments stays one row."""
    if not context.whole_rows and (items := _by_column(value)):
        return items
    items = _wrapped(value)
    if items and context.whole_rows and len(value) > 1:
        if len(items) == 1 or any(isinstance(other, dict) for other in value.values()):
            return None
        log.warning(f"{name}: its list is read as the rows, and the keys beside it are left out.")
    return items


def _is_array(head: str) -> bool:
    """Whether the file is one array, and not a list on each line, such as [text, annotation]."""
    lines = re.match(r'\s*\[[\[ ]*".*\][ \t]*\n\s*\[', head)
    return head.startswith("[", _SPACE.match(head).end()) and not lines  # type: ignore[union-attr]


def _records(text: Text, context: ReadContext) -> Iterator[Record]:
    values = _ValueStream(text)
    if not _is_array(text.head):
        first = True
        while values.peek():
            place = f"{text.name}, line {values.line}"
            value = values.value(place)
            values.skip(",")
            if first and not values.peek() and (items := _unwrapped(value, text.name, context)):
                for number, item in enumerate(items, start=1):
                    yield Record(f"{text.name}, item {number}", item)
            else:
                yield record_of(value, place)
            first = False
        return
    values.skip("[")
    number = 0
    while not values.skip("]"):
        number += 1
        ended = not values.peek()
        place = f"{text.name}, item {number} (line {values.line})"
        if ended:
            raise DataError(f"{place}: the file ends before its JSON array does. Is it cut off?")
        yield record_of(values.value(place), place)
        values.skip(",")
    if values.peek():
        raise DataError(f"{text.name}, line {values.line}: more follows the JSON array.")


def sureness(text: Text, context: ReadContext) -> Sureness:
    return Sureness.CERTAIN.when(is_json(text.head))


def read(text: Text, context: ReadContext) -> Iterator[Records]:
    names = names_beside(text.path)
    yield Records.of(
        text.name, "JSON", _records(text, context), held=context.annotated, class_names=names
    )


FORMAT = Format(("json", "jsonl"), Text, sureness, read, is_container=True)
