"""`spacy-uq convert`."""

from collections.abc import Iterable
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc, DocBin
from spacy.util import get_lang_class
from typing_extensions import Unpack

from ..core.predictions import Task
from ..data.dataset import LabelledFile
from ..data.docs import reference_doc
from ..data.reader import Reading
from ..data.rows import counted, log
from ..data.writers.output import Output
from .progress import progress


def blank_pipeline(lang: str) -> Language:
    try:
        return get_lang_class(lang)()
    except ImportError as error:
        if "E048" not in str(error):  # the language exists, and says which package it needs
            raise
        raise ValueError(f"spaCy has no language {lang!r}. Try a code such as de, or xx.") from None


def to_docbin(docs: Iterable[Doc], *, user_data: bool = False) -> bytes:
    attributes = ["ORTH", "TAG", "SENT_START", "ENT_IOB", "ENT_TYPE"]
    return DocBin(attributes, store_user_data=user_data, docs=docs).to_bytes()


def convert(
    data: str | Path,
    output: str | Path,
    *,
    task: Task | None = None,
    lang: str = "en",
    force: bool = False,
    **reading: Unpack[Reading],
) -> int:
    """Write every row of `data` to a DocBin, with whatever annotation it has. Returns how many."""
    target, nlp = Output(output, force=force, source=data), blank_pipeline(lang)
    loaded = LabelledFile.for_task(data, reading, task)
    loaded.check_entities()
    annotated = 0
    if task or loaded.tasks:
        annotated = len(loaded.dataset(task or loaded.infer_task(), report_skipped=False).rows)
    if bare := len(loaded.rows) - annotated:
        log.warning(f"Kept {counted(bare, 'row')} with no text or no annotation.")
    labels = sorted({label for row in loaded.rows for label in row.labels or ()})
    with target.file("wb") as stream:
        rows = progress(loaded.rows, "Converting")
        stream.write(to_docbin(reference_doc(nlp, row, labels) for row in rows))
    log.info(f"Wrote {counted(len(loaded.rows), 'Doc')} to {output}.")
    return len(loaded.rows)
