"""The coverage promise: on average, a text's label set holds a given share of its true labels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...stats.conformal import conformal_threshold, needed_for_coverage, unlucky_coverage
from ...stats.guarantees import NEVER, precisions
from ...stats.rates import Sampling
from ..evidence import LabelSetEvidence, TextEvidence
from ..predictions import Answers, ClassPredictions, Predictions
from ..saving import saved_as
from ..words import share
from .by_label import require_known
from .protocol import Level, Promise, Tally, Trial
from .refusal import CalibrationError, Refusal, shortage

# A score that ties with the threshold must stay in the set, whatever batch it is computed in.
_SLACK = 1 - 1e-4


@dataclass(frozen=True)
class _TrueLabels:
    """A row for each true label that a set should hold."""

    text: NDArray
    label: NDArray  # -1 for one that the model lacks
    part: NDArray  # its share of its text's true labels

    @classmethod
    def of(cls, evidence: TextEvidence, answers: Answers) -> "_TrueLabels":
        rows = evidence.under_promise(answers)
        truth = evidence.truth & evidence.distinct_names & rows[:, None]
        text, label = np.nonzero(truth)
        part = 1 / truth.sum(axis=1)[text]
        if isinstance(evidence, LabelSetEvidence):  # Multi-label is judged on the model's labels.
            return cls(text, label, part)
        lacking = np.flatnonzero(rows & ~truth.any(axis=1))
        return cls(
            np.append(text, lacking),
            np.append(label, np.full(len(lacking), -1)),
            np.append(part, np.ones(len(lacking))),
        )

    def only(self, evidence: TextEvidence, name: str) -> "_TrueLabels":
        """Keep the rows of one label, which is named as the data names it."""
        rows = np.isin(self.label, np.flatnonzero(np.array(evidence.names) == name))
        return _TrueLabels(self.text[rows], self.label[rows], np.ones(rows.sum()))

    def values(self, evidence: TextEvidence, matrix: NDArray | None, lacking: float) -> NDArray:
        assert matrix is not None
        return np.where(self.label < 0, lacking, evidence.by_name(matrix)[self.text, self.label])


def _lowest_threshold(
    scores: NDArray, true: _TrueLabels, sampling: Sampling, level: float, growth: float
) -> float:
    heaviest = sampling.weight.max(initial=0) or 1
    return min(
        conformal_threshold(scores, level, true.part * sampling.weight * share * growth, heaviest)
        for _, share, _ in sampling.countings()
    )


def _threshold(level: float, trial: Trial, label: str | None = None) -> float:
    """Find the conformal threshold for all labels or for one, or raise Refusal."""
    views = []
    for evidence, answers in trial.views:  # The fairest comes last, and gives the message.
        assert isinstance(evidence, TextEvidence)
        true = _TrueLabels.of(evidence, answers)
        true = true if label is None else true.only(evidence, label)
        sampling = evidence.sampling(true.text)
        views.append((true.values(evidence, answers.probs, NEVER), true, sampling))

    def find(level: float, growth: float) -> float:
        return min(_lowest_threshold(*view, level, growth) for view in views)

    if (threshold := find(level, 1)) >= 0:
        return threshold * _SLACK
    what = "texts with a true label" if isinstance(evidence, LabelSetEvidence) else "texts"
    what = what if label is None else f"texts labelled {label!r}"
    first_rows = np.unique(true.text, return_index=True)[1]
    fewest = round(min(counting.share.sum() for counting in sampling.take(first_rows).countings()))
    if fewest < needed_for_coverage(level):
        cause = shortage(fewest, needed_for_coverage(level), what, f"coverage={level}")
    else:
        lacking = np.average(true.label < 0, weights=sampling.weight)
        cause = (
            f"No label set can keep coverage={level}: {lacking:.1%} of the texts have a label that "
            "the model lacks. Train it on those labels too, or ask for less."
        )
    raise Refusal.after_search(cause, level, trial.n_labelled, lambda *at: find(*at) >= 0)


def _at_worst(level: float, trial: Trial, risk: float, label: str | None = None) -> float:
    """Return the coverage that an unlucky sample of this size delivers, with probability `risk`."""
    evidence = trial.evidence
    assert isinstance(evidence, TextEvidence)
    true = _TrueLabels.of(evidence, trial.fairest)
    text = (true if label is None else true.only(evidence, label)).text
    weight = evidence.weight[text[np.unique(evidence.group[text], return_index=True)[1]]]
    size = weight.sum() / weight.max()
    sampling = evidence.sampling(text)
    if (
        any(counting.by_customer for counting in sampling.countings())
        or evidence.docs.in_period.any()
    ):
        rates = precisions(np.ones(len(text)), evidence.right[text], sampling)
        size = min(size, *(each.size[-1] / each.design_effect[-1] for each in rates))
    return unlucky_coverage(max(round(size), 1), level, risk)


@saved_as("coverage")
@dataclass(frozen=True)
class Coverage(Promise):
    name = "coverage"
    title = "Set coverage"
    serves = (ClassPredictions,)
    served_by = "classifiers"

    level: Level
    thresholds: NDArray  # for each label, the lowest probability at which it is in the set
    empty_abstains: bool = False  # where one label is true, a text that fits none is not answered
    at_worst: Level | None = None  # what an unlucky sample delivers
    uses_data_names: bool = False  # Formats 1 and 2 saved each level under the model's label.

    @property
    def floor(self) -> Level:
        """The coverage of an unlucky sample. `level` is an average, which half of samples miss."""
        return self.level if self.at_worst is None else self.at_worst

    @classmethod
    def fit(cls, level: Level, trial: Trial) -> "Coverage":
        names = trial.evidence.names
        one_label = not isinstance(trial.evidence, LabelSetEvidence)
        if not isinstance(level, Mapping):
            thresholds = np.full(len(names), _threshold(level, trial))
            at_worst = _at_worst(level, trial, trial.risk)
            return cls(level, thresholds, one_label, at_worst, uses_data_names=True)
        require_known(cls.name, level, set(names))
        present = [name for name in dict.fromkeys(names) if name in trial.evidence.in_data]
        if not level.keys() >= set(present):
            raise CalibrationError(
                f"coverage by label needs a level for each of {sorted(present)}: got "
                f"{sorted(level)}."
            )
        found = {name: _threshold(level[name], trial, name) for name in present}
        # A label that the data lacks can never be ruled out, so its threshold is 0.
        thresholds = np.array([found.get(name, 0.0) for name in names])
        risk = trial.risk / len(present)
        each_at_worst = {name: _at_worst(level[name], trial, risk, name) for name in present}
        return cls(
            dict(level), thresholds, one_label, {**level, **each_at_worst}, uses_data_names=True
        )

    def with_data_names(self, label_map: Mapping[str, str]) -> "Coverage":
        """Rename the levels of a saved promise that has them under the model's labels.

        The thresholds stay as they are. Labels that share a name keep the lowest of their levels.
        """

        def renamed(level: Any) -> Any:
            if not isinstance(level, Mapping):
                return level
            lowest: dict[str, float] = {}
            for label, value in level.items():
                name = label_map.get(label, label)
                lowest[name] = min(value, lowest.get(name, 1.0))
            return lowest

        return replace(
            self, level=renamed(self.level), at_worst=renamed(self.at_worst), uses_data_names=True
        )

    def apply(self, predictions: Predictions, answers: Answers) -> Answers:
        assert answers.probs is not None
        label_set = answers.probs >= self.thresholds
        if self.empty_abstains:
            answers = answers.withholding(label_set.sum(axis=1) == 0)
        return replace(answers, label_set=label_set)

    def tally(self, evidence: TextEvidence, answers: Answers, label: str | None) -> Tally:
        true = _TrueLabels.of(evidence, answers)
        if label is not None:
            true = true.only(evidence, label)
        held = true.values(evidence, answers.label_set, 0) * true.part
        texts, index = np.unique(true.text, return_inverse=True)
        return Tally(texts, np.bincount(index, held))

    def _details(self, evidence: TextEvidence, answers: Answers) -> dict[str, Any]:
        assert answers.label_set is not None
        rows = evidence.under_promise(answers)
        sizes = answers.label_set[rows].sum(axis=1)
        size = float(np.average(sizes, weights=evidence.weight[rows])) if rows.any() else None
        return {"mean_set_size": size}

    def figures(self, trial: Trial) -> dict[str, Any]:
        evidence = trial.evidence
        assert isinstance(evidence, TextEvidence)
        figures = self._details(evidence, trial.fairest)
        if not isinstance(self.level, Mapping):
            figures["coverage_at_worst"] = self.at_worst
        return figures

    @classmethod
    def describe(cls, summary: Mapping[str, Any]) -> str:
        level, size = summary["coverage"], f"A set has {summary['mean_set_size']:.2f} labels"
        if isinstance(level, Mapping):
            return f"Label sets hold each label as often as asked, on average. {size} on average."
        luck = ""
        if (worst := summary.get("coverage_at_worst")) is not None:
            luck = f" (or {worst:.1%}, if these examples were an unlucky sample)"
        return (
            f"Label sets hold the true label {share(level)} of the time on average{luck}. "
            f"{size} on average."
        )
