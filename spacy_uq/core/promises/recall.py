"""The recall promise: a given share of true entities is among the candidates.

A candidate counts only if its bounds and label are exactly right.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...stats.guarantees import recall_threshold, recalls
from ..calibration.calibrators import SignalWeights
from ..evidence import SpanEvidence, TrueSpans
from ..predictions import Answers, Detail, SpanPredictions
from ..saving import saved_as
from ..words import chance, share, shares
from .by_label import on_model_labels, require_known, threshold_of_each
from .protocol import Level, Promise, Tally, Trial
from .thresholds import RateAtRisk

_FAINTEST = 1e-6  # No span that scores less than this can be a candidate.


def _true(evidence: SpanEvidence, labels: Collection[str]) -> TrueSpans:
    return evidence.truths.take(np.array([x in labels for x in evidence.truths.name], bool))


def _threshold(trial: Trial, labels: Collection[str], level: float, risk: float) -> float:
    evidence = trial.evidence
    assert isinstance(evidence, SpanEvidence)
    wanted = _true(evidence, labels)
    sampling = evidence.sampling(wanted.doc)
    rates = recalls(wanted.candidate_score, sampling)
    if trial.recurring is not None:
        assert isinstance(with_known_texts := trial.recurring.evidence, SpanEvidence)
        every = _true(with_known_texts, labels)
        rates += recalls(every.candidate_score, with_known_texts.sampling(every.doc))
    seen = (
        f"all the candidates together hold {(wanted.candidate_score > 0).mean():.1%} of "
        f"these {len(wanted)} entities"
    )
    rate = RateAtRisk(Recall.name, "true entities", recall_threshold, rates, sampling)
    return max(rate.threshold(level, risk, trial, seen), _FAINTEST)


@saved_as("recall")
@dataclass(frozen=True)
class Recall(Promise):
    name = "recall"
    title = "Candidate recall"
    serves = (SpanPredictions,)
    served_by = "entity recognisers"
    detail_to_fit = Detail(near_misses_from=_FAINTEST)

    level: Level
    threshold: Level  # the lowest raw score of a near miss that is a candidate
    # Calibrates the near misses. Its `covered` marks the promised labels.
    near_misses: SignalWeights
    names: Sequence[str] = ()  # what the data calls each of the model's labels

    @property
    def detail(self) -> Detail:
        threshold = self.threshold
        lowest = min(threshold.values()) if isinstance(threshold, Mapping) else threshold
        return Detail(near_misses_from=lowest)

    @classmethod
    def fit(cls, level: Level, trial: Trial) -> "Recall":
        evidence = trial.evidence
        assert isinstance(evidence, SpanEvidence)
        threshold: Level
        if isinstance(level, Mapping):
            require_known(cls.name, level := dict(level), evidence.covered_names)
            threshold = threshold_of_each(
                level, trial.risk, lambda label, *at: _threshold(trial, [label], *at)
            )
        else:
            threshold = _threshold(trial, evidence.covered_names, level, trial.risk)
        near, marks = evidence.predictions.near_misses, evidence.near_misses
        assert near is not None and marks is not None
        of_label = on_model_labels(threshold, evidence.names, len(evidence.names))
        kept = marks.judged & (near.confidence >= of_label[near.label])
        promised = evidence.covered & np.isfinite(of_label)
        weights = SignalWeights.fit_rows(near, kept, marks.right, promised, evidence.docs.weight)
        return cls(level, threshold, weights, evidence.names)

    def apply(self, predictions: SpanPredictions, answers: Answers) -> Answers:
        near = predictions.near_misses
        assert near is not None
        of_label = on_model_labels(self.threshold, self.names, len(near.labels))
        promised = np.isin(near.label, np.flatnonzero(self.near_misses.covered))
        near = near.take((near.confidence >= of_label[near.label]) & promised)
        confidence = self.near_misses.apply(near).confidence
        return replace(answers, near_misses=replace(near, confidence=confidence))

    def _labels(self, evidence: SpanEvidence) -> set[str]:
        """Return the labels that the promise covers, as the data names them."""
        pairs = zip(evidence.names, self.near_misses.covered, strict=False)
        return {name for name, promised in pairs if promised}

    def tally(self, evidence: SpanEvidence, answers: Answers, label: str | None) -> Tally:
        lowest = self.threshold
        labels = lowest.keys() if isinstance(lowest, Mapping) else self._labels(evidence)
        wanted = _true(evidence, labels if label is None else [label])
        # The answers say which near misses are candidates. A cross-check sets that fold by fold.
        near = answers.near_misses
        assert near is not None
        names = np.array(evidence.names, object)[near.label]
        offered = set(zip(near.doc, near.start, near.end, names, strict=True))
        spans = zip(wanted.doc, wanted.start, wanted.end, wanted.name, strict=True)
        is_offered = np.array([span in offered for span in spans], bool)
        return Tally(wanted.doc, is_offered | (wanted.candidate_score >= 1))

    def figures(self, trial: Trial) -> dict[str, Any]:
        evidence, answers = trial.evidence, trial.fairest
        assert isinstance(evidence, SpanEvidence) and answers.near_misses is not None
        found = int(self.near_misses.covered[evidence.predictions.label].sum())
        wanted = _true(evidence, self._labels(evidence))
        candidates = (found + len(answers.near_misses)) / len(wanted)
        return {"risk": trial.risk, "candidates_per_entity": candidates}

    @classmethod
    def describe(cls, summary: Mapping[str, Any]) -> str:
        level = summary["recall"]
        what = (
            f"True entities are among the candidates as often as asked ({shares(level)})"
            if isinstance(level, Mapping)
            else f"At least {share(level)} of the true entities with a calibrated label are among "
            "the candidates"
        )
        return (
            f"{what}, {chance(summary['risk'])}. There are "
            f"{summary['candidates_per_entity']:.2f} candidates for each true entity."
        )
