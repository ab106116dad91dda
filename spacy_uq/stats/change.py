"""Finds where a rate last changed, in rows that are in order of time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .betting import Stakes

_SHUFFLES, _SHUFFLES_OF_BLOCKS = 499, 1000
# A gain in log-likelihood below this is common by chance, so it is not worth testing.
_SLIGHT_GAIN = 3.0
# Rows are shuffled in blocks, so that a burst of like texts is not taken for a lasting change.
_BLOCK, _FEWEST_BLOCKS, _MOST_BLOCKS = 10, 100, 500


class Series(NamedTuple):
    stakes: Stakes
    # If True, only a rise in the rate counts as a change. Use it for mistakes: keeping only the
    # rows after a fall would flatter the model.
    only_rises: bool


def _log_likelihood(wrong: NDArray, total: NDArray) -> NDArray:
    from scipy.special import xlogy

    wrong, right = np.maximum(wrong, 0), np.maximum(total - wrong, 0)
    return xlogy(wrong, wrong) + xlogy(right, right) - xlogy(wrong + right, wrong + right)


def _gain_by_cut(wrong: NDArray, total: NDArray, only_rises: bool) -> NDArray:
    """For each cut between blocks, return the log-likelihood gained by fitting two rates."""
    wrong, total = wrong.cumsum(axis=-1), total.cumsum(axis=-1)
    whole = wrong[..., -1:], total[..., -1:]
    before = wrong[..., :-1], total[..., :-1]
    after = whole[0] - before[0], whole[1] - before[1]
    gain = _log_likelihood(*before) + _log_likelihood(*after) - _log_likelihood(*whole)
    if not only_rises:
        return gain
    rises = after[0] * before[1] > before[0] * after[1]
    return np.where(rises, gain, 0.0)


def likeliest_change(series: Series) -> tuple[int, float]:
    """Return the first row after the likeliest change of rate, and the change's p-value.

    The p-value comes from a permutation test, so it allows for having tried every row.
    """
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
    """Return the row after which no series changes again, or 0 if none ever changes.

    Each series is tested at the level `alpha`.
    """
    start = 0
    while True:
        rest = (each._replace(stakes=each.stakes.take(slice(start, None))) for each in all_series)
        rows = [row for row, p_value in map(likeliest_change, rest) if p_value <= alpha]
        if not rows:
            return start
        start += max(rows)


def _likeliest_rise(
    wrong: NDArray, total: NDArray, sizes: NDArray, fewest: float
) -> tuple[int, float]:
    """Return the first block after the clearest rise in any series, and the rise's p-value."""
    if _gain_by_cut(wrong, total, only_rises=True).max() < _SLIGHT_GAIN:
        return 0, 1.0
    orders = np.random.default_rng(0).random((_SHUFFLES_OF_BLOCKS, len(sizes))).argsort(axis=1)
    orders[0] = np.arange(len(sizes))  # The order as given counts as one of the shuffles.
    before = sizes[orders].cumsum(axis=1)[:, :-1]
    gain = _gain_by_cut(wrong[:, orders], total[:, orders], only_rises=True).max(axis=0)
    gain *= np.minimum(before, sizes.sum() - before) >= fewest
    clearest = gain.max(axis=1)
    return int(gain[0].argmax()) + 1, float((clearest >= clearest[0] - 1e-9).mean())


def lasting_rise(wrong: NDArray, total: NDArray, sizes: NDArray, alpha: float) -> int:
    """Return the first block after the last lasting rise in any rate, or 0 if there is none.

    `wrong` and `total` are (series, blocks), and `sizes` counts the rows in each block. At least a
    tenth of the rows must lie on each side of a rise. If the blocks are in random order, the chance
    of finding a rise is `alpha`.
    """
    start, fewest = 0, sizes.sum() / 10
    while len(sizes) - start > 1:
        block, p_value = _likeliest_rise(wrong[:, start:], total[:, start:], sizes[start:], fewest)
        if p_value > alpha:
            break
        start += block
    return start
