"""The sizes past which input is refused. docs/limits.md states them."""

from collections.abc import Iterator
from itertools import islice
from typing import TypeVar

from .rows import DataError

Item = TypeVar("Item")

MAX_TEXT = 1_000_000  # In characters. This is spaCy's own limit.
MAX_ROW = 16_000_000  # In characters, with the row's annotation and other columns.
MAX_DEPTH = 100  # The levels of nested JSON.
MAX_COLUMNS = 16_384  # This is Excel's limit.
MAX_LABELS = 2_000
MAX_LABEL_NAME = 200  # In characters.
# These limit what must be held in memory: labelled data, archives, Excel files and DocBins.
MAX_LOADED_BYTES = 256 * 2**20
MAX_LOADED_ROWS = 1_000_000
MAX_ARCHIVED_FILES = 200_000


def too_large(name: str) -> DataError:
    return DataError(
        f"{name}: over the limit of {MAX_LOADED_BYTES // 2**20} MB, unpacked, for data that is "
        "held in memory. Use a part of it. `predict` streams CSV, JSON and text of any size."
    )


def too_many(place: str) -> DataError:
    return DataError(f"{place}: over the limit of {MAX_LOADED_ROWS:,} rows. Use a part of them.")


def row_too_long(place: str) -> DataError:
    return DataError(f"{place}: the row is over the limit of {MAX_ROW:,} characters.")


def sample_of(items: Iterator[Item], count: int) -> list[Item]:
    """Take the next `count` items in order, or fewer if they would fill too much memory."""
    sample, size = [], 0
    for item in islice(items, count):
        sample.append(item)
        if (size := size + len(str(item))) > 2 * MAX_ROW:
            break
    return sample
