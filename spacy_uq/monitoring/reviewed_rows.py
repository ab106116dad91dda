"""Selecting one calibration's rows from a reviewed file, once each and in order of time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ..core.audits.frequent import Census
from ..core.audits.progress import Progress
from ..core.predictions import Task
from ..files.labelled.dataset import LabelledFile, labels_of
from ..files.read.served import CORRECTED, has_audits
from ..files.reviewed.frequent_texts import census_of, reviews_of_copies, with_copies
from ..files.reviewed.served_rows import Pair, ServedRows, file_of, served_pairs
from ..files.rows import DataError, Row, counted, quoted
from .file_order import oldest_first

_FEW_ROWS = 10
# If more than this share of the rows were skipped, they could hide a broken promise.
_MATERIAL = 0.02


@dataclass
class ReviewedRows:
    traffic: list[Row] = field(default_factory=list)  # Every row, or none if the file was cut down.
    waiting: NDArray | None = None  # Marks the rows of `traffic` that are in a backlog.
    seen: list[Row] = field(default_factory=list)
    progress: Progress | None = None  # Its backlog has an entry for each of `seen`.
    census: Census | None = None  # Its mask has an entry for each of `seen`.
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, file: LabelledFile, task: Task, calibration: str) -> "ReviewedRows":
        """Select the rows of `calibration`.

        A file that lacks `predict`'s marks is taken as it stands.
        """
        if not has_audits(file.rows):
            _require_no_corrections(file.rows)
            return cls(seen=[x for x in file.rows if x.text.strip() and _is_labelled(x, task)])
        if task == "ner":
            _require_entities(file.rows)
        found = cls()
        pairs = found._in_order(found._once_each(found._own(file, calibration), task))
        served = ServedRows(pairs, calibration, task)
        found.traffic = served.rows if served.is_all_the_traffic else []
        found.waiting = served.progress.backlog[: len(found.traffic)]
        copies, seen = reviews_of_copies(served), served.labelled & served.due
        seen[list(copies)] = True
        found.seen = [copies.get(i, served.rows[i]) for i in np.flatnonzero(seen).tolist()]
        found.census = census_of(served, seen)
        found.progress = served.progress._replace(backlog=served.progress.backlog[seen])
        if found.seen:
            found.notes += [*_left_out(served), *_unseen(served, file)]
        return found

    def _own(self, file: LabelledFile, calibration: str) -> list[Pair]:
        pairs = served_pairs(file.rows)
        own = [pair for pair in pairs if calibration in pair[1].calibrations]
        if not own:
            names = sorted({name for _, served in pairs for name in served.calibrations})
            raise DataError(
                f"{file.name}: these rows come from another calibration ({', '.join(names[:3])}), "
                f"and the model's is {calibration}. Name the model that wrote them."
            )
        ours = {id(row) for row, _ in own}
        if others := [row for row in file.rows if id(row) not in ours and row.text.strip()]:
            self.notes.append(
                f"Left out {counted(len(others), 'row')} from another calibration than "
                f"{calibration} (first: {others[0].place})."
            )
        return own

    def _once_each(self, pairs: list[Pair], task: Task) -> list[Pair]:
        """Drop the rows that are repeated.

        A row that was pasted or exported twice keeps its first place and its last label.
        """
        once: dict[object, Pair] = {}
        repeats = []
        for row, served in pairs:
            if (key := (served.number or id(row), row.text)) in once:
                repeats.append(row)
            if key not in once or _is_labelled(row, task):
                once[key] = row, served
        if repeats:
            self.notes.append(
                f"{counted(len(repeats), 'repeated row')} had the number and text of an earlier "
                f"one (first: {repeats[0].place}). Each counts once, with its last label."
            )
        return list(once.values())

    def _in_order(self, pairs: list[Pair]) -> list[Pair]:
        """Sort the files by their names, and each file's rows by their numbers."""
        files: dict[str, list[Pair]] = {}
        for pair in pairs:
            files.setdefault(file_of(pair), []).append(pair)
        if all(served.number is None for _, served in pairs):
            self.notes.append(
                "No `row` column numbers the rows, so they are taken to be oldest first. If they "
                "are not, no alarm or change can be trusted."
            )
        ordered = []
        for own in map(files.__getitem__, oldest_first(files)):
            numbers = [served.number or 0 for _, served in own]
            falls = [own[i + 1][0] for i, (a, b) in enumerate(pairwise(numbers)) if b < a]
            if falls and len(set(numbers)) == len(numbers):
                own.sort(key=lambda pair: pair[1].number or 0)
                self.notes.append(
                    f"The rows are out of order (first: {falls[0].place}), and were put back in "
                    "the order of their `row` column."
                )
            elif len(falls) > len(own) / _FEW_ROWS:
                raise DataError(
                    f"{falls[0].place}: the rows are out of order, and `row` cannot put them back, "
                    "as its numbers repeat. Keep each run of `predict` in a file of its own, named "
                    "by its date, and pass their folder."
                )
            elif falls:
                self.notes.append(
                    f"`row` starts again at {falls[0].place}, so this is read as {len(falls) + 1} "
                    "runs of `predict`, joined in order of time. If it was sorted instead, the "
                    "rows are out of order, and no alarm or change can be trusted."
                )
            ordered += with_copies(own)
        return ordered


def _is_labelled(row: Row, task: Task) -> bool:
    return labels_of(row, task) is not None


def _require_no_corrections(rows: Sequence[Row]) -> None:
    """Raise if there is a `corrected` column, but not the columns that `predict` writes beside it.

    The model's own `label` would otherwise be taken for the truth.
    """
    if row := next((row for row in rows if row.other.get(CORRECTED)), None):
        raise DataError(
            f"{row.place}: there is a `{CORRECTED}` column, but no `abstain` or `calibration`. "
            "Keep those as `predict` wrote them, or name the true labels with --label-column."
        )


def _require_entities(rows: Sequence[Row]) -> None:
    for row in rows:
        if row.entity_fault:
            raise row.entity_fault
        if row.labels and row.entities is None:
            raise DataError(
                f"{row.place}: {quoted(row.labels[0])} is not a list of entities. Write ok to "
                "confirm the model's entities, [] for none, or a list with [start, end, label] for "
                "each true entity."
            )


def _left_out(served: ServedRows) -> Iterator[str]:
    if altered := served.where(served.altered):
        yield (
            f"Left out {counted(len(altered), 'audit')} whose text or mark is not as `predict` "
            f"wrote it (first: {altered[0].place}), so the sample may be biased. A spreadsheet "
            "program can lose letters when it saves. Save as .xlsx or as CSV UTF-8."
        )
    if extra := served.where(served.labelled & ~(served.due | served.altered | served.frequent)):
        yield (
            f"Left out {counted(len(extra), 'labelled row')} where neither `abstain` nor `audit` "
            f"is true (first: {extra[0].place}), as such rows are not a random sample."
        )


def _unseen(served: ServedRows, file: LabelledFile) -> Iterator[str]:
    audits = served.audit & ~served.frequent
    for kind, name in ((audits, "marked for audit"), (served.abstained, "that abstained")):
        empty = served.where(kind & ~served.labelled)
        if len(empty) > _MATERIAL * kind.sum():
            yield (
                f"{len(empty):,} of the {kind.sum():,} rows {name} have an empty `{CORRECTED}` "
                f"cell, which means that nobody looked (first: {empty[0].place}). If people skip "
                "the hard ones, the sample is biased."
            )
    passed = {why: n for why, n in file.skipped.counts.items() if "no text" not in why}
    if (count := sum(passed.values())) > _MATERIAL * served.due.sum():
        yield (
            f"No label was read from {counted(count, 'row')} ({'; '.join(passed)}). "
            "If those are the hard ones, or the model's mistakes, the sample is biased."
        )
