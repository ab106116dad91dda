"""Thresholds for sets of labels that hold the truth at a promised rate."""

import math

import numpy as np
from numpy.typing import NDArray

_ROUNDING = 1e-9


def needed_for_coverage(coverage: float) -> int:
    return math.ceil(coverage / (1 - coverage) - _ROUNDING)


def conformal_threshold(
    true_scores: NDArray, coverage: float, mass: NDArray | None = None, new_mass: float = 1
) -> float:
    """On average, `coverage` of a new text's true labels score this or more.

    `mass` is how much of a text each true label stands for, and `new_mass` the most that a new
    text may count. With one label a text this is split conformal prediction, and else conformal
    risk control (Angelopoulos et al. 2022).
    """
    order = np.argsort(true_scores)
    mass = np.ones(len(order)) if mass is None else mass[order]
    missed_below = np.cumsum(mass) - mass
    may_miss = (mass.sum() + new_mass) * (1 - coverage) - new_mass
    allowed = np.flatnonzero(missed_below <= may_miss + _ROUNDING)
    return float(true_scores[order[allowed[-1]]]) if len(allowed) else -math.inf


def unlucky_coverage(n: int, coverage: float, risk: float) -> float:
    """A threshold from `n` texts delivers less than this with probability `risk` (Vovk 2012)."""
    from scipy.special import betaincinv

    rank = max(math.floor((n + 1) * (1 - coverage) + _ROUNDING), 1)
    return float(betaincinv(n + 1 - rank, rank, risk))
