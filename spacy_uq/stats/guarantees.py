"""Thresholds that keep a promised precision or recall, except with probability `risk`.

Learn then Test (Angelopoulos et al. 2021): each threshold of a fixed grid is a hypothesis that
the promise fails there, and hypotheses are rejected in order, from the safest on. Given several
`Rates`, a threshold must pass under all of them. `growth` asks what a larger sample would show.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .calibrators import sigmoid
from .rates import Rates, Sampling, rates_at

GRID = np.append(sigmoid(np.arange(16, -14, -0.05)), 0.0)  # falling
NEVER = -1.0  # a score that reaches no threshold
# Testing starts afresh once these shares of the items are answered, each time with a part of the
# risk. One confident mistake among the first few then does not end the search.
_STARTS = ((0.05, 0.05), (0.15, 0.15), (0.35, 0.8))


def needed_for_promise(target: float, risk: float) -> int:
    """The fewest items, all right, that can show the rate to be `target`."""
    return math.ceil(math.log(risk) / math.log(target))


def precisions(confidence: NDArray, correct: NDArray, sampling: Sampling) -> list[Rates]:
    """The share of answers that are right, at each threshold of the grid."""
    right_from = np.where(correct, confidence, NEVER)
    return rates_at(GRID, sampling, counted_from=confidence, right_from=right_from)


def recalls(true_scores: NDArray, sampling: Sampling) -> list[Rates]:
    """The share of true items that are kept, at each threshold of the grid."""
    return rates_at(GRID, sampling, counted_from=np.ones(len(true_scores)), right_from=true_scores)


def _p_values(rates: Sequence[Rates], target: float, growth: float) -> NDArray:
    return np.max([each.p_values(target, growth) for each in rates], axis=0)


def safe_thresholds(
    rates: Sequence[Rates], target: float, risk: float, growth: float = 1
) -> NDArray:
    """A mask of the grid. All of these keep the precision, except with probability `risk`."""
    sizes = np.min([each.effective_size(target) for each in rates], axis=0) * growth
    answered = np.min([each.size / max(each.size[-1], 1e-12) for each in rates], axis=0)
    budget = np.zeros(len(GRID))
    for share, part in _STARTS:
        needed = min(needed_for_promise(target, risk * part), sizes[-1])
        budget[((answered >= share) & (sizes >= needed - 1e-6)).argmax()] += risk * part
    # Wiens's fallback procedure: a rejection hands its risk on, and a failure spends it.
    safe, carried = np.zeros(len(GRID), bool), 0.0
    p_values = _p_values(rates, target, growth)
    for i, (p_value, fresh) in enumerate(zip(p_values, budget, strict=True)):
        carried += fresh
        if carried and p_value <= carried + 1e-12:
            safe[i] = True
        else:
            carried = 0.0
    return safe


def precision_threshold(
    rates: Sequence[Rates], target: float, risk: float, growth: float = 1
) -> float | None:
    """The lowest confidence to answer at, or None."""
    safe = safe_thresholds(rates, target, risk, growth)
    return float(GRID[safe].min()) if safe.any() else None


def recall_threshold(
    rates: Sequence[Rates], target: float, risk: float, growth: float = 1
) -> float | None:
    """The highest score to keep, or None."""
    passes = _p_values(rates, target, growth) <= risk
    # Recall only grows as the threshold falls, so one sequence from the bottom is enough.
    safe = np.logical_and.accumulate(passes[::-1])[::-1]
    return float(GRID[safe.argmax()]) if safe.any() else None
