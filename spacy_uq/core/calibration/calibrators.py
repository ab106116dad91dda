"""Calibrators, which turn a model's raw scores into calibrated confidences."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from ...stats.calibrators import (
    bent,
    best_f1_threshold,
    fit_bend,
    fit_logistic,
    fit_temperature,
    logistic,
    logit,
    sigmoid,
    tempered,
)
from ...stats.score_curve import Curve, fit_curve
from ..evidence import Evidence, LabelSetEvidence, SpanEvidence, TextEvidence
from ..predictions import (
    Answers,
    FineTunedPredictions,
    LabelSetPredictions,
    Predictions,
    ScoredAnswers,
    SpanPredictions,
    TagPredictions,
    TextPredictions,
)
from ..saving import saved_as

_FREE_TEXT = 0.2  # Answers count as free text if at least this share of them occur only once.
# The data needs this many true labels before the decision threshold moves from 0.5.
_MIN_POSITIVES = 10


class Calibrator(Protocol):
    # Whether it has enough freedom to flatter the rows that it was fitted on. If so, promises are
    # also tested on cross-fitted answers.
    flexible: ClassVar[bool]

    @classmethod
    def fit(cls, evidence: Any, covered: NDArray) -> "Calibrator":
        """Fit on `evidence`. `covered` marks the labels to calibrate; a fold may lack some."""

    def apply(self, predictions: Any) -> Answers: ...


@saved_as("temperature")
@dataclass(frozen=True)
class Temperature:
    """One number that sharpens or flattens each distribution."""

    flexible: ClassVar[bool] = False

    temperature: float
    covered: NDArray
    name_number: NDArray  # the same for labels that share a name in the data
    # The probability to use in place of an exact zero, which is really a rounded or unreported
    # value. Taken literally, one true label that scores zero would outweigh many other rows in the
    # fit.
    zero: float = 0.0

    @classmethod
    def fit(cls, evidence: TextEvidence, covered: NDArray) -> "Temperature":
        raw, zero = evidence.predictions.probs, 0.0
        if not raw.all():
            zero = float(raw.min(where=raw > 0, initial=0.1)) / (2 * raw.shape[1])
        temperature = fit_temperature(np.where(raw > 0, raw, zero), evidence.truth, evidence.weight)
        return cls(temperature, covered, np.unique(evidence.names, return_inverse=True)[1], zero)

    def apply(self, predictions: Predictions) -> Answers:
        raw, label = predictions.probs, predictions.label
        assert raw is not None
        calibrated = self.covered[label]
        probs = tempered(np.where(raw > 0, raw, self.zero) if self.zero else raw, self.temperature)
        probs[~calibrated] = raw[~calibrated]
        # If several of the model's labels map to one name in the data, add up their probabilities.
        confidence = probs.sum(axis=1, where=self.name_number == self.name_number[label, None])
        confidence = np.minimum(confidence, 1)
        return Answers(
            doc=predictions.doc, confidence=confidence, calibrated=calibrated, probs=probs
        )


@saved_as("bent_temperature")
@dataclass(frozen=True)
class BentTemperature(Temperature):
    """A temperature and a power, for models whose logits level off as they grow.

    For such a model, no single temperature suits both the sure and the unsure predictions.
    """

    power: float = 1.0

    @classmethod
    def fit(cls, evidence: TextEvidence, covered: NDArray) -> "BentTemperature":
        power, temperature = fit_bend(evidence.predictions.probs, evidence.truth, evidence.weight)
        name_number = np.unique(evidence.names, return_inverse=True)[1]
        return cls(temperature, covered, name_number, power=power)

    def apply(self, predictions: Predictions) -> Answers:
        assert predictions.probs is not None
        return super().apply(replace(predictions, probs=bent(predictions.probs, self.power)))


@saved_as("each_label")
@dataclass(frozen=True)
class EachLabel:
    """A logistic curve for each label, a decision threshold, and a curve for the whole set.

    The threshold is the one with the best micro-F1, and all labels share it. A rare label's own
    best threshold is mostly noise, and lets in many wrong labels for a few right ones.
    """

    flexible: ClassVar[bool] = True

    covered: NDArray
    curves: NDArray  # (labels, 2): slope and bias, on the log-odds
    decide_above: NDArray  # For each label, since earlier releases gave each its own.
    whole_set: NDArray

    @classmethod
    def fit(cls, evidence: LabelSetEvidence, covered: NDArray) -> "EachLabel":
        raw, curves = evidence.predictions.probs, []
        for probs, true, known in zip(raw.T, evidence.truth.T, evidence.known.T, strict=True):
            odds, true = logit(probs[known])[:, None], true[known]
            curves.append(fit_logistic(odds, true, evidence.weight[known]))
        partial = cls(covered, np.array(curves), np.full(len(covered), 0.5), np.array([1.0, 0.0]))
        row, label = np.nonzero(evidence.known)
        if (true := evidence.truth[row, label]).sum() >= _MIN_POSITIVES:
            fitted = partial._by_label(raw)[0][row, label]
            threshold = best_f1_threshold(fitted, true, evidence.weight[row])
            partial = replace(partial, decide_above=np.where(covered, threshold, 0.5))
        _, chosen, product = partial._by_label(raw)
        right = evidence.correct(replace(evidence.predictions.uncalibrated(), chosen=chosen))
        rows = evidence.complete
        whole_set = fit_logistic(logit(product[rows])[:, None], right[rows], evidence.weight[rows])
        return replace(partial, whole_set=whole_set)

    def _by_label(self, raw: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Return the probabilities, the decisions, and the chance that all decisions are right.

        That chance assumes that the labels are independent.
        """
        fitted = sigmoid(logit(raw) * self.curves[:, 0] + self.curves[:, 1])
        probs = np.where(self.covered, fitted, raw)
        chosen = probs >= self.decide_above
        return probs, chosen, np.where(chosen, probs, 1 - probs)[:, self.covered].prod(axis=1)

    def apply(self, predictions: LabelSetPredictions) -> Answers:
        probs, chosen, product = self._by_label(predictions.probs)
        # Labels that the data did not cover keep their raw probabilities. A text that is given one
        # of them is outside every promise.
        others = probs[:, ~self.covered]
        confidence = logistic(logit(product)[:, None], self.whole_set)
        return Answers(
            doc=predictions.doc,
            confidence=confidence * np.maximum(others, 1 - others).prod(axis=1),
            calibrated=chosen[:, ~self.covered].sum(axis=1) == 0,
            probs=probs,
            chosen=chosen,
        )


saved_as("curve")(Curve)


@saved_as("score_curve")
@dataclass(frozen=True)
class ScoreCurve:
    """Calibrates a model that gives one score with each answer, and no other probabilities."""

    flexible: ClassVar[bool] = False  # `stats.score_curve` says why

    curve: Curve
    # How many labels were seen in calibration. None if the answers are free text.
    n_labels: int | None = None

    @classmethod
    def fit(cls, evidence: Evidence, covered: NDArray) -> "ScoreCurve":
        assert isinstance(evidence.predictions, ScoredAnswers)
        rows = evidence.judged
        curve = fit_curve(evidence.predictions.score[rows], evidence.right[rows])
        met_once = (np.bincount(evidence.predictions.label[rows]) == 1).sum() / rows.sum()
        return cls(curve, len(covered) if met_once < _FREE_TEXT else None)

    def apply(self, predictions: ScoredAnswers) -> Answers:
        known = predictions.label < (self.n_labels or len(predictions.labels))
        return Answers(
            doc=predictions.doc, confidence=self.curve(predictions.score), calibrated=known
        )


@saved_as("signals")
@dataclass(frozen=True)
class SignalWeights:
    """A logistic regression on the model's own log-odds, its named signals and its label."""

    flexible: ClassVar[bool] = True

    covered: NDArray
    odds: float
    weights: dict[str, float]
    bias: NDArray  # for each label

    @classmethod
    def fit(cls, evidence: Evidence, covered: NDArray) -> "SignalWeights":
        return cls.fit_rows(
            evidence.predictions, evidence.judged, evidence.right, covered, evidence.docs.weight
        )

    @classmethod
    def fit_rows(
        cls,
        predictions: Predictions,
        judged: NDArray,
        right: NDArray,
        covered: NDArray,
        doc_weight: NDArray | None = None,
        *,
        by_label: bool = False,
    ) -> "SignalWeights":
        rows, names = judged & covered[predictions.label], list(predictions.signals)
        columns = [logit(predictions.confidence[rows])]
        columns += [predictions.signals[name][rows] for name in names]
        columns += [predictions.label[rows] == i for i in range(len(covered) * by_label)]
        weight = None if doc_weight is None else doc_weight[predictions.doc[rows]]
        odds, *weights, bias = fit_logistic(np.column_stack(columns), right[rows], weight).tolist()
        of_label = np.array(weights[len(names) :]) if by_label else np.zeros(len(covered))
        return cls(covered, odds, dict(zip(names, weights, strict=False)), bias + of_label)

    def apply(self, predictions: Predictions) -> Answers:
        odds = (
            self.odds * logit(predictions.confidence)
            + padded(self.bias, predictions.labels)[predictions.label]
        )
        for name, weight in self.weights.items():
            odds += weight * predictions.signals[name]
        calibrated = padded(self.covered, predictions.labels)[predictions.label]
        return Answers(
            doc=predictions.doc,
            confidence=np.where(calibrated, sigmoid(odds), predictions.confidence),
            calibrated=calibrated,
            probs=predictions.probs,
        )


@saved_as("entities")
@dataclass(frozen=True)
class EntitiesAndTags:
    """One logistic regression for entities, and one for their tokens' tags.

    A temperature would not work for the tags. Decoding rules some tags out, so the true tag may
    have a probability of zero, which no temperature can raise.
    """

    flexible: ClassVar[bool] = True

    entities: SignalWeights
    tags: SignalWeights | None

    @classmethod
    def fit(cls, evidence: SpanEvidence, covered: NDArray) -> "EntitiesAndTags":
        spans, marks, weight = evidence.predictions, evidence.tokens, evidence.docs.weight
        entities = SignalWeights.fit_rows(
            spans, evidence.judged, evidence.right, covered, weight, by_label=True
        )
        if spans.tokens is None or marks is None:
            return cls(entities, None)
        tags = SignalWeights.fit_rows(
            spans.tokens, marks.judged, marks.right, of_tags(covered), weight
        )
        return cls(entities, tags)

    def apply(self, predictions: SpanPredictions) -> Answers:
        answers = self.entities.apply(predictions)
        if self.tags is None or predictions.tokens is None:
            return answers
        return replace(answers, tokens=self.tags.apply(predictions.tokens))


def padded(by_label: NDArray, labels: Sequence[str]) -> NDArray:
    """Pad a per-label array with zeros, for labels that first appeared after calibration."""
    more = len(labels) - len(by_label)
    return np.pad(by_label, (0, more)) if more > 0 else by_label


def of_tags(covered: Sequence[bool] | NDArray) -> NDArray:
    """Expand a mask over entity types to a mask over BILUO tags. The O tag is always True."""
    return np.append(True, np.repeat(covered, 4))


# A subclass of predictions gets its parent's calibrator, unless it is listed here too.
CALIBRATORS: dict[type[Predictions], type[Calibrator]] = {
    TextPredictions: Temperature,
    FineTunedPredictions: BentTemperature,
    LabelSetPredictions: EachLabel,
    ScoredAnswers: ScoreCurve,
    TagPredictions: SignalWeights,
    SpanPredictions: EntitiesAndTags,
}


def calibrator_for(predictions: Predictions) -> type[Calibrator]:
    return next(CALIBRATORS[kind] for kind in type(predictions).__mro__ if kind in CALIBRATORS)
