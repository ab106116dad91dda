"""`spacy-uq predict`."""

import sys
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, redirect_stdout
from dataclasses import dataclass
from typing import Any

from spacy.language import Language
from typing_extensions import Unpack

from ..files.progress import progress
from ..files.read.served import with_marks
from ..files.reader import Reader, Reading
from ..files.rows import Row, counted, log
from ..files.write.output import Output
from ..files.write.records import form_of, write_records
from ..integrations.workers import predict_on_ray
from ..pipeline.annotation.export import results
from ..pipeline.sources.protocol import filed_under
from ..pipeline.storage.loading import open_pipeline
from .shell import flags
from .shell.declaration import command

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


@dataclass(frozen=True)
class Workers:
    """Who runs the pipeline: this process, or Ray's workers."""

    ray: bool
    address: str | None
    count: int | None
    gpu: int

    def __post_init__(self) -> None:
        if not self.ray and (self.address, self.count) != (None, None):
            raise ValueError("address and workers are settings of Ray: pass --ray as well.")
        if self.count is not None and self.count < 1:
            raise ValueError(f"workers must be at least 1: got {self.count}.")

    @property
    def own_gpu(self) -> int:
        return -1 if self.ray else self.gpu

    def score(
        self, nlp: Language, rows: Iterable[Row], component: str | None = None
    ) -> Generator[tuple[Row, dict[str, Any]], None, None]:
        """Each row with its result, in order."""
        scored: Generator
        if self.ray:
            scored = predict_on_ray(
                nlp,
                batches_of(rows),
                texts_of,
                address=self.address,
                workers=self.count,
                gpu=self.gpu >= 0,
                component=component,
            )
            scored = _quietly(scored)
        else:
            scored = ((some, results(nlp, texts_of(some), component)) for some in batches_of(rows))
        failures: Counter[str | None] = Counter()
        with closing(scored):
            for some, found in scored:
                failures.update(result.get("failure") for result in found)
                yield from zip(some, found, strict=True)
        if causes := ", ".join(f"{cause}: {count:,}" for cause, count in failures.items() if cause):
            failed = counted(failures.total() - failures[None], "text")
            log.warning(f"The strong model failed on {failed} ({causes}), which abstain.")

    def identified(self, row: Row, record: dict[str, Any]) -> dict[str, Any]:
        return {"id": row.place, **record} if self.ray else record


@command(example="spacy-uq predict model new.csv -o routed.csv")
def predict(
    model: flags.Model,
    data: flags.Input,
    output: flags.Results = None,
    *,
    ray: flags.Ray = False,
    address: flags.Address = None,
    workers: flags.WorkerCount = None,
    component: flags.Component = None,
    gpu: flags.Gpu = -1,
    force: flags.Force = False,
    **reading: Unpack[Reading],
) -> int:
    """Write a result for each text, in order and in constant memory. Returns how many.

    `output`'s suffix picks JSON lines, JSON, CSV, TSV, Excel or Parquet. With none, lines go to
    standard output. With `ray`, `workers` at `address` do the work, and each result has an `id`.
    `component` is the one whose label and confidence come first, if there are several.
    """
    pool = Workers(ray, address, workers, gpu)
    form_of(output)
    target = Output(output or "-", force=force, source=data, models=[model])
    nlp = open_pipeline(model, pool.own_gpu, component)
    rows = progress(Reader(data, reading), "Predicting")
    with closing(pool.score(nlp, rows, component and filed_under(nlp, component))) as scored:
        records = (
            pool.identified(row, with_marks(number, result) | {"input": row.other})
            for number, (row, result) in enumerate(scored, start=1)
        )
        count = write_records(records, target)
    log.info(f"Wrote {counted(count, 'result')}{f' to {output}' if output else ''}.")
    return count
