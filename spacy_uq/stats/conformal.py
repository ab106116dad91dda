"""Thresholds for sets of labels that hold the truth at a promised rate."""

import math

import numpy as np
from numpy.typing import NDArray

_ROUNDING = 1e-9


def needed_for_coverage(coverage: float) -> int:
    """Return the fewest calibration texts from which `coverage` can be promised."""
    return math.ceil(coverage / (1 - coverage) - _ROUNDING)


def conformal_threshold(
    true_scores: NDArray, coverage: float, mass: NDArray | None = None, new_mass: float = 1
) -> float:
    """Return a score that, on average, `coverage` of a new text's true labels reach.

    `mass` is the weight of each true label, and `new_mass` is the largest total weight that a new
    text can have. With one label for each text this is split conformal prediction. Otherwise it is
    conformal risk control (Angelopoulos et al. 2022).
    """
    order = np.argsort(true_scores)
    mass = np.ones(len(order)) if mass is None else mass[order]
    missed_below = np.cumsum(mass) - mass
    may_miss = (mass.sum() + new_mass) * (1 - coverage) - new_mass
    allowed = np.flatnonzero(missed_below <= may_miss + _ROUNDING)
    return float(true_scores[order[allowed[-1]]]) if len(allowed) else -math.inf


def unlucky_coverage(n: int, coverage: float, risk: float) -> float:
    """Return the coverage that an unlucky calibration sample of `n` texts would deliver.

    The true coverage falls below this figure with probability `risk` (Vovk 2012).
    """
    from scipy.special import betaincinv

    rank = max(math.floor((n + 1) * (1 - coverage) + _ROUNDING), 1)
    return float(betaincinv(n + 1 - rank, rank, risk))
