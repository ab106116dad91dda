"""Of the predictions that do not abstain, this share is right."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from ...stats.guarantees import precision_threshold, precisions
from ...stats.rates import estimate
from ..evidence import Evidence
from ..predictions import Answers, Detail, Predictions
from ..saving import saved_as
from ..words import chance, share
from .protocol import Check, Trial
from .thresholds import RateAtRisk


@saved_as("precision")
@dataclass(frozen=True)
class Precision:
    name: ClassVar[str] = "precision"
    title: ClassVar[str] = "Answers right"
    serves: ClassVar[tuple[type[Predictions], ...]] = (Predictions,)
    served_by: ClassVar[str] = "every component"
    takes_levels_by_label: ClassVar[bool] = False
    detail_to_fit: ClassVar[Detail] = Detail()

    level: float
    threshold: float  # the lowest confidence that is answered

    @property
    def detail(self) -> Detail:
        return Detail()

    @classmethod
    def fit(cls, level: float, trial: Trial) -> "Precision":
        evidence, rates = trial.evidence, []
        for answers in reversed(trial.answers):  # ends on the fairest, for the message
            rows = evidence.under_promise(answers)
            confidence, correct = answers.answerable[rows], evidence.correct(answers)[rows]
            sampling = evidence.sampling(evidence.doc[rows])
            rates += precisions(confidence, correct, sampling)
        unit = evidence.predictions.unit
        surest = correct[np.argsort(-confidence)[: max(len(correct) // 3, 1)]]
        seen = (
            f"of these {len(correct)} {unit} {correct.mean():.1%} are right, and of the surest "
            f"third {surest.mean():.1%}"
        )
        rate = RateAtRisk(cls.name, unit, precision_threshold, rates, sampling)
        return cls(level, rate.threshold(level, trial.risk, trial, seen))

    def apply(self, predictions: Predictions, answers: Answers) -> Answers:
        return replace(answers, abstain=answers.answerable < self.threshold)

    def check(self, evidence: Evidence, answers: Answers) -> Check:
        assert answers.abstain is not None
        answered = evidence.under_promise(answers) & ~answers.abstain
        right = evidence.correct(answers)[answered]
        weight, judged = evidence.weight, evidence.under_promise(answers)
        return Check.of(
            self.level,
            estimate(right, evidence.sampling(evidence.doc[answered])),
            answered=float(weight[answered].sum() / weight[judged].sum()) if judged.any() else None,
            threshold=self.threshold,
        )

    def figures(self, trial: Trial) -> dict[str, Any]:
        check = self.check(trial.evidence, trial.fairest).figures
        return {
            "risk": trial.risk,
            "threshold": self.threshold,
            "answered": check["answered"],
            "answered_precision": check["measured"],
        }

    @classmethod
    def describe(cls, summary: Mapping[str, Any]) -> str:
        return (
            f"It answers {summary['answered']:.1%} of {summary['unit']} and abstains on the rest. "
            f"At least {share(summary['precision'])} of those answers are right, "
            f"{chance(summary['risk'])}."
        )
