"""Whether a calibration's promises still hold, from the rows that people saw."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..stats.betting import Stakes, Wealth, intervals
from .promises import Precision
from .reviewed import Reviewed

_NOTICEABLE = 0.01
_NO_AUDITS = (
    "There are no audits among these rows, so nothing was measured: abstained rows alone say "
    "nothing of the answers that were given. Have the rows checked where `audit` is true."
)


@dataclass(frozen=True)
class Watch:
    """One share that is promised, followed through the Docs that bear on it."""

    floor: float | None  # None for the pooled share of a promise by label
    stakes: Stakes
    positions: NDArray  # of those Docs, among the examples
    alpha: float  # for the alarm
    error: float  # for the interval

    @classmethod
    def of(
        cls, rows: Reviewed, promise: str, label: str | None, alpha: float, error: float
    ) -> "Watch":
        floor = rows.calibration.promises[promise].floor
        own = floor.get(label or "") if isinstance(floor, Mapping) else floor
        stakes = rows.stakes(promise, label)
        bearing = stakes.total > 0
        return cls(own, stakes.take(bearing), rows.positions[bearing], alpha, error)

    @cached_property
    def wealth(self) -> Wealth | None:
        if self.floor is None or not len(self.positions):
            return None
        return Wealth.of(self.stakes, 1 - self.floor)

    def band(self, ends: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """The share right in the Docs before each of `ends`, and its interval."""
        share = 1 - self.stakes.wrong.cumsum()[ends - 1] / self.stakes.total.cumsum()[ends - 1]
        low, high = intervals(self.stakes, ends, self.error)
        return share, np.minimum(low, share), np.maximum(high, share)

    @cached_property
    def figures(self) -> dict[str, Any]:
        count = len(self.positions)
        band = [float(x[0]) for x in self.band(np.array([count]))] if count else [None] * 3
        figures = dict(zip(("measured", "low", "high"), band, strict=True))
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
    """By promise, then by label or None for all. The alarms share `alpha`."""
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

    given: Reviewed
    alpha: float
    components: int = 1  # that share `alpha`

    @cached_property
    def rows(self) -> Reviewed:
        return self.given.without_copies()

    @property
    def lacks_audits(self) -> bool:
        return not self.rows.n_audited and (self.rows.needs_audits or not len(self.rows.positions))

    @cached_property
    def watches(self) -> dict[str, dict[str | None, Watch]]:
        rows = self.rows.of_docs(np.full(len(self.rows.positions), not self.lacks_audits))
        return watches_of(rows, self.alpha / self.components, self.alpha)

    def _promise(self, name: str) -> dict[str, Any]:
        level, watches = self.rows.calibration.promises[name].level, self.watches[name]
        figures = {"promised": level, **watches[None].figures}
        if not isinstance(level, Mapping):
            return figures
        per_label = {x: {"promised": own, **watches[x].figures} for x, own in level.items()}
        return figures | _first_alarm(list(per_label.values())) | {"per_label": per_label}

    def _notes(self) -> Iterator[str]:
        given, rows = self.given, self.rows
        yield from given.notes()
        if copies := len(given.positions) - len(rows.positions):
            first = int(np.setdiff1d(given.positions, rows.positions)[0])
            yield (
                f"{copies:,} rows repeat an earlier text (first: {given.review.place(first)}). A "
                "repeated text counts once, since all its copies are audited or none."
            )
            yield from self._shortfalls_in_copies()
        if self.lacks_audits:
            yield _NO_AUDITS

    def _shortfalls_in_copies(self) -> Iterator[str]:
        """No alarm rings for one frequent mistake, or for known texts whose label has changed."""
        for name, watches in self.watches.items():
            for label, watch in watches.items():
                share, once = self.given.stakes(name, label).share_right, watch.figures["measured"]
                if share is None or once is None or watch.floor is None:
                    continue
                if share < min(watch.floor, once - _NOTICEABLE):
                    of = name + f" for {label!r}" * (label is not None)
                    yield (
                        f"With every copy counted, {of} is {share:.1%}, below the promise: "
                        "check the answers to the texts that recur."
                    )

    @cached_property
    def figures(self) -> dict[str, Any]:
        """In JSON's types. docs/commands.md explains the keys."""
        promises = {name: self._promise(name) for name in self.watches}
        precision, alarm = promises.get(Precision.name, {}), _first_alarm(list(promises.values()))
        return {
            "precision": precision.get("measured"),
            "low": precision.get("low"),
            "high": precision.get("high"),
            "audited": self.rows.n_audited,
            "abstained": int(self.rows.abstained.sum()),
            **{key: alarm[key] for key in ("broken", "broken_at", "changed_at")},
            "promises": promises,
            "calibration": self.rows.audit.name,
            "notes": list(self._notes()),
        }
