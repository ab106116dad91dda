"""Whether one model scores higher than another on the same texts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_DRAWS, _CELLS_AT_ONCE = 4000, 2_000_000


class Difference(NamedTuple):
    old: float
    new: float
    low: float  # `low` and `high` bound `new - old`.
    high: float
    p_value: float


def _scores(sums: NDArray) -> tuple[NDArray, NDArray]:
    old, new = (sums[..., i] / np.maximum(sums[..., i + 1], 1e-12) for i in (0, 2))
    return old, new


def _gap(sums: NDArray) -> NDArray:
    old, new = _scores(sums)
    return new - old


def _batches(width: int) -> list[int]:
    """Split the random draws into batches that fit in memory, and return their sizes."""
    count = min(_DRAWS * width // _CELLS_AT_ONCE + 1, _DRAWS)
    return [len(part) for part in np.array_split(np.arange(_DRAWS), count)]


def _p_value(kinds: NDArray, counts: NDArray, rng: np.random.Generator) -> float:
    """Run a paired permutation test, which swaps each unit's two results at random.

    `kinds` has the distinct pairs of results, and `counts` says how many units had each.
    """
    sums, swap = counts @ kinds, kinds[:, [2, 3, 0, 1]] - kinds
    gaps = [
        _gap(sums + rng.binomial(counts, 0.5, (size, len(counts))) @ swap)
        for size in _batches(len(counts))
    ]
    as_large = np.abs(np.concatenate(gaps)) >= abs(_gap(sums)) - 1e-12
    return float((1 + as_large.sum()) / (1 + _DRAWS))


def _interval(
    kinds: NDArray, counts: NDArray, error: float, rng: np.random.Generator
) -> tuple[float, float]:
    """Return an interval for the difference in scores, by the Bayesian bootstrap.

    As in the Clopper-Pearson interval, each end is computed with one extra unit that counts against
    it, as one-sided as any unit in the sample. Without that, a few texts on which the models agree
    would seem to prove them equal, and a few Docs that only one of them got wrong would seem to
    prove a difference.
    """
    sums = np.concatenate(
        [rng.gamma(counts, size=(size, len(counts))) @ kinds for size in _batches(len(counts))]
    )
    extra = rng.exponential(max(np.abs(kinds[:, 0] - kinds[:, 2]).max(), 1), (_DRAWS, 1))
    low = np.quantile(_gap(sums + extra * [1, 1, 0, 1]), error / 2)
    return float(low), float(np.quantile(_gap(sums + extra * [0, 1, 1, 1]), 1 - error / 2))


def paired_difference(old: NDArray, new: NDArray, error: float = 0.05) -> Difference:
    """Compare two models' scores on the same independent units, such as texts.

    `old` and `new` have a row for each unit: the points that the model earned, and the most that it
    could have earned. A model's score is the ratio of the two sums. If each unit is worth one
    point, the test is McNemar's.
    """
    kinds, counts = np.unique(np.hstack([old, new]).astype(float), axis=0, return_counts=True)
    rng, scores = np.random.default_rng(0), map(float, _scores(counts @ kinds))
    interval = _interval(kinds, counts, error, rng)
    return Difference(next(scores), next(scores), *interval, _p_value(kinds, counts, rng))
