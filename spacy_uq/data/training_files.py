"""Several labelled files as one dataset, apart from the rows that were not drawn at random."""

import contextlib
import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core.predictions import Task
from ..pipeline.storage.training_texts import normalised
from .dataset import Dataset, LabelledFile, labels_of
from .fair_sample import not_at_random
from .reader import Reading
from .readers.columns import SUGGESTION, is_blank
from .rows import DataError, Row, counted, log
from .served_rows import has_audits


@dataclass(frozen=True)
class TrainingData:
    sampled: Dataset  # like the texts to come, so fit to calibrate and score on
    train_only: Dataset

    @property
    def whole(self) -> Dataset:
        return self.sampled.subset([*self.sampled.rows, *self.train_only.rows])


def is_pick_of_review(row: Row) -> bool:
    """`review` writes its guess and where a row came from, which Prodigy keeps under `meta`.

    Its queue of audits is another matter: each row's chance of being there is known.
    """
    return not has_audits([row]) and any(
        isinstance(fields, dict) and SUGGESTION in fields and not is_blank(fields.get("place"))
        for fields in (row.other, row.other.get("meta"))
    )


def _read(
    name: str | Path, reading: Reading, task: Task | None, earlier: Sequence[Row]
) -> LabelledFile:
    """In the light of the earlier files: a short one cannot show how its cells are to be read."""
    known = {label for row in earlier for label in row.labels or ()}

    def read(options: Reading) -> LabelledFile:
        if not known:
            return LabelledFile.for_task(name, options, task)
        several = any(len(row.labels or ()) > 1 for row in earlier) or None
        multilabel = task == "textcat_multilabel" if task else several
        return LabelledFile(name, options, known=known, multilabel=multilabel)

    try:
        return read(reading)
    except DataError:
        # A file from `review` has our own columns, whatever those of the others are called.
        if str(name) != "-" and any(value is not None for value in reading.values()):
            with contextlib.suppress(DataError):
                plain = read({})
                if all(map(is_pick_of_review, plain.rows)) or has_audits(plain.rows):
                    return plain
        raise


def read_training_files(
    files: Sequence[str | Path],
    train_only: Sequence[str | Path],
    reading: Reading,
    task: Task | None,
) -> TrainingData:
    if not files:
        raise ValueError("Training needs a labelled file, beside any that are train-only.")
    # A file that is named both ways is train-only, as after `train *.csv --train-only picks.csv`.
    marked = {Path(name).resolve() for name in train_only}
    names = {Path(name).resolve(): name for name in (*files, *train_only)}
    parts: list[LabelledFile] = []
    rows: list[Row] = []
    kept_apart: set[int] = set()
    for path, name in names.items():
        parts.append(part := _read(name, reading, task, rows))
        rows += part.rows
        kept_apart |= {id(row) for row in part.rows if path in marked or is_pick_of_review(row)}
    joined = copy.copy(parts[0])
    joined.name, joined.rows = ", ".join(part.name for part in parts), rows
    task = task or joined.infer_task()
    for part in parts:
        if not part.has(task):
            part.dataset(task)  # raises, naming the file
    data = joined.dataset(task)
    reviewed = {place for part in parts for place in not_at_random(part.rows, task)}
    picks = [row for row in data.rows if id(row) in kept_apart]
    if picks:
        log.info(
            f"{counted(len(picks), 'row')} came from `review` or a train-only file (first: "
            f"{picks[0].place}). They train the model, but neither calibrate nor score it."
        )
    rest = [row for row in data.rows if id(row) not in kept_apart]
    sampled = data.subset(row for row in rest if row.place not in reviewed)
    picks += (hard := [row for row in rest if row.place in reviewed])
    _describe_reviewed(sampled.rows, hard)
    _warn_of_corrections(sampled, picks)
    return TrainingData(sampled, data.subset(picks))


def _describe_reviewed(sampled: Sequence[Row], hard: Sequence[Row]) -> None:
    if hard:
        log.info(
            f"Hard cases are too common among reviewed rows, so {len(hard):,} of those only train "
            f"the model (first: {hard[0].place}). Any others are a random sample of the traffic."
        )
    if 0 < (count := sum(has_audits([row]) for row in sampled)) < len(sampled):
        log.warning(
            f"The promises will be for a mix of {count:,} texts from the reviewed traffic and "
            f"{len(sampled) - count:,} others. To make them for that traffic alone, pass the other "
            "files with --train-only."
        )


def _warn_of_corrections(sampled: Dataset, picks: Sequence[Row]) -> None:
    """Which of the two labels is right is for the user to say."""
    picked = {normalised(row.text): row for row in picks if is_pick_of_review(row)}
    disputed = [
        (row, pick)
        for row in (sampled.rows if picked else ())
        if (pick := picked.get(normalised(row.text)))
        and sorted(labels_of(pick, sampled.task) or ())
        != sorted(labels_of(row, sampled.task) or ())
    ]
    if disputed:
        row, pick = disputed[0]
        log.warning(
            f"The review gives other labels to {counted(len(disputed), 'row')}, and both count. "
            f"Make each correction in the row's own file (first: {row.place}, as in {pick.place})."
        )


def without_picks(data: Dataset) -> Dataset:
    """To calibrate or measure on. Raises DataError if nothing else is left."""
    rows = [row for row in data.rows if not is_pick_of_review(row)]
    why = "It picks hard texts, and a promise or a score needs texts that were drawn at random."
    if not rows:
        raise DataError(f"{data.name}: every row was picked by `review`. {why}")
    if picks := len(data.rows) - len(rows):
        log.warning(f"Left out {counted(picks, 'row')} that `review` picked. {why}")
    return data.subset(rows)
