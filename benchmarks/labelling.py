"""The labelling loop: what picks add, whether it ends in a true promise, and the time of a round.

The rows are chosen by `review`'s own functions, and each model that is scored comes from `train`'s.
To save time, the rounds between only update the Gaussian process of the model of names alone.
The peer needs `pip install --no-deps small-text dill`.
"""

import copy
import functools
import json
import os
import random
import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import spacy
import torch
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from scripts.corpora import top_label
from spacy_uq import commands
from spacy_uq.core.calibration.request import Request
from spacy_uq.files.labelled.dataset import Dataset
from spacy_uq.files.rows import Row
from spacy_uq.labelling.choosing import Choice, next_rows
from spacy_uq.labelling.inbox import Inbox
from spacy_uq.models.few_shot.architecture import head_of, read, views
from spacy_uq.models.few_shot.vector_cache import FOLDER_VARIABLE
from spacy_uq.report.assessment import Assessment
from spacy_uq.stats.neighbours import unit
from spacy_uq.stats.selection import closeness, random_count
from spacy_uq.training.config import ModelOptions
from spacy_uq.training.holdouts.protocol import Scored, Trained
from spacy_uq.training.labelled_files import TrainingData
from spacy_uq.training.model_choice import ENGLISH_ENCODER
from spacy_uq.training.run import TrainingResult, train_and_calibrate

from .runs import Workspace, kept
from .tables import figure, table
from .unlabelled import accuracy, keeping_encodings

CORPORA = ("hwu64", "clinc150")
_SIZES, _ROUND, _DRAWS = (200, 600), 50, 3
_LEVEL, _PROMISE_ROUND, _PROMISE_DRAWS, _INBOX_JUDGED = 0.9, 100, 20, 500
_TIMED_TEXTS, _TIMED_ROUNDS = 10_000, 3
Record = dict[str, Any]


def _folder(workspace: Workspace) -> Path:
    (folder := workspace.models / "labelling").mkdir(parents=True, exist_ok=True)
    return folder


class _Corpus:
    """A training file as the inbox, with the labels that a simulated reviewer gives."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        self.pool, self.test = (self._dataset(workspace, name, x) for x in ("train", "test"))
        self.rows, self.test_docs = self.pool.rows, workspace.docs(name, "test")
        texts = (row.text for row in self.rows)
        self._group_of = dict(zip(texts, self.pool.copy_groups(), strict=True))

    @staticmethod
    def _dataset(workspace: Workspace, name: str, split: str) -> Dataset:
        docs = workspace.docs(name, split)
        rows = [Row(str(i), doc.text, [top_label(doc)]) for i, doc in enumerate(docs)]
        return Dataset(name, "textcat", rows, sorted(docs[0].cats))

    def shuffled(self, seed: int) -> list[Row]:
        return random.Random(seed).sample(self.rows, len(self.rows))

    def trained(
        self, sampled: Sequence[Row], picks: Sequence[Row], inbox: Sequence[Row]
    ) -> TrainingResult:
        """As `train` does, keep the near-copies of labelled texts out of the unlabelled ones."""
        group_of = self._group_of
        taken = {group_of[row.text] for row in (*sampled, *picks)}
        rest = {group_of[row.text]: row for row in inbox if group_of[row.text] not in taken}
        data = TrainingData(
            self.pool.subset(sampled),
            self.pool.subset(picks),
            [replace(row, labels=None) for row in rest.values()],
            descriptions=dict.fromkeys(self.pool.labels, ""),
        )
        options = ModelOptions(lang="en", encoder=ENGLISH_ENCODER)
        return train_and_calibrate(data, options, Request({"precision": _LEVEL}))

    def tested(self, result: TrainingResult, waiting: Sequence[Row]) -> Record:
        """Judge on the test texts, and on texts that are `waiting` in the inbox with no label."""

        def figures(scored: Scored) -> Record:
            about = scored.evidence, scored.answers, result.calibration, scored.texts
            return Assessment(result.component, *about).figures

        pipe: Any = result.nlp.get_pipe(result.component)
        trained = Trained(result.nlp, pipe)
        found = figures(Scored.by_running(trained, self.test))
        in_inbox = figures(Scored.by_running(trained, self.pool.subset(waiting))) if waiting else {}
        return {
            "accuracy": found["accuracy"],
            "reported": figures(result.scored)["accuracy"],
            "promise": found["promises"].get("precision"),
            "in_inbox": in_inbox.get("promises", {}).get("precision"),
        }

    @functools.cached_property
    def day_one(self) -> tuple[Any, dict[str, torch.Tensor]]:
        """The model of names alone, and its view of each text."""
        nlp, texts = self.trained([], [], self.shuffled(0)).nlp, [row.text for row in self.rows]
        pipe: Any = nlp.pipeline[0][1]
        model = pipe.model
        vectors = views(model, list(map(nlp.make_doc, texts)))
        return nlp, dict(zip(texts, vectors, strict=True))


class _Learner:
    """The model of names alone, which learns each round's picks and never a random row."""

    def __init__(self, corpus: _Corpus) -> None:
        nlp, self._view_of = corpus.day_one
        self._network, self._labels = head_of(nlp.pipeline[0][1].model).module, corpus.pool.labels
        self._process, self._labelled = copy.deepcopy(self._network.process), set[str]()

    def _views(self, texts: Sequence[str]) -> torch.Tensor:
        return torch.stack([self._view_of[text] for text in texts])

    def has_label(self, texts: Sequence[str]) -> NDArray:
        return np.array([text in self._labelled for text in texts], bool)

    def doubt_and_features(self, texts: Sequence[str]) -> tuple[NDArray, NDArray]:
        vectors = self._views(texts)
        probs = self._network.probabilities(self._process(vectors).mean + self._network.base_rates)
        return closeness(probs.numpy(), exclusive=True), vectors.numpy()

    def learn(self, sampled: Sequence[Row], picks: Sequence[Row]) -> None:
        self._labelled.update(row.text for row in (*sampled, *picks))
        if picks:
            values = torch.tensor([[[x] == row.labels for x in self._labels] for row in picks])
            vectors, known = self._views([row.text for row in picks]), torch.ones_like(values)
            self._process.observe(vectors, values.float() - self._network.base_rates, known)


def _rounds(
    corpus: _Corpus, rows: Sequence[Row], size: int, *, picks_alone: bool
) -> Iterator[tuple[list[Row], list[Row]]]:
    """Yield the random rows and the picks that have labels after each round."""
    inbox, learner = Inbox([row.text for row in rows]), _Learner(corpus)

    def divided(choices: Sequence[Choice]) -> tuple[list[Row], list[Row]]:
        sampled = [rows[choice.position] for choice in choices if choice.draw]
        return sampled, [rows[choice.position] for choice in choices if not choice.draw]

    chosen: list[Choice] = []
    while len(chosen) < max(_SIZES):
        done = {choice.draw for choice in chosen if choice.draw}
        count = 0 if picks_alone else random_count(_LEVEL, len(done), len(chosen) - len(done), size)
        queue = next_rows(inbox, learner, size, count, done, picks_alone=picks_alone)
        learner.learn(*divided(queue))
        chosen += queue
        yield divided(chosen)


def _inbox(corpus: _Corpus, seed: int) -> list[Row]:
    """Picks have no seed, so each draw leaves a different twentieth of the texts out."""
    return corpus.shuffled(seed)[len(corpus.rows) // 20 :]


def _picked(corpus: _Corpus, seed: int) -> list[float]:
    rows = _inbox(corpus, seed)
    rounds = _rounds(corpus, rows, _ROUND, picks_alone=True)
    models = (corpus.trained([], picks, rows) for _, picks in rounds if len(picks) in _SIZES)
    return [accuracy(model.nlp, corpus.test_docs) for model in models]


def _small_text(corpus: _Corpus, seed: int) -> list[float]:
    """Its usual loop on the same encoder's sentence vectors, from a first round at random."""
    from small_text import (
        BreakingTies,
        PoolBasedActiveLearner,
        SklearnClassifierFactory,
        SklearnDataset,
    )

    nlp, labels = corpus.day_one[0], corpus.pool.labels

    def dataset(rows: Sequence[Row]) -> Any:
        docs = [nlp.make_doc(row.text) for row in rows]
        vectors = unit(read(nlp.pipeline[0][1].model, docs, spelling=False).layers[:, -1].numpy())
        numbers = np.array([labels.index((row.labels or [""])[0]) for row in rows])
        return SklearnDataset(vectors, numbers, target_labels=np.arange(len(labels)))

    pool, test = dataset(_inbox(corpus, seed)), dataset(corpus.test.rows)
    factory = SklearnClassifierFactory(LogisticRegression(C=100), len(labels))
    learner, accuracies = PoolBasedActiveLearner(factory, BreakingTies(), pool), []
    learner.initialize_data(np.arange(_ROUND), pool.y[:_ROUND])
    while len(learner.y) < max(_SIZES):
        learner.update(pool.y[learner.query(_ROUND)])
        if len(learner.y) in _SIZES:
            accuracies.append(float(np.mean(learner.classifier.model.predict(test.x) == test.y)))
    return accuracies


def _through_the_loop(corpus: _Corpus, seed: int) -> Record:
    rows = _inbox(corpus, seed)
    *_, (sampled, picks) = _rounds(corpus, rows, _PROMISE_ROUND, picks_alone=False)
    labelled = {row.text for row in (*sampled, *picks)}
    waiting = [row for row in rows if row.text not in labelled][:_INBOX_JUDGED]
    return corpus.tested(corpus.trained(sampled, picks, rows), waiting) | {"random": len(sampled)}


def _at_random(corpus: _Corpus, seed: int) -> Record:
    sampled = corpus.shuffled(seed)[: max(_SIZES)]
    return corpus.tested(corpus.trained(sampled, [], []), []) | {"random": len(sampled)}


_corpus = functools.lru_cache(maxsize=1)(_Corpus)


def _draws(workspace: Workspace, name: str, run: Any, count: int) -> list[Any]:
    def draw(seed: int) -> Any:
        return run(_corpus(workspace, name), seed)

    return [
        kept(
            _folder(workspace) / f"{name}{run.__name__}-{seed}.json", functools.partial(draw, seed)
        )
        for seed in range(count)
    ]


def _picks_table(workspace: Workspace) -> str:
    ways = [("`review`", "hwu64", _picked), ("small-text", "hwu64", _small_text)]
    rows = []
    for title, name, run in [*ways, ("`review`", "clinc150", _picked)]:
        by_size = zip(*_draws(workspace, name, run, _DRAWS), strict=True)
        rows.append([name, title, *(figure(list(values), 1, 100) for values in by_size)])
    return table(["", "Picked by", *(f"{size} labels" for size in _SIZES)], rows)


def _column(draws: Sequence[Record]) -> dict[str, object]:
    def mean(values: Iterator[float]) -> str:
        return f"{statistics.mean(found):.1%}" if (found := list(values)) else "–"

    made = [draw["promise"] for draw in draws if draw["promise"]]
    return {
        "Random rows": draws[0]["random"],
        f"Draws, of {len(draws)}, with the promise": len(made),
        f"Under {_LEVEL:.0%} on the test texts": sum(x["measured"] < _LEVEL for x in made),
        "Under it by more than sampling noise": sum(x["verdict"] == "broken" for x in made),
        "Precision": mean(x["measured"] for x in made),
        "Precision on the inbox": mean(x["in_inbox"]["measured"] for x in draws if x["in_inbox"]),
        "Answered": f"{sum(x['answered'] for x in made) / len(draws):.1%}",
        "Test accuracy": mean(draw["accuracy"] for draw in draws),
        "Reported accuracy": mean(draw["reported"] for draw in draws),
        "Their distance in one draw": mean(abs(x["accuracy"] - x["reported"]) for x in draws),
    }


def _promise_table(workspace: Workspace) -> str:
    ways = _through_the_loop, _at_random
    loop, plain = (_column(_draws(workspace, "hwu64", run, _PROMISE_DRAWS)) for run in ways)
    titles = ["", "The loop", "Random labels, and no unlabelled texts"]
    return table(titles, [[title, loop[title], plain[title]] for title in loop])


def _timed_rounds(workspace: Workspace) -> list[list[float]]:
    """The CPU seconds of the real commands in each round: `train`, loading, and `review`."""
    folder, docs = _folder(workspace), workspace.docs("clinc150", "train")
    label_of = {doc.text: top_label(doc) for doc in random.Random(0).sample(docs, _TIMED_TEXTS)}
    inbox, labels, model = folder / "inbox.txt", folder / "labels.txt", folder / "model"
    inbox.write_text("\n".join(label_of), encoding="utf-8")
    labels.write_text("\n".join(docs[0].cats), encoding="utf-8")
    queues: list[Path] = []
    options: Any = {"labels": labels, "unlabelled": inbox, "precision": _LEVEL, "force": True}
    seconds = []
    for number in range(_TIMED_ROUNDS):
        started = time.process_time()
        commands.train(queues, model, **options)
        training = time.process_time() - started
        started = time.process_time()
        nlp, queue = spacy.load(model), folder / f"queue{number}.jsonl"
        loading = time.process_time() - started
        started = time.process_time()
        commands.review(nlp, inbox, queue, top=_PROMISE_ROUND, force=True)
        seconds.append([training, loading, time.process_time() - started])
        rows = map(json.loads, queue.read_text(encoding="utf-8").splitlines())
        lines = (json.dumps(row | {"label": label_of[row["text"]]}) for row in rows)
        queue.write_text("\n".join(lines), encoding="utf-8")
        queues.append(queue)
    return seconds


def _time_table(workspace: Workspace) -> str:
    with mock.patch.dict(os.environ, {FOLDER_VARIABLE: str(_folder(workspace))}):
        _, *later = kept(_folder(workspace) / "seconds.json", lambda: _timed_rounds(workspace))
    seconds = [f"{statistics.mean(values):.1f}" for values in zip(*later, strict=True)]
    titles = ["A round after the first", "`train`", "Loading the model", "`review`"]
    return table(titles, [["CPU seconds", *seconds]])


def train(workspace: Workspace) -> None:
    with keeping_encodings(workspace):
        _promise_table(workspace)
        _picks_table(workspace)
    _time_table(workspace)


def report(workspace: Workspace) -> str:
    return "\n".join(part(workspace) for part in (_picks_table, _promise_table, _time_table))
