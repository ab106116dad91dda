"""The rows that `review` picked for being hard, which may train a model but not measure it."""

from ..labelled.dataset import Dataset
from ..read.columns import SUGGESTION, is_blank
from ..read.served import has_audits
from ..rows import DataError, Row, counted, log


def place_of_pick(row: Row) -> str | None:
    """`review` writes its guess and where a row came from, which Prodigy keeps under `meta`."""
    for fields in (row.other, row.other.get("meta")):
        if isinstance(fields, dict) and SUGGESTION in fields and not is_blank(fields.get("place")):
            return str(fields["place"])
    return None


def is_pick_of_review(row: Row) -> bool:
    """The queue of audits is another matter: each row's chance of being there is known."""
    return not has_audits([row]) and place_of_pick(row) is not None


def without_picks(data: Dataset) -> Dataset:
    """To calibrate or measure on. Raises DataError if nothing else is left."""
    rows = [row for row in data.rows if not is_pick_of_review(row)]
    why = "It picks hard texts, and a promise or a score needs texts that were drawn at random."
    if not rows:
        raise DataError(f"{data.name}: every row was picked by `review`. {why}")
    if picks := len(data.rows) - len(rows):
        log.warning(f"Left out {counted(picks, 'row')} that `review` picked. {why}")
    return data.subset(rows)
