"""Where the time of prediction and of training goes, beside the processor's peak."""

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

from spacy_uq import kernels
from spacy_uq.core.calibration.novelty import Novelty
from spacy_uq.models import word_layer
from spacy_uq.models.compiled import classifier, lstm, refiner, sequence
from spacy_uq.models.optimizer import FusedOptimizer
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
    "New words' spelling and static vectors": [(word_layer, "_features")],
    "New words' embeddings": [
        (word_layer, "_embed_words"),
        (sequence.CompiledLabeller, "_of_words"),
        (classifier._CNN, "of_words"),
    ],
    "LSTM or CNN": [(lstm.CompiledBiLSTM, "__call__"), (classifier._CNN, "__call__")],
    "Sampling and entropies": [
        (sequence.CompiledLabeller, "_draft"),
        (classifier, "measure_logits"),
    ],
    "Refiner": [(refiner.CompiledRefiner, "__call__")],
    "Decoding": [(ner.UANetEntityRecognizer, "decode")],
    "Novelty": [(Novelty, "score")],
    "Calibration and writing to Docs": [
        (ner, "set_entities"),
        (ner, "annotate_docs"),
        (textcat, "annotate_docs"),
    ],
}
_LSTM_STEP, _SQUARE = (48, 128, 512), (1024, 1024, 1024)  # rows, inputs, outputs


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
    found["gflops"] = _operations(nlp, make_docs(nlp)) / found.pop("total") / 1e9
    return found


def _operations(nlp: Language, docs: Sequence) -> int:
    """The multiplications and additions in the network's matrix products."""
    count, affine, run = 0, kernels.products.Affine.__call__, lstm.CompiledBiLSTM.__call__

    def product(layer: Any, x: Any) -> Any:
        nonlocal count
        count += 2 * x.size * layer.width
        return affine(layer, x)

    def steps(encoder: Any, gates: Any, rows: Any, layout: Any) -> Any:
        nonlocal count
        weights = sum(step.width * step.width_in for step in encoder.from_state)
        count += 2 * weights * int((layout.length - 1).sum())
        return run(encoder, gates, rows, layout)

    with (
        mock.patch.object(kernels.products.Affine, "__call__", product),
        mock.patch.object(lstm.CompiledBiLSTM, "__call__", steps),
    ):
        pipe_seconds(nlp, docs)
    return count


def _product_rates(rows: int, inputs: int, outputs: int) -> dict[str, float]:
    """The best GFLOP/s of each way to multiply."""
    x, layer = torch.randn(rows, inputs), torch.nn.Linear(inputs, outputs).requires_grad_(False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        quantised = torch.ao.quantization.quantize_dynamic(torch.nn.Sequential(layer))
    ways = {
        "Our kernel": partial(kernels.products.Affine(layer.weight, layer.bias), x.numpy()),
        "torch": partial(layer, x),
        "numpy": partial(x.numpy().dot, layer.weight.numpy().T),
        "torch, int8": partial(quantised, x),
    }
    least = dict.fromkeys(ways, float("inf"))
    for name, way in list(ways.items()) * 50:
        started = time.perf_counter()
        way()
        least[name] = min(least[name], time.perf_counter() - started)
    return {name: 2 * rows * inputs * outputs / seconds / 1e9 for name, seconds in least.items()}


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
        with mock.patch.object(FusedOptimizer, "can_replace", lambda _, fused=fused: fused):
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

    shares = each(_prediction)
    step, square = kept(
        workspace.timings / "products.json",
        lambda: [_product_rates(*shape) for shape in (_LSTM_STEP, _SQUARE)],
    )
    peak = max(rate for name, rate in square.items() if "int8" not in name)
    stages = [
        [stage, *(figure(s[stage] or None, 0, 100) for s in shares)] for stage in (*_STAGES, _REST)
    ]
    reached = (f"{s['gflops']:.0f} ({s['gflops'] / peak:.0%})" for s in shares)
    stages.append(["**GFLOP/s over the whole time, and share of the peak**", *reached])
    products = [
        [title, *(figure(rate, 0) for rate in rates.values())]
        for title, rates in (("An LSTM step", step), ("1,024 by 1,024", square))
    ]
    steps = [
        [title, adam, f"{round(speed, -2):,.0f}", figure(share, 0, 100)]
        for title, found in zip(OURS, each(_training), strict=True)
        for adam, (speed, share) in found.items()
    ]
    return "\n".join(
        [
            table(["Share of prediction, %", *OURS], stages),
            table(["GFLOP/s", *step], products),
            table(["Training", "Adam", "Words a second", "In the optimizer, %"], steps),
        ]
    )
