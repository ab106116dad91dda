"""Choosing what to label: items that are uncertain, and unlike each other."""

import numpy as np
from numpy.typing import NDArray


def closeness(probs: NDArray, *, exclusive: bool) -> NDArray:
    """How near a decision is to going the other way, from 0 to 1."""
    if not exclusive:
        return 1 - np.abs(2 * probs - 1).min(axis=1)
    second, first = np.partition(probs, -2, axis=1)[:, -2:].T
    return 1 - (first - second)


def diverse(doubt: NDArray, features: NDArray, count: int) -> list[int]:
    """Pick `count` items that are uncertain, and avoid picking several that are alike.

    Each step takes the item with the highest product of its doubt and its cosine distance from the
    nearest item already picked.
    """
    centred = features - features.mean(axis=0)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
    distance = np.ones(len(doubt))
    chosen: list[int] = []
    for _ in range(min(count, len(doubt))):
        gain = doubt * distance
        gain[chosen] = -np.inf
        chosen.append(int(gain.argmax()))
        distance = np.minimum(distance, np.maximum(1 - unit @ unit[chosen[-1]], 0))
    return chosen
