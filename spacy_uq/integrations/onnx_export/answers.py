"""A calibration as part of a graph. Each step mirrors an `apply` in `core/`, for one text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.calibration.calibrators import BentTemperature, EachLabel, Temperature
from ...core.calibration.fitted import Calibration
from ...core.calibration.novelty import LEAST_ENTROPY, LEVELS, ForItsLabel, Novelty
from ...core.promises import Coverage, LabelPrecision, Precision
from ...core.promises.by_label import on_model_labels
from ...models.pretrained.graph import Value
from ...stats.calibrators import UNBENT
from ...stats.guarantees import NEVER
from .scores import RawScores, unit

_TINY = 1e-30
Outputs = dict[str, tuple[Value, list[str]]]


def _logit(probs: Value) -> Value:
    clipped = probs.at_least(1e-12).at_most(1 - 1e-7)
    return (clipped / (1 - clipped)).log()


def _logistic(probs: Value, curve: NDArray) -> Value:
    """Apply a slope and a bias, which are the last axis of `curve`, to the log-odds."""
    return (_logit(probs) * curve[..., 0] + curve[..., 1]).apply("Sigmoid")


def _product(values: Value, among: NDArray) -> Value:
    return values.graph.where(among, values.log(), 0).sum().exp()


def _entropy(probs: Value) -> Value:
    return (probs * probs.at_least(_TINY).log()).sum().apply("Abs")


def _share_below(value: Value, quantiles: NDArray) -> Value:
    """This is `np.interp(value, quantiles, LEVELS)`. Each gap adds the part that is passed."""
    passed = ((value - quantiles[:-1]) / np.diff(quantiles)).at_least(0).at_most(1)
    return (passed * np.diff(LEVELS)).sum()


@dataclass
class _TextAnswer:
    """One text's `Answers`, which each step fills in further."""

    names: Sequence[str]
    label: Value
    probs: Value
    confidence: Value
    calibrated: Value
    withheld: Value
    chosen: Value | None = None
    novelty: Value | None = None
    label_set: Value | None = None
    abstain: Value | None = None
    is_promised: Value | None = None

    def chance_of_all(self, covered: NDArray, whole_set: NDArray) -> Value:
        """The chance that a multi-label classifier's decisions are all right."""
        probs, rest = self.probs, 1 - self.probs
        each = probs.graph.where(self.chosen, probs, rest)
        others = _product(probs.at_least(rest), ~covered)
        return _logistic(_product(each, covered), whole_set) * others


def _temperature(calibrator: Temperature, answer: _TextAnswer) -> None:
    raw, graph = answer.probs, answer.probs.graph
    answer.calibrated = graph.array(calibrator.covered)[answer.label]
    filled = graph.where(raw > 0, raw, calibrator.zero)
    scaled = (filled / filled.max()).at_least(_TINY) ** (1 / calibrator.temperature)
    answer.probs = graph.where(answer.calibrated, scaled / scaled.sum(), raw)
    names = graph.array(calibrator.name_number, np.int64)
    answer.confidence = graph.where(names == names[answer.label], answer.probs, 0).sum().at_most(1)


def _bent_temperature(calibrator: BentTemperature, answer: _TextAnswer) -> None:
    behind = (answer.probs / answer.probs.max()).at_least(_TINY).log().apply("Abs")
    weights = (-UNBENT * (behind / UNBENT) ** calibrator.power).exp()
    answer.probs = weights / weights.sum()
    _temperature(calibrator, answer)


def _each_label(calibrator: EachLabel, answer: _TextAnswer) -> None:
    raw, covered = answer.probs, calibrator.covered
    answer.probs = raw.graph.where(covered, _logistic(raw, calibrator.curves), raw)
    answer.chosen = answer.probs >= calibrator.decide_above
    answer.confidence = answer.chance_of_all(covered, calibrator.whole_set)
    answer.calibrated = ~(answer.chosen & ~covered).any()


def _coverage(promise: Coverage, answer: _TextAnswer) -> None:
    answer.label_set = answer.probs >= promise.thresholds
    if promise.empty_abstains:
        answer.withheld |= ~answer.label_set.any()


def _label_precision(promise: LabelPrecision, answer: _TextAnswer) -> None:
    assert answer.chosen is not None
    lowest = on_model_labels(promise.threshold, promise.names, len(answer.names))
    answer.chosen &= answer.probs >= np.where(np.isfinite(lowest) & promise.covered, lowest, 0)
    if promise.whole_set is not None:
        answer.confidence = answer.chance_of_all(promise.covered, promise.whole_set)


def _precision(promise: Precision, answer: _TextAnswer) -> None:
    graph = answer.probs.graph
    of_label = graph.array(promise.thresholds_of(answer.names), float)
    threshold = of_label[answer.label]
    if isinstance(promise.threshold, Mapping):
        if answer.chosen is not None:
            threshold = graph.where(answer.chosen, of_label, np.inf).min()
        answer.is_promised = threshold < np.inf
    answer.abstain = graph.where(answer.withheld, NEVER, answer.confidence) < threshold


_STEPS: dict[type, Callable[[Any, _TextAnswer], None]] = {
    Temperature: _temperature,
    BentTemperature: _bent_temperature,
    EachLabel: _each_label,
    Coverage: _coverage,
    LabelPrecision: _label_precision,
    Precision: _precision,
}


def _novelty(novelty: Novelty, scores: RawScores, label: Value) -> Value:
    bank, strangeness, graph = novelty.bank, novelty.strangeness, label.graph
    assert isinstance(strangeness, ForItsLabel)
    vector = unit(scores.features)
    if bank.axes is not None:
        along = vector @ bank.axes
        rest = (1 - (along * along).sum(keepdims=True)).at_least(0).apply("Sqrt")
        vector = graph.concatenate([along, rest])
    distance = (1 - (vector @ bank.vectors.T).max()).astype(float)
    entropy = _entropy(scores.probs)
    if not scores.exclusive:
        entropy += _entropy(1 - scores.probs)
    value = distance / strangeness.distance_spread - graph.array(strangeness.usual)[label]
    value += (entropy + LEAST_ENTROPY).log() / strangeness.entropy_spread
    return _share_below(value, novelty.quantiles)


def _abstention(answer: _TextAnswer) -> Value:
    """This is `Answers.abstentions`, with 1, 0 and -1 for True, False and None."""
    graph, decided = answer.probs.graph, answer.calibrated
    if answer.abstain is None:
        return graph.where(answer.withheld & decided, 1, -1)
    if answer.is_promised is not None:
        decided &= answer.is_promised
    return graph.where(decided, answer.abstain.astype(np.int64), -1)


def answers(calibration: Calibration, labels: Sequence[str], scores: RawScores) -> Outputs:
    """Calibrate the scores and apply each promise. Returns the graph's outputs."""
    raw, graph = scores.probs, scores.probs.graph
    no = ~graph.array(True)  # ONNX Runtime warns of a constant that no operator uses.
    answer = _TextAnswer(labels, raw.argmax(), raw, raw.max(), calibrated=no, withheld=no)
    if calibration.novelty is not None:
        answer.novelty = _novelty(calibration.novelty, scores, answer.label)
        if calibration.max_novelty is not None:
            answer.withheld = answer.novelty > calibration.max_novelty
    for step in (calibration.calibrator, *calibration.promises.values()):
        if type(step) not in _STEPS:
            raise ValueError(f"ONNX cannot hold its {type(step).__name__}. Serve it with spaCy.")
        _STEPS[type(step)](step, answer)

    names = graph.array(list(labels), object)
    outputs: Outputs = {"label": (names[answer.label], [])}
    if answer.chosen is not None:
        outputs = {"labels": (names[answer.chosen], ["chosen"])}
    outputs["confidence"] = answer.confidence, []
    outputs["abstain"] = _abstention(answer), []
    outputs["calibrated"] = answer.calibrated, []
    if answer.label_set is not None:
        _, order = graph.top(answer.probs, len(labels))
        outputs["label_set"] = names[order][answer.label_set[order]], ["in_set"]
    if answer.novelty is not None:
        outputs["novelty"] = answer.novelty, []
    return outputs
