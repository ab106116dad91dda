"""Finds where a rate last changed, in rows that are in order of time."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .betting import Stakes

_SHUFFLES, _SHUFFLES_OF_BLOCKS, _SHUFFLES_AT_ONCE = 499, 1000, 50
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


def _cut_beyond_chance(
    gains_in: Callable[[NDArray], NDArray], shuffles: NDArray, alpha: float
) -> int:
    """Return the first block after the best cut, or 0 if a permutation test does not confirm it.

    `gains_in` takes orders of the blocks, and gives the gain of each cut in each order. Only an
    order's best cut counts, so the test allows for having tried every cut. Each row of `shuffles`
    has a random number for each block.
    """
    (gains,) = gains_in(np.arange(shuffles.shape[1])[None])
    as_clear = 1  # The order as given counts too.
    for start in range(0, len(shuffles), _SHUFFLES_AT_ONCE):
        orders = shuffles[start : start + _SHUFFLES_AT_ONCE].argsort(axis=1)
        as_clear += (gains_in(orders).max(axis=1) >= gains.max() - 1e-9).sum()
        if as_clear / (1 + len(shuffles)) > alpha:
            return 0
    return int(gains.argmax()) + 1


def _likeliest_change(series: Series, alpha: float) -> int:
    """Return the first row after the likeliest change of rate, or 0 if chance explains it."""
    count = len(series.stakes.total)
    if count < 2:
        return 0
    size = max(min(_BLOCK, count // _FEWEST_BLOCKS), 1, count // _MOST_BLOCKS)
    starts = np.arange(0, count, size)
    wrong, total = (np.add.reduceat(column, starts) for column in series.stakes)

    def gains_in(orders: NDArray) -> NDArray:
        return _gain_by_cut(wrong[orders], total[orders], series.only_rises)

    shuffles = np.random.default_rng(0).random((_SHUFFLES, len(starts)))
    return int(starts[_cut_beyond_chance(gains_in, shuffles, alpha)])


def last_change(all_series: Sequence[Series], alpha: float) -> int:
    """Return the row after which no series changes again, or 0 if none ever changes.

    Each series is tested at the level `alpha`.
    """
    start = 0
    while True:
        rest = (each._replace(stakes=each.stakes.take(slice(start, None))) for each in all_series)
        if not (row := max((_likeliest_change(each, alpha) for each in rest), default=0)):
            return start
        start += row


def _likeliest_rise(
    wrong: NDArray, total: NDArray, sizes: NDArray, fewest: float, alpha: float
) -> int:
    """Return the first block after the clearest rise in any series, or 0 if chance explains it."""

    def gains_in(orders: NDArray) -> NDArray:
        before = sizes[orders].cumsum(axis=1)[:, :-1]
        gain = _gain_by_cut(wrong[:, orders], total[:, orders], only_rises=True).max(axis=0)
        return gain * (np.minimum(before, sizes.sum() - before) >= fewest)

    if _gain_by_cut(wrong, total, only_rises=True).max() < _SLIGHT_GAIN:
        return 0
    shuffles = np.random.default_rng(0).random((_SHUFFLES_OF_BLOCKS, len(sizes)))
    return _cut_beyond_chance(
        gains_in, shuffles[1:], alpha
    )  # The given order takes the first place.


def lasting_rise(wrong: NDArray, total: NDArray, sizes: NDArray, alpha: float) -> int:
    """Return the first block after the last lasting rise in any rate, or 0 if there is none.

    `wrong` and `total` are (series, blocks), and `sizes` counts the rows in each block. At least a
    tenth of the rows must lie on each side of a rise. If the blocks are in random order, the chance
    of finding a rise is `alpha`.
    """
    start, fewest = 0, sizes.sum() / 10
    while len(sizes) - start > 1:
        block = _likeliest_rise(wrong[:, start:], total[:, start:], sizes[start:], fewest, alpha)
        if not block:
            break
        start += block
    return start
