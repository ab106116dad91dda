"""Layers that transform each row independently of the others."""

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from . import maths
from .compiling import kernel
from .maths import ONE


@kernel
def layer_norm(x: NDArray, weight: NDArray, bias: NDArray, epsilon: float) -> None:
    """Apply layer normalisation to each row of `x`, in place."""
    width = x.shape[1]
    for i in range(len(x)):
        row = x[i]
        mean = maths.total_of(row) / float32(width)
        for j in range(width):
            row[j] -= mean
        scale = ONE / np.sqrt(maths.dot(row, row) / float32(width) + float32(epsilon))
        for j in range(width):
            row[j] = row[j] * scale * weight[j] + bias[j]


@kernel
def with_length(x: NDArray, length: float) -> NDArray:
    """Scale each row to the given Euclidean length. A row of zeros stays zero."""
    scaled = np.zeros(x.shape, float32)
    for i in range(len(x)):
        scale = length / max(np.sqrt(maths.dot(x[i], x[i])), 1e-12)
        maths.add_to(scaled[i], x[i], float32(scale))
    return scaled
