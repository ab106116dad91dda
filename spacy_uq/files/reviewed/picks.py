"""The rows that `review` picked for being hard, which may train a model but not measure it."""

from ..labelled.dataset import Dataset
from ..read.columns import SUGGESTION, is_blank
from ..read.served import has_audits
from ..rows import DataError, Row, counted, log


def place_of_pick(row: Row) -> str | None:
    """Return the place that `review` took a row from, or None. Prodigy keeps that under `meta`."""
    for fields in (row.other, row.other.get("meta")):
        if isinstance(fields, dict) and SUGGESTION in fields and not is_blank(fields.get("place")):
            return str(fields["place"])
    return None


def is_pick_of_review(row: Row) -> bool:
    """Whether `review` picked the row as a hard one. A row of its queue of audits is no pick."""
    return not has_audits([row]) and place_of_pick(row) is not None


def without_picks(data: Dataset) -> Dataset:
    """Drop `review`'s picks, to calibrate or measure on the rest.

    Raises DataError if none is left.
    """
    rows = [row for row in data.rows if not is_pick_of_review(row)]
    why = "It picks hard texts, and a promise or a score needs texts that were drawn at random."
    if not rows:
        raise DataError(f"{data.name}: every row was picked by `review`. {why}")
    if picks := len(data.rows) - len(rows):
        log.warning(f"Left out {counted(picks, 'row')} that `review` picked. {why}")
    return data.subset(rows)
