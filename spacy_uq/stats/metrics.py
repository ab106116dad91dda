"""Measures of how well confidences match, and rank, the outcomes."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

_BINS = 15


def _paired(scores: ArrayLike, correct: ArrayLike) -> tuple[NDArray, NDArray]:
    values, outcomes = np.asarray(scores, dtype=float), np.asarray(correct, dtype=bool)
    if values.shape != outcomes.shape:
        raise ValueError(f"Got {values.size} scores for {outcomes.size} outcomes.")
    if np.isnan(values).any():
        raise ValueError("A score is NaN or None.")
    return values, outcomes


def calibration_error(
    confidence: ArrayLike, correct: ArrayLike, weight: NDArray | None = None
) -> float | None:
    """Expected calibration error over bins of equal width (Guo et al. 2017); None if empty."""
    confidence, correct = _paired(confidence, correct)
    if not confidence.size:
        return None
    bin_of = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    weight = np.ones(confidence.size) if weight is None else weight
    return float(np.abs(np.bincount(bin_of, (confidence - correct) * weight)).sum() / weight.sum())


def error_auroc(doubt: ArrayLike, correct: ArrayLike) -> float | None:
    """The chance that a mistake has more `doubt` than a right answer; None without both kinds."""
    from sklearn.metrics import roc_auc_score

    doubt, correct = _paired(doubt, correct)
    if correct.all() or not correct.any():
        return None
    return float(roc_auc_score(~correct, doubt))


def most_answered(confidence: ArrayLike, correct: ArrayLike, *, precision: float) -> float:
    """The largest share that one threshold answers at `precision`, chosen with hindsight."""
    confidence, correct = _paired(confidence, correct)
    order = np.argsort(-confidence)
    count = np.arange(1, len(order) + 1)
    ends_a_tie = np.diff(confidence[order], append=-np.inf) < 0
    reaches = correct[order].cumsum() >= precision * count - 1e-9
    return float(count[ends_a_tie & reaches].max(initial=0) / max(len(order), 1))
