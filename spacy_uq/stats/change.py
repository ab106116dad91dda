"""Where a rate last changed, in rows that are in order of time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .betting import Stakes

_SHUFFLES = 499
# Rows are shuffled in blocks, so that a burst of like texts is not taken for a lasting change.
_BLOCK, _FEWEST_BLOCKS, _MOST_BLOCKS = 10, 100, 500


class Series(NamedTuple):
    stakes: Stakes
    # Of outcomes, only a rise counts: rows that were picked for looking good would flatter a model.
    only_rises: bool


def _log_likelihood(wrong: NDArray, total: NDArray) -> NDArray:
    from scipy.special import xlogy

    wrong, right = np.maximum(wrong, 0), np.maximum(total - wrong, 0)
    return xlogy(wrong, wrong) + xlogy(right, right) - xlogy(wrong + right, wrong + right)


def _gain_by_cut(wrong: NDArray, total: NDArray, only_rises: bool) -> NDArray:
    """How much likelier the blocks are with one rate before each cut and another after it."""
    wrong, total = wrong.cumsum(axis=-1), total.cumsum(axis=-1)
    whole = wrong[..., -1:], total[..., -1:]
    before = wrong[..., :-1], total[..., :-1]
    after = whole[0] - before[0], whole[1] - before[1]
    gain = _log_likelihood(*before) + _log_likelihood(*after) - _log_likelihood(*whole)
    return gain * (after[0] * before[1] > before[0] * after[1]) if only_rises else gain


def likeliest_change(series: Series) -> tuple[int, float]:
    """The first row after it, and a p-value from shuffling, which allows for trying every row."""
    count = len(series.stakes.total)
    if count < 2:
        return 0, 1.0
    size = max(min(_BLOCK, count // _FEWEST_BLOCKS), 1, count // _MOST_BLOCKS)
    starts = np.arange(0, count, size)
    wrong, total = (np.add.reduceat(column, starts) for column in series.stakes)
    gain = _gain_by_cut(wrong, total, series.only_rises)
    orders = np.random.default_rng(0).random((_SHUFFLES, len(starts))).argsort(axis=1)
    by_chance = _gain_by_cut(wrong[orders], total[orders], series.only_rises).max(axis=1)
    p_value = (1 + (by_chance >= gain.max() - 1e-9).sum()) / (1 + _SHUFFLES)
    return int(starts[gain.argmax() + 1]), float(p_value)


def last_change(all_series: Sequence[Series], alpha: float) -> int:
    """The row from which none of them, each tested at `alpha`, shows a change. It may be 0."""
    start = 0
    while True:
        rest = (each._replace(stakes=each.stakes.take(slice(start, None))) for each in all_series)
        rows = [row for row, p_value in map(likeliest_change, rest) if p_value <= alpha]
        if not rows:
            return start
        start += max(rows)
