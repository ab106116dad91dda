"""Judging a cascade under several weights of its two models, from one call to each."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from ..core.calibration.fitted import Calibration
from ..core.evidence import Docs, Evidence, joined_evidence
from ..core.judge import Gold, judge
from ..core.predictions import Detail
from ..core.promises.refusal import CalibrationError
from ..core.timing import Stopwatch
from ..pipeline.judging.collect import Collector
from ..pipeline.sources.redactor import predictions_of
from .blending import DRAFT_ALONE, WEIGHT, WEIGHTS, CascadePredictions, choose_weight, quality_curve

if TYPE_CHECKING:
    from .component import Cascade

# The share of the strong model's calls that may fail. Failures tend to happen on hard texts, and
# the test of a promise then never sees those texts.
_MOST_FAILED, _MOST_FAILED_UNDER_PROMISE = 0.5, 0.05


def _traffic(evidence: Evidence) -> dict[str, Any]:
    assert isinstance(evidence.predictions, CascadePredictions)
    units = evidence.predictions.units
    sent = units.size[units.answered | units.failed].sum() / max(units.size.sum(), 1)
    return {"sent": float(sent), "failed": int(units.failed.sum())}


@dataclass
class WeighingCollector(Collector):
    """Collects for a calibration. It judges each weight, and keeps the evidence of the best."""

    source: "Cascade"
    weights: Sequence[float] = WEIGHTS
    _by_weight: dict[float, list[Evidence]] = field(default_factory=dict)
    _weight: float = WEIGHTS[0]

    def _judged(self, scores: Any, gold: Gold, docs: Docs) -> Evidence:
        shared: dict[str, Any] = {}  # The table of words is large, and the same at every weight.
        for weight in self.weights:
            detail = replace(self.detail, words=self.detail.words and not shared)
            predictions = predictions_of(scores.weighted(weight), detail, self.nlp, self.source)
            if detail.words:
                shared["words"] = predictions.words
            evidence = judge(replace(predictions, **shared), gold, docs, self.label_map)
            self._by_weight.setdefault(weight, []).append(evidence)
        return evidence

    def by_weight(self) -> dict[float, Evidence]:
        return {
            weight: self._with_all_known(joined_evidence(parts))
            for weight, parts in self._by_weight.items()
        }

    def evidence(self) -> Evidence | None:
        if not (by_weight := self.by_weight()):
            return None
        self._weight = choose_weight(by_weight) if len(by_weight) > 1 else self.weights[0]
        return by_weight[self._weight]

    def completed(self, calibration: Calibration, evidence: Evidence) -> Calibration:
        calibration, tuned = super().completed(calibration, evidence), {WEIGHT: self._weight}
        assert isinstance(predictions := evidence.predictions, CascadePredictions)
        failed, answered = predictions.units.failed.sum(), predictions.units.answered.sum()
        most = _MOST_FAILED_UNDER_PROMISE if calibration.promises else _MOST_FAILED
        if failed > most * (failed + answered):
            raise CalibrationError(
                f"The strong model failed on {failed:,} of {failed + answered:,} calls. With more "
                f"than {most:.0%} failing, too many hard cases go untested. Fix the cause, and "
                f"calibrate again. The first failure was: {self.source.strong.first_failure}."
            )
        summary = {**calibration.summary, **_traffic(evidence), **tuned}
        summary["unjudged"] -= int(
            (predictions.failed & ~evidence.docs.trained_on[evidence.doc]).sum()
        )
        return replace(calibration, tuned=tuned, summary=summary)


@dataclass
class RepairCollector(WeighingCollector):
    """Keeps the weight in use, because another weight would have sent other rows for review."""

    def __post_init__(self) -> None:
        calibration = self.source.calibration.current()
        assert calibration is not None
        self.weights = [calibration.tuned[WEIGHT]]


@dataclass
class ComparingCollector(Collector):
    """Collects for an evaluation. It judges the cascade as it stands, and its drafts too."""

    source: "Cascade"
    _drafts: list[Evidence] = field(default_factory=list)

    def __post_init__(self) -> None:
        for stage in (self.source.fast, self.source.strong):
            stage.stopwatch = Stopwatch()

    def _judged(self, scores: Any, gold: Gold, docs: Docs) -> Evidence:
        drafts = scores.weighted(DRAFT_ALONE).predictions(Detail())
        self._drafts.append(judge(drafts, gold, docs, self.label_map))
        return super()._judged(scores, gold, docs)

    def cascade_figures(self, evidence: Evidence) -> dict[str, Any]:
        """Return the figures in JSON's types. docs/commands.md explains the keys."""
        cascade = self.source
        summary, stages = cascade.summary, {"fast": cascade.fast, "strong": cascade.strong}
        return {
            "unit": summary["unit"],
            "agreement": summary["agreement"],
            **_traffic(evidence),
            "curve": quality_curve(joined_evidence(self._drafts), evidence, summary["threshold"]),
            "words_a_second": {name: stage.words_a_second for name, stage in stages.items()},
        }
