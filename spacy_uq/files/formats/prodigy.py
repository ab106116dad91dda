"""Prodigy's tasks, each with the answer that it was given."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from ..read.column_roles import rows_of
from ..read.columns import CHOICES
from ..read.protocol import Format, ReadContext, Sureness
from ..read.records import Records
from ..rows import Ballot, Record, Row, quoted


def is_task(fields: dict[str, Any]) -> bool:
    return fields.get("answer") in ("accept", "reject", "ignore")


def sureness(records: Records, context: ReadContext) -> Sureness:
    if records.tabular or not context.annotated or "answer" in context.label_columns:
        return Sureness.NO
    return Sureness.CERTAIN.when(any(is_task(record.fields) for record in records.sample))


def _ballot(fields: dict[str, Any]) -> Ballot | None:
    """Mark the record to be merged with the others of its text, as Prodigy's own training does."""
    if fields.get("_input_hash") is None:
        return None
    session = fields.get("_session_id") or fields.get("_annotator_id") or ""
    return Ballot(f"Prodigy {fields['_input_hash']}", session=str(session))


def _span_question(fields: dict[str, Any]) -> str | None:
    """Identify the span that a yes-or-no task asked about. None for any other task."""
    spans = fields.get("spans")
    if fields.get("_view_id") != "ner" or not _ballot(fields) or not isinstance(spans, list):
        return None
    asked = [[x.get("start"), x.get("end"), x.get("label")] for x in spans if isinstance(x, dict)]
    return repr([fields["_input_hash"], fields.get("text"), asked])


def _offered(fields: dict[str, Any]) -> frozenset[str]:
    """Return the labels that a multiple-choice task offered."""
    options = fields.get("options")
    listed = options if isinstance(options, list) else []
    return frozenset(str(x["id"]) for x in listed if isinstance(x, dict) and "id" in x)


def _is_yes_or_no(fields: dict[str, Any]) -> bool:
    return isinstance(fields.get("label"), str) and "accept" not in fields


def read(records: Records, context: ReadContext) -> Iterator[Row]:
    tasks = [record.fields for record in records.sample if is_task(record.fields)]
    span_votes = Counter((_span_question(task), task["answer"]) for task in tasks)
    offers = {_offered(task) for task in tasks if "accept" in task}
    # If the tasks asked about different labels, a task says nothing of those that it did not offer.
    is_in_passes = len(offers) + any(map(_is_yes_or_no, tasks)) > 1
    label_column = f"{CHOICES}accept" if offers else "label"

    def plain(record: Record) -> Iterator[Record]:
        if not is_task(record.fields) or not context.annotated:
            yield record
            return
        fields = dict(record.fields)
        answer = fields.pop("answer")
        yes_or_no = _is_yes_or_no(fields)
        if answer == "ignore" or (answer == "reject" and not yes_or_no):
            context.skipped.add(f"answered {quoted(answer)} in Prodigy", record.place)
            return
        span = None if yes_or_no else _span_question(fields)
        if span and span_votes[span, "accept"] <= span_votes[span, "reject"]:
            context.skipped.add("whose span most did not accept", record.place)
            return
        if yes_or_no:
            fields[label_column] = {fields.pop("label"): answer == "accept"}
        elif "accept" in fields:
            chosen = fields.pop("accept")
            if is_in_passes and isinstance(chosen, list) and (offered := _offered(fields)):
                ticked = set(map(str, chosen))
                chosen = {label: label in ticked for label in sorted(offered | ticked)}
            fields[label_column] = chosen
        else:
            fields.setdefault("spans", [])
        if isinstance(spans := fields.get("spans"), list):
            # A person has answered, so the spans are no longer a model's suggestions.
            judged = {"source": None} | ({"answer": answer} if answer == "reject" else {})
            fields["spans"] = [x | judged if isinstance(x, dict) else x for x in spans]
        # In the `ner` view, and in a rejection, one span was judged and not the whole text.
        is_partial = fields.get("_view_id") == "ner" or answer == "reject"
        yield Record(record.place, fields, ballot=_ballot(fields), is_partial=is_partial)

    return rows_of(records.recast("an export from Prodigy", plain), context)


FORMAT = Format(("prodigy",), Records, sureness, read)
