"""From evidence and a request to a calibration."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...stats.conformal import needed_for_coverage
from ...stats.metrics import calibration_error
from ...stats.rates import NO_CUSTOMER
from ..audits.draw import Audit
from ..evidence import LEFT_BLANK, Evidence, SpanEvidence, joined_evidence
from ..predictions import Answers, ClassPredictions, Predictions
from ..promises import PROMISES, LabelPrecision
from ..promises.protocol import Trial
from ..promises.refusal import CalibrationError, Refusal, require
from ..rows import joined, rejoined
from .calibrators import Calibrator, calibrator_for
from .drift import DriftBaseline
from .fitted import Calibration, features_of
from .novelty import Bank, Novelty
from .periods import period_figures, with_period
from .request import Request
from .saved_evidence import SavedEvidence

MIN_PREDICTIONS = 10
_FOLDS = 5


def by_folds(
    evidence: Evidence, n_folds: int, answers_for: Callable[[NDArray], Answers]
) -> Answers:
    """Call `answers_for` with a mask of each fold's Docs, and join the results in row order.

    Copies of a text are always in the same fold.
    """
    fold = evidence.docs.folds(n_folds)
    masks = [fold == number for number in np.unique(fold)]
    answers = rejoined([answers_for(mask) for mask in masks], masks)
    # Rows are not always in the order of their Docs.
    in_row_order = np.argsort(np.argsort(evidence.doc, kind="stable"))
    failed_docs = evidence.predictions.uncalibrated().failed_docs
    return replace(answers.take(in_row_order), failed_docs=failed_docs)


def cross_fitted(kind: type[Calibrator], evidence: Evidence) -> Answers:
    """Answer each row with a calibrator that was fitted on the other folds."""

    def answers_for(held: NDArray) -> Answers:
        calibrator = kind.fit(evidence.of_docs(~held), evidence.covered)
        return replace(calibrator.apply(evidence.predictions.of_docs(held)), tokens=None)

    return by_folds(evidence, _FOLDS, answers_for)


def _require_for_novelty(evidence: Evidence, max_novelty: float) -> None:
    if features_of(evidence.predictions) is None:
        raise CalibrationError(
            "max_novelty needs a vector for each text, and these predictions have none. Leave out "
            "max_novelty."
        )
    if max_novelty < 1:
        found, needed = len(np.unique(evidence.docs.group)), needed_for_coverage(max_novelty)
        require(found, needed, "different texts", f"max_novelty={max_novelty}")


def _without_training_texts(evidence: Evidence) -> Evidence:
    seen = int(evidence.docs.trained_on.sum())
    fresh = evidence.of_docs(~evidence.docs.trained_on)
    if seen and len(fresh.docs) < MIN_PREDICTIONS:
        raise CalibrationError(
            f"The model was trained on {seen:,} of these {len(evidence.docs):,} texts, and is "
            f"overconfident on those. That leaves {len(fresh.docs)}, and calibration needs at "
            f"least {MIN_PREDICTIONS}. Use texts that the model has not seen."
        )
    return fresh


def _with_training_texts(trial: Trial, known: Evidence, known_answers: Answers) -> Trial:
    """Return a trial with this one's rows, and then the `known` ones that trained the model."""
    first_docs = [0, len(trial.evidence.docs)]
    answers = tuple(
        joined([replace(each, tokens=None), known_answers], first_docs) for each in trial.answers
    )
    return Trial(joined_evidence([trial.evidence, known]), answers, trial.risk)


def _require_shared_labels(evidence: Evidence) -> None:
    if evidence.in_data.isdisjoint(evidence.names):
        raise CalibrationError(
            f"None of the model's labels {sorted(evidence.predictions.labels)} is among the "
            f"examples' {sorted(evidence.in_data)}. Check that the examples are annotated. "
            "If only the names differ, pass label_map (--label-map)."
        )


def _calibrator_and_answers(evidence: Evidence) -> tuple[Calibrator, list[Answers]]:
    """Fit a calibrator, and return it with the answers that `Trial.answers` expects."""
    _require_shared_labels(evidence)
    kind = calibrator_for(evidence.predictions)
    calibrator = kind.fit(evidence, evidence.covered)
    views = [calibrator.apply(evidence.predictions)]
    judged = f"{evidence.predictions.unit} that the annotation can judge"
    require(int(evidence.under_promise(views[0]).sum()), MIN_PREDICTIONS, judged, "Calibration")
    if kind.flexible:
        views.insert(0, cross_fitted(kind, evidence))
        require(int(evidence.under_promise(views[0]).sum()), 1, judged, "Calibration")
    return calibrator, views


def _figures(trial: Trial, covered: NDArray) -> dict[str, Any]:
    evidence, answers = trial.evidence, trial.fairest
    predictions, rows = evidence.predictions, evidence.under_promise(answers)
    correct, weight = evidence.correct(answers)[rows], evidence.weight[rows]
    unknown = evidence.in_data.difference(evidence.names, [LEFT_BLANK])
    figures = {
        "examples": len(evidence.docs),
        "copies": len(evidence.docs) - len(np.unique(evidence.docs.group)),
        "groups": len(set(evidence.docs.customer.tolist()) - {NO_CUSTOMER}),
        "period": period_figures(evidence),
        "unit": predictions.unit,
        "predictions": int(rows.sum()),
        "unjudged": int((~rows).sum()),
        "accuracy": float(np.average(correct, weights=weight)) if rows.any() else None,
        "ece_before": calibration_error(predictions.confidence[rows], evidence.right[rows], weight),
        "ece": calibration_error(answers.confidence[rows], correct, weight),
        "uncalibrated_labels": [predictions.labels[i] for i in np.flatnonzero(~covered)],
        "unknown_labels": sorted(unknown),
    }
    if isinstance(evidence, SpanEvidence):
        figures["unknown_entities"] = sum(name in unknown for name in evidence.truths.name)
    return figures


def fit_calibration(
    evidence: Evidence,
    request: Request,
    bank: Bank | None = None,
    recurring: Evidence | None = None,
    novelty: Novelty | None = None,
) -> Calibration:
    """Fit a calibration, with each requested promise that the evidence can support.

    The summary lists the other promises under `refused`. Raises CalibrationError if there is too
    little evidence to calibrate at all.

    `bank` holds the known texts for novelty, which by default are the evidence's own. If `novelty`
    is given, it is used as it is. `recurring` has the same Docs as `evidence`, predicted by a model
    that was trained on their copies.
    """
    given = with_period(evidence)
    trained_on, evidence = int(given.docs.trained_on.sum()), _without_training_texts(given)
    predictions = evidence.predictions
    asked, uncalibrated = request.for_task(predictions.task), None
    try:
        covered, (calibrator, views) = evidence.covered, _calibrator_and_answers(evidence)
    except CalibrationError as error:
        if asked.needs_shared_labels:
            raise
        uncalibrated = Refusal(str(error), None, None, is_complete=True)
        # With no label covered, the confidences stay unchanged.
        covered = np.zeros_like(evidence.covered)
        calibrator = calibrator_for(predictions).fit(evidence, covered)
        views = [calibrator.apply(predictions)]

    profile = dict(evidence.docs.profile)
    if (max_novelty := asked.max_novelty) is not None:
        _require_for_novelty(evidence, max_novelty)
    if features_of(predictions) is not None:
        assert isinstance(predictions, ClassPredictions)
        if novelty is None:
            novelty, profile["novelty"], profile["distance"] = Novelty.fit(predictions, bank)
        else:
            profile["novelty"] = novelty.score(predictions)
        views = [answers.with_novelty(profile["novelty"], max_novelty) for answers in views]

    trial = Trial(evidence, tuple(views), request.risk_of_a_test, request.learning)
    trial = replace(trial, labels_per_example=request.labels_per_example)

    def answers_in_use(texts: Predictions) -> Answers:
        answers = calibrator.apply(texts)
        if novelty is None or features_of(texts) is None:
            return answers
        assert isinstance(texts, ClassPredictions)
        return answers.with_novelty(novelty.score(texts), max_novelty)

    if recurring is not None:
        recurring = replace(recurring, docs=given.docs)
        again = Trial(recurring, (answers_in_use(recurring.predictions),), trial.risk)
        trial = replace(trial, recurring=again)
    elif trained_on:
        # Stock phrases are both trained on and answered in use, so they cannot just be dropped.
        known = given.of_docs(given.docs.trained_on)
        again = _with_training_texts(trial, known, answers_in_use(known.predictions))
        trial = replace(trial, recurring=again)
    levels = asked.levels
    if request.adds_label_precision and (level := LabelPrecision.level_at_no_cost(trial)):
        levels = {LabelPrecision.name: level, **levels}
    promises, refused = {}, {}
    for name in filter(levels.__contains__, PROMISES):
        try:
            if uncalibrated and PROMISES[name].needs_shared_labels:
                raise uncalibrated
            promises[name] = PROMISES[name].fit(levels[name], trial)
        except Refusal as refusal:
            refused[name] = {"asked": levels[name], **refusal.figures}
        else:
            trial = trial.after(promises[name])
    summary = _figures(trial, covered) | {"trained_on": trained_on, "max_novelty": max_novelty}
    for name, promise in promises.items():
        summary |= {name: promise.level} | promise.figures(trial)
    if request.is_watched:
        summary |= {"risk": request.risk, "risk_of_each_look": trial.risk}
    audit = None
    if request.audit is not None:
        summary["audit"] = request.audit
    if request.audit:
        audit = Audit.of(float(request.audit), trial, promises, repr(request))
        summary["calibration"] = audit.name
    saved = SavedEvidence.of(given, request, bank, recurring) if request.saves_evidence else None
    return Calibration(
        labels=list(predictions.labels),
        label_map=dict(request.label_map),
        covered=covered,
        calibrator=calibrator,
        promises=promises,
        novelty=novelty,
        drift=DriftBaseline.of(profile),
        summary=summary | {"promises": list(promises), "refused": refused},
        max_novelty=max_novelty,
        audit=audit,
        saved_evidence=saved,
    )
