"""Logistic regressions over words, fitted in folds so that each word gets an unbiased score."""

import warnings
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ...core.word_table import WordTable
from ...stats.calibrators import fit_logistic

_MOST_ROWS = 8000  # of each class in a fit; more change little, and take longer
# The threshold is set by the mentions that score lowest, so mentions weigh more in the fit.
_MENTION_WEIGHT = 10.0


class Fitter(Protocol):
    """The inputs of a linear model. A fit is a column of coefficients, the bias last."""

    words: WordTable
    weight: NDArray  # of each token

    def standardised(self, rows: NDArray) -> NDArray:
        """The inputs, scaled so that each coefficient has a standard normal prior."""

    def as_fit(self, slopes: NDArray, bias: NDArray) -> NDArray:
        """The fit whose coefficients for the standardised inputs are `slopes`."""

    def model(self, fits: NDArray) -> Any:
        """A model whose `scores(words)` has a column for each fit."""


def sample_of(mask: NDArray, rng: np.random.Generator) -> NDArray:
    return np.sort(rng.permutation(np.flatnonzero(mask))[:_MOST_ROWS])


def _logistic(fitter: Fitter, rows: NDArray, truth: NDArray, rng: np.random.Generator) -> NDArray:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    rows = np.append(sample_of(rows & truth, rng), sample_of(rows & ~truth, rng))
    # One blank row of each class, so that neither can be missing.
    design = np.pad(fitter.standardised(rows), [(0, 2), (0, 0)])
    is_yes = np.append(truth[rows], [True, False])
    weight = np.append(fitter.weight[rows], [1, 1]) * np.where(is_yes, _MENTION_WEIGHT, 1)
    weight *= max(_MOST_ROWS / len(weight), 1)  # The priors must not swamp a small sample.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The promise tests the result.
        fit = LogisticRegression(tol=1e-3).fit(design, is_yes, sample_weight=weight)
    return fitter.as_fit(fit.coef_.T, fit.intercept_)


def cross_fit(
    fitter: Fitter, judged: NDArray, truth: NDArray, fold: NDArray
) -> tuple[NDArray, NDArray]:
    """Fit log-odds in folds. Return the fit, and two columns of scores for the words.

    The first column is from the fit that left out the word's fold, the second from the final fit.
    The final fit is the mean of the folds' fits, so new words score much as the tested ones did.
    """
    folds, rng = np.unique(fold), np.random.default_rng(0)
    fits = np.hstack([_logistic(fitter, judged & (fold != held), truth, rng) for held in folds])
    scores = fitter.model(fits).scores(fitter.words)
    unseen = scores[np.arange(len(fold)), np.searchsorted(folds, fold)]
    # Rescale the scores, to undo the sampling and weighting of the classes. Their order stays.
    rows = np.flatnonzero(judged)[:: judged.sum() // (20 * _MOST_ROWS) + 1]
    slope, shift = fit_logistic(unseen[rows, None], truth[rows])
    slope = max(slope, 0.05)
    fit = fits.mean(axis=1, keepdims=True) * slope
    fit[-1] += shift
    return fit, np.column_stack([unseen, scores.mean(axis=1)]) * slope + shift
