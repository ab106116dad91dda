"""`train` on a few hundred sentences of entities: its F1, its time, and its promises."""

import random
import sys
import time
from collections.abc import Callable, Sequence
from itertools import chain, count, islice
from typing import Any

import numpy as np
import spacy
from spacy.cli.init_config import init_config
from spacy.language import Language
from spacy.training import Example
from spacy.util import fix_random_seed, minibatch

from spacy_uq import commands

from . import splits
from .entity_runs import Row, f1, folder_of, row_of, sentences, states_on_disk, trained, written
from .runs import Workspace, kept, measured
from .tables import table

CORPORA = ("conll2003", "wnut17", "tab")
SIZES, DRAWS = (100, 300, 1000), 3
PROMISE_DRAWS, PROMISE_SIZE, PRECISION = 20, 300, 0.9
TAB_HALVES, REDACT = 1, 0.95
_FRESH_SENTENCES = 1000
_STOCK_BATCH, _STOCK_EPOCHS, _FEWEST_STOCK_STEPS = 8, 12, 400


def conll_draw(workspace: Workspace, size: int, draw: int) -> list[Row]:
    """Random training sentences. Draws share none, and a larger size includes the smaller ones."""
    return sentences(workspace, "conll2003", "train")[draw * max(SIZES) :][:size]


def stock(workspace: Workspace, rows: Sequence[Row]) -> Language:
    """spaCy's `ner` with static vectors, after a fixed number of steps on every sentence."""
    config = init_config(lang="en", pipeline=["ner"], optimize="efficiency")
    config["paths"]["vectors"] = workspace.vectors
    config["components"]["tok2vec"]["model"]["embed"]["include_static_vectors"] = True
    fix_random_seed(0)
    nlp = spacy.util.load_model_from_config(config, auto_fill=True)
    examples = [Example.from_dict(nlp.make_doc(r["text"]), {"entities": r["spans"]}) for r in rows]
    optimizer = nlp.initialize(lambda: examples)
    epochs = chain.from_iterable(random.sample(examples, len(examples)) for _ in count())
    steps = max(_STOCK_EPOCHS * len(rows) // _STOCK_BATCH, _FEWEST_STOCK_STEPS)
    for batch in islice(minibatch(epochs, _STOCK_BATCH), steps):
        nlp.update(batch, sgd=optimizer, drop=0.1)
    return nlp


def conll_f1(workspace: Workspace, size: int, draw: int, trainer: Callable = trained) -> float:
    def measure() -> float:
        nlp = trainer(workspace, conll_draw(workspace, size, draw))
        return f1(nlp, sentences(workspace, "conll2003", "test"))

    return kept(folder_of(workspace) / f"conll-{trainer.__name__}-{size}-{draw}.json", measure)


def conll_cost(workspace: Workspace) -> dict[str, float]:
    """What the whole command costs in a process of its own, once the encoder is downloaded."""
    folder = folder_of(workspace)

    def measure() -> dict[str, float]:
        path = written(workspace, "train", conll_draw(workspace, PROMISE_SIZE, 0))
        command = ["-m", "spacy_uq", "train", str(path), "-o", str(folder / "model"), "--force"]
        return measured([sys.executable, *command], folder / "train.log")

    return kept(folder / "conll-cost.json", measure)


def wnut(workspace: Workspace) -> dict[str, float]:
    def measure() -> dict[str, float]:
        docs, model = workspace.docs("wnut17", "train"), folder_of(workspace) / "model"
        path = written(workspace, "train", (row_of(s) for doc in docs for s in doc.sents))
        with states_on_disk(workspace, reuse=False):
            start = time.process_time()
            commands.train(path, model, force=True)
            seconds = time.process_time() - start
            score = f1(spacy.load(model), sentences(workspace, "wnut17", "test"))
        return {"seconds": seconds, "f1": score}

    return kept(folder_of(workspace) / "wnut.json", measure)


def _checked(
    workspace: Workspace, own: Sequence[Row], fresh: Sequence[Row], **levels: Any
) -> dict[str, Any]:
    """Train on `own`, and check on `fresh` each promise that was made."""
    nlp = trained(workspace, own, **levels)
    return commands.evaluate(nlp, written(workspace, "fresh", fresh))["uanet_ner"]["promises"]


def precision_draw(workspace: Workspace, seed: int) -> dict[str, Any]:
    """Draw the training and the fresh sentences from one pool, as a promise assumes."""

    def measure() -> dict[str, Any]:
        pool = sentences(workspace, "conll2003", "train")[: DRAWS * max(SIZES)]
        rows = random.Random(seed).sample(pool, PROMISE_SIZE + _FRESH_SENTENCES)
        return _checked(workspace, rows[:PROMISE_SIZE], rows[PROMISE_SIZE:], precision=PRECISION)

    return kept(folder_of(workspace) / f"precision-{seed}.json", measure)


def tab_half(workspace: Workspace, seed: int) -> dict[str, Any]:
    def measure() -> dict[str, Any]:
        rows = [row_of(doc[:]) for doc in workspace.docs("tab", "test")]
        random.Random(seed).shuffle(rows)
        return _checked(workspace, rows[::2], rows[1::2], redact=REDACT)

    return kept(folder_of(workspace) / f"tab-{seed}.json", measure)


def train(workspace: Workspace) -> None:
    with states_on_disk(workspace):
        for size in SIZES:
            for draw in range(DRAWS):
                conll_f1(workspace, size, draw)
                conll_f1(workspace, size, draw, stock)
        for seed in range(PROMISE_DRAWS):
            precision_draw(workspace, seed)
        for seed in range(TAB_HALVES):
            tab_half(workspace, seed)
    conll_cost(workspace)
    wnut(workspace)


def report(workspace: Workspace) -> str:
    def scores(size: int, trainer: Callable) -> str:
        each = [conll_f1(workspace, size, draw, trainer) for draw in range(DRAWS)]
        return f"{np.mean(each):.1f} ({min(each):.1f} to {max(each):.1f})"

    def promise(name: str, level: float, runs: list[dict], cost: str) -> list[str]:
        shares = (splits.mean_of(runs, name, k, digits=1, scale=100) for k in ("measured", cost))
        return [f"`--{name} {level}`", str(len(runs)), splits.outcomes(runs, name), *shares]

    draws = [precision_draw(workspace, seed) for seed in range(PROMISE_DRAWS)]
    halves = [tab_half(workspace, seed) for seed in range(TAB_HALVES)]
    tweets = wnut(workspace)
    by_size = table(
        ["CoNLL-2003 sentences", "F1 of `train`", "F1 of stock `ner` with vectors"],
        [[f"{size:,}", scores(size, trained), scores(size, stock)] for size in SIZES],
    )
    promises = table(
        ["Promise", "Draws", "Made / short / broken", "Delivered, %", "Answered or hidden, %"],
        [
            promise("precision", PRECISION, draws, "answered"),
            promise("redact", REDACT, halves, "innocent_hidden"),
        ],
    )
    return (
        f"{by_size}\n{promises}\n"
        f"`train` on 300 sentences: {60 * conll_cost(workspace)['cpu_minutes']:.0f} CPU seconds.\n"
        f"WNUT-17: an F1 of {tweets['f1']:.1f}, after {tweets['seconds']:.0f} CPU seconds.\n"
    )
