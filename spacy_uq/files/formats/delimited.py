"""CSV and TSV: finding the separator, and cutting lines into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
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
_ONE_COLUMN = "\x1f"  # No text has this separator, so each row is one cell.
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*$')
_FENCE = re.compile(r"```\w*\s*$")  # A table that was copied from Markdown has these around it.
_QUOTED = re.compile(r'"[^"]*(?:""[^"]*)*"(?!")')
_QUOTED_TSV_CELL = re.compile(r'(?<![^\t\n])"([^"]*(?:""[^"]*)*)"(?![^\t\n])')
_NEEDLESSLY_QUOTED = re.compile(r'(?<![^\t\n])"[^"\t\n]*"(?![^\t\r\n])')
_SAMPLED_ROWS, _SAMPLED_CHARACTERS = 200, 500_000
Line = tuple[int, str]  # With its number.


class Dialect(NamedTuple):
    delimiter: str
    width: int
    padded: bool  # A space follows each separator.

    def __str__(self) -> str:
        if self.delimiter == _ONE_COLUMN:
            return "a table of one column"
        return f"a table separated by {DELIMITERS.get(self.delimiter, repr(self.delimiter))}"


def _allow_long_cells() -> None:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW))


def _sample(head: str, delimiter: str) -> list[list[str]]:
    head = head.replace("\0", "")  # Python 3.10's reader raises an error on this character.
    found = (match[0] for match in re.finditer(r".*\n?", head))
    lines = (line for line in found if not _EXCEL_HINT.match(line) and not _FENCE.match(line))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    return list(islice((row for row in reader if "".join(row).strip()), _SAMPLED_ROWS))


def _sniff(head: str, headings: Headings, delimiter: str | None, *, surely: bool) -> Dialect | None:
    """Find the separator. Returns None for text that is no table, unless it `surely` is one."""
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
    """How well one separator fits the start of a text."""

    named: bool  # It gives a header with a known name.
    regular: bool  # It gives most rows the same width, and the text is not prose.
    share: float  # The share of the rows that have the table's width.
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
    if names and header[0]:  # The header's line shows the padding, whatever the texts hold.
        line = f'^"?{re.escape(header[0])}"?{re.escape(delimiter)} '
        padded = re.search(line, head[:50_000], re.MULTILINE) is not None
    # Prose has commas too, but with a space after them or inside a number.
    prose = padded or len(re.findall(r"\d,\d{3}\b", bare)) == bare.count(delimiter)
    regular = width > 1 and fitting >= max(0.7 * len(rows), 3) and not prose
    is_grid = fitting >= len(rows) / 2 if names > 1 else fitting == len(rows) > 3 and width > 2
    named = names > 0 and (not prose or is_grid)
    return _Fit(
        named, regular, fitting / len(rows) if width > 1 else 0, Dialect(delimiter, width, padded)
    )


def _is_one_column(head: str, headings: Headings) -> bool:
    """Whether text with no separator is still a table: it has a header, or quoted cells."""
    rows = _sample(head, _ONE_COLUMN)
    if len(rows) > 1 and (
        headings.found_in(rows[0]) or any(headings.found_in(r) > 1 for r in rows[:5])
    ):
        return True
    cells = re.compile(f"^{_QUOTED.pattern}$", re.MULTILINE)
    start = "\n".join(head.split("\n", 10 * _SAMPLED_ROWS)[: 10 * _SAMPLED_ROWS])
    escaped = any(re.search(r'[,;\n]|""', cell) for cell in cells.findall(start))
    return escaped and not re.search('[,"]', cells.sub("", start))


def _is_whole_rows(cell: str, width: int) -> bool:
    """Whether a TSV's cell looks like whole rows that happen to lie between two quotes."""
    return cell.count("\t") == cell.count("\n") * (width - 1) > 0


def _is_unquoted_tsv(head: str, dialect: Dialect) -> bool:
    """Whether the quotes in a TSV are part of its texts, as in the many that have no quoting."""
    enclosed = _QUOTED_TSV_CELL.findall(head)
    if not enclosed:
        return '"' in head
    if len(enclosed) > head.count("\n"):  # Some programs quote every text.
        return False
    swallowed = sum(_is_whole_rows(cell, dialect.width) for cell in enclosed)
    unparsed = len(re.findall(r'(?<![^\t\n])"', _QUOTED_TSV_CELL.sub("", head)))
    needed = sum(bool(re.search('[\t\n"]', cell)) for cell in enclosed) - swallowed
    return swallowed + unparsed > needed or not needed


def _next_sample(lines: Iterator[Line]) -> list[Line]:
    sample, size = [], 0
    for line in lines:
        sample.append(line)
        if (size := size + len(line[1]) + 1) > _SAMPLED_CHARACTERS:
            break
    return sample


def _stretches(lines: Iterator[Line], dialect: Dialect) -> Iterator[tuple[Iterable[Line], bool]]:
    """Yield the lines in stretches, each with whether its quotes are part of its texts.

    A TSV is judged where it first has a quote that shows how it was written, however late that is.
    """
    while dialect.delimiter == "\t" and (sample := _next_sample(lines)):
        if '"' in _NEEDLESSLY_QUOTED.sub("", "\n".join(line for _, line in sample)):
            sample += _next_sample(lines)  # A quoted cell may end in the lines that follow.
            head = "\n".join(line.removesuffix("\r") for _, line in sample)
            yield chain(sample, lines), _is_unquoted_tsv(f"{head}\n", dialect)
            return
        yield sample, False
    yield lines, False


def cells(text: Text, dialect: Dialect) -> Iterator[Cells]:
    """Cut a table's lines into cells."""
    _allow_long_cells()
    start, first, size = 0, "", 0  # The first line of the row that is being read, and its size.

    def lines(stretch: Iterable[Line]) -> Iterator[str]:
        nonlocal start, first, size
        for line_number, line in stretch:
            if line_number == 1 and _EXCEL_HINT.match(line):
                continue
            if not size:
                start, first = line_number, line
            if (size := size + len(line) + 1) > MAX_ROW:
                raise csv.Error
            yield f"{line}\n"

    def place(number: int) -> str:
        return f"{text.name}, row {number}" + (f" (line {start})" if start != number else "")

    readers = (
        csv.reader(
            lines(stretch),
            delimiter=dialect.delimiter,
            skipinitialspace=dialect.padded,
            quoting=csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL,
            strict=True,
        )
        for stretch, is_unquoted in _stretches(text.lines(keep_returns=True), dialect)
    )
    number, is_fenced = 1, any(map(_FENCE.match, text.first_filled(3)))
    try:
        for row in chain.from_iterable(readers):
            if dialect.delimiter == "\t" and any(_is_whole_rows(x, dialect.width) for x in row):
                raise csv.Error
            if len(row) != 1 or not (is_fenced and _FENCE.match(first)):
                yield Cells(place(number), row)
            number, size = number + 1, 0
    except csv.Error:
        if size > MAX_ROW:
            raise DataError(
                f"{row_too_long(place(number))} Is a quote in it never closed?"
            ) from None
        raise DataError(
            f"{place(number)}: a quoted cell is never closed, or text follows its closing quote: "
            f'{quoted(first)}. Write a quote inside a cell as "".'
        ) from None


def _dialect(text: Text, context: ReadContext, *, surely: bool) -> Dialect | None:
    delimiter = context.options.get("delimiter") or (
        "\t" if context.options.get("format") == "tsv" else None
    )
    return _sniff(text.head, context.headings, delimiter, surely=surely)


def sureness(text: Text, context: ReadContext) -> Sureness:
    is_asked_for = context.text_columns or context.label_columns
    if (context.whole_rows or context.annotated) and text.name.lower().endswith((".csv", ".tsv")):
        # Even two rows under unusual headings must come back as a table. Labelled rows need a third
        # column for that, since a few texts may well have one comma each.
        dialect = _dialect(text, context, surely=True)
        if dialect is not None and dialect.width > (1 if context.whole_rows else 2):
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
        whole_rows=context.whole_rows,
    )
    yield Records.of(
        text.name, str(dialect), found, held=context.annotated, tabular=True, class_names=names
    )


FORMAT = Format(("csv", "tsv"), Text, sureness, read, is_container=True)
