"""Which texts to label: those that `review` chooses, random ones, or the least sure ones."""

import copy
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from spacy_uq.files.rows import Row
from spacy_uq.labelling.choosing import Choice, next_rows
from spacy_uq.labelling.inbox import Inbox
from spacy_uq.models.few_shot.architecture import head_of, views
from spacy_uq.stats.selection import closeness, random_count

from ..runs import Workspace
from ..tables import figure, table
from .few_labels import DRAWS, SIZES, with_texts
from .intents import CORPUS, PRECISION, Intents, intents, labels_of, texts_of
from .judging import precision_cells
from .keeping import encoding_once, kept_result
from .peers import vector_classifier

CORPORA = (CORPUS,)
ROUND = 50
Scores = list[dict[str, Any]]  # One for each of SIZES.


@functools.cache
def _day_one(corpus: Intents) -> tuple[Any, dict[str, torch.Tensor]]:
    """The network that knows only names and unlabelled texts, and its vector for each text."""
    nlp: Any = corpus.trained([], inbox=corpus.pool.rows).nlp
    model, texts = nlp.pipeline[0][1].model, texts_of(corpus.pool.rows)
    vectors = views(model, list(map(nlp.make_doc, texts)))
    return head_of(model).module, dict(zip(texts, vectors, strict=True))


class _Learner:
    """The first day's model, updated with each round's picks. That is quicker than `train`."""

    def __init__(self, corpus: Intents) -> None:
        self._network, self._vector_of = _day_one(corpus)
        self._process = copy.deepcopy(self._network.process)
        self._labels, self._labelled = corpus.pool.labels, set[str]()

    def _vectors(self, texts: Sequence[str]) -> torch.Tensor:
        return torch.stack([self._vector_of[text] for text in texts])

    def has_label(self, texts: Sequence[str]) -> NDArray:
        return np.array([text in self._labelled for text in texts], bool)

    def doubt_and_features(self, texts: Sequence[str]) -> tuple[NDArray, NDArray]:
        vectors = self._vectors(texts)
        probs = self._network.probabilities(self._process(vectors).mean + self._network.base_rates)
        return closeness(probs.numpy(), exclusive=True), vectors.numpy()

    def learn(self, sampled: Sequence[Row], picks: Sequence[Row]) -> None:
        """As in `review`, the random rows never steer the picks."""
        self._labelled.update(texts_of([*sampled, *picks]))
        if picks:
            values = torch.tensor([[[x] == row.labels for x in self._labels] for row in picks])
            targets, known = values.float() - self._network.base_rates, torch.ones_like(values)
            self._process.observe(self._vectors(texts_of(picks)), targets, known)


def _rounds(
    corpus: Intents, rows: Sequence[Row], picks_alone: bool
) -> Iterator[tuple[list[Row], list[Row]]]:
    """Yield the random rows and the picks that have labels after each round of `review`."""
    inbox, learner = Inbox(texts_of(rows)), _Learner(corpus)

    def divided(choices: Sequence[Choice]) -> tuple[list[Row], list[Row]]:
        sampled = [rows[choice.position] for choice in choices if choice.draw]
        return sampled, [rows[choice.position] for choice in choices if not choice.draw]

    chosen: list[Choice] = []
    while len(chosen) < max(SIZES):
        done = {choice.draw for choice in chosen if choice.draw}
        n_random = random_count(PRECISION, len(done), len(chosen) - len(done), ROUND)
        n_random = 0 if picks_alone else n_random
        queue = next_rows(inbox, learner, ROUND, n_random, done, picks_alone=picks_alone)
        learner.learn(*divided(queue))
        chosen += queue
        yield divided(chosen)


def _reviewed(corpus: Intents, seed: int, picks_alone: bool) -> Scores:
    inbox = corpus.inbox(seed)
    return [
        corpus.tested(corpus.trained(sampled, picks, inbox))
        for sampled, picks in _rounds(corpus, inbox, picks_alone)
        if len(sampled) + len(picks) in SIZES
    ]


@kept_result
def mixed(workspace: Workspace, seed: int) -> Scores:
    return _reviewed(intents(workspace), seed, picks_alone=False)


@kept_result
def picked(workspace: Workspace, seed: int) -> Scores:
    return _reviewed(intents(workspace), seed, picks_alone=True)


def at_random(workspace: Workspace, seed: int) -> Scores:
    return [with_texts(workspace, size, seed) for size in SIZES]


@kept_result
def least_sure(workspace: Workspace, seed: int) -> Scores:
    """The usual active learning: label the texts whose two likeliest labels are closest."""
    corpus, scores = intents(workspace), []
    inbox = corpus.inbox(seed)
    vectors, labels = corpus.plain_vectors(texts_of(inbox)), labels_of(inbox)
    test, chosen = corpus.plain_vectors(texts_of(corpus.test.rows)), np.arange(ROUND)
    while len(chosen) <= max(SIZES):
        model = vector_classifier().fit(vectors[chosen], labels[chosen])
        if len(chosen) in SIZES:
            scores.append({"accuracy": corpus.accuracy(model.predict(test)), "promise": None})
        second, first = np.sort(model.predict_proba(vectors))[:, -2:].T
        first[chosen] = np.inf
        chosen = np.append(chosen, np.argsort(first - second)[:ROUND])
    return scores


_WAYS = {
    "`review`": mixed,
    "`review --random 0`": picked,
    "Random draws": at_random,
    "Smallest margin, with logistic regression": least_sure,
}


def _scores(workspace: Workspace) -> dict[str, list[Scores]]:
    return {title: [way(workspace, seed) for seed in range(DRAWS)] for title, way in _WAYS.items()}


def train(workspace: Workspace) -> None:
    with encoding_once(workspace, CORPUS):
        _scores(workspace)


def report(workspace: Workspace) -> str:
    rows = []
    for title, draws in _scores(workspace).items():
        by_size = list(zip(*draws, strict=True))
        accuracies = (figure([x["accuracy"] for x in each], 1, 100) for each in by_size)
        promises = [x["promise"] for x in by_size[-1]]
        cells = precision_cells(promises) if any(promises) else ["–", "–"]
        rows.append([title, *accuracies, *cells])
    header = ["Chosen by", *(f"{size} labels" for size in SIZES), "Made/short/broken", "Answered"]
    return f"""
A simulated reviewer labels HWU64 in rounds of {ROUND}, in {DRAWS} draws. The table gives test
accuracy, and then a promise of `precision={PRECISION}` at {max(SIZES)} labels. Only random rows can
carry a promise, so `review` mixes them with its picks. The last row is the usual active learning,
with no names or unlabelled texts.

{table(header, rows)}
Picks give the best accuracy, but no promise. With `review`'s mix, the promise rests on fewer random
rows, and here it answers less than one from random draws alone.
"""
