"""What unlabelled texts show of a calibration: drift, strange texts and the share answered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.audits.draw import abstaining_docs
from ..core.calibration.drift import DRIFT_ALPHA, MIN_TEXTS
from ..core.calibration.fitted import Calibration
from ..core.predictions import Answers, Predictions
from .shares import Predicted

_STRANGE = 0.95
_EXAMPLES = 5


def answered_by_doc(answers: Answers, n_docs: int) -> tuple[NDArray, NDArray]:
    """Count each Doc's answered predictions, and those that could have abstained."""
    decided = answers.decided & (answers.abstain is not None)
    answered = decided if answers.abstain is None else decided & ~answers.abstain
    return np.bincount(answers.doc, answered, n_docs), np.bincount(answers.doc, decided, n_docs)


class DocFigures(NamedTuple):
    """The few numbers that are kept for each Doc of the traffic."""

    profile: dict[str, NDArray]
    abstains: NDArray
    answered: NDArray  # This and `decided` come from `answered_by_doc`.
    decided: NDArray
    labels: NDArray  # A classifier's, as `Predicted` has them. Otherwise it is empty.

    @classmethod
    def of(
        cls, calibration: Calibration, predictions: Predictions, profile: Mapping[str, NDArray]
    ) -> "DocFigures":
        answers, count = calibration.apply(predictions), len(profile["length"])
        if (chosen := answers.chosen) is not None:
            # A label that a promise holds back still says much about its share, so it counts here.
            chosen = calibration.calibrator.apply(predictions).chosen
        labels = predictions.label if chosen is None else chosen
        return cls(
            calibration.drift_profile(profile, predictions),
            abstaining_docs(answers, count),
            *answered_by_doc(answers, count),
            labels[:0] if predictions.pooled else labels,
        )

    @classmethod
    def joined(cls, parts: Sequence["DocFigures"]) -> "DocFigures":
        profiles, *columns = zip(*parts, strict=True)
        profile = {name: np.concatenate([each[name] for each in profiles]) for name in profiles[0]}
        return cls(profile, *map(np.concatenate, columns))


@dataclass(frozen=True)
class Traffic:
    calibration: Calibration
    docs: DocFigures
    positions: NDArray  # Each Doc's position among the given texts, counting empty ones.
    hashes: NDArray

    @property
    def predicted(self) -> Predicted:
        """What a classifier did with each text."""
        return Predicted(self.hashes, self.docs.abstains, self.docs.labels)

    @cached_property
    def strangeness(self) -> NDArray:
        """Each text's novelty or, if the model has none, its entropy's rank at calibration."""
        if "novelty" in self.docs.profile:
            return self.docs.profile["novelty"]
        usual = np.sort(self.calibration.drift.signals["entropy"])
        return usual.searchsorted(self.docs.profile["entropy"]) / (len(usual) + 1)

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The figures in JSON's types. docs/commands.md explains the keys."""
        docs, calibration = self.docs, self.calibration
        level = calibration.max_novelty if (calibration.max_novelty or 1) < 1 else _STRANGE
        assert level is not None
        strange, decided = self.strangeness > level, docs.decided.sum()
        first = np.unique(self.hashes, return_index=True)[1]
        first = first[strange[first]]
        strangest = first[np.lexsort((-docs.profile["entropy"][first], -self.strangeness[first]))]
        enough = len(strange) >= MIN_TEXTS
        return {
            "texts": len(strange),
            "unit": calibration.summary.get("unit", "predictions"),
            "drift": calibration.drift.test(docs.profile, DRIFT_ALPHA) if enough else None,
            "strange": float(strange.mean()),
            "strange_expected": round(1 - level, 9),
            "strangest": self.positions[strangest[:_EXAMPLES]].tolist(),
            "answered": float(docs.answered.sum() / decided) if decided else None,
            "answered_expected": calibration.summary.get("answered"),
            "to_review": float(docs.abstains.mean()),
        }
