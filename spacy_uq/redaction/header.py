"""A header is written back as it is, so a first row of data must never be taken for one."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from .columns import is_code
from .guesses import WORD
from .headings import Heading, kind_of
from .patterns import find_patterns

if TYPE_CHECKING:
    from .name_finder import NameFinder

_MADE_UP = re.compile(r"[A-Za-z]{1,2}|[A-Za-z_: ]{0,9}\d{1,3}")  # such as "A", "c1" or "Column 2"


def may_be_data(rows: Sequence[Mapping[str, str]], finder: "NameFinder") -> bool:
    """Whether the names of a table's columns, which were guessed, could be somebody's data."""
    names = [name for name in rows[0] if not name.isdecimal()]
    if any(map(find_patterns, names)):
        return True
    unknown = [x for x in names if kind_of(x) is Heading.UNKNOWN and not _MADE_UP.fullmatch(x)]

    def heads_numbers(name: str) -> bool:
        values = [value for row in rows if (value := row.get(name, "").strip())]
        return bool(values) and all(map(is_code, values)) and not re.search(r"\d", name)

    if any(map(heads_numbers, names)):
        return False
    # "Customer Dana called" has a word of a heading in it, so every longer name is judged.
    if finder.people_among([x for x in names if x in unknown or len(x.split()) > 2]):
        return len(unknown) >= len(names) / 2 or any(" " in x for x in unknown) or not unknown
    if len(unknown) <= len(names) / 2:
        return False
    # The model may have missed a name. A heading stands above cells that are unlike it.
    for name in unknown:
        values = [value for row in rows[:50] if (value := row.get(name, "").strip())]
        alike = [x for x in values if x.istitle() == name.istitle() and len(x.split()) <= 3]
        is_unusual = not all(map(finder.lexicon.is_ordinary, WORD.findall(name)))
        if is_unusual and len(alike) > len(values) / 2:
            return True
    return False
