"""Cosine distances to the nearest of some known vectors."""

import numpy as np
from numpy.typing import NDArray

_KEPT_SHARE = 0.95
_ROWS_AT_ONCE = 96  # The similarities of this many rows fit in the CPU's cache.
# Work in chunks, because copying all of a large file's features would take hundreds of MB.
_ROWS_COPIED = 4096


def unit(vectors: NDArray) -> NDArray:
    """Scale each row to length 1."""
    vectors = vectors.astype(np.float32) if vectors.dtype == np.float16 else vectors
    return vectors / np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-12)[:, None]


def main_axes(vectors: NDArray) -> NDArray:
    """Return the fewest principal axes that hold 95% of the vectors' squared length."""
    _, sizes, axes = np.linalg.svd(vectors, full_matrices=False)
    shares = np.cumsum(sizes**2) / max(np.sum(sizes**2), 1e-12)
    return np.ascontiguousarray(axes[: np.searchsorted(shares, _KEPT_SHARE) + 1].T)


def _with_rest(along: NDArray) -> NDArray:
    """Append the length that a unit vector lost in projection, so that it has length 1 again."""
    rest = np.sqrt(np.maximum(1 - np.einsum("ij,ij->i", along, along), 0))
    return np.concatenate([along, rest[:, None]], axis=1)


def placed(features: NDArray, axes: NDArray | None) -> NDArray:
    """Normalise `features`, and project them onto `axes` if there are any.

    The length that the projection loses goes in one extra column, so the results are unit vectors.
    """
    return unit(features) if axes is None else _with_rest(unit(features) @ axes)


class Neighbours:
    """Finds the cosine distance to the nearest `known` vector.

    `known` must be the output of `placed`, with the same `axes`.
    """

    def __init__(self, known: NDArray, axes: NDArray | None) -> None:
        # Plain numpy, so that a pipeline with no other kernel starts without loading numba.
        self._known, self._axes = np.ascontiguousarray(known.T, np.float32), axes

    def distance(self, features: NDArray, *, skip_copies: bool = False) -> NDArray:
        if len(features) > _ROWS_COPIED:
            parts = np.split(features, range(_ROWS_COPIED, len(features), _ROWS_COPIED))
            return np.concatenate([self.distance(part, skip_copies=skip_copies) for part in parts])
        vectors = placed(features.astype(np.float32, copy=False), self._axes)
        nearest = np.empty(len(vectors), np.float32)
        for start in range(0, len(vectors), _ROWS_AT_ONCE):
            similarities = vectors[start : start + _ROWS_AT_ONCE] @ self._known
            if skip_copies:
                similarities[similarities > 1 - 1e-5] = -1
            nearest[start : start + _ROWS_AT_ONCE] = similarities.max(axis=1)
        return 1 - nearest
