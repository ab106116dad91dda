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
    """Call `find(label, level, risk)` for each label, with an equal part of the risk.

    If any label is refused, raise one Refusal that names them all.
    """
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
    """Return a threshold for each of the model's labels, or infinity for one that has none.

    `names` gives the data's name for each of the model's labels.
    """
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
    """Check each label's level, and give the worst of their verdicts.

    `measure(label, error)` must return an interval with confidence 1 - error.
    """
    # Among many labels some fall short by chance, so each interval is wider (Bonferroni).
    error = _INTERVAL_ERROR / len(levels)
    checks = {label: Check.of(level, measure(label, error)) for label, level in levels.items()}
    verdicts = {check.verdict for check in checks.values()}
    worst = next((verdict for verdict in _WORST_FIRST if verdict in verdicts), None)
    per_label = {label: check.figures for label, check in checks.items()}
    return Check(levels, overall, worst, {**details, "per_label": per_label})
