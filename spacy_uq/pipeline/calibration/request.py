"""What the caller asks of a calibration, and what is reported back."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...stats.guarantees import needed_for_promise, precision_threshold
from ...stats.metrics import calibration_error
from ..training.targets import Task

# Plain values and arrays, saved as they are.
Fit = dict[str, Any]
MIN_PREDICTIONS = 10
MIN_DOCS_TO_RESAMPLE = 20
PROMISES: dict[Task, tuple[str, ...]] = {
    "textcat": ("precision", "coverage"),
    "textcat_multilabel": ("precision", "coverage"),
    "ner": ("precision", "recall"),
    "tagger": ("precision",),
}


class CalibrationError(ValueError):
    """The examples cannot support what was asked. The pipeline has not been changed."""


def require(found: int, needed: int, what: str, promise: str) -> None:
    if found < needed:
        raise CalibrationError(f"{promise} needs at least {needed} {what}, and there are {found}.")


@dataclass(frozen=True)
class Request:
    coverage: float | Mapping[str, float] | None = None
    precision: float | None = None
    recall: float | None = None
    risk: float = 0.1
    label_map: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        levels = self.coverage.values() if isinstance(self.coverage, Mapping) else [self.coverage]
        rates = [("coverage", level) for level in levels]
        rates += [("precision", self.precision), ("recall", self.recall), ("risk", self.risk)]
        for name, value in rates:
            if value is not None and not 0 < value < 1:
                raise ValueError(f"{name} must lie between 0 and 1, such as 0.95: got {value}.")

    def check_tasks(self, tasks: Collection[Task]) -> None:
        for name, kind in (("coverage", "classifiers"), ("recall", "entity recognisers")):
            if getattr(self, name) is not None and not any(name in PROMISES[t] for t in tasks):
                raise ValueError(
                    f"{name} is a promise of {kind}, and the task is {' and '.join(tasks)}."
                )

    def check_labels(self, labels: Collection[str]) -> None:
        if unknown := sorted(self.label_map.keys() - labels):
            raise ValueError(
                f"The label map takes the model's labels to the data's, but {unknown} are not "
                f"among the model's {sorted(labels)}."
            )

    def in_data(self, labels: Sequence[str]) -> list[str]:
        """What the data calls each of the model's labels."""
        return [self.label_map.get(label, label) for label in labels]

    def covered(self, labels: Sequence[str], found: Collection[str]) -> NDArray:
        covered = np.array([name in found for name in self.in_data(labels)])
        if not covered.any():
            raise CalibrationError(
                f"None of its labels {sorted(labels)} is among the examples' {sorted(found)}. Pass "
                "annotated examples, and label_map (--label-map) if the names differ."
            )
        return covered

    def promise_precision(
        self, confidence: NDArray, correct: NDArray, doc: NDArray | None, summary: "Summary"
    ) -> float | None:
        """The threshold to answer at, from cross-fitted confidences."""
        if self.precision is None:
            return None
        promise, unit = f"precision={self.precision} at risk={self.risk}", summary["unit"]
        require(len(correct), needed_for_promise(self.precision, self.risk), unit, promise)
        if doc is not None:
            require(len(np.unique(doc)), MIN_DOCS_TO_RESAMPLE, f"Docs with {unit}", promise)
        threshold = precision_threshold(confidence, correct, self.precision, self.risk, doc)
        if threshold is None:
            surest = correct[np.argsort(-confidence)[: max(len(correct) // 3, 1)]]
            raise CalibrationError(
                f"No threshold can be shown to keep {promise}: of these {len(correct)} {unit} "
                f"{correct.mean():.1%} are right, and of the surest third {surest.mean():.1%}. "
                "Ask for less, improve the model or, if that share is high enough, add examples."
            )
        answered = confidence >= threshold
        summary.update(
            precision=self.precision,
            risk=self.risk,
            threshold=threshold,
            answered=float(answered.mean()),
            answered_precision=float(correct[answered].mean()),
        )
        return threshold


class Summary(dict[str, Any]):
    """A dict of plain values that prints as sentences."""

    @classmethod
    def of(
        cls,
        unit: str,
        raw: NDArray,
        confidence: NDArray,
        correct: NDArray,
        raw_correct: NDArray | None = None,
    ) -> "Summary":
        """`raw_correct` is for a calibration that changes decisions."""
        return cls(
            unit=unit,
            predictions=len(correct),
            accuracy=float(correct.mean()),
            ece_before=calibration_error(raw, correct if raw_correct is None else raw_correct),
            ece=calibration_error(confidence, correct),
        )

    def __repr__(self) -> str:
        return " ".join(
            sentence.format_map(self) for key, sentence in _SENTENCES.items() if self.get(key)
        )


_SENTENCES = {
    "examples": "Calibrated on {examples} examples: {predictions} {unit} were judged, "
    "{accuracy:.1%} of them right. Calibration error went from {ece_before:.3f} to {ece:.3f}.",
    "precision": "It answers {answered:.1%} of {unit} at a precision of {precision} or more, "
    "with a risk of {risk} that this fails.",
    "coverage": "Label sets keep a coverage of {coverage}, with {mean_set_size:.2f} labels each.",
    "recall": "Candidates have a recall of {recall} or more over the calibrated labels, with "
    "{candidates_per_entity:.2f} for each true entity, and a risk of {risk} that this fails.",
    "skipped": "{skipped} examples were empty or not annotated for it.",
    "unjudged": "{unjudged} {unit} were not judged: the data lacks their label, or has a gap or a "
    "misaligned annotation there.",
    "uncalibrated_labels": "{uncalibrated_labels} are not in the data, and stay uncalibrated.",
    "unknown_labels": "The model cannot predict the data's {unknown_labels}.",
    "unknown_entities": "No promise covers those {unknown_entities} entities.",
    "promises": "The promises hold for text like these examples.",
}
