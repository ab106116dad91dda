"""How fast a model's errors fall as it gets more labels."""

from collections.abc import Mapping

import numpy as np

_FASTEST = 0.5  # curves flatten, so a steep start is not carried forward
_POINTS = 3


def learning_exponent(curve: Mapping[int, float]) -> float:
    """The b for which errors go as size ** -b, over the last scores of `curve`."""
    sizes = np.array(sorted(curve)[-_POINTS:])
    # Half a mistake more, so that a perfect score has a logarithm.
    errors = 1 - np.array([curve[size] for size in sizes.tolist()]) + 0.5 / sizes[-1]
    return float(np.clip(-np.polyfit(np.log(sizes), np.log(errors), 1)[0], 0, _FASTEST))
