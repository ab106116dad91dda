"""Watching a rate of mistakes as rows arrive, in a way that stays valid however often one looks.

A gambler who bets that mistakes are commoner than allowed cannot expect to gain while they are
not, so their wealth ever grows 1 / alpha-fold with probability alpha at most (Ville's inequality).
The intervals are the rates that no gambler has got rich against (Waudby-Smith and Ramdas 2024).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# The share of their wealth that each gambler risks on a row. The bold find a steep fall soonest,
# and the timid a slight one.
FRACTIONS = 0.8 / 2.0 ** np.arange(9)
_AT_THE_START = 0.25  # of the alarm's capital: a promise is often wrong from the first day
_PATIENCE = 200  # rows, over which the rest begins to be handed out
_HALVINGS = 24


class Stakes(NamedTuple):
    """A row for each independent unit, in order of time, with 0 <= wrong <= total <= 1."""

    wrong: NDArray
    total: NDArray

    def take(self, rows: NDArray | slice) -> "Stakes":
        return Stakes(self.wrong[rows], self.total[rows])

    @property
    def share_right(self) -> float | None:
        total = self.total.sum()
        return float(1 - self.wrong.sum() / total) if total else None


def log_gains(stakes: Stakes, allowed: float | NDArray) -> NDArray:
    """(..., rows, gamblers). Where a row is one right or wrong answer, it is a likelihood ratio."""
    return np.log1p((stakes.wrong / allowed - stakes.total)[..., None] * FRACTIONS)


class Wealth(NamedTuple):
    """Of gamblers who join at every row, so that a long good run does not bankrupt them all.

    This is a Shiryaev-Roberts detector whose stakes sum to 1. It thus bounds the chance of ever
    raising a false alarm, and not only the mean time to one.
    """

    log_total: NDArray  # after each row
    log_gain: NDArray  # (rows, gamblers): of one who joined at the start
    log_entry: NDArray  # the same shape: adds to `log_gain` to give one who joined at that row

    @classmethod
    def of(cls, stakes: Stakes, allowed: float) -> "Wealth":
        from scipy.special import logsumexp

        # What a row is given may depend only on the rows before it.
        elapsed = np.cumsum(stakes.total) - stakes.total
        waiting = (1 - _AT_THE_START) / np.sqrt(1 + elapsed / _PATIENCE)
        given = np.maximum(-np.diff(waiting, prepend=1), 1e-300) / len(FRACTIONS)
        gains = log_gains(stakes, allowed)
        log_gain = gains.cumsum(axis=0)
        log_entry = np.log(given)[:, None] - (log_gain - gains)
        playing = logsumexp(log_gain + np.logaddexp.accumulate(log_entry), axis=1)
        return cls(np.logaddexp(playing, np.log(waiting)), log_gain, log_entry)

    @classmethod
    def mean(cls, some: Sequence["Wealth"]) -> "Wealth":
        """Of gamblers who split the capital evenly, and bet on the same rows in different ways."""
        totals, gains, entries = zip(*some, strict=True)
        share = np.log(len(some))
        return cls(
            np.logaddexp.reduce(totals) - share, np.hstack(gains), np.hstack(entries) - share
        )

    def alarm(self, alpha: float) -> int | None:
        """The first row at which mistakes are shown to be commoner than allowed."""
        rich = np.flatnonzero(self.log_total >= -np.log(alpha))
        return int(rich[0]) if len(rich) else None

    def onset(self, row: int) -> int:
        """Where those who are richest at `row` joined: the likeliest start of the trouble."""
        by_entry = np.logaddexp.reduce(self.log_entry[: row + 1] + self.log_gain[row], axis=1)
        return int(by_entry.argmax())


def _lowest_rate(kinds: Stakes, counts: NDArray, alpha: float) -> NDArray:
    """For each row of `counts`, the rate of mistakes up to which the gamblers have got rich."""
    from scipy.special import logsumexp

    low, high = np.zeros(len(counts)), np.ones(len(counts))
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        log_wealth = np.einsum("tk,tkg->tg", counts, log_gains(kinds, middle[:, None]))
        rich = logsumexp(log_wealth, axis=1) >= np.log(len(FRACTIONS) / alpha)
        low, high = np.where(rich, middle, low), np.where(rich, high, middle)
    return low


def intervals(stakes: Stakes, ends: NDArray, alpha: float) -> tuple[NDArray, NDArray]:
    """Bounds on the share that is right, from the rows before each of `ends`.

    While that share is steady, they ever miss it with probability `alpha` at most.
    """
    kinds, kind = np.unique(np.column_stack(stakes), axis=0, return_inverse=True)
    counts = np.array([np.bincount(kind.ravel()[:end], minlength=len(kinds)) for end in ends])
    wrong, total = kinds.T
    low = _lowest_rate(Stakes(total - wrong, total), counts, alpha / 2)
    return low, 1 - _lowest_rate(Stakes(wrong, total), counts, alpha / 2)
