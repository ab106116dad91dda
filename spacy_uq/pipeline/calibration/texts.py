"""Calibrating a classifier."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Doc

from ...stats import calibrators, conformal
from ...stats.calibrators import cross_fit, fit_logistic, logistic, logit
from .request import MIN_PREDICTIONS, CalibrationError, Fit, Request, Summary, require

_MIN_POSITIVES = 10  # to move a label's decision threshold from one half


class TextEvidence(NamedTuple):
    """Each (texts, labels)."""

    probs: NDArray
    truth: NDArray
    known: NDArray


class Verdicts(NamedTuple):
    probs: NDArray
    confidence: NDArray
    chosen: NDArray | None  # for multi-label, (texts, labels)
    calibrated: NDArray


def text_evidence(
    probs: NDArray, references: Sequence[Doc], names: Sequence[str], exclusive: bool
) -> TextEvidence:
    """`names` is what the data calls each of the model's labels."""
    values = np.array([[doc.cats.get(name) for name in names] for doc in references], dtype=float)
    known = ~np.isnan(values)
    if exclusive:
        for doc in references:
            if len(true := [label for label, value in doc.cats.items() if value >= 0.5]) > 1:
                raise CalibrationError(
                    f"It takes one label a text, but {doc.text[:40]!r} has {true}."
                )
        # A true label that the model lacks still makes its answer wrong.
        known[:] = [[any(value >= 0.5 for value in doc.cats.values())] for doc in references]
    return TextEvidence(probs, values >= 0.5, known)


def uncalibrated(probs: NDArray, exclusive: bool) -> Verdicts:
    no = np.zeros(len(probs), dtype=bool)
    if exclusive:
        return Verdicts(probs, probs.max(axis=1), None, no)
    return Verdicts(probs, np.maximum(probs, 1 - probs).prod(axis=1), probs >= 0.5, no)


def apply(fit: Fit, probs: NDArray) -> Verdicts:
    if "temperature" in fit:
        top = probs.argmax(axis=1)
        calibrated = fit["covered"][top]
        probs = np.where(
            calibrated[:, None], calibrators.tempered(probs, fit["temperature"]), probs
        )
        # Labels that share a name in the data are right together.
        confidence = (probs * (fit["same"] == fit["same"][top, None])).sum(axis=1)
        return Verdicts(probs, np.minimum(confidence, 1), None, calibrated)
    probs, chosen, product = _per_label(fit, probs)
    # The other labels count as they stand, and a text that gets one is outside the promise.
    others = ~fit["covered"]
    confidence = logistic(logit(product)[:, None], fit["whole_set"])
    confidence *= np.maximum(probs, 1 - probs)[:, others].prod(axis=1)
    return Verdicts(probs, confidence, chosen, chosen[:, others].sum(axis=1) == 0)


def _per_label(fit: Fit, raw: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Probabilities, decisions, and the chance of all decisions being right if independent."""
    fitted = calibrators.sigmoid(logit(raw) * fit["weights"][:, 0] + fit["weights"][:, 1])
    probs = np.where(fit["covered"], fitted, raw)
    chosen = probs >= fit["decide_above"]
    return probs, chosen, np.where(chosen, probs, 1 - probs)[:, fit["covered"]].prod(axis=1)


def _correct(verdicts: Verdicts, evidence: TextEvidence) -> NDArray:
    if verdicts.chosen is None:
        return evidence.truth[np.arange(len(evidence.probs)), evidence.probs.argmax(axis=1)]
    return ((verdicts.chosen == evidence.truth) | ~evidence.known).all(axis=1)


def _fit_scores(base: Fit, evidence: TextEvidence, exclusive: bool) -> Fit:
    probs, truth, known = evidence
    if exclusive:
        return base | {"temperature": calibrators.fit_temperature(probs, truth)}
    weights, decide_above = [], []
    for odds, true, rows in zip(logit(probs).T[:, :, None], truth.T, known.T, strict=True):
        weights.append(fit_logistic(odds[rows], true[rows]))
        fitted, enough = logistic(odds[rows], weights[-1]), true.sum() >= _MIN_POSITIVES
        decide_above.append(calibrators.best_f1_threshold(fitted, true[rows]) if enough else 0.5)
    fit = base | {"weights": np.array(weights), "decide_above": np.array(decide_above)}
    _, chosen, product = _per_label(fit, probs)
    whole = _fully_known(fit, known)
    return fit | {
        "whole_set": fit_logistic(
            logit(product[whole])[:, None], ((chosen == truth) | ~known).all(axis=1)[whole]
        )
    }


def _fully_known(fit: Fit, known: NDArray) -> NDArray:
    """A label set can be judged only if every label that the data covers is annotated."""
    return np.asarray(known[:, fit["covered"]].all(axis=1))


def _take(evidence: TextEvidence, rows: NDArray) -> TextEvidence:
    return TextEvidence(*(values[rows] for values in evidence))


def fit_texts(
    evidence: TextEvidence,
    labels: Sequence[str],
    covered: NDArray,
    request: Request,
    exclusive: bool,
) -> tuple[Fit, Summary]:
    annotated = np.asarray(evidence.known.any(axis=1))
    usable = annotated & covered[evidence.probs.argmax(axis=1)] if exclusive else annotated
    evidence = _take(evidence, usable)
    base = {"covered": covered, "same": np.unique(request.in_data(labels), return_inverse=True)[1]}
    judged = _fully_known(base, evidence.known)
    if not exclusive:
        judged &= (evidence.probs[:, ~covered] < 0.5).all(axis=1)
    require(int(judged.sum()), MIN_PREDICTIONS, "fully annotated texts", "Calibration")

    def held_out(fit_rows: NDArray, rows: NDArray) -> NDArray:
        fit = _fit_scores(base, _take(evidence, fit_rows), exclusive)
        verdicts = apply(fit, evidence.probs[rows])
        return np.column_stack(
            [verdicts.confidence, _correct(verdicts, _take(evidence, rows)), verdicts.probs]
        )

    crossed = cross_fit(np.arange(len(judged)), held_out)
    confidence, correct, probs = crossed[judged, 0], crossed[judged, 1] > 0, crossed[:, 2:]
    raw = uncalibrated(evidence.probs, exclusive)
    summary = Summary.of(
        "texts", raw.confidence[judged], confidence, correct, _correct(raw, evidence)[judged]
    )
    summary["unjudged"] = int(annotated.sum() - judged.sum())
    fit = _fit_scores(base, evidence, exclusive)
    fit["answer_above"] = request.promise_precision(confidence, correct, None, summary)
    fit["in_set_above"] = None
    if request.coverage is not None:
        if isinstance(request.coverage, Mapping):
            above = _class_thresholds(probs, evidence.truth, labels, covered, request.coverage)
        else:
            above = np.full(
                len(labels), _set_threshold(probs, evidence.truth, request.coverage, exclusive)
            )
        fit["in_set_above"] = above
        level = (
            dict(request.coverage) if isinstance(request.coverage, Mapping) else request.coverage
        )
        summary.update(coverage=level, mean_set_size=float((probs >= above).sum(axis=1).mean()))
    return fit, summary


def _set_threshold(probs: NDArray, truth: NDArray, coverage: float, exclusive: bool) -> float:
    needed, has_label = conformal.needed_for_coverage(coverage), truth.any(axis=1)
    if not exclusive:
        require(int(has_label.sum()), needed, "texts with a true label", f"coverage={coverage}")
        return conformal.risk_control_threshold(probs[has_label], truth[has_label], coverage)
    require(len(probs), needed, "texts", f"coverage={coverage}")
    threshold = conformal.conformal_threshold(np.where(truth, probs, -1).max(axis=1), coverage)
    if threshold < 0:
        raise CalibrationError(
            f"No label set can keep coverage={coverage}: {1 - has_label.mean():.1%} of the texts "
            "have a label that the model lacks."
        )
    return threshold


def _class_thresholds(
    probs: NDArray,
    truth: NDArray,
    labels: Sequence[str],
    covered: NDArray,
    coverage: Mapping[str, float],
) -> NDArray:
    wanted = {label for label, is_covered in zip(labels, covered, strict=True) if is_covered}
    if not wanted <= coverage.keys() <= set(labels):
        raise CalibrationError(
            f"coverage per class needs a level for each of {sorted(wanted)} and for no other "
            f"label: got {sorted(coverage)}."
        )
    thresholds = np.zeros(len(labels))  # a label that the data lacks can never be ruled out
    for i in np.flatnonzero(covered).tolist():
        scores, level = probs[truth[:, i], i], coverage[labels[i]]
        needed = conformal.needed_for_coverage(level)
        require(len(scores), needed, f"texts labelled {labels[i]!r}", f"coverage={level}")
        thresholds[i] = conformal.conformal_threshold(scores, level)
    return thresholds
