"""A cascade's predictions, their calibrators, and the choice of how to combine its two models."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ..core.calibration.calibrators import (
    CALIBRATORS,
    Calibrator,
    EachLabel,
    EntitiesAndTags,
    SignalWeights,
    Temperature,
)
from ..core.evidence import Evidence, LabelSetEvidence
from ..core.predictions import (
    Answers,
    LabelSetPredictions,
    Predictions,
    SpanPredictions,
    TextPredictions,
)
from ..core.rows import Rows
from ..core.saving import saved_as
from .routing import Units

DRAFT_ALONE, STRONG_ALONE = 0.0, 1.0
WEIGHT = "strong_weight"  # The key of the chosen weight in `Calibration.tuned`.
WEIGHTS = (STRONG_ALONE, 0.65, 0.5, 0.35)  # The strong model's weight, where both have answered.
# A blend ends the promise of agreement, so it must be better by this many standard errors.
_CLEAR_GAIN = 1.5
_CURVE_STEPS = 20


@dataclass(frozen=True, kw_only=True, eq=False)
class CascadePredictions(Predictions):
    """A cascade's predictions. Each row also says what became of its text or sentence."""

    sureness: NDArray  # The fast model's confidence.
    answered: NDArray  # Whether the strong model answered.
    failed: NDArray
    units: Units

    def uncalibrated(self) -> Answers:
        return self.with_failures(super().uncalibrated())

    def with_failures(self, answers: Answers) -> Answers:
        """Mark the drafts that the strong model failed on. They keep their raw confidence."""
        return replace(
            answers,
            confidence=np.where(self.failed, self.confidence, answers.confidence),
            calibrated=answers.calibrated & ~self.failed,
            failed=self.failed,
            failed_docs=Rows(doc=self.units.doc[self.units.failed]),
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class CascadeTexts(CascadePredictions, TextPredictions):
    pass


@dataclass(frozen=True, kw_only=True, eq=False)
class CascadeLabelSets(CascadePredictions, LabelSetPredictions):
    pass


@dataclass(frozen=True, kw_only=True, eq=False)
class CascadeSpans(CascadePredictions, SpanPredictions):
    pass


def _by_stage(fast: Calibrator, strong: Calibrator, predictions: Any) -> Answers:
    first, second, changes = fast.apply(predictions), strong.apply(predictions), {}
    for name in ("confidence", "calibrated", "probs", "chosen"):
        if (values := getattr(first, name)) is not None:
            changes[name] = np.where(predictions.answered, getattr(second, name).T, values.T).T
    return replace(first, **changes)  # type: ignore[arg-type]


@saved_as("by_stage")
@dataclass(frozen=True)
class ByStage:
    """Calibrates each model's probabilities on the texts that it answers.

    The strong model sees only hard texts, so one calibrator would not suit both. A regression then
    adjusts the confidence by how far the two models agree.
    """

    flexible: ClassVar[bool] = True

    fast: Calibrator
    strong: Calibrator
    together: SignalWeights

    @classmethod
    def fit(cls, evidence: Any, covered: NDArray) -> "ByStage":
        kind: Any = EachLabel if isinstance(evidence, LabelSetEvidence) else Temperature
        predictions = evidence.predictions
        drafts, sent = ~predictions.answered & ~predictions.failed, predictions.answered
        fast, strong = (kind.fit(evidence.of_docs(some), covered) for some in (drafts, sent))
        answers = predictions.with_failures(_by_stage(fast, strong, predictions))
        together = SignalWeights.fit_rows(
            replace(predictions, confidence=answers.confidence),
            evidence.under_promise(answers),
            evidence.correct(answers),
            np.ones_like(covered),
            evidence.docs.weight,
        )
        return cls(fast, strong, together)

    def apply(self, predictions: Any) -> Answers:
        answers = _by_stage(self.fast, self.strong, predictions)
        weighed = self.together.apply(replace(predictions, confidence=answers.confidence))
        confidence = np.where(answers.calibrated, weighed.confidence, answers.confidence)
        return predictions.with_failures(replace(answers, confidence=confidence))


@saved_as("chained_entities")
@dataclass(frozen=True)
class CascadeEntityCalibrator(EntitiesAndTags):
    """Calibrates a cascade's entities. Its signals include each model's support for one."""

    def apply(self, predictions: Any) -> Answers:
        return predictions.with_failures(super().apply(predictions))


CALIBRATORS.update(
    {CascadeTexts: ByStage, CascadeLabelSets: ByStage, CascadeSpans: CascadeEntityCalibrator}
)


def _counted(evidence: Evidence) -> NDArray:
    """Mark the rows that count. An entity cannot be judged if the data never uses its label."""
    if not evidence.predictions.pooled:
        return evidence.judged
    return evidence.judged & evidence.covered[evidence.predictions.label]


def _quality(evidence: Evidence, right: int, predicted: int) -> float:
    """Accuracy, or F1 for entities."""
    if evidence.predictions.pooled:
        return 2 * right / max(predicted + len(evidence.truths), 1)
    return right / max(predicted, 1)


def choose_weight(by_weight: Mapping[float, Evidence]) -> float:
    """Choose the strong model alone, unless a blend is clearly more often right on these texts."""
    alone = by_weight[STRONG_ALONE]
    groups, group = np.unique(alone.docs.group, return_inverse=True)
    rows = _counted(alone)
    # To first order, an entity raises F1 if its chance of being right is over half of F1.
    cost = _quality(alone, alone.right[rows].sum(), rows.sum()) / 2 * alone.predictions.pooled

    def merit(evidence: Evidence) -> NDArray:
        rows = _counted(evidence) & ~evidence.docs.trained_on[evidence.doc]
        gains = (evidence.right - cost) * evidence.weight
        return np.bincount(group[evidence.doc[rows]], gains[rows], len(groups))

    gains = {weight: merit(evidence) - merit(alone) for weight, evidence in by_weight.items()}
    best = max(gains, key=lambda weight: (gains[weight].sum(), weight))
    is_clear = gains[best].sum() > _CLEAR_GAIN * np.linalg.norm(gains[best])
    return best if is_clear else STRONG_ALONE


def quality_curve(draft: Evidence, cascade: Evidence, threshold: float) -> list[list[float]]:
    """List points of (share sent on, accuracy or F1), from 0 up to what `threshold` sends."""
    drafts, answers = draft.predictions, cascade.predictions
    assert isinstance(drafts, CascadePredictions) and isinstance(answers, CascadePredictions)
    units, points = answers.units, {}
    budgets = np.linspace(0, units.share_under(threshold), _CURVE_STEPS, endpoint=False)
    for step in (*map(units.threshold_for, budgets), threshold):
        kept = _counted(draft) & (drafts.sureness >= step)
        sent = _counted(cascade) & (answers.sureness < step)
        right = int(draft.right[kept].sum() + cascade.right[sent].sum())
        points[units.share_under(step)] = _quality(cascade, right, int(kept.sum() + sent.sum()))
    return [list(point) for point in sorted(points.items())]
