"""A recogniser from a few hundred sentences of CoNLL-2003, beside stock `ner`."""

import functools
import random
from collections.abc import Sequence
from itertools import chain, count, islice
from typing import Any

import spacy
from spacy.cli.init_config import init_config
from spacy.language import Language
from spacy.tokens import Span
from spacy.training import Example
from spacy.util import fix_random_seed, minibatch

from spacy_uq.core.calibration.request import Request
from spacy_uq.training.config import ModelOptions
from spacy_uq.training.labelled_files import read_training_files
from spacy_uq.training.run import train_and_calibrate

from ..runs import Workspace
from ..tables import figure, table
from ..timing import least_cpu_seconds
from .keeping import encoding_once, jsonl_file, kept_result

CORPUS = "conll2003"
CORPORA = (CORPUS,)
SIZES, DRAWS, TEST_SENTENCES = (100, 300), 2, 2000
_STOCK_BATCH, _STOCK_STEPS = 8, 400
_TIMED_SENTENCES = 150


@functools.cache
def sentences(workspace: Workspace, corpus: str, split: str) -> list[Span]:
    """Every sentence of the split, in a random order that is always the same."""
    spans = [sentence for doc in workspace.docs(corpus, split) for sentence in doc.sents]
    return random.Random(0).sample(spans, len(spans))


def _entities(sentence: Span) -> list[tuple[int, int, str]]:
    first = sentence.start_char
    return [(ent.start_char - first, ent.end_char - first, ent.label_) for ent in sentence.ents]


def _draw(workspace: Workspace, size: int, seed: int) -> list[Span]:
    """Draws share no sentence, and a larger size includes the smaller ones."""
    return sentences(workspace, CORPUS, "train")[seed * max(SIZES) :][:size]


def examples_of(nlp: Language, some: Sequence[Span]) -> list[Example]:
    """Make examples from raw text, so that the pipeline's own tokenizer is tested too."""
    return [Example(nlp.make_doc(x.text_with_ws), x.as_doc()) for x in some]


def tagger(workspace: Workspace, size: int, seed: int) -> Language:
    """The pipeline that `train` would save."""
    rows = ({"text": x.text, "spans": _entities(x)} for x in _draw(workspace, size, seed))
    data = read_training_files([jsonl_file(workspace, "sentences", rows)], [], {}, "ner")
    return train_and_calibrate(data, ModelOptions(), Request(), scores=False).nlp


def _f1(workspace: Workspace, nlp: Language) -> float:
    test = sentences(workspace, CORPUS, "test")[:TEST_SENTENCES]
    docs = nlp.pipe(sentence.text_with_ws for sentence in test)
    found = {(i, *entity) for i, doc in enumerate(docs) for entity in _entities(doc[:])}
    true = {(i, *entity) for i, sentence in enumerate(test) for entity in _entities(sentence)}
    return 2 * len(found & true) / (len(found) + len(true))


@kept_result
def ours(workspace: Workspace, size: int, seed: int) -> float:
    return _f1(workspace, tagger(workspace, size, seed))


@kept_result
def stock(workspace: Workspace, size: int, seed: int) -> float:
    """Train spaCy's `ner`, with static vectors, for a fixed number of steps."""
    config = init_config(lang="en", pipeline=["ner"], optimize="efficiency")
    config["paths"]["vectors"] = workspace.vectors
    config["components"]["tok2vec"]["model"]["embed"]["include_static_vectors"] = True
    fix_random_seed(0)
    nlp = spacy.util.load_model_from_config(config, auto_fill=True)
    examples = examples_of(nlp, _draw(workspace, size, seed))
    optimizer = nlp.initialize(lambda: examples)
    epochs = chain.from_iterable(random.sample(examples, len(examples)) for _ in count())
    for batch in islice(minibatch(epochs, _STOCK_BATCH), _STOCK_STEPS):
        nlp.update(batch, sgd=optimizer, drop=0.1)
    return _f1(workspace, nlp)


@kept_result
def words_a_second(workspace: Workspace) -> float:
    with encoding_once(workspace, CORPUS):
        nlp = tagger(workspace, max(SIZES), 0)
    timed = sentences(workspace, CORPUS, "test")[:_TIMED_SENTENCES]
    texts = [sentence.text for sentence in timed]
    seconds = least_cpu_seconds({"ours": lambda: list(nlp.pipe(texts))}, rounds=2)
    return sum(map(len, timed)) / seconds["ours"]


def _scores(workspace: Workspace) -> dict[str, list[Any]]:
    return {
        title: [[way(workspace, size, seed) for seed in range(DRAWS)] for size in SIZES]
        for title, way in {"`train`": ours, "Stock `ner`, with vectors": stock}.items()
    }


def train(workspace: Workspace) -> None:
    with encoding_once(workspace, CORPUS):
        _scores(workspace)


def report(workspace: Workspace) -> str:
    found = _scores(workspace)
    rows = [[title, *(figure(x, 1, 100) for x in by_size)] for title, by_size in found.items()]
    return f"""
From few labels, `train` builds on a pretrained encoder. Here it gets a few CoNLL-2003 sentences, in
{DRAWS} draws, and is tested on {TEST_SENTENCES:,} test sentences as raw text. Stock `ner` trains
for {_STOCK_STEPS} steps.

{table(["F1", *(f"{size} sentences" for size in SIZES)], rows)}
The encoder is slow: it reads {round(words_a_second(workspace), -1):,.0f} words a second.
"""
