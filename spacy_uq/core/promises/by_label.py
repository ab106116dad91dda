"""A promise with a level for each label: all of them hold together, at the one risk."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from .protocol import Level
from .refusal import CalibrationError, Refusal


def require_known(promise: str, levels: Mapping[str, float], known: Collection[str]) -> None:
    if unknown := sorted(levels.keys() - set(known)):
        raise CalibrationError(
            f"{promise} has a level for {unknown}, but it can be promised only for "
            f"{sorted(known)}. Name each label as the data does. If the model has other names for "
            "them, also pass label_map (--label-map)."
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
