"""Thresholds that keep a promised precision or recall, except with probability `risk`.

The method is Learn then Test (Angelopoulos et al. 2021). Each threshold has a null hypothesis that
the promise fails there, and the hypotheses are tested in order, starting with the safest. Given
several `Rates`, a threshold must pass under all of them. `growth` multiplies the sample size, to
forecast what a larger sample would show.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .calibrators import logit, sigmoid
from .power import answered_share, prospects
from .rates import Rates, Sampling, rates_at

# Thresholds, from the highest to the lowest.
GRID = np.append(sigmoid(np.arange(16, -14, -0.05)), 0.0)
NEVER = -1.0  # a score that reaches no threshold
_MOST_THRESHOLDS = 500
_ROUNDING = 1e-5  # in log-odds: confidences that are closer than this count as tied
# A search for precision puts most of the risk on the threshold that is likeliest to pass. In case
# that forecast is wrong, it also starts at an eighth and at half as many answers, and it always
# tries answering everything. These are the parts of the risk that each start gets.
_MAIN_PART, _EVERYTHING_PART = 0.82, 0.05
_EARLIER_PARTS = {1 / 8: 0.03, 1 / 2: 0.1}


def needed_for_promise(target: float, risk: float) -> int:
    """Return the smallest sample that can prove a rate of `target`, if it has no mistakes."""
    return math.ceil(math.log(risk) / math.log(target))


def thresholds_between(confidence: NDArray) -> NDArray:
    """Return falling thresholds at evenly spaced ranks of the confidences. The last is 0.

    Which answers lie above each threshold then depends only on the order of the confidences. On a
    fixed grid it would depend on the calibrator, and so on the labels. A calibrator that is steep
    just below a lucky run of right answers would put most of the thresholds there.
    """
    ranked = np.sort(logit(confidence[confidence >= 0]))[::-1]
    ranked = ranked[:: len(ranked) // _MOST_THRESHOLDS + 1]
    middles = (ranked[:-1] + ranked[1:]) / 2
    return np.append(sigmoid(middles[-np.diff(ranked) > _ROUNDING]), 0.0)


def precisions(
    confidence: NDArray, correct: NDArray, sampling: Sampling, thresholds: NDArray = GRID
) -> list[Rates]:
    """The share of answers that are right, at each threshold."""
    right_from = np.where(correct, confidence, NEVER)
    return rates_at(thresholds, sampling, counted_from=confidence, right_from=right_from)


def recalls(true_scores: NDArray, sampling: Sampling) -> list[Rates]:
    """The share of true items that are kept, at each threshold of the grid."""
    return rates_at(GRID, sampling, counted_from=np.ones(len(true_scores)), right_from=true_scores)


def _p_values(tests: Sequence[tuple[Rates, float]], growth: float) -> NDArray:
    return np.max([rates.p_values(target, growth) for rates, target in tests], axis=0)


def _risk_at_starts(tests: Sequence[tuple[Rates, float]], risk: float, growth: float) -> NDArray:
    """Divide `risk` among the thresholds at which a sequence of tests starts."""
    outlook = np.min([prospects(*test, risk * _MAIN_PART, growth) for test in tests], axis=0)
    # Among equally promising thresholds, take the one that answers most.
    main = len(outlook) - 1 - int(outlook[::-1].argmax())
    budget = np.zeros(len(outlook))
    budget[main] += risk * _MAIN_PART
    budget[-1] += risk * _EVERYTHING_PART
    answered = np.min([answered_share(rates) for rates, _ in tests], axis=0)
    sizes = [(rates.effective_size(target) * growth, target) for rates, target in tests]
    for fraction, part in _EARLIER_PARTS.items():
        # A start moves down until it has enough answers to pass, at most as far as the main one.
        enough = [size >= needed_for_promise(target, risk * part) - 1e-6 for size, target in sizes]
        suitable = np.all(enough, axis=0) & (answered >= fraction * answered[main])
        suitable[main] = True
        budget[suitable.argmax()] += risk * part
    return budget


def precision_threshold(
    rates: Sequence[Rates],
    target: float | Sequence[float],
    risk: float,
    growth: float = 1,
    thresholds: NDArray = GRID,
) -> float | None:
    """Return the lowest threshold that is shown to keep the precision, or None if none is.

    `target` is one level for all of `rates`, or a level for each.
    """
    tests = list(zip(rates, np.broadcast_to(target, len(rates)).tolist(), strict=True))
    budget, p_values = _risk_at_starts(tests, risk, growth), _p_values(tests, growth)
    # This is Wiens's fallback procedure. A threshold that passes hands its share of the risk on to
    # the next one, and a threshold that fails uses its share up.
    lowest, carried = None, 0.0
    for threshold, p_value, fresh in zip(thresholds.tolist(), p_values, budget, strict=True):
        carried += fresh
        if carried and p_value <= carried + 1e-12:
            lowest = threshold
        else:
            carried = 0.0
    return lowest


def recall_threshold(
    rates: Sequence[Rates], target: float, risk: float, growth: float = 1
) -> float | None:
    """Return the highest threshold that is shown to keep the recall, or None if none is."""
    passes = _p_values([(each, target) for each in rates], growth) <= risk
    # Recall only grows as the threshold falls, so one sequence from the bottom is enough.
    safe = np.logical_and.accumulate(passes[::-1])[::-1]
    return float(GRID[safe.argmax()]) if safe.any() else None
