"""`spacy-uq predict`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Unpack

from spacy.language import Language

from ..data.output import Output, form_of, write_records
from ..data.reader import Reader, Reading
from ..data.results import results
from ..data.rows import Row, counted, log
from .pipelines import ModelLike, open_pipeline, progress

_BATCH_ROWS, _BATCH_CHARACTERS = 512, 200_000


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    batch: list[Row] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += len(row.text)
        if len(batch) == _BATCH_ROWS or size > _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _predictions(nlp: Language, rows: Iterable[Row]) -> Iterator[dict[str, Any]]:
    for batch in _batches(rows):
        for row, result in zip(batch, results(nlp, [row.text for row in batch]), strict=True):
            yield result | {"input": row.other}


def predict(
    model: ModelLike,
    data: str | Path,
    output: str | Path | None = None,
    *,
    gpu: int = -1,
    force: bool = False,
    **reading: Unpack[Reading],
) -> int:
    """Write a result for each text, in order and in constant memory. Returns how many.

    `output`'s suffix picks JSON lines, JSON, CSV or TSV. With none, lines go to standard output.
    """
    form_of(output)
    target = Output(output or "-", force=force, source=data)
    nlp = open_pipeline(model, gpu)
    count = write_records(_predictions(nlp, progress(Reader(data, reading), "Predicting")), target)
    log.info(f"Wrote {counted(count, 'result')}{f' to {output}' if output else ''}.")
    return count
