"""Fitting other levels on the evidence that was saved with a calibration."""

from dataclasses import replace

from ..promises.refusal import CalibrationError
from .fitted import Calibration
from .fitting import fit_calibration
from .request import Request


def refitted(earlier: Calibration, asked: Request) -> Calibration:
    """Fit the calibration that the same evidence would have given, had `asked` been asked.

    The promises that were made, `max_novelty` and `audit` stay as they are unless they are asked
    for. The summary lists any promise that is refused.
    """
    saved = earlier.saved_evidence
    assert saved is not None
    levels = {**{name: each.level for name, each in earlier.promises.items()}, **asked.levels}
    if promise := saved.lacks(levels):
        raise CalibrationError(
            f"The saved evidence cannot support a promise of {promise}, which needs more of each "
            "text than was saved. Give a labelled file that did not train the model, or train "
            f"again with --{promise}."
        )
    request = replace(
        asked,
        levels=levels,
        label_map=earlier.label_map,
        max_novelty=asked.max_novelty or earlier.max_novelty,
        audit=earlier.summary.get("audit") if asked.audit is None else asked.audit,
        learning=saved.learning,
        is_watched=saved.is_watched,
        labels_per_example=saved.labels_per_example,
    )
    bank = None if earlier.novelty is None else earlier.novelty.bank
    fitted = fit_calibration(saved.evidence, request, bank, saved.recurring)
    # Keep the calibrator and the drift baseline. They do not depend on the levels, and were fitted
    # with tokens and vectors that were not saved.
    return replace(
        fitted,
        calibrator=earlier.calibrator,
        drift=earlier.drift,
        saved_evidence=replace(saved, risk=request.risk),
        summary={**fitted.summary, "skipped": earlier.summary.get("skipped", 0)},
    )
