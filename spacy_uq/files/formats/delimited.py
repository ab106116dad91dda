"""CSV and TSV: finding the separator, and cutting lines into cells."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from ..limits import MAX_ROW, row_too_long
from ..read import table
from ..read.class_names import names_beside
from ..read.protocol import Format, ReadContext, Sureness
from ..read.records import Records
from ..read.table import Cells, Headings
from ..read.text import Text
from ..rows import DataError, quoted

DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
_ONE_COLUMN = "\x1f"  # a separator that no text has
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*$')
_FENCE = re.compile(r"```\w*\s*$")  # around a table that was copied from Markdown
_QUOTED = re.compile(r'"[^"]*(?:""[^"]*)*"(?!")')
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
    found = (match[0] for match in re.finditer(r".*\n?", head))
    lines = (line for line in found if not _EXCEL_HINT.match(line) and not _FENCE.match(line))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    return list(islice((row for row in reader if "".join(row).strip()), _SAMPLED_ROWS))


def _sniff(head: str, headings: Headings, delimiter: str | None, *, surely: bool) -> Dialect | None:
    """None for text that is not a table, unless it `surely` is one."""
    _allow_long_cells()
    if delimiter is not None:
        delimiter = {"\\t": "\t", "tab": "\t"}.get(delimiter, delimiter)
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise DataError(f"The delimiter must be one character, or 'tab': got {delimiter!r}.")
    elif hint := _EXCEL_HINT.match(head.partition("\n")[0]):
        delimiter = hint[1].strip('"') or None
    fits = [_fit(head, headings, candidate) for candidate in delimiter or DELIMITERS]
    best = max(fits, key=lambda fit: fit[:3])
    if (
        best.named
        or best.regular
        or delimiter
        or (surely and best.dialect.width > 1 and best.share == 1)
    ):
        return best.dialect
    return Dialect(_ONE_COLUMN, 1, False) if surely or _is_one_column(head, headings) else None


class _Fit(NamedTuple):
    named: bool
    regular: bool
    share: float  # of the rows that have the table's width
    dialect: Dialect


def _fit(head: str, headings: Headings, delimiter: str) -> _Fit:
    rows = _sample(head, delimiter) or [[]]
    tops = [row for row in rows[:20] if len(row) > 1]
    header = max(tops, key=headings.found_in, default=[])
    names = headings.found_in(header)
    width = len(header) if names else Counter(map(len, rows)).most_common(1)[0][0]
    fitting = sum(len(row) == width for row in rows)
    bare = _QUOTED.sub('""', head[:50_000])
    padded = bare.count(f"{delimiter} ") >= 0.9 * bare.count(delimiter) > 0
    if names and header[0]:  # its own line shows, whatever the texts hold
        line = f'^"?{re.escape(header[0])}"?{re.escape(delimiter)} '
        padded = re.search(line, head[:50_000], re.MULTILINE) is not None
    # Prose has commas too, but with a space after them or inside a number.
    prose = padded or len(re.findall(r"\d,\d{3}\b", bare)) == bare.count(delimiter)
    regular = width > 1 and fitting >= max(0.7 * len(rows), 3) and not prose
    is_grid = fitting >= len(rows) / 2 if names > 1 else fitting == len(rows) > 3 and width > 2
    named = names > 0 and (not prose or is_grid)
    return _Fit(
        named, regular, fitting / len(rows) * (width > 1), Dialect(delimiter, width, padded)
    )


def _is_one_column(head: str, headings: Headings) -> bool:
    """It has a header, or has its commas in quotes as a spreadsheet writes them."""
    rows = _sample(head, _ONE_COLUMN)
    if len(rows) > 1 and (
        headings.found_in(rows[0]) or any(headings.found_in(r) > 1 for r in rows[:5])
    ):
        return True
    cells = re.compile(f"^{_QUOTED.pattern}$", re.MULTILINE)
    start = "\n".join(head.split("\n", 10 * _SAMPLED_ROWS)[: 10 * _SAMPLED_ROWS])
    escaped = any(re.search(r'[,;\n]|""', cell) for cell in cells.findall(start))
    return escaped and not re.search('[,"]', cells.sub("", start))


class _Lines:
    """Remembers the lines of the row being read, so that they can be read again another way."""

    def __init__(self, lines: Iterable[tuple[int, str]]) -> None:
        self._lines, self._size = iter(lines), 0
        self._again: deque[tuple[int, str]] = deque()
        self.taken: list[tuple[int, str]] = []

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        if not self.taken:
            self._size = 0
        self.taken.append(self._again.popleft() if self._again else next(self._lines))
        self._size += len(self.taken[-1][1]) + 1
        if self._size > MAX_ROW:
            raise csv.Error
        return f"{self.taken[-1][1]}\n"

    @property
    def too_long(self) -> bool:
        return self._size > MAX_ROW

    def keep_first(self) -> str:
        self._again.extendleft(reversed(self.taken[1:]))
        return self.taken[0][1].removesuffix("\r")


def cells(text: Text, dialect: Dialect) -> Iterator[Cells]:
    _allow_long_cells()
    lines = _Lines(
        line
        for line in text.lines(keep_returns=True)
        if line[0] > 1 or not _EXCEL_HINT.match(line[1])
    )
    reader = csv.reader(
        lines, delimiter=dialect.delimiter, skipinitialspace=dialect.padded, strict=True
    )
    number, is_fenced = 0, any(map(_FENCE.match, text.first_filled(3)))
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
        if row is None and lines.too_long:
            raise DataError(f"{row_too_long(place)} Is a quote in it never closed?")
        if row is None:
            raise DataError(
                f"{place}: a quoted cell is never closed, or text follows its closing quote: "
                f'{quoted(first)}. Write a quote inside a cell as "".'
            )
        if len(row) != 1 or not (is_fenced and _FENCE.match(first)):
            yield Cells(place, row)


def _is_unquoted_tsv(row: list[str] | None, taken: list[tuple[int, str]], width: int) -> bool:
    """Many programs write TSV with no quoting, so a quote there may be just part of the text."""
    whole = [line.count("\t") + 1 == width for _, line in taken]
    if row is None or len(row) != width:
        return whole[0]
    return len(taken) > 1 and all(whole)


def _dialect(text: Text, context: ReadContext, *, surely: bool) -> Dialect | None:
    delimiter = context.options.get("delimiter") or (
        "\t" if context.options.get("format") == "tsv" else None
    )
    return _sniff(text.head, context.headings, delimiter, surely=surely)


def sureness(text: Text, context: ReadContext) -> Sureness:
    is_asked_for = context.text_columns or context.label_columns
    if context.whole_rows and text.name.lower().endswith((".csv", ".tsv")):
        # Even two rows under unusual headings must come back as a table.
        dialect = _dialect(text, context, surely=True)
        if dialect is not None and dialect.width > 1:
            return Sureness.PLAUSIBLE
    return Sureness.PLAUSIBLE.when(is_asked_for or _dialect(text, context, surely=False))


def read(text: Text, context: ReadContext) -> Iterator[Records]:
    is_told = context.options.get("format") or context.text_columns or context.label_columns
    dialect = None if is_told else _dialect(text, context, surely=False)
    dialect = dialect or _dialect(text, context, surely=True)
    assert dialect is not None
    header, names = context.options.get("header"), names_beside(text.path)
    found = table.records(
        cells(text, dialect),
        context.headings,
        context.skipped,
        header=header,
        separated=True,
        refuse_short=context.whole_rows,
    )
    yield Records.of(
        text.name, str(dialect), found, held=context.annotated, tabular=True, class_names=names
    )


FORMAT = Format(("csv", "tsv"), Text, sureness, read, is_container=True)
