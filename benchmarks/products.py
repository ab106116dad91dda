"""What our matrix product gains over BLAS, in the CPU time of whole predictions.

The networks are calibrated but untrained, and have no static vectors. Only the share of tokens
that the refiner reads depends on the weights, so that share is fixed here.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from importlib.resources import as_file, files
from types import FunctionType
from typing import Any
from unittest import mock

import numba
import numpy as np
import spacy
from numpy.typing import ArrayLike, NDArray
from spacy.language import Language
from spacy.tokens import Doc, DocBin
from spacy.training import Example

from spacy_uq import calibrate
from spacy_uq.kernels import compiling, lstm, products
from spacy_uq.models.compiled.sequence import CompiledLabeller

from .runs import Workspace
from .tables import figure, table
from .timing import forget_words, least_cpu_seconds

CORPORA = ("ag_news", "conll2003")
_CONFIGS = {"ner.cfg": "conll2003", "ner_fast.cfg": "conll2003", "textcat.cfg": "ag_news"}
_INPUTS = "Batches of raw text", "Batches with tokens given", "One text of 15 words"
_REFINED_SHARE = 0.1
_ROUNDS, _BATCH_WORDS, _SINGLE_TEXTS, _SINGLE_WORDS = 7, 20_000, 150, 15


class _BlasAffine:
    """A replacement for `products.Affine` that leaves the product to numpy."""

    def __init__(self, weight: ArrayLike, bias: ArrayLike = 0) -> None:
        self.panels = np.ascontiguousarray(np.asarray(weight).T, np.float32)
        self.bias = np.zeros(self.panels.shape[1], np.float32) + np.asarray(bias, np.float32)

    def __call__(self, x: NDArray) -> NDArray:
        out = x @ self.panels
        out += self.bias
        return out


@compiling.inlined
def _blas_multiply(x: NDArray, weights: NDArray, bias: NDArray, out: NDArray) -> None:
    np.dot(x, weights, out[: len(x)])  # The LSTM's recurrent product has no bias.


def _blas_lstm() -> Callable:
    """Compile the LSTM kernel's own code again, with BLAS in place of our product."""
    original: Any = lstm.run
    names = vars(lstm) | {"multiply": _blas_multiply}
    return numba.njit(FunctionType(original.py_func.__code__, names), **compiling._OPTIONS)


@contextmanager
def _with_blas(run_lstm: Callable) -> Iterator[None]:
    with (
        mock.patch.object(products, "Affine", _BlasAffine),
        mock.patch.object(lstm, "run", run_lstm),
    ):
        yield


def _untrained(config: str, docs: list[Doc]) -> Language:
    spacy.util.fix_random_seed(0)
    with as_file(files("spacy_uq.configs") / config) as path:
        nlp = spacy.util.load_model_from_config(spacy.util.load_config(path), auto_fill=True)
    examples = [Example(nlp.make_doc(doc.text), doc) for doc in docs]
    nlp.initialize(lambda: examples)
    calibrate(nlp, examples)
    return nlp


@contextmanager
def _fixed_refined_share() -> Iterator[None]:
    """Send a fixed random share of tokens to the refiner, and predict few entities."""
    draft = CompiledLabeller._draft
    chosen = np.random.default_rng(0).random(10 * _BATCH_WORDS) < _REFINED_SHARE

    def draft_with_fixed_doubt(*arguments: Any) -> Any:
        measures = draft(*arguments)
        measures.entropy[:] = chosen[: len(measures.entropy)]
        measures.probs[:] = 0
        measures.probs[:, 0] = 1
        return measures

    with mock.patch.object(CompiledLabeller, "_draft", draft_with_fixed_doubt):
        yield


def _predict(nlp: Language, inputs: list, in_batches: bool, context: Callable) -> None:
    with context():
        forget_words(nlp)
        given = [x if isinstance(x, str) else Doc(nlp.vocab, words=x) for x in inputs]
        list(nlp.pipe(given) if in_batches else map(nlp, given))


def gains(config: str, docs: list[Doc], run_lstm: Callable) -> list[float]:
    """Time with BLAS over time with our product: for raw batches, tokens, and single texts."""
    docs = docs[: np.searchsorted(np.cumsum([len(doc) for doc in docs]), _BATCH_WORDS)]
    contexts: dict[str, Callable] = {"ours": nullcontext, "blas": partial(_with_blas, run_lstm)}
    pipelines = {}
    for name, context in contexts.items():
        with context(), _fixed_refined_share():
            pipelines[name] = _untrained(config, docs)
    starts = [(doc, i) for doc in docs for i in range(0, len(doc) - _SINGLE_WORDS, _SINGLE_WORDS)]
    single = [doc[i : i + _SINGLE_WORDS].text for doc, i in starts[:_SINGLE_TEXTS]]
    tokens = [[token.text for token in doc] for doc in docs]
    cases: list[tuple[list, bool]] = [
        ([d.text for d in docs], True),
        (tokens, True),
        (single, False),
    ]
    ratios = []
    for inputs, in_batches in cases:
        runs = {
            x: partial(_predict, pipelines[x], inputs, in_batches, contexts[x]) for x in contexts
        }
        with _fixed_refined_share():
            seconds = least_cpu_seconds(runs, _ROUNDS)
        ratios.append(seconds["blas"] / seconds["ours"])
    return ratios


def train(workspace: Workspace) -> None:
    """This benchmark needs no trained model."""


def report(workspace: Workspace) -> str:
    run_lstm, rows = _blas_lstm(), []
    for config, corpus in _CONFIGS.items():
        saved = DocBin().from_disk(workspace.split(corpus, "test"))
        docs = list(saved.get_docs(spacy.blank("en").vocab))
        rows.append([f"`{config}`", *(figure(x, 2) for x in gains(config, docs, run_lstm))])
    return table(["Time with BLAS against ours", *_INPUTS], rows)
