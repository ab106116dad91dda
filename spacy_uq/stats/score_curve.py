"""Calibration for a model that gives only an answer and one score, on any scale.

Such scores are often coarse (70, 80, 90, 95), and need not rise with accuracy all the way. The
curve keeps their order, except at a level that is clearly worse than its place. So the sets
of answers above each threshold hardly depend on the labels, and a promise can be tested on the
rows that the curve was fitted to. Out-of-fold values would not do: they split a level of tied
scores between folds, and so test a rule that is never used.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .calibrators import fit_logistic, logistic

_LEVELS, _ROWS_A_LEVEL = 20, 40
_PRIOR_ROWS = 10  # the weight of the smooth trend in each level's rate
_SIGNIFICANCE = 0.005  # The chance of wrongly departing from the scores' order, over all levels.
_TREND_SHARE = 0.05  # A slight slope keeps the scores' order where the fitted rates are flat.


@dataclass(frozen=True)
class Curve:
    """A piecewise linear map from a score to the chance that its answer is right."""

    scores: NDArray  # rising
    chances: NDArray

    @property
    def _width(self) -> float:
        return float(np.ptp(self.scores) or abs(self.scores[0]) or 1)

    @property
    def _rising(self) -> bool:
        return bool(self.chances[-1] >= self.chances[0])

    def _beyond(self, scores: NDArray, *, sure_end: bool) -> NDArray:
        """Return how far each score lies past one end of the fitted range, in its widths."""
        past = scores - self.scores[-1] if sure_end == self._rising else self.scores[0] - scores
        return np.maximum(past, 0) / self._width

    def __call__(self, scores: NDArray) -> NDArray:
        """Return each score's chance. It decays towards 0 for scores less sure than any seen."""
        fading = np.exp(-self._beyond(scores, sure_end=False))
        return np.interp(scores, self.scores, self.chances) * fading

    def misfits(self, scores: NDArray) -> NDArray:
        """Mark the scores that must be on another scale, such as 85 in place of 0.85."""
        fractions = (scores > 0) & (scores < 1) & (self.scores[0] > 10)
        low, high = self.scores[[0, -1]]
        # Log-probabilities end at 0, and probabilities at 1.
        top = 0 if high <= 0 else 1 if low >= 0 and high <= 1 else np.inf
        return (
            fractions
            | ((scores > top + 1e-6) & self._rising)
            | (self._beyond(scores, sure_end=True) > 3)
        )


def _levels(scores: NDArray) -> NDArray:
    """Number each row's level: its distinct score if there are few, or else its quantile bin.

    Tied scores always share a level.
    """
    distinct, index, counts = np.unique(scores, return_inverse=True, return_counts=True)
    if len(distinct) <= _LEVELS:
        return index
    bins = np.clip(len(scores) // _ROWS_A_LEVEL, 2, _LEVELS)
    middle = (counts.cumsum() - counts / 2) / len(scores)
    return np.unique((middle * bins).astype(int), return_inverse=True)[1][index]


def _ordered_rates(right: NDArray, total: NDArray, trend: NDArray, rising: bool) -> NDArray:
    """Fit each level's rate by isotonic regression, except for levels that are clearly worse.

    A level that does much worse than its neighbours is left out, and such levels get a regression
    of their own. No level is moved up or ranked by its own rate. The luckiest levels would then
    come first, and a promise would be tested on their luck.
    """
    from scipy.optimize import isotonic_regression
    from scipy.stats import binom

    weight = total + _PRIOR_ROWS
    own = (right + _PRIOR_ROWS * trend) / weight
    rates, ordered = own.copy(), np.ones(len(own), bool)
    while True:
        fit = isotonic_regression(own[ordered], weights=weight[ordered], increasing=rising)
        rates[ordered] = fit.x
        surprise = binom.cdf(right, total, rates)
        surprise[~ordered | np.isclose(rates, own)] = 1
        if surprise.min() > _SIGNIFICANCE / len(own):
            break
        ordered[surprise.argmin()] = False
    if (worse := ~ordered).any():
        rates[worse] = _ordered_rates(right[worse], total[worse], trend[worse], rising)
    return rates


def fit_curve(scores: NDArray, correct: NDArray) -> Curve:
    """Fit the chance of being right as a function of the score.

    A higher score is assumed to be surer, unless the data clearly shows the reverse, as for a loss.
    """
    from scipy.stats import norm, rankdata

    rank = rankdata(scores) / (len(scores) + 1) - 0.5
    z = rank @ (correct - correct.mean()) / max(np.sqrt(rank @ rank) * correct.std(), 1e-12)
    rising = bool(norm.cdf(z) > _SIGNIFICANCE)
    signals = np.column_stack([np.zeros(len(rank)), rank])
    trend = logistic(signals, fit_logistic(signals, correct))
    level = _levels(scores)
    total = np.bincount(level)
    trend = np.bincount(level, trend) / total
    rates = _ordered_rates(np.bincount(level, correct), total, trend, rising)

    middles = np.array([np.median(scores[level == i]) for i in range(len(total))])
    knots = np.unique([scores.min(), *middles, scores.max()])
    place = np.linspace(0, 1, len(knots))
    chances = np.interp(knots, middles, rates)
    # Tilt the curve slightly, so that equal rates keep the scores' order. The tilt shrinks near 0
    # and 1.
    tilt = _TREND_SHARE * (place - 0.5) * (1 if rising else -1)
    chances += tilt * chances * (1 - chances)
    return Curve(knots, chances)
