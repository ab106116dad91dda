"""Prodigy's and Label Studio's records, turned into plain ones."""

import json
from collections import Counter
from typing import Any

from ..rows import DataError, Record, Skipped, quoted
from .columns import CHOICES

SUGGESTED_BY = "spacy-uq"  # the `source` of a span in a review queue
INCOMPLETE = "_incomplete"  # marks a record whose spans may not be all of its entities
_TASK_KEYS = {"id", "data", "meta", "predictions"}


def _is_label_studio(fields: dict[str, Any]) -> bool:
    marked = fields.keys() & {"annotations", "completions"} or fields.keys() <= _TASK_KEYS
    return isinstance(fields.get("data"), dict) and bool(marked) and "answer" not in fields


def tool_of(fields: dict[str, Any]) -> str | None:
    if _is_label_studio(fields):
        return "Label Studio"
    return "Prodigy" if fields.get("answer") in ("accept", "reject", "ignore") else None


def without_annotation(record: Record) -> Record:
    fields = record.fields
    if not _is_label_studio(fields):
        return record
    return Record(record.place, ({"id": fields["id"]} if "id" in fields else {}) | fields["data"])


def with_annotation(record: Record, skipped: Skipped) -> Record | None:
    """None for a record that its annotators set aside."""
    tool = tool_of(record.fields)
    if tool == "Prodigy":
        return _prodigy(record, skipped)
    if tool == "Label Studio":
        try:
            return _label_studio(record, skipped)
        except (KeyError, TypeError, AttributeError) as error:
            raise DataError(
                f"{record.place}: not a Label Studio annotation ({quoted(error)})."
            ) from None
    spans = record.fields.get("spans")
    if isinstance(spans, list) and any(
        isinstance(span, dict) and span.get("source") == SUGGESTED_BY for span in spans
    ):
        return Record(record.place, record.fields | {"spans": None})  # nobody has accepted them
    return record


def _prodigy(record: Record, skipped: Skipped) -> Record | None:
    fields = dict(record.fields)
    answer = fields.pop("answer")
    yes_or_no = isinstance(fields.get("label"), str) and "accept" not in fields
    if answer == "ignore" or (answer == "reject" and not yes_or_no):
        skipped.add(f"answered {answer!r} in Prodigy", record.place)
        return None
    if yes_or_no:
        fields["label"] = {fields["label"]: answer == "accept"}
    elif "accept" in fields:
        fields[f"{CHOICES}accept"] = fields.pop("accept")
    else:
        fields.setdefault("spans", [])
    if fields.get("_view_id") == "ner":  # one span was judged, not the whole text
        fields[INCOMPLETE] = True
    return Record(record.place, fields)


def _answers(results: list[dict[str, Any]]) -> dict[str, Any]:
    answers: dict[str, Any] = {"spans": []}
    for result in results:
        value = result.get("value", {})  # a relation has none
        if "labels" in value:
            answers["spans"].append(value)
        elif "start" not in value and ("choices" in value or "taxonomy" in value):
            choices = value.get("choices") or ["/".join(path) for path in value.get("taxonomy", ())]
            answers[CHOICES + result.get("from_name", "label")] = sorted(choices)
    answers["spans"].sort(key=lambda span: (span["start"], span["end"]))
    return answers


def _label_studio(record: Record, skipped: Skipped) -> Record | None:
    annotations = record.fields.get("annotations") or record.fields.get("completions") or []
    done = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
    done = [annotation for annotation in done if annotation.get("ground_truth")] or done
    plain = without_annotation(record)
    if not done:
        return plain
    votes = Counter(json.dumps(_answers(each["result"]), sort_keys=True) for each in done)
    answers, count = votes.most_common(1)[0]
    if count <= len(done) / 2:
        skipped.add("whose annotations disagree", record.place)
        return None
    return Record(record.place, plain.fields | json.loads(answers))
