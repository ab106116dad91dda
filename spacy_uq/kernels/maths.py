"""Single-precision helpers for kernels.

Constants are wrapped in `float32`, because a Python float would make the arithmetic double.
"""

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from .compiling import inlined

ZERO, ONE, TWO = float32(0), float32(1), float32(2)
_LOG_2, _LOG2_E = float32(np.log(2)), float32(1 / np.log(2))
_EXP_LIMIT = float32(75)  # Clipping here avoids subnormal results, which are slow.
_SQRT_HALF_BITS = float32(0.5**0.5).view(np.int32)


@inlined
def exp(x: float32) -> float32:
    """Approximate e^x, with a relative error of about 1e-6.

    Unlike the C library's `exp`, this can be vectorised. It writes the nearest power of two
    straight into a float's exponent, and multiplies that by a Taylor series for the remainder.
    """
    x = -_EXP_LIMIT if x < -_EXP_LIMIT else x
    x = _EXP_LIMIT if x > _EXP_LIMIT else x
    exponent = np.int32(x * _LOG2_E + float32(127.5))
    rest = x - float32(np.int32(exponent - 127)) * _LOG_2
    series = float32(1 / 120) + rest * float32(1 / 720)
    series = float32(1 / 6) + rest * (float32(1 / 24) + rest * series)
    series = ONE + rest * (ONE + rest * (float32(1 / 2) + rest * series))
    return series * np.int32(exponent << 23).view(float32)


@inlined
def log(x: float32) -> float32:
    """Approximate the natural logarithm of a positive number.

    It reads the float's exponent, and adds the series of 2·atanh for the mantissa.
    """
    bits = float32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - _SQRT_HALF_BITS) >> 23)
    rest = np.int32(bits - (exponent << 23)).view(float32)
    z = (rest - ONE) / (rest + ONE)
    series = float32(2 / 3) + z * z * (float32(2 / 5) + z * z * float32(2 / 7))
    return float32(exponent) * _LOG_2 + z * (TWO + z * z * series)


@inlined
def sigmoid(x: float32) -> float32:
    return ONE / (ONE + exp(-x))


@inlined
def tanh(x: float32) -> float32:
    return TWO * sigmoid(TWO * x) - ONE


@inlined
def dot(first: NDArray, second: NDArray) -> float32:
    total = ZERO
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@inlined
def add_to(total: NDArray, values: NDArray, weight: float32) -> None:
    for i in range(len(values)):
        total[i] += weight * values[i]


@inlined
def copy_to(target: NDArray, values: NDArray) -> None:
    """Copy `values` to the start of `target`.

    In numba, assigning to a slice is slower than this loop and takes seconds to compile.
    """
    for i in range(len(values)):
        target[i] = values[i]


@inlined
def total_of(values: NDArray) -> float32:
    total = ZERO
    for i in range(len(values)):
        total += values[i]
    return total


@inlined
def highest(values: NDArray) -> float32:
    best = values[0]
    for i in range(len(values)):
        best = values[i] if values[i] > best else best
    return best


@inlined
def softmax(values: NDArray) -> None:
    """Replace `values` with their softmax."""
    top, total = highest(values), ZERO
    for i in range(len(values)):
        values[i] = exp(values[i] - top)
        total += values[i]
    scale = ONE / total
    for i in range(len(values)):
        values[i] *= scale
