"""What `predict` did with a row, and what a reviewer then wrote in its `corrected` column."""

import json
import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from ..limits import MAX_LOADED_ROWS
from ..rows import DataError, Record, Row, counted, log, quoted
from .annotation import parsed
from .columns import SUGGESTION, YES_OR_NO
from .corrections import Correction, true_answers

CORRECTED = "corrected"
AUDIT_COLUMNS = {"row", "audit", "calibration", CORRECTED}
_ID = re.compile(r"c[0-9a-f]{12}-\d[\d.e-]*(?<=\d)")
_FLAGS = YES_OR_NO | {"": False, "none": False}
# These stay among a row's other columns, as strings, and so pass through an annotation tool too.
_KEPT = {name: f"_{name}" for name in ("abstain", "audit", "calibration", "row")}
_COPIES, _MOST_COPIES = "_copies", MAX_LOADED_ROWS


class Served(NamedTuple):
    abstained: bool
    marked: bool  # for audit
    calibrations: list[str]  # their ids; none if nothing was audited
    number: int | None  # its place in the run of `predict`
    copies: tuple[int, ...] = ()  # of a frequent text in a queue: see `copies_by_stretch`

    @property
    def columns(self) -> dict[str, str]:
        cells = self.abstained, self.marked, "+".join(self.calibrations), self.number
        copies = {_COPIES: " ".join(map(str, self.copies))} if self.copies else {}
        return dict(zip(_KEPT.values(), map(_cell, cells), strict=True)) | copies


def _cell(value: Any) -> str:
    if value is None:
        return ""
    return value.strip() if isinstance(value, str) else json.dumps(value)


def _are_ids(cell: Any) -> bool:
    return all(map(_ID.fullmatch, _cell(cell).split("+")))


def is_audited_output(names: Collection[str]) -> bool:
    """Even after someone has deleted some of its columns."""
    found = {"audit", "calibration"}.intersection(names)
    return (bool(found) and CORRECTED in names) or (len(found) == 2 and "abstain" in names)


def kept_columns(record: Record) -> dict[str, str]:
    """Those of a record of `predict` that tell its chance of reaching a person."""
    fields = record.fields
    if not is_audited_output(fields):
        return {_KEPT["abstain"]: _cell(fields["abstain"])} if "abstain" in fields else {}
    if missing := [name for name in ("abstain", "calibration") if name not in fields]:
        raise DataError(
            f"{record.place}: the column `{missing[0]}` is missing. Keep it as `predict` wrote "
            "it: it tells each row's chance of being reviewed."
        )
    if not _are_ids(fields["calibration"]) and _cell(fields.get("text")):
        raise DataError(
            f"{record.place}: `calibration` is {quoted(fields['calibration'])}, which is not the "
            "id of this or of another calibration. Keep it as `predict` wrote it."
        )
    return {kept: _cell(fields.get(name)) for name, kept in _KEPT.items()}


def verdicts(
    records: Sequence[Record], answers: Sequence[Any], known: Collection[str]
) -> list[Any] | None:
    """Each record's true label or entities, or None if no `corrected` cell is filled.

    `answers` are the model's, which a word such as `ok` confirms.
    """
    corrections = [
        Correction(x.place, x.fields.get(CORRECTED), answer)
        if is_audited_output(x.fields) and _cell(x.fields.get("text"))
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
    """Such a queue's `label` column is read as `corrected` is, so `ok` accepts the suggestion."""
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
    if not all(map(str.isdecimal, counts)) or sum(map(int, counts)) > _MOST_COPIES:
        raise DataError(
            f"{row.place}: `{_COPIES}` is {quoted(cell)}. Keep it as `review` wrote it: it tells "
            "how often the text came."
        )
    return tuple(map(int, counts))


def served_of(row: Row) -> Served | None:
    """None unless the row went through `predict`, or through `review`'s queue of audits."""
    inner = parsed(row.other.get("input"))
    fields = {**inner, **row.other} if isinstance(inner, dict) else row.other
    abstain, audit, calibration, number = (_cell(fields.get(kept)) for kept in _KEPT.values())
    if not calibration and (_KEPT["abstain"] not in fields or abstain.lower() not in _FLAGS):
        return None
    number = number.removesuffix(".0")
    return Served(
        _flag(row, "abstain", abstain),
        _flag(row, "audit", audit),
        calibration.split("+") if calibration else [],
        int(number) if number.isdecimal() else None,
        _copies(row, _cell(fields.get(_COPIES))),
    )


def own_columns(row: Row) -> dict[str, Any]:
    """Its other columns, without those that this module keeps there."""
    ours = {*_KEPT.values(), _COPIES}
    return {name: value for name, value in row.other.items() if name not in ours}


def has_audits(rows: Sequence[Row]) -> bool:
    """Whether any of them came from a calibration that marks audits."""
    return any((served := served_of(row)) and served.calibrations for row in rows)
