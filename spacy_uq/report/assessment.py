"""How one component did on labelled examples: the figures behind the table and the report."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Doc

from ..core.calibration.fitted import Calibration
from ..core.evidence import Evidence, SpanEvidence
from ..core.predictions import Answers
from ..core.promises.precision import Precision, precision_when_answered, share_answered
from ..stats.metrics import calibration_error, error_auroc


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _precision_recall_f1(right: int, predicted: int, found: int, true: int) -> dict[str, Any]:
    return {
        "precision": _ratio(right, predicted),
        "recall": _ratio(found, true),
        "f1": _ratio(right + found, predicted + true),
    }


@dataclass
class Assessment:
    component: str
    evidence: Evidence
    answers: Answers
    calibration: Calibration | None
    texts: Sequence[str]  # The positions in `evidence.docs` index these.
    annotate: Callable[[str], Doc] | None = None  # Runs the model, to show a text's entities.
    unjudged: NDArray | None = None  # Marks the model's labels that the data does not annotate.
    drift: Mapping[str, Any] | None = None
    curve: Mapping[int, float] | None = None  # Accuracy or F1, by the number of texts trained on.
    cascade: Mapping[str, Any] | None = None  # What a cascade's strong model read, and the gain.
    # The answers under the saved thresholds, for rows of the file that set those thresholds.
    as_saved: Answers | None = None
    # Whether the thresholds were set on these very texts, which then cannot test the promises.
    calibrated_on: bool = False

    @property
    def in_use(self) -> Answers:
        """The answers that show how much the saved model answers."""
        return self.answers if self.as_saved is None else self.as_saved

    @property
    def summary(self) -> Mapping[str, Any]:
        return {} if self.calibration is None else self.calibration.summary

    def text_of(self, doc: int) -> str:
        return self.texts[self.evidence.docs.position[doc]]

    @cached_property
    def rows(self) -> NDArray:
        """A mask of the predictions that count."""
        evidence = self.evidence
        if self.unjudged is None or not isinstance(evidence, SpanEvidence):
            return evidence.judged
        return evidence.judged & ~self.unjudged[evidence.predictions.label]

    @cached_property
    def confidence(self) -> NDArray:
        return self.answers.confidence[self.rows].astype(float)

    @cached_property
    def correct(self) -> NDArray:
        return self.evidence.correct(self.answers)[self.rows]

    def _when_answered(self, label: str | None) -> dict[str, float | None]:
        """Give one label's precision with its interval, which the overall precision can hide."""
        found = label and precision_when_answered(self._counted, self.answers, label)
        keys = "answered_precision", "answered_low", "answered_high"
        return dict(zip(keys, found or (None, None, None), strict=True))

    @cached_property
    def _counted(self) -> Evidence:
        return self.evidence.judging_only(self.rows)

    def _shares_answered(self) -> dict[str, float]:
        """Give the share of each label's predictions that is answered, if any is promised."""
        if (answers := self.in_use).abstain is None:
            return {}
        row, name, _ = self.evidence.predicted_names(answers)
        counted, answered = self.rows[row], (answers.decided & ~answers.abstain)[row]
        given, kept = (Counter(name[some].tolist()) for some in (counted, counted & answered))
        return {label: kept[label] / count for label, count in given.items()}

    def _by_label(self) -> dict[str, Any]:
        evidence, answers = self.evidence, self.answers
        row, name, hit = evidence.predicted_names(answers)
        counted, true = self.rows[row], Counter(evidence.truths.name.tolist())
        predicted, right = (Counter(name[some].tolist()) for some in (counted, counted & hit))
        found = right
        if isinstance(evidence, SpanEvidence):  # Two overlapping predictions may find one entity.
            found = Counter(evidence.truths.name[evidence.truths.found].tolist())
        shares = self._shares_answered()
        per_label = {
            label: {
                "true": true[label],
                "predicted": predicted[label],
                **_precision_recall_f1(right[label], predicted[label], found[label], true[label]),
                "answered": shares.get(label),
                **self._when_answered(label if shares.get(label) else None),
            }
            for label in sorted(true | predicted)
        }
        return {
            **_precision_recall_f1(right.total(), predicted.total(), found.total(), true.total()),
            "macro_f1": _ratio(sum(row["f1"] or 0.0 for row in per_label.values()), len(per_label)),
            "per_label": per_label,
        }

    def _promises(self) -> dict[str, dict[str, Any]]:
        if self.calibration is None:
            return {}
        checks = self.calibration.check(self._counted, self.answers)
        figures = {name: check.figures for name, check in checks.items()}
        if self.as_saved is not None and Precision.name in figures:
            figures[Precision.name]["answered"] = share_answered(self._counted, self.as_saved)
        return figures

    def _unjudged_labels(self) -> list[str]:
        if self.unjudged is None or not isinstance(self.evidence, SpanEvidence):
            return []
        return sorted(np.array(self.evidence.predictions.labels)[self.unjudged].tolist())

    @cached_property
    def figures(self) -> dict[str, Any]:
        """All the figures, as values that JSON can hold. docs/commands.md explains the keys."""
        return {
            "task": self.evidence.predictions.task,
            "unit": self.evidence.predictions.unit,
            "texts": len(self.texts),
            "trained_on": int(self.evidence.docs.trained_on.sum()),
            "calibrated_on": self.calibrated_on,
            "predictions": len(self.correct),
            "calibrated": self.calibration is not None,
            "accuracy": _ratio(int(self.correct.sum()), len(self.correct)),
            "ece": calibration_error(self.confidence, self.correct),
            "error_auroc": error_auroc(-self.confidence, self.correct),
            **self._by_label(),
            "promises": self._promises(),
            "unjudged_labels": self._unjudged_labels(),
            "drift": self.drift,
            **({} if self.cascade is None else {"cascade": self.cascade}),
        }
