"""Refusing a promise, with the level that is attainable and how many more labels it would take."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ..words import share

# A promise about tokens or entities needs this many Docs. A smaller sample could easily miss the
# rare Doc in which many go wrong.
MIN_DOCS = 50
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
    """Raised when the evidence cannot support a promise."""

    cause: str
    # The highest level that this evidence can carry; or that of each label that was refused.
    attainable: float | Mapping[str, Any] | None
    # How many more labelled texts it would take. None if more would not help.
    more_labels: int | None
    counts_on_learning: bool = False
    is_complete: bool = False  # If True, `cause` is the whole message, including the remedy.

    @classmethod
    def of_labels(cls, refused: Mapping[str, "Refusal"]) -> "Refusal":
        cause = " ".join(f"For {label!r}: {refusal}" for label, refusal in refused.items())
        more = [refusal.more_labels or 0 for refusal in refused.values()]
        attainable = {label: refusal.attainable for label, refusal in refused.items()}
        return cls(cause, attainable, max(more) if all(more) else None, is_complete=True)

    @classmethod
    def after_search(
        cls, cause: str, level: float, n_texts: float, holds: Callable[[float, float], bool]
    ) -> "Refusal":
        """Build a refusal by searching for an attainable level, and for a large enough sample.

        `holds(level, growth)` says whether `growth` times this much evidence could support `level`.
        """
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
            does = "does as well on them as on these"
            if self.counts_on_learning:
                does = "goes on learning as fast as it has so far"
            remedy = (
                f"The level asked for would take about {self.more_labels:,} more labelled texts, "
                f"drawn at random, if the model {does}."
            )
        return f"{self.cause} {instead} {remedy}"

    @property
    def figures(self) -> dict[str, Any]:
        return {"attainable": self.attainable, "more_labels": self.more_labels, "why": str(self)}


def _rounded_up(count: float) -> int:
    """Round up to two significant figures, since the count is only an estimate."""
    step = 10 ** max(len(str(math.ceil(count))) - 2, 0)
    return math.ceil(count / step) * step
