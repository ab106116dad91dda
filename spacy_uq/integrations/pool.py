"""Runs a pipeline over the rows of a file, in this process or on Ray's workers."""

import sys
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, redirect_stdout
from dataclasses import dataclass
from typing import Any

from spacy.language import Language

from ..core.batching import batched
from ..files.rows import Row, counted, log
from ..pipeline.annotation.export import results
from .workers import predict_on_ray

_BATCH_ROWS, _BATCH_CHARACTERS = 1024, 200_000


def batches_of(rows: Iterable[Row]) -> Iterator[list[Row]]:
    def size_of(row: Row) -> int:
        return len(row.text) + len(str(row.other)) // 50  # The other columns cost only memory.

    return batched(rows, size_of, _BATCH_CHARACTERS, _BATCH_ROWS)


def texts_of(rows: list[Row]) -> list[str]:
    return [row.text for row in rows]


def _quietly(scored: Generator) -> Generator:
    """Send Ray's notices to standard error, because the results may go to standard output."""
    with redirect_stdout(sys.stderr):
        yield from scored


@dataclass(frozen=True)
class Pool:
    """Says where the pipeline runs: in this process, or on `count` Ray workers at `address`."""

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
        """The device of this process. Under Ray, only the workers use the GPU."""
        return -1 if self.ray else self.gpu

    def score(
        self,
        nlp: Language,
        rows: Iterable[Row],
        component: str | None = None,
        explain: bool = False,
    ) -> Generator[tuple[Row, dict[str, Any]], None, None]:
        """Yield each row with its result, in order."""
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
                explain=explain,
            )
            scored = _quietly(scored)
        else:
            scored = (
                (some, results(nlp, texts_of(some), component, explain))
                for some in batches_of(rows)
            )
        failures: Counter[str | None] = Counter()
        with closing(scored):
            for some, found in scored:
                failures.update(result.get("failure") for result in found)
                yield from zip(some, found, strict=True)
        if causes := ", ".join(f"{cause}: {count:,}" for cause, count in failures.items() if cause):
            failed = counted(failures.total() - failures[None], "text")
            log.warning(f"The strong model failed on {failed} ({causes}). Those texts abstain.")

    def identified(self, row: Row, record: dict[str, Any]) -> dict[str, Any]:
        """Under Ray, give the record an `id`: its row's file and place."""
        return {"id": row.place, **record} if self.ray else record
