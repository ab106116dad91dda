"""The errors of a command that has done its work, and found that a check does not pass."""

from collections.abc import Sequence
from typing import Any

Figures = dict[str, dict[str, Any]]  # The figures of each component, by its name.


class FailedCheck(Exception):
    """Raised under `strict=True`, once the files are written. It has the `figures`."""

    def __init__(self, message: str, figures: Figures | None = None) -> None:
        super().__init__(message)
        self.figures = figures or {}


class BrokenPromise(FailedCheck):
    """The texts show that a promise does not hold."""


class ReviewsDue(FailedCheck, ValueError):
    """No promise can be checked, because frequent texts await a review."""


def require_kept(figures: Figures, withdrawn: Sequence[str] = ()) -> None:
    """Raise if a promise is broken or withdrawn, or if these texts can test no promise."""
    verdicts = {
        f"{component}'s {name}": promise["verdict"]
        for component, each in figures.items()
        for name, promise in each["promises"].items()
    }
    if broken := [promise for promise, verdict in verdicts.items() if verdict == "broken"]:
        raise BrokenPromise(f"Broken on these texts: {', '.join(broken)}.", figures)
    if gone := [*withdrawn, *(x for x, verdict in verdicts.items() if verdict == "withdrawn")]:
        raise ValueError(
            f"--strict cannot pass, since these are withdrawn: {', '.join(gone)}. Calibrate the "
            "pipeline again."
        )
    if not any(verdicts.values()):
        raise ValueError(
            "--strict has nothing to check: no promise could be measured on these texts."
        )
    if any(each["calibrated_on"] for each in figures.values()):
        raise ValueError(
            "--strict cannot pass on the texts that the model was calibrated on. Evaluate it on "
            "other texts."
        )
