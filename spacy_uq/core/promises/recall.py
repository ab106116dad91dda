"""This share of true entities is among the candidates, with exact bounds and label."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ...stats.guarantees import recall_threshold, recalls
from ...stats.rates import estimate
from ..calibrators import SignalWeights
from ..evidence import SpanEvidence, TrueSpans
from ..predictions import Answers, Detail, Predictions, SpanPredictions
from ..saving import saved_as
from ..words import chance, share
from .protocol import Check, Trial
from .thresholds import RateAtRisk

_FAINTEST = 1e-6  # no span that scores less can be a candidate


def _promised(evidence: SpanEvidence, covered: NDArray) -> TrueSpans:
    """The true entities of the labels that the promise is about."""
    names = {name for name, holds in zip(evidence.names, covered, strict=False) if holds}
    return evidence.truths.take(np.array([x in names for x in evidence.truths.name], bool))


@saved_as("recall")
@dataclass(frozen=True)
class Recall:
    name: ClassVar[str] = "recall"
    title: ClassVar[str] = "Candidate recall"
    serves: ClassVar[tuple[type[Predictions], ...]] = (SpanPredictions,)
    served_by: ClassVar[str] = "entity recognisers"
    takes_levels_by_label: ClassVar[bool] = False
    detail_to_fit: ClassVar[Detail] = Detail(near_misses_from=_FAINTEST)

    level: float
    threshold: float  # the lowest raw score of a near miss that is a candidate
    near_misses: SignalWeights  # gives those their confidence, and knows the promised labels

    @property
    def detail(self) -> Detail:
        return Detail(near_misses_from=self.threshold)

    @classmethod
    def fit(cls, level: float, trial: Trial) -> "Recall":
        evidence = trial.evidence
        assert isinstance(evidence, SpanEvidence)
        wanted = _promised(evidence, evidence.covered)
        sampling = evidence.sampling(wanted.doc)
        rates = recalls(wanted.candidate_score, sampling)
        seen = (
            f"even the faintest candidates hold {(wanted.candidate_score > 0).mean():.1%} of "
            f"these {len(wanted)} entities"
        )
        rate = RateAtRisk(cls.name, "true entities", recall_threshold, rates, sampling)
        threshold = max(rate.threshold(level, trial.risk, trial, seen), _FAINTEST)
        near, marks = evidence.predictions.near_misses, evidence.near_misses
        assert near is not None and marks is not None
        kept = marks.judged & (near.confidence >= threshold)
        return cls(
            level, threshold, SignalWeights.fit_rows(near, kept, marks.right, evidence.covered)
        )

    def apply(self, predictions: SpanPredictions, answers: Answers) -> Answers:
        near = predictions.near_misses
        assert near is not None
        near = near.take((near.confidence >= self.threshold) & self.near_misses.covered[near.label])
        confidence = self.near_misses.apply(near).confidence
        return replace(answers, near_misses=replace(near, confidence=confidence))

    def check(self, evidence: SpanEvidence, answers: Answers) -> Check:
        wanted = _promised(evidence, self.near_misses.covered)
        held = wanted.candidate_score >= self.threshold
        return Check.of(self.level, estimate(held, evidence.sampling(wanted.doc)))

    def figures(self, trial: Trial) -> dict[str, Any]:
        evidence, answers = trial.evidence, trial.fairest
        assert isinstance(evidence, SpanEvidence) and answers.near_misses is not None
        candidates = int(answers.calibrated.sum()) + len(answers.near_misses)
        wanted = _promised(evidence, self.near_misses.covered)
        return {"risk": trial.risk, "candidates_per_entity": candidates / len(wanted)}

    @classmethod
    def describe(cls, summary: Mapping[str, Any]) -> str:
        return (
            f"At least {share(summary['recall'])} of the true entities with a calibrated label "
            f"are among the candidates, {chance(summary['risk'])}. There are "
            f"{summary['candidates_per_entity']:.2f} candidates for each true entity."
        )
