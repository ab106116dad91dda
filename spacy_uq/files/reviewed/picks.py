"""The rows that `review` picked for being hard, which may train a model but not measure it."""

from collections.abc import Sequence

from ..labelled.dataset import Dataset
from ..read.columns import PICKED, RANDOM, SUGGESTION, is_blank
from ..read.served import has_audits
from ..rows import DataError, Row, counted, log
from .draws import gaps_in, how_drawn


def place_of_pick(row: Row) -> str | None:
    """Return the place that `review` took a row from, or None. Prodigy keeps that under `meta`."""
    for fields in (row.other, row.other.get("meta")):
        if isinstance(fields, dict) and SUGGESTION in fields and not is_blank(fields.get("place")):
            return str(fields["place"])
    return None


def is_from_queue(row: Row) -> bool:
    """Whether `review` offered the row, as a pick or at random. Its audits do not count."""
    is_marked = how_drawn(row) in (PICKED, RANDOM) or place_of_pick(row) is not None
    return is_marked and not has_audits([row])


def is_pick_of_review(row: Row) -> bool:
    return is_from_queue(row) and how_drawn(row) != RANDOM


def without_picks(data: Dataset, file: Sequence[Row] = ()) -> Dataset:
    """Drop `review`'s picks, and its random rows after a gap, to calibrate or measure on the rest.

    `file` is all the rows that were read, with those that have no label. Raises DataError if no
    row is left.
    """
    rows = [row for row in data.rows if not is_pick_of_review(row)]
    why = (
        "`review` picks hard texts, but a promise or a score needs texts that were drawn at random."
    )
    if not rows:
        raise DataError(f"{data.name}: every row was picked by `review`. {why}")
    if picks := len(data.rows) - len(rows):
        log.warning(f"Left out {counted(picks, 'row')} that `review` picked. {why}")
    gaps = gaps_in([file or data.rows], data.task)
    stranded = {row.place for row in gaps.stranded}
    if not (rows := [row for row in rows if row.place not in stranded]):
        raise DataError(" ".join(gaps.warnings))
    for warning in gaps.warnings:
        log.warning(warning)
    return data.subset(rows)
