"""`train` on a few hundred sentences of entities: its F1, its time, and its promises."""

import functools
import json
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import spacy
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import fix_random_seed, minibatch
from thinc.api import Model
from torch import Tensor

from spacy_uq import commands
from spacy_uq.core.calibration.request import Request
from spacy_uq.models.few_shot_tagger import reading
from spacy_uq.models.pretrained.checkpoint import Checkpoint
from spacy_uq.training.config import ModelOptions
from spacy_uq.training.labelled_files import read_training_files
from spacy_uq.training.run import train_and_calibrate

from . import splits
from .runs import Workspace, kept
from .tables import table

CORPORA = ("conll2003", "wnut17", "tab")
SIZES, DRAWS = (100, 300, 1000), 3
PROMISE_DRAWS, PROMISE_SIZE, PRECISION, REDACT = 20, 300, 0.9, 0.95
_FRESH_SENTENCES, _STOCK_EPOCHS = 600, 20


def _folder(workspace: Workspace) -> Path:
    (folder := workspace.models / "few_entities").mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def encoding_each_text_once(states: dict[str, Tensor] | None = None) -> Iterator[None]:
    """Reuse the frozen encoder's states, which are the same in every draw and are slow to get."""
    known, encode = {} if states is None else states, reading.encode

    def remembered(model: Model, docs: Sequence[Doc]) -> list[Tensor]:
        if new := {doc.text: doc for doc in docs if doc.text not in known}:
            found = encode(model, list(new.values()))
            known.update(zip(new, map(Tensor.half, found), strict=True))
        return [known[doc.text].float() for doc in docs]

    with (
        mock.patch.object(reading, "encode", remembered),
        mock.patch.object(Checkpoint, "load", functools.cache(Checkpoint.load)),
    ):
        yield


def _rows(docs: Sequence[Doc]) -> list[dict[str, Any]]:
    return [
        {"text": doc.text, "spans": [[e.start_char, e.end_char, e.label_] for e in doc.ents]}
        for doc in docs
    ]


def _written(workspace: Workspace, name: str, docs: Sequence[Doc]) -> Path:
    """Write raw text and offsets, so that the pipeline's own tokenizer is part of the test."""
    path = _folder(workspace) / f"{name}.jsonl"
    path.write_text("".join(f"{json.dumps(row)}\n" for row in _rows(docs)), "utf-8")
    return path


def _sentences(workspace: Workspace, corpus: str, split: str, count: int, seed: int) -> list[Doc]:
    """Draw sentences at random. Draws with one seed start with the same sentences."""
    every = [sentence for doc in workspace.docs(corpus, split) for sentence in doc.sents]
    random.Random(seed).shuffle(every)
    return [sentence.as_doc() for sentence in every[:count]]


def _trained(workspace: Workspace, docs: Sequence[Doc], **levels: float) -> Language:
    """What `train` would save. The command itself is timed in `_seconds`."""
    data = read_training_files([_written(workspace, "train", docs)], [], {}, "ner")
    return train_and_calibrate(data, ModelOptions(), Request.of(**levels)).nlp


def _stock(workspace: Workspace, docs: Sequence[Doc]) -> Language:
    """spaCy's `ner` with static vectors, after a fixed number of epochs on every sentence."""
    from spacy.cli.init_config import init_config

    config = init_config(lang="en", pipeline=["ner"], optimize="accuracy")
    config["paths"]["vectors"] = workspace.vectors
    fix_random_seed(0)
    nlp = spacy.util.load_model_from_config(config, auto_fill=True)
    examples = [Example(nlp.make_doc(doc.text), doc) for doc in docs]
    optimizer = nlp.initialize(lambda: examples)
    for _ in range(_STOCK_EPOCHS):
        random.shuffle(examples)
        for batch in minibatch(examples, 16):
            nlp.update(batch, sgd=optimizer, drop=0.1)
    return nlp


def _f1(nlp: Language, docs: Sequence[Doc]) -> float:
    def spans(some: Any) -> set[tuple]:
        return {(i, *span) for i, row in enumerate(_rows(list(some))) for span in row["spans"]}

    found, true = spans(nlp.pipe(doc.text for doc in docs)), spans(docs)
    return 200 * len(found & true) / (len(found) + len(true))


def conll_f1(workspace: Workspace, size: int, seed: int, trainer: Callable = _trained) -> float:
    def measure() -> float:
        nlp = trainer(workspace, _sentences(workspace, "conll2003", "train", size, seed))
        return _f1(nlp, workspace.docs("conll2003", "test"))

    return kept(_folder(workspace) / f"conll{trainer.__name__}-{size}-{seed}.json", measure)


def _seconds(workspace: Workspace, docs: Sequence[Doc]) -> float:
    """The CPU time of the whole command, after its imports. It leaves the model in `model`."""
    path, start = _written(workspace, "train", docs), time.process_time()
    commands.train(path, _folder(workspace) / "model", force=True)
    return time.process_time() - start


def conll_seconds(workspace: Workspace) -> float:
    def measure() -> float:
        return _seconds(workspace, _sentences(workspace, "conll2003", "train", 300, 0))

    return kept(_folder(workspace) / "conll-seconds.json", measure)


def wnut(workspace: Workspace) -> dict[str, float]:
    def measure() -> dict[str, float]:
        seconds = _seconds(workspace, _sentences(workspace, "wnut17", "train", 10**6, 0))
        nlp = spacy.load(_folder(workspace) / "model")
        test = _sentences(workspace, "wnut17", "test", 10**6, 0)
        return {"seconds": seconds, "f1": _f1(nlp, test)}

    return kept(_folder(workspace) / "wnut.json", measure)


def precision_draw(workspace: Workspace, seed: int) -> dict[str, Any]:
    """Draw the training and the fresh sentences from one pool, as a promise assumes."""

    def measure() -> dict[str, Any]:
        pool = _sentences(workspace, "conll2003", "train", max(SIZES), seed % DRAWS)
        random.Random(seed).shuffle(pool)
        nlp = _trained(workspace, pool[:PROMISE_SIZE], precision=PRECISION)
        fresh = _written(workspace, "fresh", pool[PROMISE_SIZE:][:_FRESH_SENTENCES])
        return commands.evaluate(nlp, fresh)["uanet_ner"]["promises"]

    return kept(_folder(workspace) / f"precision-{seed}.json", measure)


def tab(workspace: Workspace) -> dict[str, Any]:
    def measure() -> dict[str, Any]:
        docs = workspace.docs("tab", "test")
        (half,) = splits.halves(len(docs), 1)
        own, other = ([docs[i] for i in np.flatnonzero(side)] for side in (half, ~half))
        nlp = _trained(workspace, own, redact=REDACT)
        return commands.evaluate(nlp, _written(workspace, "fresh", other))["uanet_ner"]["promises"]

    return kept(_folder(workspace) / "tab.json", measure)


def train(workspace: Workspace) -> None:
    conll_seconds(workspace)
    wnut(workspace)
    tab(workspace)
    with encoding_each_text_once():
        for seed in range(PROMISE_DRAWS):
            precision_draw(workspace, seed)
        for size in SIZES:
            for seed in range(DRAWS):
                conll_f1(workspace, size, seed)


def report(workspace: Workspace) -> str:
    def mean_f1(size: int, trainer: Callable) -> str:
        return f"{np.mean([conll_f1(workspace, size, s, trainer) for s in range(DRAWS)]):.1f}"

    rows = [[f"{size:,}", mean_f1(size, _trained), mean_f1(size, _stock)] for size in SIZES]
    draws = [precision_draw(workspace, seed) for seed in range(PROMISE_DRAWS)]
    hidden, tweets = tab(workspace), wnut(workspace)
    others = [
        ["`train` on 300 CoNLL-2003 sentences, CPU seconds", f"{conll_seconds(workspace):.0f}"],
        ["WNUT-17: F1, and CPU seconds", f"{tweets['f1']:.1f}, {tweets['seconds']:.0f}"],
        [f"`--precision {PRECISION}`", splits.outcomes(draws, "precision")],
        ["Entities answered, %", splits.mean_of(draws, "precision", "answered", scale=100)],
        [f"`--redact {REDACT}` on `tab`", splits.outcomes([hidden], "redact")],
        ["Mentions hidden, %", splits.mean_of([hidden], "redact", "measured", scale=100)],
        ["Other words hidden, %", splits.mean_of([hidden], "redact", "innocent_hidden", scale=100)],
    ]
    headings = ["CoNLL-2003 sentences", "F1 of `train`", "F1 of stock `ner` with vectors"]
    return f"{table(headings, rows)}\n{table(['', 'Measured'], others)}"
