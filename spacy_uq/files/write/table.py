"""Records as the rows of a table, in whichever form."""

import json
import math
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Protocol

from ..formulas import escape_cell

_encode = json.JSONEncoder(ensure_ascii=False).encode


def as_json(value: Any) -> str:
    """Write a value as JSON, which has no minus infinity, so that becomes null."""
    if "-Infinity" in (written := _encode(value)):
        return _encode(json.loads(written, parse_constant=lambda _: None))
    return written


class TableWriter(Protocol):
    def note(self, number: int, cells: Mapping[str, Any], names: Collection[str]) -> None:
        """Look at a row, and at the columns so far, before any row is written.

        This may refuse the row.
        """

    def write(
        self, rows: IO[str], names: Sequence[str], results: Collection[str], stream: IO[bytes]
    ) -> None:
        """Write the table.

        `rows` holds JSON lines, and `results` are those of the `names` that are ours.
        """


def as_text(value: Any) -> str:
    if value is None:
        return ""
    if value == -math.inf:
        return "-inf"
    return escape_cell(value) if isinstance(value, str) else as_json(value)


def has_header(names: Sequence[str]) -> bool:
    """Whether to write a header.

    A table that came without one has its columns named by position.
    """
    return list(names) != [str(position) for position in range(1, len(names) + 1)]


def _flat(number: int, record: Mapping[str, Any]) -> dict[str, Any]:
    cells = {"row": number, **record}
    for name, value in cells.pop("input", {}).items():
        while name in cells:
            name = f"input.{name}"
        cells[name] = value
    return cells


def write_table(
    records: Iterable[Mapping[str, Any]],
    table: TableWriter,
    stream: IO,
    scratch: Path,
    *,
    as_is: bool,
    columns: Iterable[str] = (),
) -> int:
    """Write records as a table, and return their number.

    A late row may bring a new column, so the rows wait on disk until the header is known. Rows are
    numbered, and their `input` becomes columns, unless they are to be written `as_is`. Then
    `columns` are the header of a table that has no rows.
    """
    names: dict[str, None] = {}
    results: set[str] = set()
    count = 0
    with tempfile.TemporaryFile("w+", encoding="ascii", dir=scratch) as waiting:
        for count, record in enumerate(records, start=1):
            cells = record if as_is else _flat(count, record)
            names.update(dict.fromkeys(cells))
            results.update(() if as_is else record)
            table.note(count, cells, names)
            waiting.write(f"{json.dumps(cells)}\n")
        waiting.seek(0)
        if not names:
            names = dict.fromkeys(columns if as_is else ["row", "text"])
        table.write(waiting, list(names), results, stream)
    return count
