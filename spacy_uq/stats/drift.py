"""Tests of whether two samples of texts come from the same distribution."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

_MIN_EXPECTED = 5  # in each cell of a chi-squared table
_TAIL = 0.25


def _same_labels(before: NDArray, after: NDArray) -> float:
    """Return the p-value of a chi-squared test on label counts, with rare labels pooled."""
    from scipy.stats import chi2_contingency

    size = int(max(before.max(), after.max())) + 1
    counts = np.stack([np.bincount(sample, minlength=size) for sample in (before, after)])
    smaller_share = min(len(before), len(after)) / counts.sum()
    common = counts.sum(axis=0) * smaller_share >= _MIN_EXPECTED
    pooled = np.column_stack([counts[:, common], counts[:, ~common].sum(axis=1)])
    pooled = pooled[:, pooled.sum(axis=0) * smaller_share >= _MIN_EXPECTED]
    if pooled.shape[1] < 2 or not pooled.sum(axis=1).all():
        return 1.0
    return float(chi2_contingency(pooled).pvalue)


def _same_values(before: NDArray, after: NDArray) -> float:
    from scipy.stats import ks_2samp

    # Round first, so that noise in the last digits does not tell two copies of a text apart.
    return float(ks_2samp(before.round(4), after.round(4), method="asymp").pvalue)


def _no_more_high_values(before: NDArray, after: NDArray) -> float:
    """Return the p-value of a rank test for an excess of high values in `after`.

    Like Savage's test, it gives the highest ranks the most weight. A few strange texts hardly move
    a whole distribution, but they do crowd its upper tail.
    """
    from scipy.stats import pearson3, rankdata, skew

    n, total = len(after), len(before) + len(after)
    scores = np.log(_TAIL * total / rankdata(-np.concatenate([after, before]).round(4))).clip(0)
    if not np.ptp(scores):
        return 1.0
    # The first three moments of the sum of n of the scores, drawn without replacement.
    spread = np.sqrt(n * (total - n) / (total - 1))
    skewness = skew(scores) * (total - 2 * n) / (total - 2) / spread
    excess = (scores[:n].sum() - n * scores.mean()) / (scores.std() * spread)
    # A Pearson curve with negative skew has a bounded upper tail, which would understate the
    # p-value. Use a normal curve in that case, which errs on the safe side.
    return float(pearson3.sf(excess, max(skewness, 0)))


_TESTS = {"label": _same_labels, "novelty": _no_more_high_values}


def drift_test(before: Mapping[str, NDArray], after: Mapping[str, NDArray]) -> tuple[float, str]:
    """Test every signal for drift. Return a Bonferroni-corrected p-value and the clearest signal.

    A signal has one value for each text. "label" gets a chi-squared test, "novelty" a test of its
    highest values, and any other signal a Kolmogorov-Smirnov test.
    """
    p_values = {
        name: _TESTS.get(name, _same_values)(values, after[name]) for name, values in before.items()
    }
    signal = min(p_values, key=p_values.__getitem__)
    return min(1.0, p_values[signal] * len(p_values)), signal
