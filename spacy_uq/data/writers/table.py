"""Records as the rows of a table, in whichever form."""

import json
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Protocol

from ..formulas import escape_cell

as_json = json.JSONEncoder(ensure_ascii=False).encode


class Table(Protocol):
    def note(self, number: int, cells: Mapping[str, Any], names: Collection[str]) -> None:
        """Sees each row, and the columns so far, before any is written. It may refuse one."""

    def write(
        self, rows: IO[str], names: Sequence[str], results: Collection[str], stream: IO[bytes]
    ) -> None:
        """`rows` holds JSON lines. Of the columns' `names`, `results` are our own."""


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return escape_cell(value) if isinstance(value, str) else as_json(value)


def _flat(number: int, record: Mapping[str, Any]) -> dict[str, Any]:
    cells = {"row": number, **record}
    for name, value in cells.pop("input", {}).items():
        while name in cells:
            name = f"input.{name}"
        cells[name] = value
    return cells


def write_table(
    records: Iterable[Mapping[str, Any]], table: Table, stream: IO, scratch: Path
) -> int:
    """A late row may bring a new column, so the rows wait on disk until the header is known."""
    names: dict[str, None] = {}
    results: set[str] = set()
    count = 0
    with tempfile.TemporaryFile("w+", encoding="ascii", dir=scratch) as waiting:
        for count, record in enumerate(records, start=1):
            cells = _flat(count, record)
            names.update(dict.fromkeys(cells))
            results.update(record)
            table.note(count, cells, names)
            waiting.write(f"{json.dumps(cells)}\n")
        waiting.seek(0)
        table.write(waiting, list(names) or ["row", "text"], results, stream)
    return count
