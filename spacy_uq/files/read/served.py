"""What `predict` did with a row, and what a reviewer then wrote in its `corrected` column.

`predict` marks every result with its `row` number and its `calibration`. Only a row with that mark
counts as served. Any other row is taken as it stands.
"""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ..limits import MAX_LOADED_ROWS
from ..rows import DataError, Record, Row, counted, log, quoted
from .annotation import parsed
from .columns import SUGGESTION, YES_OR_NO
from .corrections import Correction, true_answers

CORRECTED = "corrected"
NO_AUDIT_MARK = "no-audit"  # The `calibration` of a model that marks no answers for audit.
_MARK = re.compile(rf"c[0-9a-f]{{12}}-\d[\d.e-]*(?<=\d)|{NO_AUDIT_MARK}")
_FLAGS = YES_OR_NO | {"": False, "none": False}
# These columns are kept among a row's others, as strings, so that they survive an annotation tool.
_KEPT = {name: f"_{name}" for name in ("abstain", "audit", "calibration", "row")}
_COPIES = "_copies"


class Served(NamedTuple):
    """How `predict` routed a row."""

    abstained: bool
    marked: bool  # Whether it was marked for audit.
    calibrations: list[str]  # The ids of those that draw audits. There may be none.
    number: int | None  # The row's number in its run of `predict`.
    copies: tuple[int, ...] = ()  # For a frequent text in a queue: see `copies_by_stretch`.

    @property
    def columns(self) -> dict[str, str]:
        cells = self.abstained, self.marked, "+".join(self.calibrations), self.number
        copies = {_COPIES: " ".join(map(str, self.copies))} if self.copies else {}
        return dict(zip(_KEPT.values(), map(_cell, cells), strict=True)) | copies


def with_marks(number: int, result: Mapping[str, Any]) -> dict[str, Any]:
    """Add to a result of `predict` the columns by which it is recognised when it comes back.

    The number lets `monitor` put the rows back in order, after a reviewer has sorted them.
    """
    if "audit" in result:
        return {"row": number, **result, CORRECTED: None}
    return {"row": number, **result, "calibration": NO_AUDIT_MARK}


def _cell(value: Any) -> str:
    if value is None:
        return ""
    return value.strip() if isinstance(value, str) else json.dumps(value)


def has_mark(fields: Mapping[str, Any]) -> bool:
    """Whether the record's `calibration` cell is one that `predict` wrote."""
    if not isinstance(cell := fields.get("calibration"), str):
        return False
    return all(map(_MARK.fullmatch, cell.strip().split("+")))


def has_review_columns(names: Collection[str]) -> bool:
    """Whether these columns were meant for a reviewer, even if some have since been deleted."""
    found = {"audit", "calibration"}.intersection(names)
    return (bool(found) and CORRECTED in names) or (len(found) == 2 and "abstain" in names)


def routing_columns(fields: Mapping[str, Any]) -> set[str]:
    """Name the columns of a record that say how it was routed and reviewed."""
    if _cell(fields.get("calibration")) == NO_AUDIT_MARK:
        return {"row", "calibration", CORRECTED}  # An `audit` column would be the user's own.
    if has_mark(fields) or has_review_columns(fields):
        return {"row", "calibration", CORRECTED, "audit"}
    return set()


def kept_columns(record: Record) -> dict[str, str]:
    """Return the cells that tell a record's chance of reaching a person, under our own names.

    A file that still has a reviewer's columns is known to be no random sample. If it has lost
    the cells that would weight its rows, it is refused.
    """
    fields, ours = record.fields, routing_columns(record.fields)
    if "audit" in ours and has_review_columns(fields):
        if missing := [name for name in ("abstain", "calibration") if name not in fields]:
            raise DataError(
                f"{record.place}: the column `{missing[0]}` is missing. Keep it as `predict` wrote "
                "it: it tells each row's chance of being reviewed."
            )
        if not has_mark(fields) and _cell(fields.get("text")):
            raise DataError(
                f"{record.place}: `calibration` is {quoted(fields['calibration'])}, which is not "
                "the id of this or of another calibration. Keep it as `predict` wrote it."
            )
    if not has_mark(fields) or "abstain" not in fields:
        return {}
    names = (name for name in _KEPT if name in {"abstain", *ours})
    return {_KEPT[name]: _cell(fields.get(name)) for name in names}


def _reviews_this_run(fields: Mapping[str, Any]) -> bool:
    """Whether `corrected` judges this record's answer.

    If a reviewed table went through a model with no audits, the column judges the earlier answers.
    """
    if _cell(fields.get("calibration")) == NO_AUDIT_MARK:
        earlier = _cell(fields.get("input.calibration"))
        return earlier == NO_AUDIT_MARK or not has_mark({"calibration": earlier})
    return bool(routing_columns(fields))


def verdicts(
    records: Sequence[Record], answers: Sequence[Any], known: Collection[str]
) -> list[Any] | None:
    """Return each record's true label or entities, or None if no `corrected` cell is filled.

    `answers` are the model's, which a word such as `ok` confirms.
    """
    corrections = [
        Correction(x.place, x.fields.get(CORRECTED), answer)
        if _reviews_this_run(x.fields) and _cell(x.fields.get("text"))
        else Correction(x.place, None, answer)
        for x, answer in zip(records, answers, strict=True)
    ]
    if not (filled := sum(bool(_cell(each.cell)) for each in corrections)):
        return None
    log.info(f"{CORRECTED!r} is filled in {counted(filled, 'row')}.")
    return true_answers(corrections, known)


def is_audit_queue(names: Collection[str]) -> bool:
    """Whether these are the columns of a classifier's queue of audits, as a spreadsheet."""
    return all(name in names for name in (SUGGESTION, "label", _KEPT["calibration"]))


def with_true_labels(queue: Sequence[Record], known: Collection[str]) -> list[Record]:
    """Read an audit queue's `label` column as `corrected` is: `ok` accepts the suggestion."""
    corrections = [
        Correction(x.place, x.fields.get("label"), x.fields.get(SUGGESTION) or []) for x in queue
    ]
    truths = zip(queue, true_answers(corrections, known), strict=True)
    return [x._replace(fields=x.fields | {"label": truth}) for x, truth in truths]


def _flag(row: Row, name: str, cell: Any) -> bool:
    if (flag := _FLAGS.get(_cell(cell).lower())) is None:
        raise DataError(
            f"{row.place}: `{name}` is {quoted(cell)}. It must be true or false, as `predict` "
            f"wrote it. A reviewer's answer goes in `{CORRECTED}`."
        )
    return flag


def _copies(row: Row, cell: str) -> tuple[int, ...]:
    counts = cell.split()
    if not all(map(str.isdecimal, counts)) or sum(map(int, counts)) > MAX_LOADED_ROWS:
        raise DataError(
            f"{row.place}: `{_COPIES}` is {quoted(cell)}. Keep it as `review` wrote it: it tells "
            "how often the text came."
        )
    return tuple(map(int, counts))


def served_of(row: Row) -> Served | None:
    """Return how the row was routed, if it has the mark of `predict` or of a queue of audits."""
    inner = parsed(row.other.get("input"))
    fields = {**inner, **row.other} if isinstance(inner, dict) else row.other
    abstain, audit, calibration, number = (_cell(fields.get(kept)) for kept in _KEPT.values())
    if not calibration:
        return None
    number = number.removesuffix(".0")
    return Served(
        _flag(row, "abstain", abstain),
        _flag(row, "audit", audit),
        [] if calibration == NO_AUDIT_MARK else calibration.split("+"),
        int(number) if number.isdecimal() else None,
        _copies(row, _cell(fields.get(_COPIES))),
    )


def own_columns(row: Row) -> dict[str, Any]:
    """Return the row's other columns, without those that this module keeps there."""
    ours = {*_KEPT.values(), _COPIES}
    return {name: value for name, value in row.other.items() if name not in ours}


def marks_audits(fields: Mapping[str, Any]) -> bool:
    """Whether a record's `kept_columns` name a calibration that marks audits."""
    return fields.get(_KEPT["calibration"]) not in (None, "", NO_AUDIT_MARK)


def has_audits(rows: Sequence[Row]) -> bool:
    """Whether any of the rows came from a calibration that marks audits."""
    return any((served := served_of(row)) and served.calibrations for row in rows)
