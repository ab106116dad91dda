"""Entities that are given by their words and not by offsets, as in `{"LOC": ["Bern"]}`."""

import re
from typing import Any

from ..rows import DataError, quoted
from ..spacing import cuts_a_word
from .offsets import Mark

_MOST_NAMES = 10_000  # Each is searched for in the whole text.


def names_by_label(value: Any, *, surely: bool) -> list[tuple[str, str]] | None:
    """Return each name with its label, or None if the value is not an object of lists of names.

    One name may stand without a list only if the value is `surely` entities, since metadata such
    as `{"city": "Bern"}` looks the same.
    """
    if not isinstance(value, dict) or "choices" in value:
        return None
    # Parquet gives each row every label of the file, with None for those that the row lacks.
    lists = {label: names for label, names in value.items() if names is not None}
    for label, names in lists.items():
        if surely and isinstance(names, str):
            lists[label] = [names] if names.strip() else []
    if not all(isinstance(names, list) for names in lists.values()):
        return None
    pairs = [(name, label) for label, names in lists.items() for name in names]
    return pairs if all(isinstance(name, str) for name, _ in pairs) else None


def _places(name: str, text: str) -> list[tuple[int, int]]:
    """Find the name as whole words. Its case is ignored only if it never occurs as written."""
    pattern = r"\s+".join(map(re.escape, name.split()))
    for flags in (0, re.IGNORECASE) if pattern else ():
        found = (match.span() for match in re.finditer(pattern, text, flags))
        if whole := [place for place in found if not cuts_a_word(text, *place)]:
            return whole
    return []


def marks_of_names(names: list[tuple[str, str]], text: str, place: str) -> list[Mark]:
    """Mark every occurrence of each name, except inside a longer name, as "York" in "New York"."""
    if len(names) > _MOST_NAMES:
        raise DataError(f"{place}: over the limit of {_MOST_NAMES:,} names of entities in a text.")
    marks: list[Mark] = []
    longest = [0] * len(text)  # The length of the longest name that covers each character.
    for name, label in sorted(set(names), key=lambda pair: (-len(pair[0].strip()), pair)):
        if not label.strip():
            raise DataError(f"{place}: the entity {quoted(name)} has an empty label.")
        if not (places := _places(name, text)):
            raise DataError(f"{place}: the entity {quoted(name)} is not among the text's words.")
        # A name that occurs only inside longer ones is kept, and then reported as an overlap.
        for start, end in [(a, b) for a, b in places if min(longest[a:b]) <= b - a] or places:
            marks.append(Mark(start, end, label))
            longest[start:end] = [max(length, end - start) for length in longest[start:end]]
    return marks
