"""Records as an Excel workbook, where a text such as 007 or 3/4 stays as it is."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import IO, Any

from ..formulas import escape_controls
from ..rows import DataError, quoted
from .table import as_text, has_header

_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 2**20 - 1, 2**14, 2**15 - 1
_MAX_NUMBER = 10**15  # Excel keeps 15 digits.


def _content(value: Any) -> str | float:
    if isinstance(value, int | float) and abs(value) < _MAX_NUMBER:
        return value
    return escape_controls(as_text(value)).encode(errors="backslashreplace").decode()


def _too_long(value: Any) -> bool:
    """Whether a cell is over Excel's limit, in UTF-16 units. openpyxl would cut it silently."""
    return len(str(_content(value)).encode("utf-16-le")) // 2 > _MAX_CHARACTERS


def _refusal(number: int, limit: str) -> DataError:
    return DataError(
        f"Result {number:,} does not fit an Excel file, which holds {limit}. Name a .csv or .jsonl "
        "output."
    )


class Workbook:
    def note(self, number: int, cells: Mapping[str, Any], names: Collection[str]) -> None:
        if number > _MAX_ROWS or len(names) > _MAX_COLUMNS:
            raise _refusal(number, f"{_MAX_ROWS:,} rows of {_MAX_COLUMNS:,} columns")
        for name, value in cells.items():
            if _too_long(value):
                raise _refusal(
                    number, f"{_MAX_CHARACTERS:,} characters in a cell: its {quoted(name)} has more"
                )

    def write(
        self, rows: IO[str], names: Sequence[str], results: Collection[str], stream: IO[bytes]
    ) -> None:
        import openpyxl
        from openpyxl.cell import WriteOnlyCell

        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet("Results")
        sheet.freeze_panes = "A2"

        def cell(value: Any) -> Any:
            if not isinstance(content := _content(value), str):
                return content
            made = WriteOnlyCell(sheet, content or None)
            made.number_format = "@"  # With this format, what a reviewer types here stays text too.
            if content:
                made.data_type = "s"  # Otherwise a text such as "#N/A" would become an error.
            return made

        if has_header(names):
            sheet.append([cell(name) for name in names])
        for cells in map(json.loads, rows):
            sheet.append([cell(cells.get(name)) for name in names])
        book.save(stream)
