"""Sequential tests of an error rate, which stay valid however often the result is checked.

The tests work by betting. An imaginary gambler bets on each row that mistakes are more common than
allowed. If they are not, the chance that the gambler's wealth ever grows by a factor of 1 / alpha
is at most alpha (Ville's inequality), so that much growth raises an alarm. A confidence interval is
the set of rates against which no gambler has gained that much (Waudby-Smith and Ramdas 2024).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# Each gambler risks one of these shares of their wealth on every row. Large bets detect a steep
# fall in accuracy soonest, and small bets a slight one.
FRACTIONS = 0.8 / 2.0 ** np.arange(9)
# This share of the capital is bet from the first row, because a promise is often wrong from the
# first day.
_AT_THE_START = 0.25
_PATIENCE = 200  # The remaining capital is handed out gradually, on a scale of this many rows.
_HALVINGS = 24


class Stakes(NamedTuple):
    """What each independent unit got wrong, and how much it counts.

    The rows are in order of time, and 0 <= wrong <= total <= 1.
    """

    wrong: NDArray
    total: NDArray

    def take(self, rows: NDArray | slice) -> "Stakes":
        return Stakes(self.wrong[rows], self.total[rows])

    @property
    def share_right(self) -> float | None:
        total = self.total.sum()
        return float(1 - self.wrong.sum() / total) if total else None


def log_gains(stakes: Stakes, allowed: float | NDArray) -> NDArray:
    """Return the log of each gambler's gain on each row, as (..., rows, gamblers).

    Where a row is a single right or wrong answer, the gain is a likelihood ratio.
    """
    return np.log1p((stakes.wrong / allowed - stakes.total)[..., None] * FRACTIONS)


class Wealth(NamedTuple):
    """The combined wealth of gamblers who start betting at different rows.

    New gamblers join at every row, so that a long run of right answers does not bankrupt them all.
    This is a Shiryaev-Roberts detector whose stakes sum to 1. It therefore bounds the chance of
    ever raising a false alarm, and not only the mean time until one.
    """

    log_total: NDArray  # The total wealth after each row.
    log_gain: NDArray  # (rows, gamblers): the gain of a gambler who joined at the first row.
    # (rows, gamblers): add this to `log_gain` to get the wealth of a gambler who joined at that
    # row.
    log_entry: NDArray

    @classmethod
    def of(cls, stakes: Stakes, allowed: float) -> "Wealth":
        from scipy.special import logsumexp

        # For the test to be valid, a row's capital may depend only on earlier rows.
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
        """Split the capital evenly between several ways of betting on the same rows."""
        totals, gains, entries = zip(*some, strict=True)
        share = np.log(len(some))
        return cls(
            np.logaddexp.reduce(totals) - share, np.hstack(gains), np.hstack(entries) - share
        )

    def alarm(self, alpha: float) -> int | None:
        """Return the first row at which mistakes are shown to be more common than allowed."""
        rich = np.flatnonzero(self.log_total >= -np.log(alpha))
        return int(rich[0]) if len(rich) else None

    def onset(self, row: int) -> int:
        """Estimate where the trouble began: where the richest gamblers at `row` joined."""
        by_entry = np.logaddexp.reduce(self.log_entry[: row + 1] + self.log_gain[row], axis=1)
        return int(by_entry.argmax())


def _lowest_rate(kinds: Stakes, counts: NDArray, alpha: float) -> NDArray:
    """Find a lower bound on the error rate for each row of `counts`, by bisection.

    `kinds` has the distinct stakes, and `counts` says how often each occurred.
    """
    from scipy.special import logsumexp

    low, high = np.zeros(len(counts)), np.ones(len(counts))
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        log_wealth = np.einsum("tk,tkg->tg", counts, log_gains(kinds, middle[:, None]))
        rich = logsumexp(log_wealth, axis=1) >= np.log(len(FRACTIONS) / alpha)
        low, high = np.where(rich, middle, low), np.where(rich, high, middle)
    return low


def intervals(
    stakes: Stakes, ends: NDArray, alpha: float, design_effect: float = 1
) -> tuple[NDArray, NDArray]:
    """Return lower and upper bounds on the share that is right, using the rows before each end.

    If the true share is constant, the chance that any of the intervals misses it is at most
    `alpha`. If the rows are not independent, `design_effect` of them count as one.
    """
    kinds, kind = np.unique(np.column_stack(stakes), axis=0, return_inverse=True)
    counts = np.array([np.bincount(kind.ravel()[:end], minlength=len(kinds)) for end in ends])
    counts = counts / design_effect
    wrong, total = kinds.T
    low = _lowest_rate(Stakes(total - wrong, total), counts, alpha / 2)
    return low, 1 - _lowest_rate(Stakes(wrong, total), counts, alpha / 2)
