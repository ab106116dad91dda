"""Label Studio's full JSON: each task's `data`, with everyone's `annotations`."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ..read.column_roles import rows_of
from ..read.columns import CHOICES
from ..read.protocol import Format, ReadContext, Sureness
from ..read.records import Records
from ..rows import DataError, Record, Row, quoted

_TASK_KEYS = {"id", "data", "meta", "predictions"}
_SPAN_KEYS = {"labels", "hypertextlabels", "paragraphlabels"}


def is_task(fields: dict[str, Any]) -> bool:
    marked = fields.keys() & {"annotations", "completions"} or fields.keys() <= _TASK_KEYS
    return isinstance(fields.get("data"), dict) and bool(marked) and "answer" not in fields


def sureness(records: Records, context: ReadContext) -> Sureness:
    return Sureness.CERTAIN.when(any(map(is_task, records.start())))


def _answers(results: list[dict[str, Any]]) -> dict[str, Any]:
    answers: dict[str, Any] = {"spans": []}
    for result in results:
        value = result.get("value", {})  # A relation has no value.
        if value.keys() & _SPAN_KEYS or value.keys() >= {"start", "taxonomy"}:
            answers["spans"].append(value)
        elif "start" not in value and ("choices" in value or "taxonomy" in value):
            choices = value.get("choices") or ["/".join(path) for path in value.get("taxonomy", ())]
            answers[CHOICES + result.get("from_name", "label")] = sorted(choices)
    answers["spans"].sort(key=lambda span: (span["start"], span["end"]))
    return answers


def _agreed(task: dict[str, Any]) -> dict[str, Any] | None:
    """Return the answers of the ground truth, or else of the majority. None if there is a tie."""
    annotations = task.get("annotations") or task.get("completions") or []
    done = [x for x in annotations if not (x.get("was_cancelled") or x.get("skipped"))]
    if not (done := [annotation for annotation in done if annotation.get("ground_truth")] or done):
        return {}
    votes = Counter(json.dumps(_answers(each["result"] or []), sort_keys=True) for each in done)
    answers, count = votes.most_common(1)[0]
    return json.loads(answers) if count > len(done) / 2 else None


def read(records: Records, context: ReadContext) -> Iterator[Row]:
    answered: list[dict[str, Any]] = []

    def plain(record: Record) -> Iterator[Record]:
        task = record.fields
        if not is_task(task):
            yield record
            return
        try:
            answers = _agreed(task) if context.annotated else {}
        except (KeyError, TypeError, AttributeError) as error:
            raise DataError(
                f"{record.place}: not a Label Studio annotation that can be read "
                f"({quoted(error, 100)})."
            ) from None
        if answers is None:
            context.skipped.add("whose annotations disagree", record.place)
            return
        fields = ({"id": task["id"]} if "id" in task else {}) | task["data"] | answers
        answered.extend([fields] if answers else ())
        yield Record(record.place, fields)

    records = records.recast("an export from Label Studio", plain)
    # A question that was left unticked has no result, and its answer is that none applies.
    questions = {name for fields in answered for name in fields if name.startswith(CHOICES)}
    for fields in answered:
        fields.update({name: [] for name in sorted(questions) if name not in fields})
    return rows_of(records, context)


FORMAT = Format(("label-studio",), Records, sureness, read)
