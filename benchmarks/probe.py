"""Measurements that need a process of their own, for its memory or its workers."""

import json
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import psutil
import spacy
from spacy.language import Language
from spacy.tokens import DocBin

from spacy_uq.commands.prediction import batches_of, texts_of
from spacy_uq.data.rows import Row
from spacy_uq.data.writers import json_line
from spacy_uq.integrations.workers import connected, predict_on_ray
from spacy_uq.pipeline.loading import use_device
from spacy_uq.pipeline.results import results

from .runs import Workspace, kept, measured
from .timing import forget_words


def probe(workspace: Workspace, name: str, model: Path, corpus: Path) -> dict[str, Any]:
    """What the function `name` below returns, and the process's peak memory."""
    log = workspace.timings / f"{name}-{model.parent.name}.log"

    def compute() -> dict[str, Any]:
        log.parent.mkdir(parents=True, exist_ok=True)
        arguments = map(str, (name, model, corpus, workspace.gpu))
        cost = measured([sys.executable, "-m", "benchmarks.probe", *arguments], log)
        printed = [line for line in log.read_text().splitlines() if line.startswith("{")]
        return cost | json.loads(printed[-1])

    return kept(log.with_suffix(".json"), compute)


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def load(model: str, texts: list[str]) -> dict:
    started = time.perf_counter()
    nlp = spacy.load(model)
    nlp(texts[0])
    seconds = time.perf_counter() - started
    sum(1 for _ in nlp.pipe(texts, batch_size=256))
    return {"seconds": seconds}


def long_document(model: str, texts: list[str]) -> dict:
    nlp, text = spacy.load(model), " ".join(texts)[:1_000_000]
    nlp(texts[0])
    times: dict[int, list[float]] = {100_000: [], 1_000_000: []}
    for _ in range(5):
        for length, seconds in times.items():
            doc = nlp.make_doc(text[:length])
            forget_words(nlp)
            seconds.append(_seconds(lambda doc=doc: nlp(doc)))  # type: ignore[misc]
    return {"seconds": [statistics.median(seconds) for seconds in times.values()]}


def stream(model: str, texts: list[str]) -> dict:
    """Resident megabytes after each 100,000 texts, half of whose words are new."""
    nlp, words, sizes = spacy.load(model), cycle(" ".join(texts[:200]).split()), []
    for start in range(0, 1_000_000, 1000):
        some = [
            " ".join(f"{next(words)} {letter}{i:x}" for letter in "Qzj")
            for i in range(start, start + 1000)
        ]
        with nlp.memory_zone():
            sum(doc._.uncertainty for doc in nlp.pipe(some))
        if (start + 1000) % 100_000 == 0:
            sizes.append(psutil.Process().memory_info().rss / 2**20)
    return {"megabytes": sizes}


def _steady_rate(sizes: Iterable[int], warm_up: int) -> float:
    """Characters a second, once the first `warm_up` have come."""
    done, started, counted = 0, 0.0, 0
    for size in sizes:
        counted += size if started else 0
        if (done := done + size) >= warm_up and not started:
            started = time.perf_counter()
    return counted / (time.perf_counter() - started)


def _written(scored: Iterable[tuple[list[Row], list[dict]]]) -> Iterator[int]:
    for _, found in scored:
        "".join(map(json_line, found))
        yield sum(len(result["text"]) for result in found)


def processes(model: str, texts: list[str]) -> dict:
    """Words a second from raw text, after start-up."""
    nlp, bare, total = spacy.load(model), spacy.blank("en"), 6_000_000
    total *= 1 if "uanet_ner" in nlp.pipe_names else 3
    many = list(islice(cycle(texts), total * len(texts) // sum(map(len, texts))))
    batches = list(batches_of(Row("", text) for text in many))

    def piped(pipeline: Language, count: int) -> Iterator[int]:
        size, docs = len(batches[0]), many[: len(many) // 3]
        stream = pipeline.pipe(docs, n_process=count, batch_size=size // 2)
        return (len(text) for text, _ in zip(docs, stream, strict=True))

    ways: dict[str, Callable[[], Iterable[int]]] = {
        "pipe": lambda: piped(nlp, 1),
        "pipe_2": lambda: piped(nlp, 2),
        "tokenizer_2": lambda: piped(bare, 2),
    }
    rates: dict[str, list[float]] = {}
    for name, way in list(ways.items()) * 3:
        rates.setdefault(name, []).append(_steady_rate(way(), total // 10))
    with connected(None):
        for _ in range(3):
            alone = ((rows, results(nlp, texts_of(rows))) for rows in batches)
            shared = predict_on_ray(nlp, batches, texts_of, address=None, workers=2, gpu=False)
            for name, scored in (("predict", alone), ("predict_ray", shared)):
                rates.setdefault(name, []).append(_steady_rate(_written(scored), total // 3))
    words = sum(map(len, bare.pipe(texts))) / sum(map(len, texts))
    return {name: statistics.median(values) * words for name, values in rates.items()}


if __name__ == "__main__":
    name, model, corpus, gpu = sys.argv[1:]
    use_device(int(gpu))
    docs = DocBin().from_disk(corpus).get_docs(spacy.blank("en").vocab)
    measure = {f.__name__: f for f in (load, long_document, stream, processes)}[name]
    print(json.dumps(measure(model, [doc.text for doc in docs])))
