"""The shapes that labels and entities take in a cell or under a JSON key."""

import ast
import json
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

from ..rows import DataError, Entity, Row, quoted
from .columns import YES_OR_NO, is_blank

_LONGEST_LITERAL = 100_000


def _parsed(value: Any) -> Any:
    """A cell may hold JSON, or a list as Python prints one."""
    if isinstance(value, str) and value.strip()[:1] in ("[", "{"):
        for parse in (json.loads, ast.literal_eval)[: 1 + (len(value) < _LONGEST_LITERAL)]:
            try:
                if isinstance(parsed := parse(value.strip()), list | dict):
                    return parsed
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
    return value


def as_text(value: Any, what: str, place: str) -> str:
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, int | float):
        return str(value).removesuffix(".0")
    if not isinstance(value, str):
        raise DataError(f"{place}: {what} must be a string, not {quoted(value)}.")
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            raise DataError(f"{place}: {what} holds half of a UTF-16 surrogate pair.") from None
    return value


def read_flags(row: Row, flags: Mapping[str, Any], *, blank_is_no: bool) -> None:
    """From a yes or a no for each label."""
    row.labels, denied = [], []
    for name, value in flags.items():
        label = as_text(name, "a label", row.place)
        answer = None if is_blank(value) else YES_OR_NO.get(str(value).strip().lower())
        if answer is None and not is_blank(value):
            raise DataError(f"{row.place}: {label!r} is {quoted(value)}. Use 1 or 0.")
        if answer:
            row.labels.append(label)
        elif answer is not None or blank_is_no:
            denied.append(label)
    row.denied = denied
    if all(map(is_blank, flags.values())):
        row.labels = row.denied = None


def read_labels(row: Row, value: Any) -> None:
    """doccano and Label Studio keep entities under the same key."""
    value = _parsed(value)
    if isinstance(value, dict) and isinstance(value.get("choices"), list):
        value = value["choices"]
    if isinstance(value, dict):
        read_flags(row, value, blank_is_no=False)
    elif isinstance(value, list) and any(isinstance(item, list | tuple | dict) for item in value):
        read_entities(row, value)
    elif isinstance(value, list):
        row.labels = [as_text(item, "a label", row.place) for item in value if not is_blank(item)]
        if not value and row.entities is None:
            row.entities = []
    elif not is_blank(value):
        row.labels, row.in_one_cell = [as_text(value, "the label", row.place)], True


def read_entities(row: Row, value: Any) -> None:
    if is_blank(value := _parsed(value)):
        return
    if not isinstance(value, list):
        raise DataError(f"{row.place}: expected a list of entities, not {quoted(value)}.")
    row.entities = sorted({entity for span in value for entity in _entities(row, span)})
    for first, second in pairwise(row.entities):
        if second.start < first.end:
            both = " and ".join(
                f"{quoted(row.text[start:end])} ({label})" for start, end, label in (first, second)
            )
            row.entity_fault = DataError(f"{row.place}: the entities {both} overlap. Keep one.")
            row.entities, row.overlapping = None, row.entities
            return


def _offset(value: Any) -> int | None:
    """Programs also write 23 as 23.0 or "23"."""
    digits = str(value).removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 20 else None


def _entities(row: Row, span: Any) -> Iterable[Entity]:
    start = end = label = shown = None
    if isinstance(span, dict):
        start, end = (
            next((span[k] for k in (key, f"{key}_offset", f"{key}_char") if k in span), None)
            for key in ("start", "end")
        )
        label, shown = span.get("label", span.get("labels", span.get("type"))), span.get("text")
    elif isinstance(span, list | tuple) and len(span) == 3:
        start, end, label = span
    start, end = _offset(start), _offset(end)
    if start is None or end is None or is_blank(label) or label == []:
        raise DataError(
            f"{row.place}: an entity needs a start, an end and a label: {quoted(span)}."
        )
    if isinstance(shown, str):
        start, end = _confirmed(row, start, end, shown)
    covered = row.text[start:end]
    if not 0 <= start < end <= len(row.text) or covered.isspace():
        raise DataError(
            f"{row.place}: the entity from {start} to {end} is empty, or outside the text of "
            f"{len(row.text)} characters."
        )
    start, end = end - len(covered.lstrip()), start + len(covered.rstrip())
    for name in label if isinstance(label, list) else [label]:
        yield Entity(start, end, as_text(name, "an entity's label", row.place))


def _confirmed(row: Row, start: int, end: int, shown: str) -> tuple[int, int]:
    """Offsets that give `shown`. A browser counts an emoji as two characters."""

    def matches(first: int, last: int) -> bool:
        found = row.text[first:last].split()
        return found in (shown.split(), shown.replace("\\n", " ").split())

    if matches(start, end):
        return start, end
    units = row.text.encode("utf-16-le")
    first, last = (len(units[: 2 * at].decode("utf-16-le", "ignore")) for at in (start, end))
    if not matches(first, last):
        raise DataError(
            f"{row.place}: the entity {quoted(shown)} is not at {start} to {end}, where the text "
            f"has {quoted(row.text[start:end])}."
        )
    return first, last
