"""An assessment's figures in words, the same for the terminal and for the page."""

from collections.abc import Mapping
from typing import Any

from ..core.promises import PROMISES
from ..core.words import noun, shares
from ..redaction.promise import cost_in_words

Figures = Mapping[str, Any]
GLOSSARY = (
    "Calibration error is the usual gap between a confidence and how often it proves right; 0 is "
    "best.",
    "Error AUROC is the chance that a mistake has a lower confidence than a right answer: 1 is "
    "perfect, and 0.5 is no better than guessing.",
)
_LABEL_HEADINGS = ["Label", "True", "Predicted", "Precision", "Recall", "F1"]
_ANSWER_HEADINGS = ["Answered", "Right when answered"]
_LABELS_LISTED = 6  # With more labels than this, only those whose promise is broken are listed.
_VERDICTS = {
    "kept": "Kept.",
    "within noise": "Within noise: it is below the promise, but chance can explain that.",
    "broken": "Broken: it falls short of the promise by more than chance can explain. Calibrate "
    "again, on a random sample of texts like these. Reviewers' corrections are not a random "
    "sample. To use them, calibrate with --audit, and have people check the audits too.",
}
_UNCONFIRMED = "Kept on these texts, but they are too few to rule out a shortfall on others."
_NO_TEST = "That is no test, because the promise was set on these very texts."


def percent(share: Any, digits: int = 1) -> str:
    """Format a share as a percentage. Only exactly 0 shows as 0%, and only exactly 1 as 100%."""
    if not isinstance(share, int | float):
        return "–" if share is None else "per label"
    step = 10**-digits / 100
    return f"{min(max(share, step), 1 - step) if 0 < share < 1 else share:.{digits}%}"


def _level(promised: Any) -> str:
    return shares(promised) if isinstance(promised, Mapping) else percent(promised)


def number(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")


def headline(figures: Figures) -> str:
    unit, promise = figures["unit"], figures["promises"].get("precision")
    what = "the entities that it finds" if unit == "entities" else unit
    if not figures["texts"]:
        return "The model has not been scored."
    if (hidden := figures["promises"].get("redact", {}).get("measured")) is not None:
        others = percent(figures["promises"]["redact"]["innocent_hidden"])
        return (
            f"The model hides {percent(hidden)} of the mentions, and {others} of the other words."
        )
    if not figures["predictions"]:
        return f"The model predicts no {unit} that these texts can judge."
    if promise is None and figures["task"] == "textcat_multilabel":
        right, found = percent(figures["precision"] or 0, 0), percent(figures["recall"] or 0, 0)
        return f"The model gives {found} of the true labels, and {right} of its labels are right."
    if promise is None:
        return f"The model answers all {unit}, at {percent(figures['accuracy'], 0)} precision."
    if promise["answered"] is None:
        return f"The model is right on {percent(figures['accuracy'], 0)} of {what}."
    if promise["measured"] is None:
        return (
            f"The model answers none of {what}: no answer both has a promised label and is "
            "confident enough."
        )
    answered, measured = percent(promise["answered"]), percent(promise["measured"])
    return f"The model answers {answered} of {what} at {measured} precision."


def remarks(figures: Figures) -> list[str]:
    found = []
    if "redact" in figures["promises"]:
        found.append(
            "Precision, recall and F1 measure the entities that the model finds, and not what it "
            "hides."
        )
    if promise := figures["promises"].get("precision"):
        found.append(
            f"It was calibrated to a precision of {_level(promise['promised'])} or more, and "
            "abstains on the rest, for a person to look at."
        )
        if isinstance(promise["promised"], Mapping):
            found.append(
                "Other labels have no promise, so their `abstain` is None. Check those answers too."
            )
    elif "label_precision" in figures["promises"]:
        found.append(
            "The promise covers each label that the model gives, and not a text's whole set of "
            "labels, so `abstain` is never False."
        )
    elif figures["calibrated"]:
        found.append("No precision is promised, so check its answers: `abstain` is never False.")
    else:
        found.append("It is not calibrated, so its confidence may be too high or too low.")
    if figures["texts"] and figures["unit"] == "entities":
        found.append(f"It finds {percent(figures['recall'], 0)} of the true entities.")
    if figures["texts"] and figures["predictions"] < 200:
        found.append(
            f"Only {figures['predictions']} {figures['unit']} were judged, so these figures are "
            "rough."
        )
    if labels := figures["unjudged_labels"]:
        found.append(
            f"Not judged, as the data has no example of these labels: {', '.join(labels)}."
        )
    return found


def drift_result(test: Figures) -> str:
    if test["drifted"]:
        return (
            f"Drift: these texts are unlike the calibration data (p = {test['p_value']:.1g}, most "
            f"of all in {test['signal']})."
        )
    return f"No drift from the calibration data was found (p = {test['p_value']:.2f})."


def drift(test: Figures | None) -> str:
    """Describe a test of drift, and say what to do if there is drift."""
    if test is None:
        return "Drift was not tested. The test needs a calibrated model and 20 new texts."
    if not test["drifted"]:
        return drift_result(test)
    return (
        f"{drift_result(test)} The promises may not hold. Calibrate again on a random sample of "
        "today's texts, and not on reviewers' corrections alone."
    )


def measures(figures: Figures) -> list[tuple[str, str]]:
    if figures["unit"] == "entities":
        names = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
    elif figures["task"] == "textcat_multilabel":
        names = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
        names |= {"macro_f1": "Macro-F1", "accuracy": "Whole sets right"}
    else:
        names = {"accuracy": "Accuracy", "macro_f1": "Macro-F1"}
    rows = [(title, percent(figures[key])) for key, title in names.items()]
    rows += [("Calibration error", number(figures["ece"]))]
    rows += [("Error AUROC", number(figures["error_auroc"]))]
    for name, promise in figures["promises"].items():
        title = f"{PROMISES[name].title} ({percent(promise['promised'])} promised)"
        rows.append((title, percent(promise["measured"])))
    return rows


def _measured(promise: Figures) -> str:
    low, high = percent(promise["low"]), percent(promise["high"])
    return f"{percent(promise['measured'])}, so between {low} and {high} on texts like these"


def _verdict(name: str, promise: Figures, calibrated_on: bool) -> str:
    if promise["verdict"] == "withdrawn":
        return f"Promised {name}: withdrawn, as the pipeline has changed. Calibrate it again."
    if promise["verdict"] is None:
        return f"Promised {name}: not measured, as none of these texts can test it."
    verdict, labels = _VERDICTS[promise["verdict"]], promise.get("per_label", {})
    measured = [(label, own) for label, own in labels.items() if own["verdict"]]
    checks = [own for _, own in measured] or [promise]
    if calibrated_on and promise["verdict"] != "broken":
        verdict, measured = _NO_TEST, []
    elif promise["verdict"] == "kept" and any(own["low"] < own["promised"] for own in checks):
        verdict = _UNCONFIRMED
    parts = [f"Promised {name}: {percent(promise['promised'])}."]
    parts += [f"Measured: {_measured(promise)} (a 95% interval). {verdict}"]
    parts += [
        f"{label}, {percent(own['promised'])} promised: {_measured(own)} ({own['verdict']})."
        for label, own in measured
        if own["verdict"] == "broken" or len(measured) <= _LABELS_LISTED
    ]
    return " ".join(filter(None, [*parts, cost_in_words(promise)]))


def verdicts(figures: Figures) -> dict[str, str]:
    return {
        name: _verdict(noun(name), promise, figures["calibrated_on"])
        for name, promise in figures["promises"].items()
    }


def _when_answered(row: Figures) -> str:
    if row["answered_precision"] is None:
        return "–"
    low, high = (percent(row[key], 0) for key in ("answered_low", "answered_high"))
    return f"{percent(row['answered_precision'])} ({low[:-1]}–{high})"


def label_table(figures: Figures) -> list[list[str]]:
    """Return a row of headings, and then a row for each label, with the lowest F1 first."""
    ranked = sorted(figures["per_label"].items(), key=lambda item: item[1]["f1"] or 0)
    table = [_LABEL_HEADINGS + _ANSWER_HEADINGS] + [
        [label, f"{row['true']:,}", f"{row['predicted']:,}"]
        + [percent(row[key]) for key in ("precision", "recall", "f1", "answered")]
        + [_when_answered(row)]
        for label, row in ranked
    ]
    if all(row["answered"] is None for _, row in ranked):
        return [cells[: len(_LABEL_HEADINGS)] for cells in table]
    return table
