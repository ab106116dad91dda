"""A promise with a level for each label: all of them hold together, at the one risk."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...stats.rates import Estimate
from .protocol import Check, Level, Verdict
from .refusal import CalibrationError, Refusal

_WORST_FIRST: tuple[Verdict, ...] = ("broken", "within noise", "kept")
_INTERVAL_ERROR = 0.05


def require_known(promise: str, levels: Mapping[str, float], known: Collection[str]) -> None:
    if unknown := sorted(levels.keys() - set(known)):
        raise CalibrationError(
            f"{promise} has a level for {unknown}, but it can be promised only for "
            f"{sorted(known)}. Name each label as the data does; label_map (--label-map) takes "
            "the model's names to those."
        )


def threshold_of_each(
    levels: Mapping[str, float], risk: float, find: Callable[[str, float, float], float]
) -> dict[str, float]:
    """`find(label, level, risk)` gets an equal part of the risk. Each refused label is named."""
    thresholds, refused = {}, {}
    for label, level in levels.items():
        try:
            thresholds[label] = find(label, level, risk / len(levels))
        except Refusal as refusal:
            refused[label] = refusal
    if refused:
        raise Refusal.of_labels(refused)
    return thresholds


def on_model_labels(threshold: Level, names: Sequence[str], n_labels: int) -> NDArray:
    """`names` are the data's for the model's labels. A label with no threshold gets infinity."""
    if not isinstance(threshold, Mapping):
        return np.full(n_labels, float(threshold))
    known = [threshold.get(name, np.inf) for name in names]
    return np.array(known + [np.inf] * (n_labels - len(known)))


def check_each(
    levels: Mapping[str, float],
    overall: Estimate | None,
    measure: Callable[[str, float], Estimate | None],
    **details: Any,
) -> Check:
    """The verdict is the worst label's. `measure(label, error)` gives an interval of 1 - error."""
    # Among many labels some fall short by chance, so each interval is wider (Bonferroni).
    error = _INTERVAL_ERROR / len(levels)
    checks = {label: Check.of(level, measure(label, error)) for label, level in levels.items()}
    verdicts = {check.verdict for check in checks.values()}
    worst = next((verdict for verdict in _WORST_FIRST if verdict in verdicts), None)
    per_label = {label: check.figures for label, check in checks.items()}
    return Check(levels, overall, worst, {**details, "per_label": per_label})
