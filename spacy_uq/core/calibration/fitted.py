"""Everything that was fitted on evidence, as one value that turns predictions into answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from ..audits.draw import Audit
from ..evidence import Evidence
from ..predictions import Answers, ClassPredictions, Detail, Predictions
from ..promises.coverage import Coverage
from ..promises.protocol import Check, Promise
from ..saving import saved_as
from .calibrators import Calibrator, Temperature
from .drift import DriftBaseline
from .novelty import Novelty
from .saved_evidence import SavedEvidence

_SHORTFALL: dict[str | None, int] = {"within noise": 1, "broken": 2}


def features_of(predictions: Predictions) -> NDArray | None:
    return predictions.features if isinstance(predictions, ClassPredictions) else None


@saved_as("calibration")
@dataclass(frozen=True)
class Calibration:
    labels: Sequence[str]
    label_map: Mapping[str, str]
    covered: NDArray  # the labels that the data could judge
    calibrator: Calibrator
    promises: Mapping[str, Promise]
    novelty: Novelty | None
    drift: DriftBaseline
    summary: Mapping[str, Any]
    max_novelty: float | None = None  # A text with a higher novelty abstains.
    # Settings of the source that were tuned during calibration.
    tuned: Mapping[str, float] = field(default_factory=dict)
    audit: Audit | None = None
    saved_evidence: SavedEvidence | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        """Give a coverage promise of format 1 or 2 the data's names for its labels."""
        coverage = self.promises.get(Coverage.name)
        if isinstance(coverage, Coverage) and not coverage.uses_data_names:
            renamed = {Coverage.name: coverage.with_data_names(self.label_map)}
            object.__setattr__(self, "promises", {**self.promises, **renamed})

    @cached_property
    def detail(self) -> Detail:
        """What `apply` needs from the source."""
        detail = Detail(signals=True, tag_probs=isinstance(self.calibrator, Temperature))
        for promise in self.promises.values():
            detail |= promise.detail
        return detail

    @property
    def lacks_rows(self) -> bool:
        """Whether a promise was refused, and more randomly drawn rows could make it possible."""
        return any(refusal["more_labels"] for refusal in self.summary.get("refused", {}).values())

    def apply(self, predictions: Predictions) -> Answers:
        answers = self.with_novelty(predictions, self.calibrator.apply(predictions))
        for promise in self.promises.values():
            answers = promise.apply(predictions, answers)
        return answers

    def with_novelty(self, predictions: Predictions, answers: Answers) -> Answers:
        if self.novelty is None or features_of(predictions) is None:
            return answers
        assert isinstance(predictions, ClassPredictions)
        return answers.with_novelty(self.novelty.score(predictions), self.max_novelty)

    def check(self, evidence: Evidence, answers: Answers) -> dict[str, Check]:
        """Check each promise on the texts of `evidence` that the model was not trained on.

        Training texts usually flatter a model. If the verdict is worse with them included, as when
        a text recurs with different labels, that worse check is returned.
        """
        fresh, checks = ~evidence.docs.trained_on, {}
        for name, promise in self.promises.items():
            checks[name] = promise.check(evidence.of_docs(fresh), answers.of_docs(fresh))
            if not fresh.all():
                both = checks[name], promise.check(evidence, answers)
                checks[name] = max(both, key=lambda check: _SHORTFALL.get(check.verdict, 0))
        return checks

    def drift_profile(
        self, profile: Mapping[str, NDArray], predictions: Predictions
    ) -> dict[str, NDArray]:
        """Add distance and novelty, which need a calibration, to a source's drift signals."""
        if self.novelty is None or (features := features_of(predictions)) is None:
            return dict(profile)
        assert isinstance(predictions, ClassPredictions)
        distance = self.novelty.bank.drift_distance(features)
        return {**profile, "distance": distance, "novelty": self.novelty.score(predictions)}


def answers_for(predictions: Predictions, calibration: Calibration | None) -> Answers:
    if calibration is None:
        return predictions.uncalibrated()
    return calibration.apply(predictions)
