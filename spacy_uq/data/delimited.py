"""CSV and TSV: finding the separator, and cutting lines into cells."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from .limits import MAX_ROW
from .rows import DataError, quoted
from .table import Cells, Headings
from .text import Text

DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
_ONE_COLUMN = "\x1f"  # a separator that no text has
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*$')
_SAMPLED_ROWS = 200


class Dialect(NamedTuple):
    delimiter: str
    width: int
    padded: bool  # a space follows each separator

    def __str__(self) -> str:
        if self.delimiter == _ONE_COLUMN:
            return "a table of one column"
        return f"a table separated by {DELIMITERS.get(self.delimiter, repr(self.delimiter))}"


def _allow_long_cells() -> None:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW))


def _sample(head: str, delimiter: str) -> list[list[str]]:
    lines = (f"{line}\n" for line in head.split("\n") if not _EXCEL_HINT.match(line))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    return list(islice((row for row in reader if "".join(row).strip()), _SAMPLED_ROWS))


def sniff(head: str, headings: Headings, delimiter: str | None, *, surely: bool) -> Dialect | None:
    """None for text that is not a table, unless it `surely` is one."""
    _allow_long_cells()
    if delimiter is not None:
        delimiter = {"\\t": "\t", "tab": "\t"}.get(delimiter, delimiter)
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise DataError(f"The delimiter must be one character, or 'tab': got {delimiter!r}.")
    elif hint := _EXCEL_HINT.match(head.partition("\n")[0]):
        delimiter = hint[1].strip('"') or None
    ranked = []
    for candidate in delimiter or DELIMITERS:
        rows = _sample(head, candidate) or [[]]
        header = next((row for row in rows[:20] if len(row) > 1 and headings.found_in(row)), None)
        width = len(header) if header else Counter(map(len, rows)).most_common(1)[0][0]
        fitting = sum(len(row) == width for row in rows)
        padded = head.count(f"{candidate} ") >= 0.9 * head.count(candidate) > 0
        if header:  # its own line shows, whatever the texts hold
            padded = (
                re.search(f'{re.escape(header[0])}"?{re.escape(candidate)} ', head[:5000])
                is not None
            )
            padded &= bool(header[0])
        # Prose has commas too, but with a space after them and not as many on every line.
        regular = width > 1 and fitting >= max(0.7 * len(rows), 2) and not padded
        named = header is not None and (fitting >= len(rows) / 2 or not padded)
        if named or regular or delimiter:
            ranked.append((named, fitting / len(rows), Dialect(candidate, width, padded)))
    if ranked:
        return max(ranked, key=lambda entry: entry[:2])[2]
    titled = any(headings.found_in(row) for row in _sample(head, _ONE_COLUMN)[:1])
    return Dialect(_ONE_COLUMN, 1, False) if titled or surely else None


class _Lines:
    """Remembers the lines of the row being read, so that they can be read again another way."""

    def __init__(self, lines: Iterable[tuple[int, str]]) -> None:
        self._lines = iter(lines)
        self._again: deque[tuple[int, str]] = deque()
        self.taken: list[tuple[int, str]] = []

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        self.taken.append(self._again.popleft() if self._again else next(self._lines))
        return f"{self.taken[-1][1]}\n"

    def keep_first(self) -> str:
        self._again.extendleft(reversed(self.taken[1:]))
        return self.taken[0][1]


def cells(text: Text, dialect: Dialect) -> Iterator[Cells]:
    _allow_long_cells()
    lines = _Lines(line for line in text.lines() if line[0] > 1 or not _EXCEL_HINT.match(line[1]))
    reader = csv.reader(
        lines, delimiter=dialect.delimiter, skipinitialspace=dialect.padded, strict=True
    )
    number = 0
    while True:
        lines.taken.clear()
        row: list[str] | None
        try:
            row = next(reader)
        except StopIteration:
            return
        except csv.Error:
            row = None
        number, (line, first) = number + 1, lines.taken[0]
        place = f"{text.name}, row {number}" + (f" (line {line})" if line != number else "")
        if dialect.delimiter == "\t" and _is_unquoted_tsv(row, lines.taken, dialect.width):
            row = lines.keep_first().split("\t")
        if row is None:
            raise DataError(
                f"{place}: a quoted cell is never closed, or text follows its closing quote: "
                f'{quoted(first)}. Write a quote inside a cell as "".'
            )
        yield Cells(place, row)


def _is_unquoted_tsv(row: list[str] | None, taken: list[tuple[int, str]], width: int) -> bool:
    """Many programs write TSV with no quoting, so a quote there may be just part of the text."""
    whole = [line.count("\t") + 1 == width for _, line in taken]
    if row is None or len(row) != width:
        return whole[0]
    return len(taken) > 1 and all(whole)
