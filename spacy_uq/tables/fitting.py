"""Fitting a calibration on a table of scores. This works on arrays alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.calibration.calibrators import ScoreCurve
from ..core.calibration.drift import DriftBaseline
from ..core.calibration.fitted import Calibration
from ..core.calibration.fitting import MIN_PREDICTIONS, cross_fitted, fit_calibration
from ..core.calibration.request import Request
from ..core.calibration.summary import Summary
from ..core.copies import copy_groups
from ..core.evidence import Docs, Evidence, customer_numbers
from ..core.predictions import ScoredAnswers
from ..core.promises.refusal import CalibrationError, require
from ..stats.metrics import calibration_error
from .table import ScoreTable, TableForm, evidence_of

Gold = Sequence[Sequence[str]]  # Each row's true labels.


def about_rows(count: int, texts: Sequence[str] | None, customers: Sequence[Any] | None) -> Docs:
    """Group the rows by near-copies and by customer. A row with no text is a copy of no other."""
    about = Docs.distinct(count)
    if texts is not None:
        has_text = np.array([bool(text.strip()) for text in texts])
        about = replace(about, group=np.where(has_text, copy_groups(texts), about.group))
    return about if customers is None else replace(about, customer=customer_numbers(customers))


def _without_free_text(calibration: Calibration) -> Calibration:
    """Forget the labels if they are free-text answers, which may be private.

    Such answers are judged by their scores alone, so the labels serve only to test for drift in
    how often each is given. A promise by label needs them, and so keeps them.
    """
    calibrator = calibration.calibrator
    is_free_text = isinstance(calibrator, ScoreCurve) and calibrator.n_labels is None
    if not is_free_text or any(isinstance(x.level, Mapping) for x in calibration.promises.values()):
        return calibration
    drift = DriftBaseline({"score": calibration.drift.signals["score"]})
    return replace(calibration, labels=[], covered=calibration.covered[:0], drift=drift)


def fit_scores(
    table: ScoreTable, gold: Gold, about: Docs, request: Request
) -> tuple[Calibration, TableForm, Evidence]:
    """Fit the promises that are asked for. Raises CalibrationError if one is refused."""
    require(len(gold), MIN_PREDICTIONS, "labelled rows", "Calibration")
    form = TableForm.of(table, gold)
    # A true label that the model never gave in these rows may still be one that it can give.
    known = {label for labels in gold for label in labels}.difference(request.label_map.values())
    predictions = form.predictions(table, sorted(known))
    if isinstance(predictions, ScoredAnswers) and "coverage" in request.levels:
        raise ValueError("coverage needs a score for each label, and a row has only one score.")
    request.check_tasks([predictions.task])
    request.check_labels(predictions.labels)
    evidence = evidence_of(table, predictions, gold, about, request.label_map)
    calibration = fit_calibration(evidence, request)
    if refusals := " ".join(Summary(calibration.summary).refusals()):
        raise CalibrationError(f"Cannot calibrate these scores. {refusals}")
    scale = "one score" if form.scale is None else form.scale.kind
    summary = {**calibration.summary, "skipped": 0, "lost_promises": {}, "scale": scale}
    if isinstance(calibration.calibrator, ScoreCurve):  # A curve fits its own rows too well.
        summary["ece"] = calibration_error(
            cross_fitted(ScoreCurve, evidence).confidence, evidence.right
        )
    return replace(_without_free_text(calibration), summary=summary), form, evidence
