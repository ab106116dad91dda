"""A forecast of the threshold at which a test of precision is most likely to pass.

A test must not be placed where the labels happen to look best, or it passes by luck more often
than its risk allows. So the forecast never looks at the precision at any one threshold. It reads
the overall share of mistakes and their AUROC, and assumes that the confidences of right and wrong
answers follow two normal curves (the binormal model of a ROC curve).
"""

import numpy as np
from numpy.typing import NDArray

from .rates import Rates

# The distance between the two curves, in standard deviations. The lower limit is an AUROC of
# about 0.7, so a score that tells nothing gets the same forecast whatever its luck in the sample.
_LEAST_SEPARATION, _MOST_SEPARATION = 1.0, 4.0
# A test that starts further down answers more when it passes, so the forecast leans that way.
_OPTIMISM = 1.45
# Some mistakes, such as wrong labels, fall anywhere. They take this share of what the level allows.
_SCATTERED = 0.25
_LEAST_MISTAKES = 0.002
_CUTS = np.linspace(-4, 8, 100)


def answered_share(rates: Rates) -> NDArray:
    """The share of the sample that is answered at each threshold."""
    return rates.size / max(rates.size[-1], 1e-12)


def _separation(rates: Rates) -> float:
    """How far the confidences of wrong answers lie below those of right ones."""
    from scipy.integrate import trapezoid
    from scipy.special import ndtri

    right, wrong = (np.append(0, rates.size * part) for part in (rates.rate, 1 - rates.rate))
    if min(right[-1], wrong[-1]) < 1e-9:
        return _MOST_SEPARATION
    auroc = trapezoid(right / right[-1], wrong / wrong[-1])
    separation = _OPTIMISM * np.sqrt(2) * ndtri(np.clip(auroc, 0, 1))
    return float(np.clip(separation, _LEAST_SEPARATION, _MOST_SEPARATION))


def _expected_mistakes(rates: Rates, target: float) -> NDArray:
    """The forecast share of wrong answers at each threshold."""
    from scipy.special import ndtr

    overall = max(1 - rates.rate[-1], _LEAST_MISTAKES)
    wrong = overall * ndtr(_CUTS - _separation(rates))
    answered = wrong + (1 - overall) * ndtr(_CUTS)
    ranked = np.interp(answered_share(rates), answered, wrong / answered)
    return np.minimum(ranked + _SCATTERED * (1 - target), 0.999)


def prospects(rates: Rates, target: float, risk: float, growth: float) -> NDArray:
    """A score for each threshold that rises with the chance that a test at `risk` passes there.

    It is the signed exponent of Chernoff's bound, which still orders the thresholds where the
    chances themselves would all round to 0 or 1. It is minus infinity where no test can pass.
    """
    from scipy.special import rel_entr
    from scipy.stats import binom

    # The design effect at one threshold is low where the labels were lucky, so only the overall
    # one is read.
    size = np.maximum(np.floor(rates.size / rates.design_effect[-1] * growth + 1e-6), 1)
    failing = binom.ppf(risk, size, 1 - target) / size  # the least share of mistakes that fails
    expected = _expected_mistakes(rates, target)
    exponent = size * (rel_entr(failing, expected) + rel_entr(1 - failing, 1 - expected))
    return np.where(failing > 0, np.sign(failing - expected) * exponent, -np.inf)
