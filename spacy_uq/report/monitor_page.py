"""The page of `monitor`: each promise and the share answered, over time."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.promises import PROMISES
from ..monitoring.alarms import Watch
from ..monitoring.traffic import answered_by_doc
from . import status as words
from .page import rendered
from .status import Status

_POINTS, _WINDOWS, _FEWEST_IN_A_WINDOW = 80, 20, 25
_LABEL_CHARTS = 6  # With more labels than this, only the broken ones get a chart.


def _floor(*values: Any) -> float:
    """Choose the bottom of the vertical axis: a multiple of 0.1 below all the values."""
    return float(np.clip(np.floor(min(np.min(x) for x in values) * 10 - 0.3) / 10, 0, 0.9))


def _windows(at: NDArray, part: NDArray, whole: NDArray) -> list[tuple[int, float]]:
    """Split the rows into equal windows, and return each one's last position and part / whole."""
    count = int(np.clip(len(at) // _FEWEST_IN_A_WINDOW, 1, _WINDOWS))
    stretches = (x for x in np.array_split(np.arange(len(at)), count) if whole[x].sum())
    return [(int(at[x[-1]]) + 1, float(part[x].sum() / whole[x].sum())) for x in stretches]


def _promise_chart(title: str, watch: Watch, last: int) -> dict[str, Any]:
    count, stakes = len(watch.positions), watch.stakes
    ends = np.unique(np.linspace(1, count, _POINTS).round().astype(int))
    share, low, high = watch.band(ends)
    lately = _windows(watch.positions, stakes.total - stakes.wrong, stakes.total)
    lowest = share[-1], low[-1], watch.floor or 1, [value for _, value in lately]
    columns = (watch.positions[ends - 1] + 1, share, low, high)
    return {
        "title": title,
        "points": list(zip(*(column.round(5).tolist() for column in columns), strict=True)),
        "lately": lately,
        "target": watch.floor,
        "floor": _floor(*lowest),
        "last": last,
        "alarm": watch.figures["broken_at"],
        "change": watch.figures["changed_at"],
    }


def _promise_charts(status: Status) -> Iterator[dict[str, Any]]:
    if status.monitoring is None:
        return
    last = int(status.monitoring.rows.positions[-1]) + 1
    for name, watches in status.monitoring.watches.items():
        for label, watch in watches.items():
            shown = label is None or len(watches) <= _LABEL_CHARTS + 1 or watch.figures["broken"]
            if shown and len(watch.positions):
                title = PROMISES[name].title
                if label is not None:
                    title += f": {label}"
                yield _promise_chart(title, watch, last)


def _answered_chart(status: Status) -> dict[str, Any] | None:
    """Chart the share answered, from all texts if the file has them, or else from reviews."""
    if (traffic := status.traffic) is not None:
        at, across, calibration = traffic.positions, "Texts", traffic.calibration
        part, whole = traffic.docs.answered, traffic.docs.decided
    else:
        assert status.monitoring is not None
        rows, across = status.monitoring.rows, "Reviewed rows"
        at, calibration, weight = rows.positions, rows.calibration, rows.evidence.docs.weight
        part, whole = (x * weight for x in answered_by_doc(rows.answers, len(at)))
    if not (points := _windows(at, part, whole)):
        return None
    expected = calibration.summary.get("answered")
    return {
        "points": points,
        "target": expected,
        "floor": _floor([value for _, value in points], expected or 1),
        "last": int(at[-1]) + 1,
        "across": across,
    }


def monitor_page(statuses: Sequence[Status], file: str) -> str:
    sections = [
        {
            "component": status.component,
            "figures": status.figures,
            "charts": list(_promise_charts(status)),
            "answered": _answered_chart(status),
        }
        for status in statuses
    ]
    return rendered("monitor.html", sections=sections, file=file, words=words)
