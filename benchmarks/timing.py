"""Prediction time, measured in alternating rounds."""

import gc
import platform
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from spacy.language import Language
from spacy.tokens import Doc

from spacy_uq.models import words

Key = TypeVar("Key")


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor()


def _forget_words(nlp: Language) -> None:
    """Timing the same texts again must not profit from having seen their words."""
    words._spell.cache_clear()
    for _, pipe in nlp.pipeline:
        for node in pipe.model.walk() if hasattr(pipe, "model") else ():
            if node.name == "word_embed":
                node.attrs["state"].cache.clear()


def median_seconds(
    pipelines: Mapping[Key, Language], make_docs: Callable[[Language], Sequence[Doc]], rounds: int
) -> dict[Key, float]:
    """The time of `nlp.pipe` over fresh, tokenised Docs, starting with empty caches."""
    times: dict[Key, list[float]] = {key: [] for key in pipelines}
    for nlp in pipelines.values():
        nlp("The first call sets things up.")
    gc.freeze()  # or each collection would walk the benchmark's own corpora and models
    for _ in range(rounds):
        for key, nlp in pipelines.items():
            docs = make_docs(nlp)
            _forget_words(nlp)
            gc.collect()
            started = time.perf_counter()
            for _ in nlp.pipe(docs):
                pass
            times[key].append(time.perf_counter() - started)
    gc.unfreeze()
    return {key: statistics.median(seconds) for key, seconds in times.items()}
