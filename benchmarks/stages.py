"""Where the time of prediction and of training goes, and what lower precision could save."""

import statistics
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from typing import Any
from unittest import mock

import spacy
import torch
from spacy.language import Language
from spacy.util import load_config, load_model_from_config, registry

from spacy_uq.core.novelty import Novelty
from spacy_uq.models import word_layer
from spacy_uq.models.compiled import classifier, embeddings, lstm, refiner, sequence
from spacy_uq.models.optimizer import FusedAdam
from spacy_uq.nn.heads import CVAEHead
from spacy_uq.pipeline.components import ner, textcat

from .headline import NER
from .peers import OURS, ready
from .promises import examples_of
from .runs import ROOT, Run, Workspace, kept
from .scoring import unannotated
from .tables import figure, table
from .timing import alternating, forget_words, pipe_seconds

CORPORA = ("ag_news", "conll2003")
_REST = "Reading Docs, cache look-ups and spaCy's own loop"
# Each stage's functions, as (owner, name). Time in an inner one is not counted twice.
_STAGES: dict[str, list[tuple[Any, str]]] = {
    "Network: new words' vectors": [(embeddings.FoldedEmbedding, "__call__")],
    "Network: LSTM or CNN": [
        (lstm.FoldedBiLSTM, "__call__"),
        (classifier.FoldedClassifier, "_terms"),
        (classifier.FoldedClassifier, "_encode"),
    ],
    "Network: sampled head": [(sequence.FoldedLabeller, "_sample"), (CVAEHead, "logits")],
    "Network: refiner": [(refiner.FoldedRefiner, "__call__")],
    "New words' spelling and static vectors": [(word_layer, "_features")],
    "Entropies and decoding": [
        (sequence, "measure"),
        (textcat, "measure"),
        (ner.UANetEntityRecognizer, "decode"),
    ],
    "Novelty": [(Novelty, "score")],
    "Calibration and writing to Docs": [(ner, "write_scores"), (textcat, "write_scores")],
}
_PRODUCTS = ("aten::addmm", "aten::mm", "aten::bmm", "aten::baddbmm")


def train(workspace: Workspace) -> None:
    for run in OURS.values():
        workspace.train(run)


@contextmanager
def _clocked(stages: Mapping[str, Sequence[tuple[Any, str]]]) -> Iterator[Counter]:
    seconds: Any = Counter()
    running = [_REST]

    def timed(stage: str, function: Callable) -> Callable:
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            running.append(stage)
            started = time.perf_counter()
            result = function(*arguments, **keywords)
            taken = time.perf_counter() - started
            seconds[running.pop()] += taken
            seconds[running[-1]] -= taken
            return result

        return wrapper

    with ExitStack() as patches:
        for stage, places in stages.items():
            for owner, name in places:
                patches.enter_context(
                    mock.patch.object(owner, name, timed(stage, getattr(owner, name)))
                )
        yield seconds


def _prediction(workspace: Workspace, run: Run) -> dict[str, float]:
    nlp = spacy.load(ready(workspace, run))

    def make_docs(nlp: Language) -> list:
        return [unannotated(nlp, doc, raw=False) for doc in workspace.docs(run.corpus, "test")]

    def shares(nlp: Language, docs: Sequence) -> dict[str, float]:
        with _clocked(_STAGES) as seconds:
            total = pipe_seconds(nlp, docs)
        seconds[_REST] += total  # type: ignore[assignment]
        return {"total": total} | {stage: seconds[stage] / total for stage in (*_STAGES, _REST)}

    (rounds,) = alternating({"": nlp}, make_docs, 5, shares).values()
    found = {key: statistics.median(one[key] for one in rounds) for key in rounds[0]}
    forget_words(nlp)
    with torch.profiler.profile() as profile:
        pipe_seconds(nlp, make_docs(nlp))
    products = [e for e in profile.key_averages() if e.key.rstrip("_") in _PRODUCTS]
    found["products"] = sum(e.self_cpu_time_total for e in products) / 1e6 / found.pop("total")
    return found


def _product_gains() -> dict[str, float]:
    """On a product of the size of an LSTM step's."""
    x, layer = torch.randn(256, 128), torch.nn.Sequential(torch.nn.Linear(128, 512))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        quantised = torch.ao.quantization.quantize_dynamic(layer)
    ways = {"float32": layer, "int8": quantised, "bfloat16": torch.autocast("cpu")(layer)}
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    with torch.inference_mode():
        for name, way in list(ways.items()) * 101:
            started = time.perf_counter()
            way(x)
            seconds[name].append(time.perf_counter() - started)
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    return {name: medians["float32"] / medians[name] for name in ("int8", "bfloat16")}


def _training(workspace: Workspace, run: Run) -> dict[str, list[float]]:
    """Words a second and the optimizer's share, on full-size batches with no static vectors."""
    config = load_config(ROOT / "configs" / run.config)
    nlp = load_model_from_config(config, auto_fill=True)
    examples = examples_of(nlp, workspace, run.corpus, "dev")
    nlp.initialize(lambda: examples)
    batcher = config["training"]["batcher"] | ({"size": 1000} if run == NER else {})
    batches = list(islice(registry.resolve({"": batcher})[""](examples), 40))
    words, found = sum(len(eg.x) for batch in batches for eg in batch), {}
    for name, fused in [("warm-up", True), ("Ours", True), ("thinc's", False)]:
        optimizer, stages = (
            nlp.create_optimizer(),
            {"step": [(nlp.pipeline[0][1], "finish_update")]},
        )
        with mock.patch.object(FusedAdam, "can_replace", lambda _, fused=fused: fused):
            started = time.perf_counter()
            with _clocked(stages) as seconds:
                for batch in batches:
                    nlp.update(batch, sgd=optimizer)
            total = time.perf_counter() - started
        found[name] = [words / total, seconds["step"] / total]
    del found["warm-up"]
    return found


def report(workspace: Workspace) -> str:
    def each(measure: Callable) -> list:
        paths = {
            run.name: workspace.timings / f"{measure.__name__}-{run.name}.json"
            for run in OURS.values()
        }
        return [kept(paths[run.name], partial(measure, workspace, run)) for run in OURS.values()]

    shares, gains = each(_prediction), kept(workspace.timings / "products.json", _product_gains)
    stages = [
        [stage, *(figure(s[stage] or None, 0, 100) for s in shares)] for stage in (*_STAGES, _REST)
    ]
    outside = [1 - sum(x for key, x in s.items() if key.startswith("Network")) for s in shares]
    stages.append(["**All outside the network**", *(figure(x, 0, 100) for x in outside)])
    precisions = [
        [
            name,
            figure(gain, 2),
            *(figure(1 / (1 - s["products"] * (1 - 1 / gain)), 2) for s in shares),
        ]
        for name, gain in gains.items()
    ]
    steps = [
        [title, adam, f"{round(speed, -2):,.0f}", figure(share, 0, 100)]
        for title, found in zip(OURS, each(_training), strict=True)
        for adam, (speed, share) in found.items()
    ]
    return "\n".join(
        [
            table(["Share of prediction, %", *OURS], stages),
            table(["Type", "Gain on one product", *(f"Implied for {x}" for x in OURS)], precisions),
            table(["Training", "Adam", "Words a second", "In the optimizer, %"], steps),
        ]
    )
