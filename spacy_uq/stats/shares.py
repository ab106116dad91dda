"""How many texts have a label, from a model's predictions for all and true labels for some.

This is stratified prediction-powered inference. The texts are divided into strata by what the model
said. Within a stratum, the reviewed texts are a random sample, and show how often the label is
really there. The count is of these very texts, so a reviewed one adds no uncertainty.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .rates import Estimate

_INTERVAL_ENDS = (0.025, 0.975)


def _effective_count(copies: NDArray) -> float:
    """Return Kish's effective sample size, for texts that are weighted by their copies."""
    return float(copies.sum() ** 2 / (copies @ copies))


class Stratum(NamedTuple):
    """Different texts that the model treated alike, and that had one chance of being reviewed."""

    predicted: bool  # Whether the model gave them the label.
    has_label: NDArray  # For each text in the random sample, from 0 to 1.
    copies: NDArray  # Of each text in the sample.
    unreviewed_copies: NDArray  # Of each text that nobody reviewed.

    def count_among_unreviewed(self) -> Estimate:
        """Estimate how many of the unreviewed rows have the label.

        The interval is Jeffreys's, which stays honest when the sample has no mistake, as it often
        has none for a rare label. The normal interval would then have no width.
        """
        from scipy.special import betaincinv

        if not (total := float(self.unreviewed_copies.sum())):
            return Estimate(0.0, 0.0, 0.0)
        if not len(self.copies):
            return Estimate(total * self.predicted, 0.0, total)
        seen = self.has_label @ self.copies / self.copies.sum()
        sample = _effective_count(self.copies)
        # The prediction counts as one more text, so that a lone audit cannot overrule it.
        rate = (seen * sample + self.predicted) / (sample + 1)
        # Both the sample and the unreviewed texts differ from the stratum's rate by chance.
        size = 1 / (1 / sample + 1 / _effective_count(self.unreviewed_copies))
        low, high = betaincinv(seen * size + 0.5, (1 - seen) * size + 0.5, _INTERVAL_ENDS)
        # A text's copies go wrong together, so always leave room for the most repeated text.
        room = self.unreviewed_copies.max() / total
        low, high = min(low, rate * (1 - room)), max(high, rate + (1 - rate) * room)
        return Estimate(total * rate, total * low * (seen > 0), total * (high if seen < 1 else 1))


def count_among_unreviewed(strata: Iterable[Stratum]) -> Estimate:
    """Add up the strata's estimates. Their margins add as independent errors do, on each side."""
    value, low, high = np.array([each.count_among_unreviewed() for each in strata]).T
    below, above = np.linalg.norm(value - low), np.linalg.norm(high - value)
    return Estimate(float(value.sum()), float(value.sum() - below), float(value.sum() + above))
