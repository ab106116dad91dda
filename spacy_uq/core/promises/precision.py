"""The precision promise: a given share of the predictions that do not abstain is right."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...stats.guarantees import precision_threshold, precisions, thresholds_between
from ...stats.rates import Estimate
from ..evidence import Evidence, LabelSetEvidence
from ..predictions import Answers, Predictions
from ..saving import saved_as
from ..words import chance, share, shares
from .by_label import on_model_labels, require_known, threshold_of_each
from .protocol import Level, Promise, Tally, Trial
from .refusal import Refusal
from .thresholds import RateAtRisk


def _rows(evidence: Evidence, answers: Answers, label: str | None) -> tuple[NDArray, NDArray]:
    """Return the rows that the promise covers, or one label's, and whether each is right."""
    promised = evidence.under_promise(answers)
    if label is None:
        return np.flatnonzero(promised), evidence.correct(answers)[promised]
    row, name, right = evidence.predicted_names(answers)
    own = promised[row] & (name == label)
    return row[own], right[own]


def _answered(evidence: Evidence, answers: Answers, label: str | None) -> Tally:
    assert answers.abstain is not None
    rows, right = _rows(evidence, answers, label)
    answered = ~answers.abstain[rows]
    return Tally(evidence.doc[rows[answered]], right[answered])


def _thresholds(trial: Trial, label: str | None) -> NDArray:
    """Choose thresholds to test, from the answers of the calibrator that will be saved."""
    answers = trial.answers[-1]
    return thresholds_between(answers.answerable[_rows(trial.evidence, answers, label)[0]])


def _rate(trial: Trial, label: str | None, thresholds: NDArray) -> tuple[RateAtRisk, str]:
    """Return the precision at each threshold, and a description of it to use in a refusal."""
    rates = []
    # The fairest view comes last, and the description below uses it.
    for evidence, answers in trial.views:
        rows, right = _rows(evidence, answers, label)
        confidence, sampling = answers.answerable[rows], evidence.sampling(evidence.doc[rows])
        rates += precisions(confidence, right, sampling, thresholds)
    unit, seen = evidence.predictions.unit, ""
    if label:
        unit += f" predicted as {label!r}"
    if len(right):
        order = np.argsort(-confidence)
        weight = sampling.weight[order].cumsum()
        running = (right * sampling.weight)[order].cumsum() / weight
        surest = running[max(weight.searchsorted(weight[-1] / 3, "right") - 1, 0)]
        seen = (
            f"of these {len(right)} {unit} {running[-1]:.1%} are right, and of the surest "
            f"third {surest:.1%}"
        )
    if (confidence < 0).any():  # These abstain at every threshold, so they are no evidence.
        unit += " that the model may answer"
    search = partial(precision_threshold, thresholds=thresholds)
    return RateAtRisk(Precision.name, unit, search, rates, sampling), seen


def _shared_threshold(levels: Mapping[str, float], trial: Trial) -> float:
    """Find one threshold that keeps every label's precision, for a multi-label classifier.

    A text is answered as a whole, so one label's own threshold would change which texts the other
    labels are answered on.
    """
    thresholds = _thresholds(trial, None)
    rates = {label: _rate(trial, label, thresholds)[0].rates for label in levels}
    # A threshold passes only if every label does, so the labels need not divide the risk.
    shared = precision_threshold(
        [each for label in levels for each in rates[label]],
        [levels[label] for label in levels for _ in rates[label]],
        trial.risk,
        thresholds=thresholds,
    )
    if shared is None:
        cause = (
            "Each label can be promised alone, but a text is answered as a whole, and no one "
            "threshold can be shown to suit them all. Ask for fewer labels."
        )
        raise Refusal(cause, None, None, is_complete=True)
    return shared


@saved_as("precision")
@dataclass(frozen=True)
class Precision(Promise):
    name = "precision"
    title = "Answers right"
    serves = (Predictions,)
    served_by = "every component"

    level: Level
    threshold: Level  # the lowest confidence that is answered
    names: Sequence[str] = ()  # what the data calls each of the model's labels

    @classmethod
    def fit(cls, level: Level, trial: Trial) -> "Precision":
        def find(label: str | None, level: float, risk: float) -> float:
            rate, seen = _rate(trial, label, _thresholds(trial, label))
            return rate.threshold(level, risk, trial, seen)

        if not isinstance(level, Mapping):
            return cls(level, find(None, level, trial.risk))
        require_known(cls.name, level, trial.evidence.covered_names)
        thresholds = threshold_of_each(level, trial.risk, find)
        if isinstance(trial.evidence, LabelSetEvidence):
            thresholds = dict.fromkeys(level, _shared_threshold(level, trial))
        return cls(dict(level), thresholds, trial.evidence.names)

    def thresholds_of(self, labels: Sequence[str]) -> NDArray:
        """Return a threshold for each of the model's labels, or infinity if it has no promise."""
        return on_model_labels(self.threshold, self.names, len(labels))

    def apply(self, predictions: Predictions, answers: Answers) -> Answers:
        if not isinstance(self.threshold, Mapping):
            threshold = np.full(len(answers), self.threshold, float)
            return replace(answers, abstain=answers.answerable < threshold, threshold=threshold)
        of_label = self.thresholds_of(predictions.labels)
        threshold = of_label[predictions.label]
        if answers.chosen is not None:
            threshold = np.where(answers.chosen, of_label, np.inf).min(axis=1)
        abstain, unpromised = answers.answerable < threshold, np.isinf(threshold)
        return replace(answers, abstain=abstain, threshold=threshold, unpromised=unpromised)

    def tally(self, evidence: Evidence, answers: Answers, label: str | None) -> Tally:
        return _answered(evidence, answers, label)

    def _details(self, evidence: Evidence, answers: Answers) -> dict[str, Any]:
        return {"answered": share_answered(evidence, answers), "threshold": self.threshold}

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
        level, risk = summary["precision"], chance(summary["risk"])
        answers = f"The model then answers {summary['answered']:.1%} of {summary['unit']}"
        if isinstance(level, Mapping):
            return (
                f"{answers}. Each label's answers are right as often as asked ({shares(level)}), "
                f"{risk}. Any other label has no promise, and its `abstain` is None."
            )
        return (
            f"{answers} and abstains on the rest. At least {share(level)} of those answers are "
            f"right, {risk}."
        )


def share_answered(evidence: Evidence, answers: Answers) -> float | None:
    """The share of the predictions under promise that do not abstain. None if there are none."""
    weight, judged = evidence.weight, evidence.under_promise(answers)
    if answers.abstain is None or not judged.any():
        return None
    return float(weight[judged & ~answers.abstain].sum() / weight[judged].sum())


def precision_when_answered(evidence: Evidence, answers: Answers, label: str) -> Estimate | None:
    """Estimate the precision of one label's answers. Returns None if there are none."""
    if answers.abstain is None:
        return None
    return _answered(evidence, answers, label).estimate(evidence)
