"""The rows that a calibration sends to people, for an annotation tool."""

from collections.abc import Iterator, Sequence

from spacy.language import Language

from ..data.rows import DataError, Row
from ..data.served import Served, own_columns, served_of
from ..data.writers.review_file import Item
from ..pipeline.extensions.export import results
from ..pipeline.sources.protocol import Source
from .prediction import batches_of, texts_of
from .progress import progress


def audit_queue(nlp: Language, source: Source, rows: Sequence[Row]) -> Iterator[Item]:
    """Those that abstain or are marked for audit, in order, with what `monitor` needs of each."""
    calibration = source.calibration.current()
    if calibration is None or calibration.audit is None:
        raise ValueError(f"{source.filed_under} marks no audits: calibrate it with --audit 0.1.")
    number, name = 0, calibration.audit.name
    for batch in batches_of(progress(rows, "Scoring")):
        found = results(nlp, texts_of(batch), source.filed_under)
        for row, result in zip(batch, found, strict=True):
            number, earlier = number + 1, served_of(row)
            if earlier and name not in (earlier.calibrations or [name]):
                raise DataError(
                    f"{row.place}: this row comes from another calibration "
                    f"({earlier.calibrations[0]}), and the model's is {name}. Name the model that "
                    "wrote it."
                )
            if result["abstain"] or result["audit"]:
                names, place = result["calibration"].split("+"), earlier and earlier.number
                served = Served(bool(result["abstain"]), result["audit"], names, place or number)
                bare = Row(row.place, row.text, other=own_columns(row) | served.columns)
                yield Item.of_result(bare, 1 - (result["confidence"] or 0), result, source.task)
