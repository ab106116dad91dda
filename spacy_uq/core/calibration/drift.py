"""Whether new texts still look like those of a calibration."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...stats.drift import drift_test
from ..saving import saved_as

MIN_TEXTS = 20
DRIFT_ALPHA = 0.01  # The chance of a false alarm in one test of drift.
_KEPT_TEXTS = 5000


@saved_as("drift")
@dataclass(frozen=True)
class DriftBaseline:
    """A sample of each signal's values over the calibration texts."""

    signals: dict[str, NDArray]

    @classmethod
    def of(cls, profile: Mapping[str, NDArray]) -> "DriftBaseline":
        """Sort before sampling, so that the same texts in any order give the same baseline."""
        rng = np.random.default_rng(0)
        return cls({x: rng.permutation(np.sort(profile[x]))[:_KEPT_TEXTS] for x in profile})

    def is_of(self, profile: Mapping[str, NDArray]) -> bool:
        """Whether `profile` was measured on exactly the calibration's texts, in any order."""
        return all(
            len(values) == len(self.signals[name])
            and np.allclose(np.sort(values), np.sort(self.signals[name]), atol=1e-3)
            for name, values in self.of(profile).signals.items()
        )

    def test(self, profile: Mapping[str, NDArray], alpha: float) -> dict[str, Any]:
        p_value, signal = drift_test(self.signals, profile)
        return {"drifted": p_value < alpha, "p_value": p_value, "signal": signal}
