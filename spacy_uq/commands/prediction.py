"""`spacy-uq predict`."""

import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import Any, Unpack

from ..data.output import Output
from ..data.reader import Reader, Reading
from ..data.rows import Row, counted, log
from ..data.writers import form_of, write_records
from ..integrations.workers import predict_on_ray
from ..pipeline.extensions.export import results
from ..pipeline.sources.protocol import filed_under
from ..pipeline.storage.loading import ModelLike, open_pipeline
from .progress import progress

_BATCH_ROWS, _BATCH_CHARACTERS = 1024, 200_000


def batches_of(rows: Iterable[Row]) -> Iterator[list[Row]]:
    batch: list[Row] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += len(row.text) + len(str(row.other)) // 50  # other columns cost only memory
        if len(batch) == _BATCH_ROWS or size > _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def texts_of(rows: list[Row]) -> list[str]:
    return [row.text for row in rows]


def _quietly(scored: Generator) -> Generator:
    """Ray prints its notices to standard output, which the writer has taken by then."""
    with redirect_stdout(sys.stderr):
        yield from scored


def _records(
    scored: Iterable[tuple[list[Row], list[dict[str, Any]]]], *, with_id: bool
) -> Iterator[dict[str, Any]]:
    for rows, found in scored:
        for row, result in zip(rows, found, strict=True):
            result["input"] = row.other
            yield {"id": row.place, **result} if with_id else result


def predict(
    model: ModelLike,
    data: str | Path,
    output: str | Path | None = None,
    *,
    ray: bool = False,
    address: str | None = None,
    workers: int | None = None,
    component: str | None = None,
    gpu: int = -1,
    force: bool = False,
    **reading: Unpack[Reading],
) -> int:
    """Write a result for each text, in order and in constant memory. Returns how many.

    `output`'s suffix picks JSON lines, JSON, CSV, TSV or Parquet. With none, lines go to standard
    output. With `ray`, `workers` at `address` do the work, and each result has an `id`.
    `component` is the one whose label and confidence come first, if there are several.
    """
    if not ray and (address, workers) != (None, None):
        raise ValueError("address and workers are settings of Ray: pass --ray as well.")
    if workers is not None and workers < 1:
        raise ValueError(f"workers must be at least 1: got {workers}.")
    form_of(output)
    target = Output(output or "-", force=force, source=data)
    nlp = open_pipeline(model, -1 if ray else gpu, component)
    component = component and filed_under(nlp, component)
    batches = batches_of(progress(Reader(data, reading), "Predicting"))
    scored: Generator
    if ray:
        scored = predict_on_ray(
            nlp,
            batches,
            texts_of,
            address=address,
            workers=workers,
            gpu=gpu >= 0,
            component=component,
        )
        scored = _quietly(scored)
    else:
        scored = ((rows, results(nlp, texts_of(rows), component)) for rows in batches)
    with closing(scored):
        count = write_records(_records(scored, with_id=ray), target)
    log.info(f"Wrote {counted(count, 'result')}{f' to {output}' if output else ''}.")
    return count
