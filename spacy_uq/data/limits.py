"""The sizes past which input is refused. docs/files.md states them."""

from collections.abc import Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")

MAX_TEXT = 1_000_000  # characters, as spaCy's own limit
MAX_ROW = 16_000_000  # characters, with the row's annotation and other columns
MAX_DEPTH = 100  # of nested JSON
MAX_COLUMNS = 16_384  # as Excel's
MAX_LABELS = 2_000
# For what must be held in memory: labelled data, Excel files and DocBins. `predict` streams.
MAX_LOADED_BYTES = 256 * 2**20
MAX_LOADED_ROWS = 1_000_000


def sample_of(items: Iterator[Item], count: int) -> list[Item]:
    """The next `count`, or fewer if they are large."""
    sample, size = [], 0
    for item in islice(items, count):
        sample.append(item)
        if (size := size + len(str(item))) > 2 * MAX_ROW:
            break
    return sample
