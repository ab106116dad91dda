"""Saying no to a promise, with what can be had instead and what the asked one would take."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ..words import share

MIN_DOCS = 50  # for a promise pooled over Docs: fewer may well lack the rare Doc that goes wrong
_LEVELS = [n / 100 for n in range(1, 100)] + [0.995, 0.998, 0.999]
_GROWTHS = [1.1**n for n in range(1, 73)]  # up to about a thousand times the labels


class CalibrationError(ValueError):
    """The examples cannot support what was asked. The pipeline has not been changed."""


def require(found: int, needed: int, what: str, purpose: str) -> None:
    if found < needed:
        raise CalibrationError(shortage(found, needed, what, purpose))


def shortage(found: int, needed: int, what: str, purpose: str) -> str:
    return f"{purpose} needs at least {needed} {what}, and there are {found}."


@dataclass
class Refusal(Exception):
    cause: str
    # The highest level that this evidence can carry; or that of each label that was refused.
    attainable: float | Mapping[str, Any] | None
    more_labels: int | None  # texts; None if more would not help
    counts_on_learning: bool = False
    is_complete: bool = False  # the cause says what to do, too

    @classmethod
    def of_labels(cls, refused: Mapping[str, "Refusal"]) -> "Refusal":
        cause = " ".join(f"For {label!r}: {refusal}" for label, refusal in refused.items())
        more = [refusal.more_labels or 0 for refusal in refused.values()]
        attainable = {label: refusal.attainable for label, refusal in refused.items()}
        return cls(cause, attainable, max(more) if all(more) else None, is_complete=True)

    @classmethod
    def after_search(
        cls, cause: str, level: float, n_texts: int, holds: Callable[[float, float], bool]
    ) -> "Refusal":
        """`holds(level, growth)` says whether `growth` times this evidence could carry `level`."""
        lower = [each for each in _LEVELS if each < level]
        passing = bisect_left(lower, True, key=lambda each: not holds(each, 1))
        attainable = lower[passing - 1] if passing else None
        at = bisect_left(_GROWTHS, True, key=lambda growth: holds(level, growth))
        more = _rounded_up((_GROWTHS[at] - 1) * n_texts) if at < len(_GROWTHS) else None
        return cls(cause, attainable, more)

    def __str__(self) -> str:
        if self.is_complete:
            return self.cause
        instead = "No lower level can be promised either."
        if isinstance(self.attainable, float):
            instead = f"These examples can support {share(self.attainable)} ({self.attainable})."
        remedy = "More labels would not help: that level takes a better model."
        if self.more_labels is not None:
            does = (
                "goes on learning as it has" if self.counts_on_learning else "does as well on those"
            )
            remedy = (
                f"The level asked for would take about {self.more_labels:,} more labelled texts, "
                f"if the model {does}."
            )
        return f"{self.cause} {instead} {remedy}"

    @property
    def figures(self) -> dict[str, Any]:
        return {"attainable": self.attainable, "more_labels": self.more_labels, "why": str(self)}


def _rounded_up(count: float) -> int:
    """To two figures, since it is an estimate."""
    step = 10 ** max(len(str(math.ceil(count))) - 2, 0)
    return math.ceil(count / step) * step
