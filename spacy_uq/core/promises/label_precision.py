"""The label precision promise: a given share of a multi-label classifier's labels is right.

`precision` asks that a text's whole set of labels be right, which is out of reach where labels are
many or subjective. This promise counts each label that is given, and holds back the doubtful ones.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...stats.calibrators import fit_logistic, logistic, logit
from ...stats.guarantees import precision_threshold, precisions, thresholds_between
from ...stats.rates import Estimate, estimate
from ..evidence import Evidence, LabelSetEvidence
from ..predictions import Answers, LabelSetPredictions, Predictions
from ..saving import saved_as
from ..words import chance, share, shares
from .by_label import on_model_labels, require_known, threshold_of_each
from .protocol import Level, Promise, Tally, Trial
from .thresholds import RateAtRisk

_ROUND_LEVELS = [percent / 100 for percent in range(95, 25, -5)]
_LEVELS_OFFERED = (0.6, 0.7, 0.8, 0.9, 0.95)


class _Given(NamedTuple):
    """A row for each label that was given to a text under promise."""

    doc: NDArray
    score: NDArray
    right: NDArray

    @classmethod
    def of(cls, evidence: Evidence, answers: Answers, label: str | None) -> "_Given":
        assert isinstance(evidence, LabelSetEvidence)
        assert answers.chosen is not None and answers.probs is not None
        given = evidence.by_name(answers.chosen) & evidence.known & evidence.distinct_names
        given &= evidence.under_promise(answers)[:, None]
        if label is not None:
            given &= np.array(evidence.names) == label
        row, column = np.nonzero(given)
        score = evidence.by_name(answers.probs)[row, column].astype(float)
        return cls(evidence.doc[row], score, evidence.truth[row, column])


def _rate(trial: Trial, label: str | None) -> tuple[RateAtRisk, _Given]:
    """Return the label precision at each threshold, and the labels of the trial's fairest view."""
    thresholds = thresholds_between(_Given.of(trial.evidence, trial.answers[-1], label).score)
    rates = []
    for evidence, answers in trial.views:
        given = _Given.of(evidence, answers, label)
        # The labels of one text go wrong together, so they count as a smaller sample.
        sampling = evidence.docs.sampling(given.doc, pooled=label is None)
        rates += precisions(given.score, given.right, sampling, thresholds)
    unit = "given labels" if label is None else f"texts given {label!r}"
    search = partial(precision_threshold, thresholds=thresholds)
    return RateAtRisk(LabelPrecision.name, unit, search, rates, sampling), given


def _how_it_did(given: _Given) -> str:
    if not len(given.right):
        return "no label was given"
    surest = given.right[np.argsort(-given.score)][: max(len(given.right) // 10, 1)]
    return (
        f"of these {len(given.right)} labels {given.right.mean():.1%} are right, and of the surest "
        f"tenth {surest.mean():.1%}"
    )


def _share_of_true_labels(
    evidence: Evidence, answers: Answers, lowest: float = 0.0
) -> float | None:
    """The recall: the share of the true labels that are given, with a score of `lowest` or more."""
    assert isinstance(evidence, LabelSetEvidence)
    given, rows = _Given.of(evidence, answers, None), evidence.under_promise(answers)
    true = (evidence.truth & evidence.distinct_names)[rows].sum(axis=1) @ evidence.weight[rows]
    found = evidence.docs.weight[given.doc[given.right & (given.score >= lowest)]].sum()
    return float(found / true) if true else None


def _odds_of_whole_set(answers: Answers, covered: NDArray) -> NDArray:
    """The log-odds that a text's decisions are all right, if its labels were independent."""
    assert answers.chosen is not None and answers.probs is not None
    each = np.where(answers.chosen, answers.probs, 1 - answers.probs)
    return logit(each[:, covered].prod(axis=1))[:, None]


@saved_as("label_precision")
@dataclass(frozen=True)
class LabelPrecision(Promise):
    name = "label_precision"
    title = "Labels right"
    serves = (LabelSetPredictions,)
    served_by = "multi-label classifiers"

    level: Level
    threshold: Level  # The lowest score at which a label is given. 0 holds none back.
    names: Sequence[str]  # What the data calls each of the model's labels.
    covered: NDArray  # The labels that the data could judge.
    # Calibrates the chance that a whole set is right, once labels have been held back from it.
    whole_set: NDArray | None = None

    @staticmethod
    def level_at_no_cost(trial: Trial) -> float | None:
        """The highest round level that can be promised without holding any label back."""
        rate, given = _rate(trial, None)
        if rate.sampling.n_groups < trial.fewest_docs:
            return None
        levels = (level for level in _ROUND_LEVELS if level < given.right.mean())
        return next((x for x in levels if rate.search(rate.rates, x, trial.risk, 1) == 0), None)

    @classmethod
    def fit(cls, level: Level, trial: Trial) -> "LabelPrecision":
        def find(label: str | None, level: float, risk: float) -> float:
            rate, given = _rate(trial, label)
            return rate.threshold(level, risk, trial, _how_it_did(given))

        evidence = trial.evidence
        threshold: Level
        if isinstance(level, Mapping):
            require_known(cls.name, level := dict(level), evidence.covered_names)
            threshold = threshold_of_each(level, trial.risk, find)
        else:
            threshold = find(None, level, trial.risk)
        promise = cls(level, threshold, evidence.names, evidence.covered)
        if threshold == 0:
            return promise
        answers = promise.apply(evidence.predictions, trial.fairest)
        rows, odds = evidence.under_promise(answers), _odds_of_whole_set(answers, promise.covered)
        curve = fit_logistic(odds[rows], evidence.correct(answers)[rows], evidence.weight[rows])
        return replace(promise, whole_set=curve)

    def apply(self, predictions: Predictions, answers: Answers) -> Answers:
        assert answers.chosen is not None and answers.probs is not None
        lowest = on_model_labels(self.threshold, self.names, len(predictions.labels))
        held_back = (answers.probs < lowest) & np.isfinite(lowest) & self.covered
        answers = replace(answers, chosen=answers.chosen & ~held_back)
        if self.whole_set is None:
            return answers
        assert answers.probs is not None
        others = answers.probs[:, ~self.covered]
        confidence = logistic(_odds_of_whole_set(answers, self.covered), self.whole_set)
        return replace(answers, confidence=confidence * np.maximum(others, 1 - others).prod(axis=1))

    def tally(self, evidence: Evidence, answers: Answers, label: str | None) -> Tally:
        given = _Given.of(evidence, answers, label)
        return Tally(given.doc, given.right)

    def _measure(
        self, evidence: Evidence, answers: Answers, label: str | None, error: float
    ) -> Estimate | None:
        tally = self.tally(evidence, answers, label)
        return estimate(tally.credit, evidence.docs.sampling(tally.doc, label is None), error)

    def _details(self, evidence: Evidence, answers: Answers) -> dict[str, Any]:
        return {"label_recall": _share_of_true_labels(evidence, answers)}

    def _higher_levels(self, trial: Trial) -> list[list[float]]:
        """List the higher levels that the evidence can carry, each with its recall."""
        if self.threshold != 0 or isinstance(self.level, Mapping):
            return []  # The trial no longer has the labels that a new search would start from.
        rate, found = _rate(trial, None)[0], []
        for level in _LEVELS_OFFERED:
            if level > self.level and (lowest := rate.search(rate.rates, level, trial.risk, 1)):
                recall = _share_of_true_labels(trial.evidence, trial.fairest, lowest)
                found.append([level, recall or 0.0])
        return found

    def figures(self, trial: Trial) -> dict[str, Any]:
        return {
            "risk": trial.risk,
            "label_recall": _share_of_true_labels(trial.evidence, trial.fairest),
            "higher_label_precisions": self._higher_levels(trial),
        }

    @classmethod
    def describe(cls, summary: Mapping[str, Any]) -> str:
        level = summary[cls.name]
        what = (
            f"Each of these labels is right as often as asked when it is given ({shares(level)})"
            if isinstance(level, Mapping)
            else f"At least {share(level)} of the labels that the model gives are right"
        )
        said = (
            f"{what}, {chance(summary['risk'])}. The model gives "
            f"{summary['label_recall'] or 0:.0%} of the true labels."
        )
        if higher := summary["higher_label_precisions"]:
            offers = ", ".join(f"{recall:.0%} at {level}" for level, recall in higher)
            said += f" A higher --label-precision gives fewer of them: {offers}."
        return said
