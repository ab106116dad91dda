"""From a grid of cells to records: the header, and the titles and empty rows around it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from .columns import LABEL_NAMES, SUGGESTION, TEXT_NAMES, plain_name
from .limits import MAX_COLUMNS
from .output import unescape_cell
from .rows import DataError, Record, Skipped, log, quoted

_SAMPLED_ROWS, _MAX_TITLE_ROWS = 1000, 20
_NUMERIC = re.compile(r"[\d\s.,:/+-]+")


class Cells(NamedTuple):
    place: str
    values: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(value.strip()) for value in self.values)


class Headings:
    """The names that mark a row as the header: the usual ones, and those that the user gave."""

    def __init__(self, given: Iterable[str] = ()) -> None:
        self._given = {plain_name(name) for name in given if not name.isdecimal()}

    def found_in(self, values: Sequence[str]) -> int:
        names = {plain_name(value) for value in values if len(value) < 200}
        usual = names & {*TEXT_NAMES, *LABEL_NAMES}
        return len(names & self._given | (usual if len(values) > 1 else usual & {*TEXT_NAMES}))


def _recurs(row: Cells, sample: Sequence[Cells]) -> bool:
    """Whether any of its values is found again in that column."""
    others = (other.values for other in sample if other.values != row.values and other.filled > 1)
    columns = zip(row.values, zip_longest(*others), strict=False)
    return any(value and value in column for value, column in columns)


def _is_terse(row: Cells) -> bool:
    return not any(len(value.split()) > 4 or _NUMERIC.fullmatch(value) for value in row.values)


def _find_header(sample: Sequence[Cells], headings: Headings) -> tuple[int, bool]:
    """The first row of the table itself, and whether it is a header."""
    widest = max(row.filled for row in sample)
    top = {i: row for i, row in enumerate(sample[:_MAX_TITLE_ROWS]) if row.filled >= min(widest, 2)}
    # A header may leave one name out, as pandas does for its index.
    full = [i for i, row in top.items() if row.filled + (not row.values[0]) >= widest]
    first = (full or [*top] or [0])[0]
    for i, row in islice(top.items(), 1 if widest == 1 else None):
        names = headings.found_in(row.values)
        # One name alone could be a label, such as "question", which would recur.
        if names > 1 or (names and not _recurs(row, sample) and (i <= first or _is_terse(row))):
            return i, True
    if widest > 1 and _is_terse(sample[first]) and not _recurs(sample[first], sample):
        return first, True
    return next(iter(top), 0), False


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
    for row in rows:
        if len(row.values) > MAX_COLUMNS:
            raise DataError(f"{row.place}: over the limit of {MAX_COLUMNS:,} columns.")
        if "".join(row.values).strip():
            yield row
        else:
            skipped.add("with nothing in them", row.place)


def records(
    rows: Iterable[Cells],
    headings: Headings,
    skipped: Skipped,
    *,
    header: bool | None,
    separated: bool,
) -> Iterator[Record]:
    """In a `separated` file, a row with too many cells shows a separator that wanted quotes."""
    rest = _filled(rows, skipped)
    sample = list(islice(rest, _SAMPLED_ROWS))
    if not sample:
        return
    first, found = _find_header(sample, headings)
    if header is not None and header != found:
        first, found = 0, header
    for title in sample[:first]:
        skipped.add("above the table", title.place)
    top = sample[first]
    if not found:
        log.info(f"{top.place} is read as data, not as a header (see --header).")
    heading = top if found else Cells(top.place, [""] * len(top.values))
    names = _names(heading)
    unnamed = {name for name, value in zip(names, heading.values, strict=True) if not value.strip()}
    ours = SUGGESTION in names  # a review queue, whose cells were escaped
    for place, values in chain(sample[first + found :], rest):
        if found and values == top.values and len(values) > 1:
            skipped.add("repeating the header", place)
            continue
        if separated and "".join(values[len(names) :]).strip():
            raise DataError(
                f"{place}: {len(values)} cells, but the table has {len(names)} columns: "
                f"{quoted(values)}. Put quotes around a text that holds the separator."
            )
        keys = chain(names, map(str, range(len(names) + 1, len(values) + 1)))
        fields = dict(
            zip_longest(keys, map(unescape_cell, values) if ours else values, fillvalue="")
        )
        for key in (*unnamed, *list(fields)[len(names) :]) if found else ():
            if not fields[key].strip():
                del fields[key]
        yield Record(place, fields)
