"""Thresholds that keep a promised precision or recall, except with probability `risk`.

Learn then Test (Angelopoulos et al. 2021): each threshold of a fixed grid is a hypothesis that
the promise fails there, and hypotheses are rejected in order, from the safest on.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .calibrators import sigmoid

GRID = np.append(sigmoid(np.arange(16, -14, -0.05)), 0.0)  # falling
# Testing starts afresh once these shares of the items are answered, each time with a part of the
# risk. One confident mistake among the first few then does not end the search.
_STARTS = ((0.05, 0.05), (0.15, 0.15), (0.35, 0.8))
_RESAMPLES, _MAX_GROUPS = 1000, 1000


def needed_for_promise(target: float, risk: float) -> int:
    """The fewest items, all right, that can show the rate to be `target`."""
    return math.ceil(math.log(risk) / math.log(target))


def _counts(scores: NDArray, group: NDArray, n_groups: int) -> NDArray:
    """(groups, thresholds): how many of the scores reach each threshold."""
    first = np.searchsorted(-GRID, -scores)  # len(GRID) for a negative score
    cells = np.bincount(group * (len(GRID) + 1) + first, minlength=n_groups * (len(GRID) + 1))
    return cells.reshape(n_groups, -1)[:, :-1].cumsum(axis=1)


def _groups(doc: NDArray | None, n: int) -> tuple[NDArray, int]:
    if doc is None:
        return np.zeros(n, dtype=int), 1
    distinct, index = np.unique(doc, return_inverse=True)
    return index % _MAX_GROUPS, min(len(distinct), _MAX_GROUPS)


def _p_values(right: NDArray, total: NDArray, target: float) -> NDArray:
    """Against a rate below `target`, at each threshold; the rows are groups of Docs."""
    from scipy.stats import binom

    exact = binom.sf(right.sum(axis=0) - 1, total.sum(axis=0), target)
    if len(right) == 1:
        return exact
    # Items of one Doc err together, so resample whole Docs. The binomial stays as a floor,
    # because resampling a few Docs with no mistake would promise anything.
    chances = np.full(len(right), 1 / len(right))
    weights = np.random.default_rng(0).multinomial(len(right), chances, _RESAMPLES).astype(float)
    return np.maximum(exact, (weights @ (right - target * total) <= 0).mean(axis=0))


def precision_threshold(
    confidence: NDArray, correct: NDArray, target: float, risk: float, doc: NDArray | None = None
) -> float | None:
    """The lowest confidence to answer at, or None. Give `doc` where items share Docs."""
    group, n_groups = _groups(doc, len(confidence))
    total = _counts(confidence, group, n_groups)
    p_values = _p_values(_counts(confidence[correct], group[correct], n_groups), total, target)
    answered, budget = total.sum(axis=0), np.zeros(len(GRID))
    for share, part in _STARTS:
        count = max(share * len(confidence), needed_for_promise(target, risk * part))
        budget[np.searchsorted(answered, min(count, len(confidence)))] += risk * part
    # Wiens's fallback procedure: a rejection hands its risk on, and a failure spends it.
    lowest, carried = None, 0.0
    for threshold, p_value, fresh in zip(GRID, p_values, budget, strict=True):
        carried += fresh
        if carried and p_value <= carried + 1e-12:
            lowest = float(threshold)
        else:
            carried = 0.0
    return lowest


def recall_threshold(
    true_scores: NDArray, doc: NDArray, target: float, risk: float
) -> float | None:
    """The highest score to keep, or None. A true item that is never proposed scores below 0."""
    group, n_groups = _groups(doc, len(true_scores))
    total = np.bincount(group)[:, None]
    passes = _p_values(_counts(true_scores, group, n_groups), total, target) <= risk
    # Recall only grows as the threshold falls, so one sequence from the bottom is enough.
    safe = np.logical_and.accumulate(passes[::-1])[::-1]
    return float(GRID[safe.argmax()]) if safe.any() else None
