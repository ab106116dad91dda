"""Thresholds for sets of labels that hold the truth at a promised rate."""

import math

import numpy as np
from numpy.typing import NDArray

_ROUNDING = 1e-9


def needed_for_coverage(coverage: float) -> int:
    return math.ceil(coverage / (1 - coverage) - _ROUNDING)


def conformal_threshold(true_scores: NDArray, coverage: float) -> float:
    """A new true label scores this or more with probability `coverage` (split conformal)."""
    rank = math.floor((len(true_scores) + 1) * (1 - coverage) + _ROUNDING)
    return float(np.sort(true_scores)[rank - 1]) if rank else -math.inf


def risk_control_threshold(probs: NDArray, truth: NDArray, coverage: float) -> float:
    """On average, `coverage` of a new text's true labels score this or more.

    Conformal risk control (Angelopoulos et al. 2022). Every row needs a true label.
    """
    share = (truth / truth.sum(axis=1, keepdims=True))[truth]
    order = np.argsort(probs[truth])
    missed_below = np.cumsum(share[order]) - share[order]
    allowed = np.flatnonzero(missed_below + 1 <= (len(truth) + 1) * (1 - coverage) + _ROUNDING)
    return float(probs[truth][order][allowed[-1]]) if len(allowed) else -math.inf
