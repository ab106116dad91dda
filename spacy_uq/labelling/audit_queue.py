"""The rows that a calibration sends to people, for an annotation tool."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from spacy.language import Language

from ..core.audits.frequent import frequent_rows
from ..core.batching import batched
from ..core.copies import text_hashes
from ..files.progress import progress
from ..files.read.served import Served, own_columns, served_of
from ..files.reviewed.frequent_texts import copies_by_stretch
from ..files.rows import DataError, Row
from ..files.write.review_file import Item
from ..pipeline.annotation.export import results
from ..pipeline.sources.protocol import Source

_BATCH_ROWS, _BATCH_CHARACTERS = 1024, 200_000


def _served(row: Row, number: int, result: dict[str, Any], calibration: str) -> Served:
    """How the row was served. A row from `predict` keeps the number that it was given there."""
    earlier = served_of(row)
    if earlier and calibration not in (earlier.calibrations or [calibration]):
        raise DataError(
            f"{row.place}: this row comes from another calibration ({earlier.calibrations[0]}), "
            f"and the model's is {calibration}. Use the model that wrote the file."
        )
    names, place = result["calibration"].split("+"), earlier and earlier.number
    return Served(bool(result["abstain"]), result["audit"], names, place or number)


def _due(
    nlp: Language, source: Source, rows: Sequence[Row], calibration: str
) -> Iterator[tuple[Item, Served, int | None]]:
    """Yield each row that needs a review, with how it was served.

    The third value is the text's hash if the row is an answered copy of a frequent text.
    """
    hashes = text_hashes(row.text for row in rows)
    frequent, at = frequent_rows(hashes, np.array([bool(row.text.strip()) for row in rows])), 0
    scoring = progress(rows, "Scoring")
    for batch in batched(scoring, lambda row: len(row.text), _BATCH_CHARACTERS, _BATCH_ROWS):
        found = results(nlp, [row.text for row in batch], source.filed_under)
        for row, result in zip(batch, found, strict=True):
            served = _served(row, at + 1, result, calibration)
            text = int(hashes[at]) if frequent[at] and not served.abstained else None
            if served.abstained or served.marked or text is not None:
                doubt = 1 - (result["confidence"] or 0)
                yield Item.of_result(row, doubt, result, source.task), served, text
            at += 1


def audit_queue(nlp: Language, source: Source, rows: Sequence[Row]) -> Iterator[Item]:
    """Yield the rows that abstain or are marked for audit, in order, with `monitor`'s columns.

    A frequent text is offered once, with the count of its copies.
    """
    calibration = source.calibration.current()
    if calibration is None or calibration.audit is None:
        raise ValueError(f"{source.filed_under} marks no audits: calibrate it with --audit 0.1.")
    queue: list[tuple[Item, Served, int | None]] = []
    places: dict[int | None, list[int]] = defaultdict(list)
    for item, served, text in _due(nlp, source, rows, calibration.audit.name):
        if text is None or text not in places:
            queue.append((item, served, text))
        if text is not None:
            places[text].append(len(queue) - 1)
    for item, served, text in queue:
        if text is not None:
            served = served._replace(copies=copies_by_stretch(places[text], len(queue)))
        row = item.row
        yield item._replace(row=Row(row.place, row.text, other=own_columns(row) | served.columns))
