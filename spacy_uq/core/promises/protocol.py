"""What every promise provides, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple

from numpy.typing import NDArray

from ...stats.rates import Estimate, estimate
from ..evidence import Evidence
from ..predictions import Answers, Detail, Predictions
from .refusal import MIN_DOCS

Level = float | Mapping[str, float]  # one for all, or one for each label
Verdict = Literal["kept", "within noise", "broken", "withdrawn"]
_WORST_FIRST: tuple[Verdict, ...] = ("broken", "within noise", "kept")
_INTERVAL_ERROR = 0.05


@dataclass(frozen=True)
class Trial:
    """The evidence that a promise is to be made on, and the calibrator's answers for it."""

    evidence: Evidence
    # The saved calibrator's answers come last. Before them come cross-fitted ones, if it is
    # flexible. A promise must hold for each: the saved one may flatter these rows, and
    # cross-fitting splits up ties that in use are answered together.
    answers: tuple[Answers, ...]
    risk: float
    learning: float = 0.0  # see `Request`
    # The same rows, as a model that knows their copies predicts them. Texts may recur in use.
    recurring: "Trial | None" = None
    # The Docs that a promise about entities or tags needs. A fold that only checks one needs fewer.
    fewest_docs: int = MIN_DOCS
    labels_per_example: float = 1.0  # see `Request`

    @property
    def n_labelled(self) -> float:
        """How many different texts were labelled to get this evidence."""
        return len(set(self.evidence.docs.group.tolist())) * self.labels_per_example

    @property
    def fairest(self) -> Answers:
        """The answers that best predict how new texts will fare: cross-fitted ones, if any."""
        return self.answers[0]

    @property
    def views(self) -> list[tuple[Evidence, Answers]]:
        """All the evidence and answers that a promise must hold for, with the fairest last."""
        own = [(self.evidence, answers) for answers in reversed(self.answers)]
        return own if self.recurring is None else self.recurring.views + own

    def after(self, promise: "Promise") -> "Trial":
        """Return this trial with `promise` applied to all its answers."""
        answers = tuple(promise.apply(self.evidence.predictions, each) for each in self.answers)
        recurring = self.recurring and self.recurring.after(promise)
        return replace(self, answers=answers, recurring=recurring)


class Tally(NamedTuple):
    """A row for each thing that a promise counts: an answer, a text or a true mention."""

    doc: NDArray
    credit: NDArray  # from 0 to 1: how far the promise was met there

    def estimate(self, evidence: Evidence, error: float = _INTERVAL_ERROR) -> Estimate | None:
        return estimate(self.credit, evidence.sampling(self.doc), error)


def verdict_on(promised: float, measured: Estimate | None) -> Verdict | None:
    if measured is None:
        return None
    if measured.value >= promised - 1e-12:
        return "kept"
    return "within noise" if measured.high >= promised else "broken"


@dataclass(frozen=True)
class Check:
    """How a promise did on new evidence."""

    promised: Level
    measured: Estimate | None  # None if no row fell under the promise
    verdict: Verdict | None
    details: Mapping[str, Any] = field(default_factory=dict)  # in JSON's types

    @classmethod
    def of(cls, promised: float, measured: Estimate | None, **details: Any) -> "Check":
        return cls(promised, measured, verdict_on(promised, measured), details)

    @property
    def figures(self) -> dict[str, Any]:
        values = self.measured or (None, None, None)
        return {
            "promised": self.promised,
            **dict(zip(("measured", "low", "high"), values, strict=True)),
            "verdict": self.verdict,
            **self.details,
        }


class Promise(ABC):
    """The rule that keeps a promise. A subclass is a frozen dataclass, marked `saved_as`."""

    name: ClassVar[str]  # Its keyword in `calibrate`, and its key in summaries.
    title: ClassVar[str]  # What it measures, as the heading of a table.
    serves: ClassVar[tuple[type[Predictions], ...]]  # The predictions that it can be made about.
    served_by: ClassVar[str]  # The models that give those predictions, in words.
    # Whether the data must name the labels as the model does.
    needs_shared_labels: ClassVar[bool] = True
    detail_to_fit: ClassVar[Detail] = Detail()  # What `fit` needs from the source.

    level: Level

    @property
    def floor(self) -> Level:
        """The level that holds except with probability `risk`. Monitoring alarms below it."""
        return self.level

    @property
    def detail(self) -> Detail:
        """What `apply` and `check` need from the source."""
        return Detail()

    @classmethod
    @abstractmethod
    def fit(cls, level: Level, trial: Trial) -> "Promise":
        """Fit the rule that keeps `level`. Raise `Refusal` if the evidence cannot support it."""

    @abstractmethod
    def apply(self, predictions: Any, answers: Answers) -> Answers:
        """Return `answers` with this promise's fields filled in."""

    @abstractmethod
    def tally(self, evidence: Any, answers: Answers, label: str | None) -> Tally:
        """Count how far each item met the promise, overall or for one `label`."""

    def check(self, evidence: Any, answers: Answers) -> Check:
        """Measure the promise on new evidence. `answers` must have been through `apply`.

        A promise with a level for each label gets the worst of its labels' verdicts.
        """
        overall = self._measure(evidence, answers, None, _INTERVAL_ERROR)
        details = self._details(evidence, answers)
        if not isinstance(self.level, Mapping):
            return Check.of(self.level, overall, **details)
        # Among many labels some fall short by chance, so each interval is wider (Bonferroni).
        error = _INTERVAL_ERROR / len(self.level)
        checks = {
            label: Check.of(level, self._measure(evidence, answers, label, error))
            for label, level in self.level.items()
        }
        verdicts = {check.verdict for check in checks.values()}
        worst = next((verdict for verdict in _WORST_FIRST if verdict in verdicts), None)
        per_label = {label: check.figures for label, check in checks.items()}
        return Check(self.level, overall, worst, {**details, "per_label": per_label})

    def _measure(
        self, evidence: Any, answers: Answers, label: str | None, error: float
    ) -> Estimate | None:
        """Estimate the promised share, with an interval that misses with probability `error`."""
        return self.tally(evidence, answers, label).estimate(evidence, error)

    def _details(self, evidence: Any, answers: Answers) -> dict[str, Any]:
        """Return any other figures for `check` to report, such as what the promise costs."""
        return {}

    @abstractmethod
    def figures(self, trial: Trial) -> dict[str, Any]:
        """Return this promise's entries for the summary. It has been applied to `trial`."""

    @classmethod
    @abstractmethod
    def describe(cls, summary: Mapping[str, Any]) -> str:
        """Describe the promise and its cost, for a reader who is not a statistician."""
