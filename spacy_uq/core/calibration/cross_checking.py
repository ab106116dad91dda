"""Check promises by cross-validation, when there are no rows but those they were made on."""

from dataclasses import replace

import numpy as np

from ..evidence import Evidence
from ..predictions import Answers, ClassPredictions
from ..promises.protocol import Promise, Trial
from ..promises.refusal import Refusal
from .fitted import Calibration
from .fitting import by_folds, cross_fitted
from .novelty import Novelty
from .periods import with_period

_FOLDS, _FOLDS_TO_REDACT = 10, 3  # Each fold fits a redactor anew, which is slow.
_HIGHER_RISKS = (0.15, 0.2, 0.3, 0.5)


def _made_again(promise: Promise, trial: Trial) -> Promise | None:
    """Fit `promise` again on part of the rows. Return None if no risk is high enough.

    If a fold is refused the promise, retry at a higher risk. Skipping that fold would bias the
    estimate, because whether a fold is refused depends on where the mistakes fell.
    """
    for risk in (trial.risk, *(risk for risk in _HIGHER_RISKS if risk > trial.risk)):
        try:
            return promise.fit(promise.level, replace(trial, risk=risk, fewest_docs=1))
        except Refusal:
            continue
    return None


def _before_promises(calibration: Calibration, evidence: Evidence) -> Answers:
    calibrator, predictions = calibration.calibrator, evidence.predictions
    plain = (
        cross_fitted(type(calibrator), evidence)
        if calibrator.flexible
        else calibrator.apply(predictions)
    )
    if calibration.novelty is None:
        return plain
    # The calibration's novelty was fitted on these texts, so they would look less strange to it
    # than new texts do. Score each text with itself left out, as the calibration did.
    assert isinstance(predictions, ClassPredictions)
    bank = calibration.novelty.bank
    _, novelty, _ = Novelty.fit(predictions, bank if bank.is_of_reference else None)
    return plain.with_novelty(novelty, calibration.max_novelty)


def under_saved_thresholds(calibration: Calibration, evidence: Evidence) -> Answers:
    """Answer each row under the saved rules, which were set on all of `evidence`.

    These answers show how much the saved model answers, but they overstate how often it is right.
    """
    answers = _before_promises(calibration, evidence)
    for promise in calibration.promises.values():
        answers = promise.apply(evidence.predictions, answers)
    return answers


def cross_checked(
    calibration: Calibration, evidence: Evidence, risk: float, recurring: Evidence | None = None
) -> Answers:
    """Answer each row under rules that were set on the other folds of `evidence`."""
    evidence = with_period(evidence)
    calibrator, predictions = calibration.calibrator, evidence.predictions
    plain, again = _before_promises(calibration, evidence), None
    if recurring is not None:
        recurring, known = replace(recurring, docs=evidence.docs), recurring.predictions
        again = recurring, calibration.with_novelty(known, calibrator.apply(known))

    def answers_for(held: np.ndarray) -> Answers:
        trial = Trial(evidence.of_docs(~held), (plain.of_docs(~held),), risk)
        if again is not None:
            other = Trial(again[0].of_docs(~held), (again[1].of_docs(~held),), risk)
            trial = replace(trial, recurring=other)
        answers = plain.of_docs(held)
        for made in calibration.promises.values():
            # No rule could be fitted for this fold, so its rows are left out of the check.
            if (promise := _made_again(made, trial)) is None:
                promise, answers = made, replace(answers, calibrated=np.zeros(len(answers), bool))
            answers, trial = promise.apply(predictions.of_docs(held), answers), trial.after(promise)
        return answers

    n_folds = _FOLDS_TO_REDACT if calibration.detail.words else _FOLDS
    return by_folds(evidence, n_folds, answers_for)
