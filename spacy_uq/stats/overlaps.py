"""Which stretches of text share a character with which others."""

import numpy as np
from numpy.typing import NDArray


def overlapped_range(
    start: NDArray, end: NDArray, other_start: NDArray, other_end: NDArray
) -> tuple[NDArray, NDArray]:
    """Find the first and the last of the other stretches that each stretch overlaps.

    The others must be sorted by their starts, and may overlap each other. Where a stretch
    overlaps none of them, its first is greater than its last.
    """
    first = np.searchsorted(np.maximum.accumulate(other_end), start, side="right")
    return first, np.searchsorted(other_start, end) - 1
