"""Several labelled files as one dataset, apart from the rows that were not drawn at random."""

import contextlib
import copy
import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..core.batching import interleaved
from ..core.evidence import LEFT_BLANK
from ..core.predictions import Task
from ..files.labelled.dataset import Dataset, LabelledFile, labels_of
from ..files.read.served import has_audits
from ..files.reader import Reading
from ..files.reviewed.draws import gaps_in, is_watched
from ..files.reviewed.fair_sample import frequent_part, not_at_random
from ..files.reviewed.picks import is_from_queue, is_pick_of_review, place_of_pick
from ..files.rows import DataError, Row, counted, log
from ..models.few_shot.fitting import FEWEST_UNLABELLED
from ..models.few_shot.inputs import KeptPool


@dataclass(frozen=True)
class TrainingData:
    """Everything that a recipe may learn from.

    Code that changes some fields must use `dataclasses.replace`, so that the others are kept.
    """

    sampled: Dataset  # Drawn at random from the texts to come, so they can calibrate and score.
    train_only: Dataset  # Chosen in some other way, so they can only train.
    # In random order. Once all files are read, none of these repeats a text that has a true label.
    unlabelled: Sequence[Row] = ()
    weak: Sequence[Row] = ()  # Their labels are another model's.
    # The labels that the user listed. A label's description may be empty.
    descriptions: Mapping[str, str] = field(default_factory=dict)
    warnings: Sequence[str] = ()  # About the rows, for the training to log and the report to show.
    # Random rows that the reviewer passed over, each `as_mistake`. They never train.
    skipped: Sequence[Row] = ()
    # For a caller that fits many times on the very same unlabelled and weak rows.
    kept_pool: KeptPool | None = None

    @classmethod
    def only_to_train_on(cls, data: Dataset) -> "TrainingData":
        return cls(data.subset([]), data)

    @property
    def task(self) -> Task:
        return self.sampled.task

    @property
    def whole(self) -> Dataset:
        """Every row with a true label, starting with the sampled rows."""
        return self.sampled.subset([*self.sampled.rows, *self.train_only.rows])

    @property
    def judged(self) -> Dataset:
        """The sampled rows, with the skipped ones among them."""
        return self.with_skipped(self.sampled)

    def with_skipped(self, part: Dataset) -> Dataset:
        """Add to a part of the sampled rows its share of the skipped ones.

        They are spread out, since mistakes at one end would look like a change over time.
        """
        count = math.ceil(len(self.skipped) * len(part.rows) / max(len(self.sampled.rows), 1))
        return part.subset(interleaved(part.rows, self.skipped[:count]))

    @property
    def is_watched(self) -> bool:
        """Whether someone chose where the sample ends, with its promise in view."""
        return any(map(is_watched, self.sampled.rows))

    @property
    def needs_no_true_label(self) -> bool:
        """Whether a model could be fitted on the labels' names or the weak labels alone."""
        return bool(self.descriptions or self.weak)

    @property
    def all_texts(self) -> Dataset:
        """The rows with and without labels or, if there are none, the labels' own words."""
        rows = [*self.whole.rows, *self.weak, *self.unlabelled]
        names = (Row(name, f"{name} {text}") for name, text in self.descriptions.items())
        return self.sampled.subset(rows or names)

    def with_labels(self, labels: Collection[str]) -> "TrainingData":
        sampled, train_only = (x.with_labels(labels) for x in (self.sampled, self.train_only))
        return replace(self, sampled=sampled, train_only=train_only)


def as_mistake(row: Row) -> Row:
    """Annotate a skipped row so that no label or entity that a model gives it is right."""
    return replace(row, labels=[LEFT_BLANK], denied=None, entities=[])


def read_labelled(
    name: str | Path,
    reading: Reading,
    task: Task | None,
    earlier: Sequence[Row],
    listed: Iterable[str] = (),
    *,
    is_weak: bool = False,
) -> LabelledFile:
    """Read one file, using the `earlier` rows' labels to decide how its label cells are split.

    A short file has too few rows to show that by itself.
    """
    known = {label for row in earlier for label in row.labels or ()}.union(listed)

    def read(options: Reading) -> LabelledFile:
        if not known:
            return LabelledFile.for_task(name, options, task, is_weak=is_weak)
        several = any(len(row.labels or ()) > 1 for row in earlier) or None
        multilabel = task == "textcat_multilabel" if task else several
        return LabelledFile(name, options, known=known, multilabel=multilabel, is_weak=is_weak)

    try:
        return read(reading)
    except DataError:
        # The user's column names are for their own files. A file from `review` has our columns.
        if str(name) != "-" and any(value is not None for value in reading.values()):
            with contextlib.suppress(DataError):
                plain = read({})
                if all(map(is_from_queue, plain.rows)) or has_audits(plain.rows):
                    return plain
        raise


def read_training_files(
    files: Sequence[str | Path],
    train_only: Sequence[str | Path],
    reading: Reading,
    task: Task | None,
    listed: Collection[str] = (),
) -> TrainingData:
    """Read the labelled files, and divide their rows into a random sample and the rest.

    `listed` holds labels that are known beforehand. Rows with no label become `unlabelled`.
    """
    if not files:
        raise ValueError(
            "Training needs a labelled file, or else --labels or --weak. A --train-only file "
            "alone is not enough."
        )
    # A file that is named both ways is train-only, as after `train *.csv --train-only picks.csv`.
    marked = {Path(name).resolve() for name in train_only}
    names = {Path(name).resolve(): name for name in (*files, *train_only)}
    parts: list[LabelledFile] = []
    rows: list[Row] = []
    kept_apart: set[int] = set()
    for path, name in names.items():
        parts.append(part := read_labelled(name, reading, task, rows, listed))
        rows += part.rows
        kept_apart |= {id(row) for row in part.rows if path in marked or is_pick_of_review(row)}
    joined = copy.copy(parts[0])
    joined.name, joined.rows = ", ".join(part.name for part in parts), rows
    task = task or joined.infer_task()
    for part in parts:
        if not part.has(task) and not _is_queue_without_entities(part, task):
            part.dataset(task)  # This raises an error that names the file.
    blank = [row for row in rows if labels_of(row, task) is None and row.text.strip()]
    if task.startswith("textcat") and len(blank) >= FEWEST_UNLABELLED:
        joined.rows = [
            row for row in rows if labels_of(row, task) is not None or not row.text.strip()
        ]
        log.info(f"{len(blank):,} rows are unlabelled texts (first: {blank[0].place}).")
    else:
        blank = []  # They are reported as skipped.
    if listed and _is_queue_without_entities(joined, task):
        data = Dataset(joined.name, task, [row for row in rows if row.entities is not None], [])
    else:
        data = joined.dataset(task)
    fair = [part.rows for path, part in zip(names, parts, strict=True) if path not in marked]
    gaps = gaps_in(fair, task, takes_skips=True)
    reviewed = {place for part in parts for place in not_at_random(part.rows, task)}
    picks = [row for row in data.rows if id(row) in kept_apart]
    if picks:
        log.info(
            f"{counted(len(picks), 'row')} were picked by `review` or are train-only (first: "
            f"{picks[0].place}). They train the model. They are not a random sample, so they "
            "neither calibrate nor score it."
        )
    picks += gaps.stranded
    kept_apart.update(map(id, gaps.stranded))
    rest = [row for row in data.rows if id(row) not in kept_apart]
    picks += (hard := [row for row in rest if row.place in reviewed])
    if hard:
        log.info(
            f"Reviewed rows hold more hard cases than the traffic does, so {len(hard):,} of them "
            f"only train the model (first: {hard[0].place}). Any other reviewed rows are a random "
            "sample of the traffic."
        )
    usable = {row.text for row in rest}
    frequent = [row for own in fair for row in frequent_part(own, task) if row.text in usable]
    drawn = interleaved([row for row in rest if row.place not in reviewed], frequent)
    sampled, others = _one_population(drawn)
    return TrainingData(
        data.subset(_corrected(sampled, picks)),
        data.subset([*picks, *others]),
        blank,
        warnings=gaps.warnings,
        skipped=[as_mistake(row) for row in gaps.skipped if not others],
    )


def _is_queue_without_entities(file: LabelledFile, task: Task) -> bool:
    """Whether a reviewer found no entity in any of these rows, as happens if entities are rare."""
    done = [row for row in file.rows if row.entities is not None]
    return task == "ner" and not file.has(task) and bool(done) and all(map(is_from_queue, done))


def _one_population(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """Separate the rows to make promises on from those that only train.

    A promise for a mix of today's traffic and older files would hold for neither.
    """
    traffic = [row for row in rows if has_audits([row])]
    if len(traffic) in (0, len(rows)):
        return rows, []
    others = [row for row in rows if not has_audits([row])]
    log.info(
        "The promises are for the traffic that `predict` saw, and rest on a random sample of "
        f"{counted(len(traffic), 'text')} from it. The other {len(others):,} only train the model "
        f"(first: {others[0].place})."
    )
    return traffic, others


def _corrected(rows: list[Row], picks: Sequence[Row]) -> list[Row]:
    """The rows, with the annotation that a review has since given them.

    A text that is there several times may rightly have several labels, so a review corrects only
    the copy that it was shown. The page's picks correct nothing: they had a label preselected.
    """
    reviews = {x.text: x for x in picks if is_pick_of_review(x) and not is_watched(x)}
    copies = Counter(row.text for row in rows if row.text in reviews)
    corrected, changed = [], []
    for row in rows:
        review = reviews.get(row.text)
        if review and (copies[row.text] == 1 or place_of_pick(review) == row.place):
            before = sorted(row.labels or ()), sorted(row.entities or ())
            if review.labels is not None:
                row = replace(row, labels=review.labels, denied=review.denied)
            if review.entities is not None:
                row = replace(row, entities=review.entities, gaps=review.gaps)
            if before != (sorted(row.labels or ()), sorted(row.entities or ())):
                changed.append(row.place)
        corrected.append(row)
    if changed:
        log.info(f"The review corrects {counted(len(changed), 'row')} (first: {changed[0]}).")
    return corrected
