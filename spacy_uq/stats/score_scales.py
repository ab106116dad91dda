"""Convert a table with a score for each label to probabilities, whatever scale it is on."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from .calibrators import sigmoid

Kind = Literal["probabilities", "shares", "log-probabilities", "logits"]
_ROUNDING = 0.05  # how far a row of rounded probabilities may be from its total
_WIDEST_LEAD = 20.0  # nats


def _share_a_total(scores: NDArray) -> bool:
    """Whether nearly all rows add up to one figure, as percentages and votes do."""
    if scores.min() < 0:
        return False
    sums = scores.sum(axis=1)
    return bool(np.mean(np.abs(sums - np.median(sums)) <= _ROUNDING * np.median(sums)) >= 0.9)


def _is_near(scores: NDArray, placeholder: float) -> NDArray:
    """Find a placeholder, even where normalising each row has moved it a little."""
    return np.abs(scores - placeholder) <= abs(placeholder) / 1000


def _placeholder_in(scores: NDArray) -> float | None:
    """Find the number that stands for "no score", if the table has one.

    OpenAI writes -9999 for a label that is not among its best 20, and other programs -100 or -1e9.
    Such a number is the table's lowest, it recurs, and no real score comes near it.
    """
    finite = scores[np.isfinite(scores)]
    lowest = float(finite.min())
    is_lowest = _is_near(finite, lowest)
    if is_lowest.all() or is_lowest.sum() < 2:
        return None
    return lowest if finite[~is_lowest].min() - finite[is_lowest].max() > _WIDEST_LEAD else None


def _without(placeholder: float | None, scores: NDArray) -> NDArray:
    """Replace the placeholder by minus infinity, except where it is a row's best score."""
    if placeholder is None:
        return scores
    is_beaten = scores < scores.max(axis=1, keepdims=True)
    return np.where(_is_near(scores, placeholder) & is_beaten, -np.inf, scores)


def as_distributions(scores: NDArray) -> NDArray:
    """Make rows sum to one, where probabilities were rounded or cut to the best few labels.

    A row's missing probability is shared among its zeros, but they remain its least likely labels.
    A row of zeros becomes uniform.
    """
    zeros = scores == 0
    if zeros.any():
        lacking = (1 - scores.sum(axis=1)) / np.maximum(zeros.sum(axis=1), 1)
        share = np.minimum(lacking, scores.min(axis=1, where=~zeros, initial=2) / 2)
        scores = np.where(zeros, np.where(lacking > 1e-6, share, 0)[:, None], scores)
    return scores / scores.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Scale:
    """The scale of a table of scores.

    It is inferred once, from the labelled rows, so that how a later row is read does not depend on
    the other rows in its batch.
    """

    kind: Kind
    unit: float = 1.0  # what shares or logits are divided by
    placeholder: float | None = None  # a logit that is read as minus infinity

    @classmethod
    def of(cls, scores: NDArray, *, exclusive: bool = True) -> "Scale":
        """Infer the scale. If labels are not `exclusive`, each score is a separate yes or no."""
        if scores.min() >= 0 and scores.max() <= 1 + 1e-6:
            return cls("probabilities")
        kind: Kind = "log-probabilities" if scores.max() <= 1e-6 else "logits"
        if not exclusive:
            return cls("shares", 100) if 0 <= scores.min() <= scores.max() <= 100 else cls(kind)
        if _share_a_total(scores):
            return cls("shares", float(np.median(scores.sum(axis=1))))
        placeholder = _placeholder_in(scores)
        # Shrink very large gaps between labels, such as those between sums of log-likelihoods. They
        # would otherwise all round to certainty.
        second, best = np.partition(_without(placeholder, scores), -2, axis=1)[:, -2:].T
        leads = best[np.isfinite(second)] - second[np.isfinite(second)]
        unit = max(1, float(np.quantile(leads, 0.9)) / _WIDEST_LEAD) if len(leads) else 1
        return cls(kind, unit, placeholder)

    def misfits(self, scores: NDArray) -> NDArray:
        """The rows that are evidently on another scale."""
        lowest, highest = scores.min(axis=1), scores.max(axis=1)
        if self.kind == "probabilities":
            return (lowest < 0) | (highest > 1 + 1e-6)
        # One row of logits may look like probabilities by chance; a whole table does not.
        sum_to_one = (lowest >= 0) & (np.abs(scores.sum(axis=1) - 1) < 1e-3)
        other_sign = lowest < 0 if self.kind == "shares" else False
        return other_sign | (sum_to_one & sum_to_one.all())

    def probabilities(self, scores: NDArray, *, exclusive: bool = True) -> NDArray:
        if self.kind in ("probabilities", "shares"):
            shares = scores / self.unit
            return as_distributions(shares) if exclusive else np.minimum(shares, 1)
        if not exclusive:
            return sigmoid(scores) if self.kind == "logits" else np.exp(np.minimum(scores, 0))
        scores = _without(self.placeholder, scores)
        weights = np.exp((scores - scores.max(axis=1, keepdims=True)) / self.unit)
        return weights / weights.sum(axis=1, keepdims=True)
