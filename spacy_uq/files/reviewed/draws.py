"""The rows that `review` drew at random, and which of them still make a random sample.

Each has the number of its draw. A reviewer who stops early leaves the first draws, which are a
random sample. One who passes over some rows may have passed over the hard ones.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...core.predictions import Task
from ..labelled.dataset import labels_of
from ..read.columns import DRAW, DRAWN, RANDOM, SKIPPED, WATCHED, YES_OR_NO, is_blank
from ..rows import DataError, Row, counted, quoted

_DRAW = re.compile(r"([a-z]+)-([1-9]\d{0,9})")
_IF_NONE_FITS = {
    "textcat": "If no label fits, give it one of its own, such as `other`.",
    "textcat_multilabel": "If no label applies, write [].",
    "ner": "If it has no entity, write [].",
}


class Draw(NamedTuple):
    inbox: str  # A name that depends on all the texts of the file that was drawn from.
    number: int  # It counts from 1.

    def __str__(self) -> str:
        return f"{self.inbox}-{self.number}"


def queue_cell(row: Row, name: str) -> Any:
    """Return a cell that `review` wrote, or None. Prodigy keeps those under `meta`."""
    for fields in (row.other, row.other.get("meta")):
        if isinstance(fields, dict) and not is_blank(fields.get(name)):
            return fields[name]
    return None


def how_drawn(row: Row) -> str:
    return str(queue_cell(row, DRAWN) or "").strip().lower()


def _is_marked(row: Row, column: str) -> bool:
    return bool(how_drawn(row)) and YES_OR_NO.get(str(queue_cell(row, column)).lower(), False)


def is_watched(row: Row) -> bool:
    """Whether the row was labelled in the page, where the promise is on show as it grows."""
    return _is_marked(row, WATCHED)


def draw_of(row: Row) -> Draw | None:
    """Return the draw of a random row, unless its `draw` column has been removed."""
    if how_drawn(row) != RANDOM or (cell := queue_cell(row, DRAW)) is None:
        return None
    if not (found := _DRAW.fullmatch(str(cell).strip().lower())):
        raise DataError(
            f"{row.place}: `{DRAW}` is {quoted(cell)}. Keep it as `review` wrote it: it shows "
            "whether any random row is missing."
        )
    return Draw(found[1], int(found[2]))


class Gaps(NamedTuple):
    """What reviewers left out of the random rows, before the last one that they labelled."""

    skipped: list[Row]  # These have no label, and must count as mistakes.
    stranded: list[Row]  # These have a label, but come after a gap, and so are no random sample.
    warnings: list[str]


def _by_inbox(files: Sequence[Sequence[Row]]) -> list[dict[int, list[Row]]]:
    """Group the random rows by inbox and number. Rows with no draw count up in their own file."""
    found: dict[str | int, dict[int, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for file, rows in enumerate(files):
        for row in rows:
            if draw := draw_of(row):
                found[draw.inbox][draw.number].append(row)
            elif how_drawn(row) == RANDOM:
                found[file][len(found[file]) + 1].append(row)
    return [dict(each) for each in found.values()]


def gaps_in(files: Sequence[Sequence[Row]], task: Task, *, takes_skips: bool = False) -> Gaps:
    """Find the gaps in the random rows of these files, which include their unlabelled rows.

    The sample ends at the first gap. With `takes_skips`, it goes on past a row that the page marked
    as skipped or, if each text takes one label, past any row that is there but has none.
    """

    def labelled(rows: Sequence[Row]) -> list[Row]:
        return [row for row in rows if labels_of(row, task) is not None and row.text.strip()]

    gaps, remedy = Gaps([], [], []), _IF_NONE_FITS.get(task, "")
    for rows_of in _by_inbox(files):
        done = {number: some for number, rows in rows_of.items() if (some := labelled(rows))}
        skips = {x for x, rows in rows_of.items() if takes_skips and _is_marked(rows[-1], SKIPPED)}
        blank: list[Row] = []
        # A queue may be a later one, but the page's file starts with the first draw.
        first = 1 if any(is_watched(rows[0]) for rows in rows_of.values()) else min(rows_of)
        for number in range(first, max([*done, *skips], default=0) + 1):
            row = rows_of[number][-1] if number in rows_of else None
            if number in done or number in skips:
                gaps.skipped.extend(blank if number in done else [*blank, rows_of[number][-1]])
                blank = []
            elif takes_skips and task == "textcat" and row and row.text.strip():
                blank.append(row)
            else:
                later = [each for at in sorted(done) if at > number for each in done[at]]
                if not later:
                    break
                gaps.stranded.extend(later)
                what = f"The random row with draw number {number} is missing"
                what = f"{row.place}: this random row has no label" if row else what
                gaps.warnings.append(
                    f"{what}. A sample without its hard rows would flatter the model, so no "
                    f"promise or score uses the {counted(len(later), 'random row')} drawn after "
                    f"it (first: {later[0].place}). Label the row, which `review` offers again, "
                    f"and pass every file that you have labelled. {remedy}".strip()
                )
                break
    if gaps.skipped:
        gaps.warnings.append(
            f"Counted {counted(len(gaps.skipped), 'random row')} with no label as wrong (first: "
            f"{gaps.skipped[0].place}), since a sample without its hard rows would flatter the "
            "model. That lowers the accuracy and the share answered, so label those rows. "
            f"{remedy}"
        )
    return gaps
