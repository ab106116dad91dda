"""What the caller asks of a calibration."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from ...stats.stopping import risk_of_each_look
from ..predictions import KINDS, ClassPredictions, Detail, Task
from ..promises import PROMISES
from ..promises.protocol import Level


def serves(promise: str, task: Task) -> bool:
    return issubclass(KINDS[task], PROMISES[promise].serves)


def has_novelty(task: Task) -> bool:
    return issubclass(KINDS[task], ClassPredictions)


def check_share(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise ValueError(f"{name} must lie between 0 and 1, such as 0.95: got {value}.")


@dataclass(frozen=True)
class Request:
    levels: Mapping[str, Level] = field(default_factory=dict)  # by the promise's name
    risk: float = 0.1
    label_map: Mapping[str, str] = field(default_factory=dict)
    max_novelty: float | None = None
    # If more labels would also train the model, its errors are expected to fall in proportion to
    # `labels ** -learning`.
    learning: float = 0.0
    # How many labelled texts it takes to get one example, if the others go to training.
    labels_per_example: float = field(default=1.0, repr=False, kw_only=True)
    audit: float | None = None  # the share of answered Docs to mark; 0 asks for none
    # Whether to add the highest promise of label precision that holds no label back.
    adds_label_precision: bool = field(default=False, repr=False)
    saves_evidence: bool = field(default=False, repr=False)  # See `saved_evidence.py`.
    # Whether whoever gave the labels could watch the promise grow, and so stop on a lucky sample.
    is_watched: bool = field(default=False, repr=False)

    @classmethod
    def of(
        cls,
        risk: float = 0.1,
        label_map: Mapping[str, str] | None = None,
        max_novelty: float | None = None,
        audit: float | None = None,
        **levels: Level | None,
    ) -> "Request":
        """Build a request from `calibrate`'s keywords. A level of None is not asked for."""
        asked = {name: level for name, level in levels.items() if level is not None}
        return cls(asked, risk, dict(label_map or {}), max_novelty, audit=audit)

    def __post_init__(self) -> None:
        check_share("risk", self.risk)
        if self.max_novelty not in (None, 1):  # 1 lets every text through
            check_share("max_novelty", self.max_novelty or 0)
        if self.audit is not None and not 0 <= self.audit <= 1:
            raise ValueError(f"audit must lie between 0 and 1, such as 0.05: got {self.audit}.")
        for name, level in self.levels.items():
            if isinstance(level, Mapping) and not level:
                raise ValueError(f"{name} has no label: give it one level, or one for each label.")
            for value in level.values() if isinstance(level, Mapping) else [level]:
                check_share(name, value)

    def check_tasks(self, tasks: Collection[Task]) -> None:
        if self.max_novelty is not None and not any(map(has_novelty, tasks)):
            raise ValueError(
                "max_novelty is a setting of classifiers, and this model's task is "
                f"{' and '.join(tasks)}. Leave it out."
            )
        for name in self.levels:
            if not any(serves(name, task) for task in tasks):
                raise ValueError(
                    f"{name} is a promise of {PROMISES[name].served_by}, and this model's task is "
                    f"{' and '.join(tasks)}. Leave it out."
                )

    def check_labels(self, labels: Collection[str]) -> None:
        if unknown := sorted(self.label_map.keys() - labels):
            raise ValueError(
                f"The label map renames {unknown}, which are not among the model's labels "
                f"{sorted(labels)}. In each pair, give the model's label first, and then the "
                "data's."
            )

    def for_task(self, task: Task) -> "Request":
        """Return this request without the promises that do not apply to `task`."""
        levels = {name: level for name, level in self.levels.items() if serves(name, task)}
        max_novelty = self.max_novelty if has_novelty(task) else None
        return replace(self, levels=levels, max_novelty=max_novelty)

    @property
    def risk_of_a_test(self) -> float:
        """The risk at which to test a promise, so that it fails with a chance of `risk` at most."""
        return risk_of_each_look(self.risk) if self.is_watched else self.risk

    @property
    def needs_shared_labels(self) -> bool:
        """Whether the data must use the model's labels. A promise to redact learns its own."""
        return all(PROMISES[name].needs_shared_labels for name in self.levels)

    @property
    def detail(self) -> Detail:
        """What the evidence must hold."""
        detail = Detail(signals=True)
        for name in self.levels:
            detail |= PROMISES[name].detail_to_fit
        return detail
