"""How fast a model's errors fall as it gets more labels."""

from collections.abc import Mapping

import numpy as np

_FASTEST = 0.5  # Learning curves flatten, so a steeper start is not extrapolated.
_POINTS = 3


def learning_exponent(curve: Mapping[int, float]) -> float:
    """Estimate b in `error ∝ size ** -b`, from the last few points of a learning curve."""
    sizes = np.array(sorted(curve)[-_POINTS:])
    # Add half a mistake, so that a perfect score has a finite logarithm.
    errors = 1 - np.array([curve[size] for size in sizes.tolist()]) + 0.5 / sizes[-1]
    return float(np.clip(-np.polyfit(np.log(sizes), np.log(errors), 1)[0], 0, _FASTEST))
