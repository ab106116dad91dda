"""From a grid of cells to records: the header, and the titles and empty rows around it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from ..formulas import unescape_cell
from ..limits import MAX_COLUMNS, sample_of
from ..rows import DataError, Record, Skipped, counted, log, quoted
from .columns import LABEL_NAMES, SUGGESTION, TEXT_NAMES, plain_name
from .own_output import has_result_columns

_SAMPLED_ROWS, _MAX_TITLE_ROWS = 1000, 20
EMPTY = "with no content"
_ENTITY_TAG = re.compile(r"O|[BI]-[A-Za-z]\w+")
_NUMERIC = re.compile(r"[\d\s.,:/+-]+")
_DIGIT = re.compile(r"\d")
_LONGEST_USUAL_NAME = 4  # In words.
_BY_CHANCE = 0.05
_TEXT, _GIVEN_NAME = 2, 4  # These are scores that `Headings.found_in` gives.


class Cells(NamedTuple):
    place: str
    values: list[str]
    after_gap: bool = False

    @property
    def filled(self) -> int:
        return sum(bool(value.strip()) for value in self.values)


class Headings:
    """The names that mark a row as the header: the usual ones, and those that the user gave."""

    def __init__(self, given: Iterable[str] = ()) -> None:
        self._given = {plain_name(name) for name in given if not name.isdecimal()}

    def found_in(self, values: Sequence[str]) -> int:
        """Score a row as a header: 1 for a usual name, 2 for "text", 4 for a name the user gave."""
        names = {plain_name(value) for value in values if len(value) < 200}
        usual = names & {*TEXT_NAMES, *(LABEL_NAMES if len(values) > 1 else ())}
        return len(usual) + ("text" in names) + _GIVEN_NAME * len(names & self._given)


def _recurring(row: Cells, sample: Sequence[Cells]) -> list[str]:
    """Return the row's values that recur in their columns, as labels do and headings do not."""
    others = (other.values for other in sample if other.values != row.values and other.filled > 1)
    columns = zip(row.values, zip_longest(*others), strict=False)
    return [value for value, column in columns if value and value in column]


def _shape(value: str) -> tuple[bool, bool]:
    return len(value.split(None, 5)) > _LONGEST_USUAL_NAME, bool(_DIGIT.search(value))


def _chance_of_data(row: Cells, below: Sequence[Cells]) -> float:
    """Estimate the chance that a row of data would be as unlike the rows below it as this one is.

    A cell is unlike its column if it has a new value where values repeat, as labels do, or a new
    shape where shapes repeat, as with a name above dates. The chance of something new is about the
    share of the column that occurs only once.
    """
    chance = 1.0
    columns = zip_longest(*(other.values for other in below), fillvalue="")
    for value, column in zip(row.values, columns, strict=False):
        filled = [cell for cell in column if cell.strip()]
        traits = (value, Counter(filled)), (_shape(value), Counter(map(_shape, filled)))
        chances = [
            (list(counts.values()).count(1) + 1) / (len(filled) + 1)
            for own, counts in traits
            if own not in counts and value.strip()
        ]
        chance *= min(chances, default=1)
    return chance


def _holds_names(sample: Sequence[Cells], index: int) -> bool:
    """Whether a row's cells could name columns. Long names need the rows below as evidence."""
    row = sample[index]
    if any(_NUMERIC.fullmatch(value) or _ENTITY_TAG.fullmatch(value) for value in row.values):
        return False
    if _recurring(row, sample):
        return False
    has_long_name = any(_shape(value)[0] for value in row.values)
    return not has_long_name or _chance_of_data(row, sample[index + 1 :]) < _BY_CHANCE


def _find_header(sample: Sequence[Cells], headings: Headings) -> tuple[int, bool]:
    """Return the index of the first row of the table itself, and whether that row is a header."""
    widest = max(row.filled for row in sample)
    top = {i: row for i, row in enumerate(sample[:_MAX_TITLE_ROWS]) if row.filled >= min(widest, 2)}
    # A header may leave one name out, as pandas does for its index.
    widths = {i: row.filled + (not row.values[0]) for i, row in top.items()}
    full = [i for i in top if widths[i] >= widest]
    first = (full or [*top] or [0])[0]

    def score(row: Cells) -> int:
        recurring = _recurring(row, sample)
        return headings.found_in(["" if value in recurring else value for value in row.values])

    scores = {i: score(row) for i, row in top.items()}

    def is_below_a_header(i: int) -> bool:
        """Whether a row above is as wide and could be the header. A title has a gap below it."""
        above = (j for j in top if j < i - top[i].after_gap and widths[j] >= top[i].filled)
        return any(scores[j] or (not _is_title(top[j]) and _holds_names(sample, j)) for j in above)

    def points(i: int) -> int:
        found = scores[i]
        if not found or found >= _GIVEN_NAME:
            return found
        # A cell of data may say "text" too, so that word alone does not move the header down.
        if found <= _TEXT and is_below_a_header(i):
            return 0
        plausible = i <= first or (_holds_names(sample, i) if widest > 1 else found == _TEXT)
        return found if plausible else 0

    if top and points(best := max(top, key=points)):
        return best, True
    if widest == 1:
        return 0, len(sample) > 1 and "".join(sample[0].values).strip().isalpha()

    def could_head(i: int) -> bool:
        return i in full and _holds_names(sample, i)

    # A line such as "Exported by, Ann" is as wide as a narrow table, but stands apart from it.
    for i in full[:3]:
        if sample[i].after_gap and could_head(i) and all(map(_is_title, sample[:i])):
            return i, True
    if could_head(first):
        return first, True
    # A few texts may spill into spare columns, which the header leaves empty.
    first = next(iter(top), 0)
    wider = sum(row.filled > sample[first].filled for row in sample)
    is_header = first in top and _holds_names(sample, first)
    return first, is_header and 0 < wider < len(sample) / 4


def _is_title(row: Cells) -> bool:
    return row.filled <= 2 and all(len(value) < 80 for value in row.values)


def _names(header: Cells) -> list[str]:
    names: dict[str, None] = {}
    for position, value in enumerate(header.values, start=1):
        name = value.strip() or str(position)
        if name in names and plain_name(name) in (*TEXT_NAMES, *LABEL_NAMES):
            raise DataError(f"{header.place}: two columns are named {name!r}. Rename one.")
        while name in names:
            name = f"{name}.{position}"
        names[name] = None
    return list(names)


def _filled(rows: Iterable[Cells], skipped: Skipped) -> Iterator[Cells]:
    gap = False
    for row in rows:
        if len(row.values) > MAX_COLUMNS:
            raise DataError(f"{row.place}: over the limit of {MAX_COLUMNS:,} columns.")
        if "".join(row.values).strip():
            yield row._replace(after_gap=True) if gap else row
            gap = False
        else:
            gap = True
            skipped.add(EMPTY, row.place)


def records(
    rows: Iterable[Cells],
    headings: Headings,
    skipped: Skipped,
    *,
    header: bool | None,
    separated: bool,
    whole_rows: bool = False,
) -> Iterator[Record]:
    """Find the header, and yield a record for each row below it.

    In a `separated` file, a row with too many cells is an error: a text with a separator lacks its
    quotes. A row with too few cells is filled with empty ones.

    `whole_rows` is for a caller that writes the rows back. A short row of a separated file is then
    an error, and a header with no rows yields one record of empty cells, to give the names.
    """
    rest = _filled(rows, skipped)
    sample = sample_of(rest, _SAMPLED_ROWS)
    if not sample:
        return
    first, found = _find_header(sample, headings)
    if header is not None:
        first, found = (first if header else 0), header
    for title in sample[:first]:
        skipped.add("above the table", title.place)
    top = sample[first]
    if header is None and not found:
        log.info(f"{top.place} is read as data, not as a header (see --header).")
    elif header is None and not headings.found_in(top.values):
        log.info(f"{top.place} is read as the header: {quoted(top.values)} (see --no-header).")
    heading = top if found else Cells(top.place, [""] * len(top.values))
    names = _names(heading)
    # We escape formulas in the tables that we write, and undo that here.
    ours = SUGGESTION in names or has_result_columns(names)
    # A header may end in empty cells, which the rows need not have.
    width = max(i for i, value in enumerate(top.values, start=1) if value.strip())
    count = 0
    for place, values, after_gap in chain(sample[first + found :], rest):
        if found and values == top.values and len(values) > 1:
            skipped.add("repeating the header", place)
            continue
        if separated and len(values) > len(names) and "".join(values[len(names) :]).strip():
            raise DataError(
                f"{place}: {len(values)} cells, but the table has {len(names)} columns: "
                f"{quoted(values)}. Put quotes around a text that holds the separator."
            )
        if whole_rows and separated and len(values) < width:
            raise DataError(
                f"{place}: {counted(len(values), 'cell')}, but the table has {width} columns, so "
                "the cells may be in the wrong ones. Put quotes around a text that holds a line "
                "break. If each line is one text, pass --format text."
            )
        if len(values) == len(names) and not ours:
            fields = dict(zip(names, values, strict=True))
        else:
            keys = chain(names, map(str, range(len(names) + 1, len(values) + 1)))
            cells = map(unescape_cell, values) if ours else values
            fields = dict(zip_longest(keys, cells, fillvalue=""))
        count += 1
        yield Record(place, fields, after_gap)
    if whole_rows and not count:
        yield Record(top.place, dict.fromkeys(names, ""))
