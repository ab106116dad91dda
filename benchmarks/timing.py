"""Prediction time, measured in alternating rounds."""

import gc
import platform
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import torch
from spacy.language import Language
from spacy.tokens import Doc
from threadpoolctl import threadpool_limits

from spacy_uq.models import task, words
from spacy_uq.models.compiled.classifier import compile_classifier
from spacy_uq.models.compiled.sequence import compile_labeller

Key = TypeVar("Key")
Result = TypeVar("Result")
MakeDocs = Callable[[Language], Sequence[Doc]]
_COMPILERS: dict[str, Callable] = {"text_classifier": compile_classifier, "uanet": compile_labeller}


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor()


@contextmanager
def threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with threadpool_limits(count):
            yield
    finally:
        torch.set_num_threads(before)


def forget_words(nlp: Language) -> None:
    """Empty the word caches, so that timing the same texts again gains nothing from them."""
    nlp.tokenizer._flush_cache()  # type: ignore[union-attr]
    words._shape_of.cache_clear()
    for _, pipe in nlp.pipeline:
        for node in pipe.model.walk() if hasattr(pipe, "model") else ():
            if node.name == "word_embed":
                node.attrs["state"].cache.clear()
            if node.name in _COMPILERS and (network := task.compiled(node, _COMPILERS[node.name])):
                network.cache.clear()


def alternating(
    pipelines: Mapping[Key, Language],
    make_docs: MakeDocs,
    rounds: int,
    run: Callable[[Language, Sequence[Doc]], Result],
) -> dict[Key, list[Result]]:
    """Let the pipelines take turns at `run`, with fresh inputs and empty caches in each round."""
    results: dict[Key, list[Result]] = {key: [] for key in pipelines}
    for nlp in pipelines.values():
        nlp("The first call sets things up.")
    gc.collect()
    gc.freeze()  # or each collection would walk the benchmark's own corpora and models
    for _ in range(rounds):
        for key, nlp in pipelines.items():
            docs = make_docs(nlp)
            forget_words(nlp)
            gc.collect()
            results[key].append(run(nlp, docs))
    gc.unfreeze()
    return results


def pipe_seconds(nlp: Language, docs: Sequence[Doc]) -> float:
    started = time.perf_counter()
    for _ in nlp.pipe(docs):
        pass
    return time.perf_counter() - started


def median_seconds(
    pipelines: Mapping[Key, Language], make_docs: MakeDocs, rounds: int
) -> dict[Key, float]:
    times = alternating(pipelines, make_docs, rounds, pipe_seconds)
    return {key: statistics.median(seconds) for key, seconds in times.items()}


def least_cpu_seconds(rivals: Mapping[Key, Callable[[], object]], rounds: int) -> dict[Key, float]:
    """Let the rivals take turns, and return the least CPU time that each one took."""
    least = dict.fromkeys(rivals, float("inf"))
    for _ in range(rounds):
        for key, run in rivals.items():
            gc.collect()
            started = time.process_time()
            run()
            least[key] = min(least[key], time.process_time() - started)
    return least
