"""Do two samples of texts look alike?"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

_MIN_EXPECTED = 5  # in each cell of a chi-squared table


def _same_labels(before: NDArray, after: NDArray) -> float:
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

    # Rounded, or noise in the last digits would tell two copies of one text apart.
    return float(ks_2samp(before.round(4), after.round(4), method="asymp").pvalue)


def drift_test(before: Mapping[str, NDArray], after: Mapping[str, NDArray]) -> tuple[float, str]:
    """A p-value over all signals (Bonferroni), and the signal that moved most.

    Each signal has a value a text. "label" is tested by chi-squared, the others by
    Kolmogorov-Smirnov.
    """
    p_values = {
        name: (_same_labels if name == "label" else _same_values)(values, after[name])
        for name, values in before.items()
    }
    signal = min(p_values, key=p_values.__getitem__)
    return min(1.0, p_values[signal] * len(p_values)), signal
