"""From offsets as a tool counted them to entities. Tools differ in what they call a character."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ..rows import DataError, Entity, Row, counted, log, quoted
from ..spacing import cuts_a_word
from .tags import joined_entities

_ASTRAL = re.compile("[\U00010000-\U0010ffff]")  # These take two units of UTF-16, as most emoji do.
_BARE_NEWLINE = re.compile("(?<!\r)\n")


class Mark(NamedTuple):
    """An entity as the file gives it."""

    start: int
    end: int
    label: str
    shown: str | None = None  # The entity's text, if the file gives that too.
    rejected: bool = False


Marked = tuple[Row, list[Mark]]
Move = Callable[[Mark], Mark]


def _moving(pattern: str, step: int) -> Callable[[str], Move]:
    """Make a repair for a tool that counted one more (step 1) or one fewer (-1) at each match."""

    def for_text(text: str) -> Move:
        places = [match.start() for match in re.finditer(pattern, text)]
        theirs = [place + step * count for count, place in enumerate(places)]

        def moved(offset: int) -> int:
            return offset - step * bisect_left(theirs, offset)

        return lambda mark: mark._replace(start=moved(mark.start), end=moved(mark.end))

    return for_text


def _both(text: str) -> Move:
    first = _moving(_ASTRAL.pattern, 1)(text.replace("\r\n", "\n"))
    second = _moving("\r\n", -1)(text)
    return lambda mark: second(first(mark))


def _shifted(start: int, end: int) -> Callable[[str], Move]:
    """Make a repair that shifts offsets.

    It would fit by chance, so it moves only entities that give their text.
    """
    return lambda _: lambda m: m._replace(start=m.start + start, end=m.end + end) if m.shown else m


_COUNTINGS = {
    "in UTF-16 units, where an emoji is two": _moving(_ASTRAL.pattern, 1),
    "with CRLF as one character": _moving("\r\n", -1),
    "in UTF-16 units, and with CRLF as one character": _both,
    "with each line ending as two characters": _moving(_BARE_NEWLINE.pattern, 1),
    "up to each entity's last character, and not past it": _shifted(0, 1),
    "from 1": _shifted(-1, -1),
}


def _fits(text: str, mark: Mark) -> bool:
    if mark.shown is not None:
        found = text[mark.start : mark.end].split()
        return found in (mark.shown.split(), mark.shown.replace("\\n", " ").split())
    inside = 0 <= mark.start < mark.end <= len(text)
    return inside and not cuts_a_word(text, mark.start, mark.end)


def _counting_of(marked: Sequence[Marked]) -> str | None:
    """Name the way of counting that fits the whole file, apart from a few slips.

    None means no repair.
    """
    if all(_fits(row.text, mark) for row, marks in marked for mark in marks):
        return None
    gains = {}
    for name, counting in _COUNTINGS.items():
        moved = before = after = 0
        for row, marks in marked:
            for old, new in zip(marks, map(counting(row.text), marks), strict=True):
                if new != old:
                    moved += 1
                    before += not _fits(row.text, old)
                    after += not _fits(row.text, new)
        if after <= moved / 10 and before > 3 * after:
            gains[name] = before - after
    return max(gains, key=gains.__getitem__, default=None)


def _confirmed(row: Row, mark: Mark) -> Mark:
    """Repair one entity's offsets so that they match its text.

    A file may join several tools' exports.
    """
    if mark.shown is None or _fits(row.text, mark):
        return mark
    for counting in _COUNTINGS.values():
        if _fits(row.text, moved := counting(row.text)(mark)):
            return moved
    raise DataError(
        f"{row.place}: the entity {quoted(mark.shown)} is not at {mark.start} to {mark.end}, "
        f"where the text has {quoted(row.text[mark.start : mark.end])}."
    )


def _entities(row: Row, marks: list[Mark]) -> Iterator[Entity]:
    for mark in marks:
        start, end, label, _, rejected = _confirmed(row, mark)
        covered = row.text[start:end]
        if not 0 <= start < end <= len(row.text) or covered.isspace():
            raise DataError(
                f"{row.place}: the entity from {start} to {end} is empty, or outside the text of "
                f"{len(row.text)} characters."
            )
        start, end = end - len(covered.lstrip()), start + len(covered.rstrip())
        if rejected:  # The span does not have this label, but it may have another.
            row.gaps = [*(row.gaps or ()), (start, end)]
        else:
            yield Entity(start, end, label)


def refuse_overlap(row: Row) -> None:
    for first, second in pairwise(row.entities or ()):
        if second.start < first.end:
            both = " and ".join(
                f"{quoted(row.text[start:end])} ({label})" for start, end, label in (first, second)
            )
            row.entity_fault = DataError(f"{row.place}: the entities {both} overlap. Keep one.")
            row.entities, row.overlapping = None, row.entities
            return


def place_entities(name: str, marked: Sequence[Marked]) -> None:
    """Give the rows of one file their entities, or a fault that is raised if those are wanted."""
    if counting := _counting_of(marked):
        before = marked
        marked = [(row, list(map(_COUNTINGS[counting](row.text), marks))) for row, marks in marked]
        changed = [old[0] for old, new in zip(before, marked, strict=True) if old[1] != new[1]]
        log.warning(
            f"{name}: its offsets were counted {counting}. Repaired them in "
            f"{counted(len(changed), 'text')} (first: {changed[0].place})."
        )
    for row, marks in marked:
        try:
            row.entities = sorted(set(_entities(row, marks)))
        except DataError as error:
            row.entities, row.entity_fault = None, error
    rows = [row for row, _ in marked if row.entities]
    if joined := joined_entities(rows):
        log.info(f"{name}: its spans are tags of single words, which are joined into entities.")
        for row, entities in zip(rows, joined, strict=True):
            row.entities = entities
    for row in rows:
        refuse_overlap(row)
