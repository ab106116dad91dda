"""Measurements that need a process of their own, for its memory or its workers."""

import json
import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import psutil
import spacy
from spacy.language import Language
from spacy.tokens import DocBin

from spacy_uq.files.rows import Row
from spacy_uq.files.write.records import json_line
from spacy_uq.integrations.pool import batches_of, texts_of
from spacy_uq.integrations.workers import predict_on_ray
from spacy_uq.pipeline.annotation.export import results
from spacy_uq.pipeline.storage.loading import use_device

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


def start(model: str, texts: list[str]) -> dict:
    """It goes on to read all the texts, for the peak of memory."""
    started = time.perf_counter()
    nlp = spacy.load(model)
    seconds = {"load": time.perf_counter() - started, "first": _seconds(lambda: nlp(texts[0]))}
    deque(nlp.pipe(texts, batch_size=256), 0)
    return seconds


def first_start(model: str, texts: list[str]) -> dict:
    """As after installing, when no kernel has been compiled."""
    with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
        return start(model, texts[:1])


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


def stream(model: str, texts: list[str], **options: Any) -> dict:
    """Resident megabytes after each 100,000 texts, half of whose words are new."""
    nlp, words, sizes = spacy.load(model, **options), cycle(" ".join(texts[:200]).split()), []
    for first in range(0, 1_000_000, 1000):
        some = [
            " ".join(f"{next(words)} {letter}{i:x}" for letter in "Qzj")
            for i in range(first, first + 1000)
        ]
        with nlp.memory_zone():
            deque((getattr(doc._, "uncertainty", None) for doc in nlp.pipe(some)), 0)
        if (first + 1000) % 100_000 == 0:
            sizes.append(psutil.Process().memory_info().rss / 2**20)
    return {"megabytes": sizes}


def tokenizer_stream(model: str, texts: list[str]) -> dict:
    """What spaCy takes by itself, with the same vocabulary."""
    return stream(model, texts, exclude=spacy.util.get_model_meta(model)["pipeline"])


def _rate(sizes: Iterator[int], seconds: float) -> float:
    """Of the next stretch of a stream that does not end."""
    next(sizes)
    started, total = time.perf_counter(), 0
    while (taken := time.perf_counter() - started) < seconds:
        total += next(sizes)
    return total / taken


def _written(scored: Iterable[tuple[list[Row], list[dict]]]) -> Iterator[int]:
    """Two batches at a time, since two workers finish together."""
    stream = iter(scored)
    for (_, first), (_, second) in zip(stream, stream, strict=False):
        "".join(map(json_line, first + second))
        yield sum(len(result["text"]) for result in first + second)


def processes(model: str, texts: list[str]) -> dict:
    """Words a second from raw text, after start-up."""
    nlp, bare = spacy.load(model), spacy.blank("en")
    batches = list(batches_of(Row("", text) for text in texts))[:-1]
    size = len(batches[0]) // 4

    def piped(pipeline: Language, count: int) -> float:
        some = list(islice(cycle(texts), 16 * size))
        docs = zip(some, pipeline.pipe(some, n_process=count, batch_size=size), strict=True)
        deque(islice(docs, 4 * size), 0)
        started = time.perf_counter()
        return sum(len(text) for text, _ in docs) / (time.perf_counter() - started)

    rates = defaultdict(list)
    for _ in range(3):
        for name, way in (("pipe", (nlp, 1)), ("pipe_2", (nlp, 2)), ("tokenizer_2", (bare, 2))):
            rates[name].append(piped(*way))
    nlp = spacy.load(model)  # as the workers have it, without the words that it has just met
    alone = _written((rows, results(nlp, texts_of(rows))) for rows in cycle(batches))
    workers = predict_on_ray(nlp, cycle(batches), texts_of, address=None, workers=2, gpu=False)
    with closing(workers):
        shared = _written(workers)
        _rate(shared, 12)  # until both have started
        for _ in range(3):
            time.sleep(6)  # the workers finish what they were given,
            rates["predict"].append(_rate(alone, 5))
            deque(islice(shared, 4), 0)  # which is then not counted
            rates["predict_ray"].append(_rate(shared, 8))
    words = sum(map(len, bare.pipe(texts))) / sum(map(len, texts))
    return {name: statistics.median(values) * words for name, values in rates.items()}


if __name__ == "__main__":
    name, model, corpus, gpu = sys.argv[1:]
    use_device(int(gpu))
    docs = DocBin().from_disk(corpus).get_docs(spacy.blank("en").vocab)
    measures = (start, first_start, long_document, stream, tokenizer_stream, processes)
    measure = {f.__name__: f for f in measures}[name]
    print(json.dumps(measure(model, [doc.text for doc in docs])))
