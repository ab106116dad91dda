"""The shapes that labels and entities take in a cell or under a JSON key."""

import ast
import json
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..rows import DataError, Row, quoted
from .columns import ENTITY_NAMES, YES_OR_NO, is_blank
from .named_entities import marks_of_names, names_by_label
from .offsets import Mark

_LONGEST_LITERAL = 100_000
_STRING = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_NUMPY_STRINGS = re.compile(rf"\[\s*{_STRING}(?:\s+{_STRING})+\s*\]")
_NUMPY_NUMBERS = re.compile(r"\[\s*-?\d+\.?(?:\s+-?\d+\.?)+\s*\]")
# numpy wraps an inner list as `array([…], dtype=object)`, and puts no comma between two objects.
# Strings are matched too, so that nothing inside one is taken for such a mark.
_NUMPY_MARKS = re.compile(
    r"""(?P<string>'(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?)|(?P<gap>(?<=\})\s+(?=\{))"""
    r"|\barray(?=\()|,\s*dtype=\w+"
)
SPAN_STARTS = (
    "start", "start_offset", "start_char", "startPos", "start_pos", "start_position", "begin",
)  # fmt: skip
SPAN_ENDS = ("end", "end_offset", "end_char", "endPos", "end_pos", "end_position")
SPAN_LABELS = ("label", "labels", "type", "entity", "entity_type", "tag")
_SPAN_TEXTS = ("text", "entity_value")


def literal(code: str) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python warns of backslashes that escape nothing.
        return ast.literal_eval(code)


def _printed(cell: str) -> Any:
    """Parse a value as Python prints it, even with numpy's arrays inside."""
    return literal(_NUMPY_MARKS.sub(lambda x: x["string"] or ("," if x["gap"] else ""), cell))


def parsed(value: Any) -> Any:
    """Parse a cell that holds JSON, or a list as Python or numpy prints one.

    Return others as they are.
    """
    if isinstance(value, str) and value.strip()[:1] in ("[", "{"):
        if _NUMPY_NUMBERS.fullmatch(value):
            return value[1:-1].split()
        if _NUMPY_STRINGS.fullmatch(value):
            value = f"[{','.join(re.findall(_STRING, value))}]"
        for parse in (json.loads, _printed) if len(value) < _LONGEST_LITERAL else (json.loads,):
            try:
                if isinstance(result := parse(value.strip()), list | dict):
                    return result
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
    """Set the row's true and false labels from a yes or a no for each label."""
    row.labels, denied = [], []
    for name, value in flags.items():
        label = as_text(name, "a label", row.place)
        answer = None if is_blank(value) else YES_OR_NO.get(str(value).strip().lower())
        if answer is None and not is_blank(value):
            raise DataError(f"{row.place}: {quoted(label)} is {quoted(value)}. Use 1 or 0.")
        if answer:
            row.labels.append(label)
        elif answer is not None or blank_is_no:
            denied.append(label)
    row.denied = denied
    if all(map(is_blank, flags.values())):
        row.labels = row.denied = None


def holds_spans(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(x, list | tuple | dict) for x in value)


def read_labels(row: Row, value: Any) -> None:
    value = parsed(value)
    if isinstance(value, dict) and isinstance(value.get("choices"), list):
        value = value["choices"]
    if isinstance(value, dict):
        read_flags(row, value, blank_is_no=False)
    elif isinstance(value, list):
        row.labels = [as_text(item, "a label", row.place) for item in value if not is_blank(item)]
    elif not is_blank(value):
        row.labels, row.in_one_cell = [as_text(value, "the label", row.place)], True


def _unwrapped(value: Any) -> Any:
    """Parse a cell of entities, and take them out of a wrapper such as `{"entities": …}`."""
    if isinstance(value := parsed(value), dict):
        return next((value[key] for key in ENTITY_NAMES if key in value), value)
    return value


def names_in_cell(value: Any, *, is_named: bool) -> list[tuple[str, str]] | None:
    """Return the names and labels of entities that have no offsets, or None for any other value.

    `is_named` says that the cell's column has a name such as `entities`.
    """
    inner = _unwrapped(value := parsed(value))
    return names_by_label(inner, surely=is_named or inner is not value)


def read_marks(value: Any, place: str, text: str) -> list[Mark] | None:
    if is_blank(value := _unwrapped(value)):
        return None
    if (names := names_by_label(value, surely=True)) is not None:
        names = [(name, as_text(label, "an entity's label", place)) for name, label in names]
        return marks_of_names(names, text, place)
    if not isinstance(value, list):
        raise DataError(f"{place}: expected a list of entities, not {quoted(value)}.")
    marks = [mark for span in value if not _is_taxonomy(span) for mark in _marks(span, place)]
    # Where a span has a label already, Label Studio's taxonomy only gives details of it.
    labelled = {mark[:2] for mark in marks}
    paths = (mark for span in filter(_is_taxonomy, value) for mark in _marks(span, place))
    return [*marks, *(mark for mark in paths if mark[:2] not in labelled)]


def _is_taxonomy(span: Any) -> bool:
    return isinstance(span, dict) and isinstance(span.get("taxonomy"), list)


def _is_in_markup(span: Any) -> bool:
    """Whether this is a span of Label Studio's whose offsets count within an element."""
    return isinstance(span, dict) and {"start", "startOffset"} <= span.keys()


def offset_of(value: Any) -> int | None:
    """Read an offset, which programs also write as 23.0 or "23". Returns None if it is none."""
    digits = str(value).removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 20 else None


def _first_of(span: Mapping[str, Any], keys: Iterable[str]) -> Any:
    return next((span[key] for key in keys if key in span), None)


def _marks(span: Any, place: str) -> Iterator[Mark]:
    start = end = label = shown = answer = None
    if _is_in_markup(span):
        raise DataError(
            f"{place}: its entities were marked in HTML or in paragraphs, so their offsets do not "
            "count the characters of the text. Label plain text, with Label Studio's Text tag."
        )
    if isinstance(span, dict):
        start, end = _first_of(span, SPAN_STARTS), _first_of(span, SPAN_ENDS)
        label, shown = _first_of(span, SPAN_LABELS), _first_of(span, _SPAN_TEXTS)
        answer = span.get("answer")
        if label is None and _is_taxonomy(span):
            label = ["/".join(map(str, path)) for path in span["taxonomy"] if type(path) is list]
    elif isinstance(span, list | tuple) and len(span) == 3:
        start, end, label = span if offset_of(span[0]) is not None else (*span[1:], span[0])
    start, end = offset_of(start), offset_of(end)
    if start is None or end is None or is_blank(label) or label == []:
        raise DataError(f"{place}: an entity needs a start, an end and a label: {quoted(span)}.")
    shown = shown if isinstance(shown, str) else None
    for name in label if isinstance(label, list) else [label]:
        name = as_text(name, "an entity's label", place)
        yield Mark(start, end, name, shown, rejected=answer in ("reject", "ignore"))


def are_spans(value: Any) -> bool:
    """Whether the value is a list of entities."""
    if not holds_spans(value := _unwrapped(value)):
        return False
    try:
        return any(map(_is_in_markup, value)) or bool(read_marks(value, "", ""))
    except DataError:
        return False
