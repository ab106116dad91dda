"""Recognising what `predict` wrote, so that a model's answers are never taken for labels."""

from collections.abc import Collection, Sequence
from typing import Any

from ..rows import Record
from .served import AUDIT_COLUMNS, CORRECTED, is_audited_output, kept_columns, verdicts

_SCORES = {"uncertainty", "confidence", "abstain", "ents", "label_set", "novelty"}
_RESULTS = {*_SCORES, "candidates", "redactions", "components"}
_INPUT = "input"


def is_own_output(names: Collection[str]) -> bool:
    """Even after someone has deleted the columns that they had no use for."""
    found = _SCORES.intersection(names)
    return len(found) >= 3 or found == {"confidence", "abstain"} or is_audited_output(names)


def _predicted_label(fields: dict[str, Any]) -> str | None:
    """The key of a classifier's answer. After a recogniser's results, `label` is the input's."""
    names = list(fields)
    name = next((name for name in names if name in ("label", "labels")), None)
    if name is None or "ents" not in fields or fields.keys() & {"label_set", "novelty"}:
        return name
    return name if names.index(name) < names.index("ents") else None


def without_predictions(record: Record, asked_for: Collection[str]) -> Record:
    """The text and the input's own columns, under their old names unless `asked_for` by the new."""
    if not is_own_output(record.fields):
        return record
    ours = {*_RESULTS, _predicted_label(record.fields)}
    if is_audited_output(record.fields):
        ours |= AUDIT_COLUMNS
    if "start_char" in str(record.fields.get("tags")):
        ours.add("tags")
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
    """Without predictions, but with how each was routed and, if any was `corrected`, its truth."""
    answers = [x.fields.get(_predicted_label(x.fields) or "ents") for x in records]
    truths, found = verdicts(records, answers, known), []
    for i, record in enumerate(records):
        fields = without_predictions(record, asked_for).fields
        if is_own_output(record.fields):
            fields |= kept_columns(record) | ({CORRECTED: truths[i]} if truths else {})
        found.append(record._replace(fields=fields))
    return found
