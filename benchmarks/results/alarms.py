"""`monitor`'s alarm on simulated audits, beside MAPIE's and a test that is repeated."""

from collections.abc import Callable

import numpy as np
from mapie.exchangeability_testing import RiskMonitoring
from numpy.typing import NDArray
from scipy.stats import binom

from spacy_uq.stats.betting import Stakes, Wealth

from ..runs import Workspace
from .keeping import kept_result

PROMISED, ALPHA, AUDITS = 0.95, 0.05, 2000
RUNS, MAPIE_RUNS = 500, 20  # MAPIE is slow, so it gets only the first runs.
GOOD_AUDITS, GOOD_PRECISION, FALLS = 1000, 0.97, (80, 90)


def _first(alarmed: NDArray) -> int | None:
    return int(alarmed.argmax()) if alarmed.any() else None


def _ours(wrong: NDArray) -> int | None:
    return Wealth.of(Stakes(wrong.astype(float), np.ones(len(wrong))), 1 - PROMISED).alarm(ALPHA)


def _mapie(wrong: NDArray) -> int | None:
    peer = RiskMonitoring("accuracy", test_level=ALPHA, threshold=1 - PROMISED, warn=False)
    peer.update(np.ones(len(wrong), int), (~wrong).astype(int))
    return _first(peer.online_risk_lower_bound_sequence_history > peer.threshold)


def _repeated_test(wrong: NDArray) -> int | None:
    audits = np.arange(1, len(wrong) + 1)
    return _first(binom.sf(wrong.cumsum() - 1, audits, 1 - PROMISED) < ALPHA)


# Each takes whether each audit found a mistake, and gives the audit at which it raises an alarm.
ALARMS: dict[str, tuple[Callable[[NDArray], int | None], int]] = {
    "`monitor`": (_ours, RUNS),
    "MAPIE's `RiskMonitoring`": (_mapie, MAPIE_RUNS),
    "A binomial test after each audit": (_repeated_test, RUNS),
}


def _audits_to_alarm(precision: NDArray) -> dict[str, list[float]]:
    """Simulate audits with these chances of being right. A run with no alarm gives infinity."""
    streams = np.random.default_rng(0).random((RUNS, len(precision))) > precision
    return {
        title: [np.inf if row is None else row + 1 for row in map(alarm, streams[:runs])]
        for title, (alarm, runs) in ALARMS.items()
    }


@kept_result
def false_alarms(workspace: Workspace) -> dict[str, str]:
    found = _audits_to_alarm(np.full(AUDITS, PROMISED))
    return {title: f"{np.isfinite(runs).sum()} of {len(runs)}" for title, runs in found.items()}


@kept_result
def median_delay(workspace: Workspace, percent_after: int) -> dict[str, float]:
    precision = np.repeat([GOOD_PRECISION, percent_after / 100], [GOOD_AUDITS, AUDITS])
    return {
        x: float(np.median(runs)) - GOOD_AUDITS for x, runs in _audits_to_alarm(precision).items()
    }
