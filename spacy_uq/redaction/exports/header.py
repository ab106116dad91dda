"""Checks that a table's first row is a header, since a header is written back unredacted."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ..names.guesses import WORD
from ..patterns.finding import find_patterns
from .columns import is_code
from .headings import Heading, kind_of

if TYPE_CHECKING:
    from .name_finder import NameFinder

_MADE_UP = re.compile(r"[A-Za-z]{1,2}|[A-Za-z_: ]{0,9}\d{1,3}")  # such as "A", "c1" or "Column 2"
_PROSE_WORDS, _ENOUGH_ROWS, _JUDGED_ROWS = 3, 5, 50


def _is_unlike_its_column(name: str, values: Sequence[str]) -> bool:
    """Whether a name stands out, as a word does above numbers, or one word above sentences."""
    if values and all(map(is_code, values)):
        return not re.search(r"\d", name)
    is_prose = all(len(value.split()) >= _PROSE_WORDS for value in values)
    return is_prose and len(values) >= _ENOUGH_ROWS and " " not in name


def may_be_data(rows: Sequence[Mapping[str, str]], finder: "NameFinder") -> bool:
    """Whether the names of a table's columns, which were guessed, could be somebody's data."""
    columns = {
        name: [value for row in rows[:_JUDGED_ROWS] if (value := row.get(name, "").strip())]
        for name in rows[0]
        if not name.isdecimal()
    }
    if any(map(find_patterns, columns)):
        return True
    unknown = [x for x in columns if kind_of(x) is Heading.UNKNOWN and not _MADE_UP.fullmatch(x)]
    stands_apart = any(_is_unlike_its_column(name, values) for name, values in columns.items())
    if stands_apart and len(unknown) < len(columns) / 2:
        return False
    # "Customer Dana called" has a word of a heading in it, so every longer name is judged.
    people = finder.people_among([x for x in columns if x in unknown or len(x.split()) > 2])
    if any(" " in name and name.istitle() for name in people):
        return True
    if stands_apart:
        return False

    def may_be_a_missed_name(name: str) -> bool:
        alike = [x for x in columns[name] if x.istitle() == name.istitle() and len(x.split()) <= 3]
        is_unusual = not all(map(finder.lexicon.is_ordinary, WORD.findall(name)))
        return is_unusual and (not columns[name] or len(alike) > len(columns[name]) / 2)

    return bool(people) or any(map(may_be_a_missed_name, unknown))
