"""Turns every row of a file into a Doc, with whatever annotation the row has."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc

from ...core.predictions import Task
from ..progress import progress
from ..reader import Reading
from ..rows import Row, counted, log, quoted
from .customers import NO_COLUMN
from .dataset import LabelledFile, labels_of
from .docs import reference_doc


def _in_brief(row: Row) -> str:
    """Describe a row's text and annotation in one line, for a person to check."""
    parts = [quoted(row.text, 100)]
    if row.labels is not None:
        parts.append(f"labels {quoted(row.labels, 100)}")
    if row.entities is not None:
        found = [f"{row.text[start:end]} ({label})" for start, end, label in row.entities]
        parts.append(f"entities {quoted(found, 100)}")
    if row.tokens and row.tokens.tags:
        parts.append(f"tags {quoted(' '.join(row.tokens.tags), 100)}")
    return ", ".join(parts)


def _show_examples(rows: Sequence[Row], task: Task | None) -> None:
    """Log the first row that has any annotation, and the next row whose annotation differs."""
    rows = [row for row in rows if task and labels_of(row, task)] or rows
    first, later = rows[0], rows[1:]
    others = (row for row in later if task and labels_of(row, task) != labels_of(first, task))
    for row in [first, *islice(chain(others, later), 1)]:
        log.info(f"For example, {row.place}: {_in_brief(row)}")


def _with_groups(doc: Doc, row: Row) -> Doc:
    for key, spans in (row.groups or {}).items():
        found = (doc.char_span(*span, alignment_mode="expand") for span in spans)
        doc.spans[key] = [span for span in found if span is not None]
    return doc


def read_to_convert(data: str | Path, reading: Reading, task: Task | None) -> list[Row]:
    """Read and check the rows, and log two of them. Rows with no annotation are kept."""
    reading = {**reading, "group_column": NO_COLUMN}  # A DocBin does not keep the customers.
    loaded = LabelledFile.for_task(data, reading, task)
    loaded.check_entities()
    if task or loaded.tasks:
        task = task or loaded.infer_task()
        annotated = len(loaded.dataset(task, report_skipped=False).rows)
    else:
        loaded.refuse_unread_annotation()
        annotated = sum(bool(row.groups) for row in loaded.rows)
    _show_examples(loaded.rows, task)
    if bare := len(loaded.rows) - annotated:
        log.warning(f"Kept {counted(bare, 'row')} with no text or no annotation.")
    return loaded.rows


def docs_of(nlp: Language, rows: Sequence[Row]) -> Iterator[Doc]:
    labels = sorted({label for row in rows for label in row.labels or ()})
    for row in progress(rows, "Converting"):
        yield _with_groups(reference_doc(nlp, row, labels), row)
