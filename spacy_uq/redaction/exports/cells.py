"""A row as a flat list of cells, however deeply its JSON is nested, and the way back."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from ...core.hidden_spans import HiddenSpan

Column = tuple[str, ...]  # the keys that lead to a value. A list's items share their column.
SafeKey = Callable[[str, tuple], str]  # It redacts a key, given the path to the key's object.
_WHOLE_FLOAT = re.compile(r"[1-9]\d{5,18}\.0|\d\.\d+[eE]\+1\d")
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")
_NAMES_A_FIELD, _LONGEST_FIELD_NAME = ("key", "name", "field", "title", "label"), 60
_SURE = 0.5  # the confidence at which a word is more likely private than not


def is_sure(span: HiddenSpan) -> bool:
    """Whether a span is more likely private than not. One that a rule found always is."""
    return span["confidence"] is None or span["confidence"] >= _SURE


@dataclass(slots=True)
class Cell:
    path: tuple[str | int, ...]  # keys, and positions in lists
    column: Column
    text: str
    spans: list[HiddenSpan] = field(default_factory=list)
    field_name: str = ""  # For the value in {"key": "phone", "value": ...}, the key.


def column_of(path: tuple[str | int, ...]) -> Column:
    return tuple(key for key in path if isinstance(key, str))


def embedded_json(value: Any) -> dict | list | None:
    """Parse a cell that holds JSON, whose keys say as much as a column's name does."""
    if not isinstance(value, str) or not value.startswith(('{"', '["', "[{")):
        return None
    try:
        parsed = json.loads(value)
    except (ValueError, RecursionError):
        return None
    # Parsing drops a repeated key, so JSON that would not come back whole is read as text.
    return parsed if json.dumps(parsed).count(":") == value.count(":") else None


def map_cells(
    value: Any,
    change: Callable[[tuple[str | int, ...], str], str],
    safe_key: SafeKey,
    path: tuple[str | int, ...] = (),
) -> Any:
    """Copy `value`, with each cell that is not empty replaced by `change(path, text)`.

    A cell that is not changed keeps its type. `safe_key` is applied to each key of an object.
    """
    if isinstance(value, dict):
        copy: dict[str, Any] = {}
        for position, (key, item) in enumerate(value.items(), start=1):
            name = safe_key(str(key), path)
            while name in copy:
                name = f"{name}.{position}"
            copy[name] = map_cells(item, change, safe_key, (*path, name))
        return copy
    if isinstance(value, list | tuple):
        return [map_cells(item, change, safe_key, (*path, i)) for i, item in enumerate(value)]
    if (parsed := embedded_json(value)) is not None:
        changed = map_cells(parsed, change, safe_key, path)
        return value if changed == parsed else json.dumps(changed, ensure_ascii=False)
    if value is None or isinstance(value, bool) or not (text := _as_text(value)).strip():
        return value
    return value if (result := change(path, text)) == text else result


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        if _WHOLE_FLOAT.fullmatch(value):  # A CSV file holds its floats as text.
            return str(int(Decimal(value)))
        # A text that was cut inside an emoji ends in half of a character, which spaCy cannot read.
        return value if value.isascii() else _HALF_A_CHARACTER.sub("\ufffd", value)
    # pandas turns a column of whole numbers into floats if any is missing.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def cells_of(fields: dict[str, Any], safe_key: SafeKey) -> list[Cell]:
    cells: list[Cell] = []

    def note(path: tuple[str | int, ...], text: str) -> str:
        cells.append(Cell(path, column_of(path), text))
        return text

    map_cells(fields, note, safe_key)
    field_names = {
        cell.path[:-1]: cell.text
        for cell in cells
        if cell.column[-1].lower() in _NAMES_A_FIELD and len(cell.text) <= _LONGEST_FIELD_NAME
    }
    for cell in cells:
        if cell.column[-1].lower() == "value":
            cell.field_name = field_names.get(cell.path[:-1], "")
    return cells
