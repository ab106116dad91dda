"""Parts of kernels, in single precision. A bare float would make the arithmetic double."""

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from .compiling import inlined

ZERO, ONE, TWO = float32(0), float32(1), float32(2)
_LOG_2, _LOG2_E = float32(np.log(2)), float32(1 / np.log(2))
_EXP_LIMIT = float32(75)  # results stay clear of subnormal numbers, which are slow
_SQRT_HALF_BITS = float32(0.5**0.5).view(np.int32)


@inlined
def exp(x: float32) -> float32:
    """To about 1e-6 of its value. A loop over the C library's would not be vectorised.

    It is 2^n, written straight into a float's exponent, times a Taylor series for what is left.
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
    """Of a positive number: its exponent, and the series of 2·atanh for what is left."""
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
    """Assigning to a slice is slower, and takes seconds to compile."""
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
    """In place."""
    top, total = highest(values), ZERO
    for i in range(len(values)):
        values[i] = exp(values[i] - top)
        total += values[i]
    scale = ONE / total
    for i in range(len(values)):
        values[i] *= scale
