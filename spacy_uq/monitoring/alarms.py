"""Whether a calibration's promises still hold, from the rows that people saw."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.promises import Precision
from ..stats.betting import Stakes, Wealth, intervals
from ..stats.rates import NO_CUSTOMER, effect_of_customers
from .reviewed import NO_AUDITED_ROWS, Reviewed


@dataclass(frozen=True)
class Watch:
    """One promised share, such as a precision, followed through the Docs that count towards it."""

    floor: float | None  # This is None for the overall share of a promise that is made by label.
    stakes: Stakes
    lenient_stakes: Stakes
    positions: NDArray  # The positions of those Docs among the examples.
    customers: NDArray  # The customer of each of those Docs.
    alpha: float  # The chance of a false alarm.
    error: float  # The chance that the interval misses.
    unknown: float  # The share of the answers that are frequent texts with no review.

    @classmethod
    def of(
        cls, rows: Reviewed, promise: str, label: str | None, alpha: float, error: float
    ) -> "Watch":
        floor = rows.calibration.promises[promise].floor
        own = floor.get(label or "") if isinstance(floor, Mapping) else floor
        stakes, lenient = rows.stakes(promise, label), rows.lenient_stakes(promise, label)
        bearing = stakes.total + lenient.total > 0
        both = stakes.take(bearing), lenient.take(bearing)
        # A frequent text is counted and not sampled, so its customer must not widen the interval.
        customers = np.where(rows.frequent, NO_CUSTOMER, rows.evidence.docs.customer)
        docs = rows.positions[bearing], customers[bearing]
        return cls(own, *both, *docs, alpha, error, rows.review.unreviewed_share)

    @cached_property
    def wealth(self) -> Wealth | None:
        if self.floor is None or not len(self.positions):
            return None
        # The unknown answers may all be right, which leaves the others room for more mistakes.
        allowed = (1 - self.floor) / max(1 - self.unknown, 1 - self.floor)
        return Wealth.mean([Wealth.of(x, allowed) for x in (self.stakes, self.lenient_stakes)])

    def band(self, ends: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Return the share that is right up to each of `ends`, and the ends of its interval.

        Mistakes that cluster by customer widen the interval. They do not delay the alarm, since one
        large customer's wrong answers break the promise as surely as anyone else's.
        """
        wrong, total = (column.cumsum()[ends - 1] for column in self.stakes)
        share = 1 - wrong / np.maximum(total, 1e-300)
        residual = self.stakes.wrong - (1 - (self.stakes.share_right or 0)) * self.stakes.total
        effect = effect_of_customers(residual, self.customers)
        low, high = intervals(self.stakes, ends, self.error, effect)
        known = 1 - self.unknown
        return share, np.minimum(low, share) * known, np.maximum(high, share) * known + self.unknown

    @cached_property
    def figures(self) -> dict[str, Any]:
        count = len(self.positions)
        band = [float(x[0]) for x in self.band(np.array([count]))] if count else [None] * 3
        figures: dict[str, Any] = dict(zip(("measured", "low", "high"), band, strict=True))
        if self.unknown:
            figures["measured"] = None
        figures |= {"docs": count, "floor": self.floor, "broken": False}
        figures |= dict.fromkeys(("broken_at", "changed_at", "since_change"))
        if self.wealth is None or (alarm := self.wealth.alarm(self.alpha)) is None:
            return figures
        onset = self.wealth.onset(alarm)
        return figures | {
            "broken": True,
            "broken_at": int(self.positions[alarm]),
            "changed_at": int(self.positions[onset]),
            "since_change": self.stakes.take(slice(onset, None)).share_right,
        }


def watches_of(rows: Reviewed, alpha: float, error: float) -> dict[str, dict[str | None, Watch]]:
    """Make the watches, keyed by promise and then by label, or None for all labels.

    They share `alpha`.
    """
    watches, promises = {}, rows.calibration.promises
    for name, promise in promises.items():
        labels = list(promise.level) if isinstance(promise.level, Mapping) else []
        own = alpha / len(promises) / max(len(labels), 1)
        watches[name] = {None: Watch.of(rows, name, None, own, error)} | {
            label: Watch.of(rows, name, label, own, error / len(labels)) for label in labels
        }
    return watches


def _first_alarm(parts: list[dict[str, Any]]) -> dict[str, Any]:
    broken = [part for part in parts if part["broken"]]
    first = min(broken, key=lambda part: part["broken_at"], default={"broken": False})
    return {key: first.get(key) for key in ("broken", "broken_at", "changed_at", "since_change")}


@dataclass(frozen=True)
class Monitoring:
    """How one component has done in use."""

    rows: Reviewed
    alpha: float
    components: int = 1  # The number of components that share `alpha`.

    @cached_property
    def watches(self) -> dict[str, dict[str | None, Watch]]:
        rows = self.rows.of_docs(np.full(len(self.rows.positions), not self.rows.lacks_audits))
        return watches_of(rows, self.alpha / self.components, self.alpha)

    def _promise(self, name: str) -> dict[str, Any]:
        level, watches = self.rows.calibration.promises[name].level, self.watches[name]
        figures = {"promised": level, **watches[None].figures}
        if not isinstance(level, Mapping):
            return figures
        per_label = {x: {"promised": own, **watches[x].figures} for x, own in level.items()}
        return figures | _first_alarm(list(per_label.values())) | {"per_label": per_label}

    def _notes(self) -> Iterator[str]:
        yield from self.rows.notes()
        if self.rows.review.unreviewed_share:
            yield self.rows.review.call_for_reviews()
        if self.rows.lacks_audits:
            yield NO_AUDITED_ROWS

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The figures in JSON's types. docs/commands.md explains the keys."""
        promises = {name: self._promise(name) for name in self.watches}
        precision, alarm = promises.get(Precision.name, {}), _first_alarm(list(promises.values()))
        unreviewed = census.unreviewed if (census := self.rows.review.census) else ()
        return {
            "precision": precision.get("measured"),
            "low": precision.get("low"),
            "high": precision.get("high"),
            "audited": self.rows.n_audited,
            "abstained": int(self.rows.abstained.sum()),
            **{key: alarm[key] for key in ("broken", "broken_at", "changed_at")},
            "promises": promises,
            "unreviewed": [{"place": place, "copies": count} for place, count in unreviewed],
            "calibration": self.rows.audit.name,
            "notes": list(self._notes()),
        }
