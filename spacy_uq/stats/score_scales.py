"""A table with a score for each label, as probabilities, whatever scale it is on."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Kind = Literal["probabilities", "shares", "log-probabilities", "logits"]
_ROUNDING = 0.05  # how far a row of rounded probabilities may be from its total
_WIDEST_LEAD = 20.0  # nats


def _share_a_total(scores: NDArray) -> bool:
    """Whether nearly all rows add up to one figure, as percentages and votes do."""
    if scores.min() < 0:
        return False
    sums = scores.sum(axis=1)
    return bool(np.mean(np.abs(sums - np.median(sums)) <= _ROUNDING * np.median(sums)) >= 0.9)


def normalised(scores: NDArray) -> NDArray:
    """Rows that sum to one, from scores of 0 or more. A row of zeros favours no label."""
    scores = np.where(scores.any(axis=1, keepdims=True), scores, 1.0)
    return scores / scores.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Scale:
    """Settled once, on the labelled rows, so that a later row's reading depends on no other."""

    kind: Kind
    unit: float = 1.0  # what logits are divided by
    # An exact zero is a rounded or unreported chance. Taken at its word, one true label that
    # scores zero would outweigh many other rows in a fit by likelihood.
    zero: float = 0.0

    @classmethod
    def of(cls, scores: NDArray) -> "Scale":
        scale = cls._without_zero(scores)
        shares = scale._shares(scores)
        smallest = float(shares[shares > 0].min(initial=1))
        return replace(scale, zero=min(smallest, 0.1) / (2 * scores.shape[1]))

    @classmethod
    def _without_zero(cls, scores: NDArray) -> "Scale":
        if scores.min() >= 0 and scores.max() <= 1 + 1e-6:
            return cls("probabilities")
        if _share_a_total(scores):
            return cls("shares")
        # Leads of hundreds, as in sums of log-likelihoods, would all round to certainty.
        second, best = np.partition(scores, -2, axis=1)[:, -2:].T
        leads = (best - second)[np.isfinite(second)]
        unit = max(1.0, float(np.quantile(leads, 0.9)) / _WIDEST_LEAD) if len(leads) else 1.0
        return cls("log-probabilities" if scores.max() <= 1e-6 else "logits", unit)

    def misfits(self, scores: NDArray) -> NDArray:
        """The rows that are evidently on another scale."""
        lowest, highest = scores.min(axis=1), scores.max(axis=1)
        if self.kind == "probabilities":
            return (lowest < 0) | (highest > 1 + 1e-6)
        sum_to_one = (lowest >= 0) & (np.abs(scores.sum(axis=1) - 1) < 1e-3)
        if self.kind == "shares":
            return (lowest < 0) | (sum_to_one & sum_to_one.all())
        # One row of logits may look like probabilities by chance; a whole table does not.
        return sum_to_one & sum_to_one.all()

    def _shares(self, scores: NDArray) -> NDArray:
        if self.kind in ("probabilities", "shares"):
            return normalised(scores)
        return normalised(np.exp((scores - scores.max(axis=1, keepdims=True)) / self.unit))

    def probabilities(self, scores: NDArray) -> NDArray:
        shares = self._shares(scores)
        return normalised(np.where(shares > 0, shares, self.zero))
