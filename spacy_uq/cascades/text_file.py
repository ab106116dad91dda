"""Reads the unlabelled texts that fit a cascade or teach a student."""

from collections.abc import Iterable
from pathlib import Path

from ..files.limits import MAX_LOADED_ROWS
from ..files.progress import progress
from ..files.reader import Reader, Reading, too_many
from ..files.rows import DataError, Row


def read_texts(data: str | Path, reading: Reading) -> list[Row]:
    """Read the whole file first, so that a fault in it is found before a model is called."""
    rows: list[Row] = []
    for row in Reader(data, reading):
        if len(rows) == MAX_LOADED_ROWS:
            raise too_many(row.place)
        rows.append(Row(row.place, row.text))
    if not any(row.text.strip() for row in rows):
        raise DataError(f"{data}: there are no texts in it.")
    return rows


def with_a_bar(rows: list[Row], what: str) -> Iterable[str]:
    return progress((row.text for row in rows), what, len(rows))
