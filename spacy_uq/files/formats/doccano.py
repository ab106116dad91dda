"""doccano's exports, which write `[]` both for "none" and for a text that nobody visited."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..read.annotation import holds_spans
from ..read.column_roles import rows_of
from ..read.protocol import Format, ReadContext, Sureness
from ..read.records import Records
from ..rows import Ballot, Record, Row, counted, log

_KEYS = ("label", "labels", "entities", "cats", "annotations")
_BY_CHANCE = 0.001
_SHORTEST_RUN = 5


def sureness(records: Records, context: ReadContext) -> Sureness:
    first = records.first
    has_text = any(isinstance(first.get(key), str) for key in ("text", "data"))
    if not (context.annotated and "id" in first and has_text):
        return Sureness.NO
    if "Comments" in first or isinstance(first.get("annotations"), list) and "meta" in first:
        return Sureness.CERTAIN
    return Sureness.LIKELY.when(any(isinstance(first.get(key), list) for key in _KEYS))


def _by_user(fields: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield each user's annotation. The old export lists them together, with numbers for labels."""
    annotations = fields.get("annotations")
    if (
        not isinstance(annotations, list)
        or not all(isinstance(each, dict) and "label" in each for each in annotations)
        or fields.keys() & set(_KEYS[:-1])
    ):
        yield fields
        return
    others = {key: value for key, value in fields.items() if key != "annotations"}
    for user in dict.fromkeys(str(each.get("user")) for each in annotations) or [""]:
        own = [each for each in annotations if str(each.get("user")) == user]
        yield others | {
            "label": [x if x.keys() & {"start_offset", "start"} else x["label"] for x in own]
        }


def _unvisited_from(are_empty: Sequence[bool]) -> int:
    """Find where the work stopped: at a last run of empty rows that is too long to be chance."""
    end = max((i + 1 for i, is_empty in enumerate(are_empty) if not is_empty), default=0)
    run, share = len(are_empty) - end, (sum(are_empty[:end]) + 1) / (end + 2)
    is_too_long = run >= _SHORTEST_RUN and share**run < _BY_CHANCE
    return end if is_too_long or end == 0 else len(are_empty)


def read(records: Records, context: ReadContext) -> Iterator[Row]:
    if not context.annotated:
        return rows_of(records, context)
    is_certain = (
        sureness(records, context) is Sureness.CERTAIN or context.options.get("format") == "doccano"
    )
    kind = "an export from doccano" if is_certain else records.kind
    records = records.recast(kind, lambda x: (Record(x.place, y) for y in _by_user(x.fields)))
    answers = [[x.fields[key] for key in _KEYS if key in x.fields] for x in records.sample]
    are_empty = [bool(some) and all(value == [] for value in some) for some in answers]
    has_spans = any(holds_spans(value) for some in answers for value in some)
    # A text with no class is far more often unvisited than one with no entity.
    end = 0 if is_certain and not has_spans else _unvisited_from(are_empty)
    if not is_certain and all(are_empty) and records.first.keys() - {"id", "text", "data", *_KEYS}:
        end = len(are_empty)
    unvisited, doubtful = [], []
    for i, record in enumerate(records.sample):
        if are_empty[i] and i >= end:
            record.fields.update({key: None for key in _KEYS if key in record.fields})
            unvisited.append(record.place)
        elif are_empty[i]:
            doubtful.append(record.place)
        ballot = Ballot(str(record.fields.get("id")), may_be_unseen=are_empty[i])
        records.sample[i] = record._replace(ballot=ballot)
    if unvisited:
        log.warning(
            f"Took {counted(len(unvisited), 'empty row')} for unvisited, that is, not yet "
            f"labelled (first: {unvisited[0]}). If they truly have no label or entity, pass "
            "--format columns."
        )
    if doubtful and is_certain:
        log.warning(
            f"Took {counted(len(doubtful), 'empty row')} to have no entity (first: {doubtful[0]}). "
            "doccano writes the same for unvisited texts, so export only the approved ones."
        )
    return rows_of(records, context)


FORMAT = Format(("doccano",), Records, sureness, read)
