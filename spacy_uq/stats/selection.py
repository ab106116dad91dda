"""Choosing what to label: items that are doubtful and typical, and how many at random."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from .neighbours import unit

if TYPE_CHECKING:
    from scipy import sparse

# The closest pairs of items are neighbours: this share of all pairs, or this many for each item.
_NEIGHBOUR_SHARE, _MOST_NEIGHBOURS = 0.01, 30
_ROWS_A_STEP = 500
_DOUBT_LEFT = 0.01  # A pick's neighbours keep this much doubt, which ranks the last picks.
_RANDOM_FACTOR, _MOST_RANDOM = 3.7, 0.8  # Fitted to simulated loops, at levels from 0.8 to 0.98.


def closeness(probs: NDArray, *, exclusive: bool) -> NDArray:
    """Measure how near each decision is to going the other way, from 0 to 1."""
    if not exclusive:
        return 1 - np.abs(2 * probs - 1).min(axis=1)
    second, first = np.partition(probs, -2, axis=1)[:, -2:].T
    return 1 - (first - second)


def directions(features: NDArray) -> NDArray:
    """Centre and normalise the features, so that what all items share does not make them alike."""
    return unit(features - features.mean(axis=0))


def _neighbours(vectors: NDArray) -> "sparse.csr_matrix":
    """Mark the closest pairs, so that an item in a dense region has many neighbours."""
    from scipy import sparse

    count = len(vectors)
    sample = vectors[:: count // _ROWS_A_STEP + 1] @ vectors.T
    share = min(_NEIGHBOUR_SHARE, _MOST_NEIGHBOURS / count)
    share += 1 / count  # Each item is also its own neighbour.
    # Items with the same vector must be neighbours, despite rounding.
    least = min(float(np.quantile(sample, max(1 - share, 0))), 0.999)
    steps = (vectors[at : at + _ROWS_A_STEP] for at in range(0, count, _ROWS_A_STEP))
    near = sparse.vstack([sparse.csr_matrix(some @ vectors.T > least) for some in steps])
    return (near + sparse.identity(count, bool)).tocsr().astype(float)


def covering(doubt: NDArray, vectors: NDArray, copies: NDArray) -> Iterator[int]:
    """Yield every item in turn, starting with those that are both doubtful and typical.

    Each step takes the item with the highest product of its own doubt and its neighbours' total
    doubt. Those neighbours then count as explained. An odd item has no neighbours, and a near-copy
    of an earlier pick has none left.

    vectors: of unit length.
    copies: how many rows each item stands for.
    """
    near, left = _neighbours(vectors), (doubt * copies).astype(float)
    is_taken = np.zeros(len(doubt), bool)
    for _ in range(len(doubt)):
        best = int(np.where(is_taken, -np.inf, doubt * (near @ left)).argmax())
        is_taken[best] = True
        left[near[best].indices] *= _DOUBT_LEFT
        yield best


def random_count(level: float, n_random: int, n_picked: int, count: int) -> int:
    """How many of the next `count` rows to draw at random, to answer most at precision `level`.

    Picks raise the accuracy faster, but only random rows can show it. What they show depends on the
    number of mistakes that the level allows, so their best share falls as that number grows.
    """
    total = n_random + n_picked + count
    share = min(_RANDOM_FACTOR / math.sqrt(total * (1 - level)), _MOST_RANDOM)
    return min(max(round(share * total) - n_random, 0), count)
