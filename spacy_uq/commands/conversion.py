"""`spacy-uq convert`."""

from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Annotated

from spacy.tokens import Doc
from typing_extensions import Unpack

from ..core.predictions import Task
from ..files.labelled.customers import NO_COLUMN
from ..files.labelled.dataset import LabelledFile, labels_of
from ..files.labelled.docs import blank_pipeline, reference_doc, to_docbin
from ..files.progress import progress
from ..files.reader import Reading
from ..files.rows import Row, counted, log, quoted
from ..files.write.output import Output
from .shell import flags
from .shell.declaration import Flag, command


def _in_brief(row: Row) -> str:
    """Its text and its annotation, for a person to check."""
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
    """The first that has any annotation, and the next whose annotation differs."""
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


@command(example="spacy-uq convert export.json -o train.spacy")
def convert(
    data: flags.Input,
    output: Annotated[str | Path, flags.output_flag("The .spacy file to write.")],
    *,
    task: flags.TaskName = None,
    lang: Annotated[str, Flag("The language whose tokenizer to use.")] = "en",
    force: flags.Force = False,
    **reading: Unpack[Reading],
) -> int:
    """Write every row of `data` to a DocBin, with whatever annotation it has. Returns how many.

    It raises DataError if the file seems to have annotation, and none could be read.
    """
    target, nlp = Output(output, force=force, source=data), blank_pipeline(lang)
    reading["group_column"] = NO_COLUMN  # A DocBin does not keep the customers.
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
    labels = sorted({label for row in loaded.rows for label in row.labels or ()})
    with target.file("wb") as stream:
        rows = progress(loaded.rows, "Converting")
        stream.write(to_docbin(_with_groups(reference_doc(nlp, x, labels), x) for x in rows))
    if Path(output).suffix not in (".spacy", ""):
        log.warning(f"{output} is a DocBin, whatever its name. spaCy reads it only as .spacy.")
    log.info(f"Wrote {counted(len(loaded.rows), 'Doc')} to {output}.")
    return len(loaded.rows)
