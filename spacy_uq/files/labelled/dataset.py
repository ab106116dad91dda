"""Labelled rows in memory: which tasks they can serve, and their Docs for one of them."""

import copy
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import get_args

from numpy.typing import NDArray
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from ...core.copies import copy_groups
from ...core.evidence import customer_numbers
from ...core.predictions import Task
from .. import labels as tidying
from ..limits import MAX_LABELS
from ..reader import Annotation, Reader, Reading
from ..rows import DataError, Row, Skipped, counted, log, quoted
from . import sense
from .customers import mark_customers
from .docs import reference_doc
from .unread import sign_of_annotation

_WANTED = {"ner": "entities", "tagger": "tags"}


def check_task(task: str | None) -> None:
    if task not in (None, *get_args(Task)):
        raise ValueError(f"task must be one of {get_args(Task)}: got {task!r}.")


def labels_of(row: Row, task: Task) -> list[str] | None:
    """Return the row's true labels, or None if it is not annotated for the task."""
    if task == "ner":
        return None if row.entities is None else [entity.label for entity in row.entities]
    if task == "tagger":
        return [tag for tag in row.tokens.tags if tag] if row.tokens and row.tokens.tags else None
    return row.labels if task == "textcat_multilabel" else row.labels or None


@dataclass
class Dataset:
    """Rows that are all annotated for `task`."""

    name: str
    task: Task
    rows: list[Row]
    labels: list[str]
    # The group of near-copies of each text. Subsets share it, so it is worked out only once.
    _group_of: dict[str, int] = field(default_factory=dict, repr=False, compare=False, kw_only=True)

    def copy_groups(self) -> list[int]:
        """Give each row a number, which its copies and near-copies share."""
        if unknown := {row.text for row in self.rows}.difference(self._group_of):
            texts = sorted(unknown.union(self._group_of))
            self._group_of.update(zip(texts, copy_groups(texts).tolist(), strict=True))
        return [self._group_of[row.text] for row in self.rows]

    def customers(self) -> NDArray:
        return customer_numbers([row.customer for row in self.rows])

    def references(self, nlp: Language) -> Iterator[Doc]:
        # With exclusive labels the zeros are implied, and storing them would take much memory.
        absent = self.labels if self.task == "textcat_multilabel" else []
        return (reference_doc(nlp, row, absent) for row in self.rows)

    def examples(self, nlp: Language) -> Iterator[Example]:
        """Yield examples that are tokenised as in use, whatever tokens the file gave."""
        pairs = zip(self.rows, self.references(nlp), strict=True)
        return (Example(nlp.make_doc(row.text), reference) for row, reference in pairs)

    def subset(self, rows: Iterable[Row]) -> "Dataset":
        return replace(self, rows=list(rows))

    def with_labels(self, labels: Iterable[str]) -> "Dataset":
        return replace(self, labels=sorted({*self.labels, *labels}))


class LabelledFile:
    """All the rows of a file, in memory.

    `known` is a model's labels, and `multilabel` says whether the model gives a text several.
    With `is_weak`, the answers that `predict` wrote are read as the labels.
    """

    def __init__(
        self,
        location: str | Path,
        reading: Reading,
        *,
        annotation: Annotation = "required",
        known: Collection[str] = (),
        multilabel: bool | None = None,
        is_weak: bool = False,
    ) -> None:
        self.name = "standard input" if str(location) == "-" else str(location)
        self.known = known
        reader = Reader(location, reading, annotation, known, is_weak=is_weak)
        self.rows, self._context = list(reader), reader.context
        if not self.rows:
            raise DataError(f"{self.name}: there are no rows of data in it.")
        if multilabel is not False:
            tidying.split_cells(self.rows, known, surely=bool(multilabel))
        tidying.trim(self.rows)
        if annotation == "required":
            mark_customers(self.rows, reading.get("group_column"), self.name)

    @classmethod
    def for_task(
        cls, location: str | Path, reading: Reading, task: Task | None, *, is_weak: bool = False
    ) -> "LabelledFile":
        check_task(task)
        multilabel = task == "textcat_multilabel" if task else None
        return cls(location, reading, multilabel=multilabel, is_weak=is_weak)

    def for_group(self, key: str | None) -> "LabelledFile":
        """Return a view whose entities are the spans of the group `key`, which may overlap."""
        if key is None:
            return self
        view = copy.copy(self)
        view.rows = [_for_group(row, key) for row in self.rows]
        tidying.trim(view.rows)
        return view

    @property
    def skipped(self) -> Skipped:
        return self._context.skipped

    @property
    def tasks(self) -> list[Task]:
        return [t for t in get_args(Task) if t != "textcat_multilabel" and self.has(t)]

    def has(self, task: Task) -> bool:
        if task == "ner" and any(row.entity_fault for row in self.rows):
            return True
        return any(labels_of(row, task) for row in self.rows)

    def check_entities(self) -> None:
        for row in self.rows:
            if row.entity_fault:
                raise row.entity_fault

    def infer_task(self) -> Task:
        if not (found := self.tasks):
            raise self.nothing_for("labels, entities or tags")
        if "ner" in found and all(x.origin and x.origin.labels_come_second for x in self.rows[:1]):
            found.sort(key=lambda task: task != "ner")
        task, why = found[0], f"the rows have {_WANTED.get(found[0], 'one label each')}"
        if task == "textcat":
            several = next((row for row in self.rows if len(row.labels or ()) > 1), None)
            true = {label for row in self.rows for label in row.labels or ()}
            if several:
                task, why = "textcat_multilabel", f"{several.place} has several labels"
            elif any(r.labels == [] and 1 in (len(true), len(r.denied or ())) for r in self.rows):
                task, why = "textcat_multilabel", "rows say yes or no to a single label"
        others = "".join(f" It could also serve --task {other}." for other in found[1:])
        log.info(f"The task is {task}, as {why}.{others}")
        return task

    def nothing_for(self, wanted: str) -> DataError:
        if self._context.held_predictions and not self._context.label_columns:
            return DataError(
                f"{self.name}: this is the output of `spacy-uq predict`, and has no {wanted} but "
                "the model's own, which never count as true. Have a person put the right ones in "
                "its `corrected` column, or in a new one that you name with --label-column."
            )
        columns = list(self.rows[0].other)
        unused = f" Its other columns are {quoted(columns, 300)}." if columns else ""
        if given := self._context.label_columns:
            return DataError(
                f"{self.name}: found no {wanted} in {' or '.join(map(repr, given))}, which is "
                f"empty or holds another kind of annotation.{unused}"
            )
        return DataError(
            f"{self.name}: found no {wanted}.{unused} Name the column with --label-column, or "
            "the format with --format."
        )

    def refuse_unread_annotation(self) -> None:
        """Raise if the file seems to hold annotation although none was read.

        A user who names the column of texts has said that only the texts are wanted.
        """
        context = self._context
        if (
            context.text_columns
            or context.held_predictions
            or context.options.get("format") == "text"
        ):
            return
        if sign := sign_of_annotation(self.rows):
            raise DataError(f"{self.name}: {sign}.")

    def dataset(self, task: Task, *, report_skipped: bool = True) -> Dataset:
        if not self.has(task):
            raise self.nothing_for(_WANTED.get(task, "labels"))
        if task == "ner":
            self.check_entities()
        skipped, rows = Skipped(), []
        counts: Counter[str] = Counter()
        first_place: dict[str, str] = {}
        for row in self.rows:
            labels = labels_of(row, task)
            if not row.text.strip():
                skipped.add("with no text", row.place)
            elif labels is None:
                skipped.add(f"with no {'annotation' if task in _WANTED else 'label'}", row.place)
            elif task == "textcat" and len(labels) > 1:
                raise DataError(
                    f"{row.place}: {quoted(labels)} are several labels, but the task takes one "
                    "label for each text. Keep one, or train with --task textcat_multilabel."
                )
            else:
                rows.append(row)
                counts.update(labels)
                denied = row.denied if task == "textcat_multilabel" else None
                for label in (*labels, *(denied or ())):
                    first_place.setdefault(label, row.place)
                if len(first_place) > MAX_LABELS:
                    raise DataError(
                        f"{row.place}: over the limit of {MAX_LABELS:,} different labels. Is the "
                        "label column the right one?"
                    )
        if report_skipped:
            skipped.report()
        if not counts:
            raise DataError(f"{self.name}: no row has both a text and its annotation.")
        context = self._context
        columns_are_guessed = not (context.text_columns or context.label_columns)
        columns_are_guessed &= context.options.get("format") != "columns"
        format_is_guessed = context.options.get("format") is None
        sense.check(
            sense.RowsAsRead(rows, task, counts, self.known, format_is_guessed, columns_are_guessed)
        )
        if task == "ner" and (bare := sum(not row.entities for row in rows)) > 0.8 * len(rows):
            log.warning(
                f"{bare:,} of {len(rows):,} texts are marked as having no entity. If they are "
                "just not annotated yet, leave them out."
            )
        for message in tidying.oddities(counts, first_place, self.known):
            log.warning(message)
        log.info(f"Read {counted(len(rows), 'text')} with {counted(len(first_place), 'label')}.")
        return Dataset(self.name, task, rows, sorted(first_place))


def _for_group(row: Row, key: str) -> Row:
    if (spans := (row.groups or {}).get(key, row.overlapping)) is None:
        return row
    return replace(row, entities=spans, entity_fault=None, gaps=None, group=key)
