"""Recognising what `predict` wrote, so that a model's answers never count as true labels."""

from collections.abc import Collection, Sequence
from typing import Any

from ...core.predictions import REASONS
from ..rows import Record
from .annotation import parsed
from .served import CORRECTED, has_mark, has_review_columns, kept_columns, routing_columns, verdicts

_SCORES = {"uncertainty", "confidence", "abstain", "ents", "label_set", "novelty"}
_RESULTS = {*_SCORES, "candidates", "redactions", "components", "label_scores"}
_INPUT = "input"


def has_result_columns(names: Collection[str]) -> bool:
    """Whether these are the columns of our results, even if some have since been deleted."""
    found = _SCORES.intersection(names)
    return len(found) >= 3 or found == {"confidence", "abstain"} or has_review_columns(names)


def is_own_output(fields: dict[str, Any]) -> bool:
    """Whether a record holds a model's answers. They are no labels even if the mark is lost."""
    return has_mark(fields) or has_result_columns(fields)


def _predicted_label(fields: dict[str, Any]) -> str | None:
    """Return the key of a classifier's answer, if there is one.

    In a recogniser's output, a `label` that comes after `ents` is a column of the input.
    """
    names = list(fields)
    name = next((name for name in names if name in ("label", "labels")), None)
    if name is None or "ents" not in fields or fields.keys() & {"label_set", "novelty"}:
        return name
    return name if names.index(name) < names.index("ents") else None


def without_predictions(record: Record, asked_for: Collection[str]) -> Record:
    """Drop a model's answers from a record, and keep the text and the input's own columns.

    A column such as `input.label` gets its old name back, unless it is `asked_for` by the new one.
    """
    if not is_own_output(record.fields):
        return record
    ours = {*_RESULTS, _predicted_label(record.fields), *routing_columns(record.fields)}
    if "start_char" in str(record.fields.get("tags")):
        ours.add("tags")
    # In the output of an earlier release, a column with either of these names is the user's own.
    if record.fields.get("reason") in (None, "", *REASONS):
        ours.add("reason")
    if all(key in str(record.fields.get("explanation")) for key in ("threshold", "alternatives")):
        ours.add("explanation")
    if record.fields.get("stage") in ("fast", "strong"):
        ours |= {"stage", "failure"}
    fields: dict[str, Any] = {}
    for name, value in record.fields.items():
        old_name = name if name in asked_for else name.removeprefix(f"{_INPUT}.")
        if name == _INPUT and isinstance(value, dict):
            fields = value | fields
        elif name not in ours:
            fields[name if old_name in fields else old_name] = value
    # The input may have been an earlier run's output.
    return without_predictions(Record(record.place, fields), asked_for)


def as_reviewed(
    records: Sequence[Record], asked_for: Collection[str], known: Collection[str]
) -> list[Record]:
    """Replace each record's predictions by how it was routed, and by the reviewer's verdict."""
    answers = [x.fields.get(_predicted_label(x.fields) or "ents") for x in records]
    truths, found = verdicts(records, answers, known), []
    for i, record in enumerate(records):
        fields = without_predictions(record, asked_for).fields
        if is_own_output(record.fields):
            fields |= kept_columns(record) | ({CORRECTED: truths[i]} if truths else {})
        found.append(record._replace(fields=fields))
    return found


def as_weak_labels(records: Sequence[Record], known: Collection[str]) -> list[Record] | None:
    """Put each record's predictions under `label` and `ents`, unless a reviewer corrected them.

    Returns None if these are not our results, or if they hold no label and no entity.
    """
    if not all("text" in x.fields and is_own_output(x.fields) for x in records):
        return None
    keys = [_predicted_label(x.fields) for x in records]
    answers = [x.fields.get(key or "ents") for x, key in zip(records, keys, strict=True)]
    if not any(map(parsed, answers)):
        return None
    truths, found = verdicts(records, answers, known) or answers, []
    for record, key, answer, truth in zip(records, keys, answers, truths, strict=True):
        ours = {"label": None, "ents": record.fields.get("ents")}
        ours["label" if key else "ents"] = answer if truth is None else truth
        found.append(record._replace(fields=without_predictions(record, ()).fields | ours))
    return found
