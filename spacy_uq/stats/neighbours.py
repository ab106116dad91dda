"""Cosine distances to the nearest of some known vectors."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

_KEPT_SHARE = 0.95
_ROWS_AT_ONCE = 1024
Product = Callable[[NDArray, NDArray], NDArray]  # of two matrices


def unit(vectors: NDArray) -> NDArray:
    vectors = vectors.astype(np.float32) if vectors.dtype == np.float16 else vectors
    return vectors / np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-12)[:, None]


def main_axes(vectors: NDArray) -> NDArray:
    """The fewest that hold nearly all of the vectors' length."""
    _, sizes, axes = np.linalg.svd(vectors, full_matrices=False)
    shares = np.cumsum(sizes**2) / max(np.sum(sizes**2), 1e-12)
    return np.ascontiguousarray(axes[: np.searchsorted(shares, _KEPT_SHARE) + 1].T)


def placed(features: NDArray, axes: NDArray | None, product: Product = np.matmul) -> NDArray:
    """Unit vectors: along the axes, and then whatever length those leave out."""
    if axes is None:
        return unit(features)
    along = product(unit(features), axes)
    rest = np.sqrt(np.maximum(1 - np.einsum("ij,ij->i", along, along), 0))
    return np.concatenate([along, rest[:, None]], axis=1)


def nearest_distance(
    known: NDArray,
    axes: NDArray | None,
    features: NDArray,
    product: Product = np.matmul,
    *,
    skip_copies: bool = False,
) -> NDArray:
    """`known` has been `placed` on `axes` already."""
    distances = [np.zeros(0, known.dtype)]
    for start in range(0, len(features), _ROWS_AT_ONCE):
        vectors = placed(features[start : start + _ROWS_AT_ONCE], axes, product)
        similarities = product(vectors, known.T)
        if skip_copies:
            similarities[similarities > 1 - 1e-5] = -1
        distances.append(1 - similarities.max(axis=1))
    return np.concatenate(distances)
