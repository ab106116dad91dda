"""HWU64 as an inbox that a simulated reviewer labels, and the models that `train` makes of it."""

import functools
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scripts.corpora import top_label
from spacy_uq.core.calibration.request import Request
from spacy_uq.core.evidence import Evidence
from spacy_uq.files.labelled.dataset import Dataset
from spacy_uq.files.rows import Row
from spacy_uq.models.few_shot.architecture import read
from spacy_uq.stats.neighbours import unit
from spacy_uq.training.config import ModelOptions
from spacy_uq.training.labelled_files import TrainingData
from spacy_uq.training.model_choice import ENGLISH_ENCODER
from spacy_uq.training.run import TrainingResult, train_and_calibrate

from ..runs import Workspace
from .judging import evidence_of, our_precision

CORPUS, PRECISION = "hwu64", 0.9
_REQUEST = Request({"precision": PRECISION})


def texts_of(rows: Sequence[Row]) -> list[str]:
    return [row.text for row in rows]


def labels_of(rows: Sequence[Row]) -> NDArray:
    return np.array([row.labels for row in rows])[:, 0]


def trained(data: TrainingData) -> TrainingResult:
    """Do what `train` does. Naming the default encoder skips its trial of a model without one."""
    options = ModelOptions(lang="en", encoder=ENGLISH_ENCODER)
    return train_and_calibrate(data, options, _REQUEST, scores=False)


def evidence_on(result: TrainingResult, data: Dataset) -> Evidence:
    return evidence_of(result.nlp, data.examples(result.nlp), _REQUEST)


class Intents:
    def __init__(self, workspace: Workspace) -> None:
        def dataset(split: str) -> Dataset:
            docs = workspace.docs(CORPUS, split)
            rows = [Row(str(i), doc.text, [top_label(doc)]) for i, doc in enumerate(docs)]
            return Dataset(CORPUS, "textcat", rows, sorted(docs[0].cats))

        self.pool, self.test = dataset("train"), dataset("test")
        self._group_of = dict(zip(texts_of(self.pool.rows), self.pool.copy_groups(), strict=True))

    def inbox(self, seed: int) -> list[Row]:
        """Shuffle the training texts. Picks have no seed, so a twentieth is also left out."""
        rows = self.pool.rows
        return random.Random(seed).sample(rows, len(rows) - len(rows) // 20)

    def trained(
        self, sampled: Sequence[Row], picks: Sequence[Row] = (), inbox: Sequence[Row] = ()
    ) -> TrainingResult:
        """Train with the labels' names, and with the rest of the inbox as unlabelled texts.

        As in `train`, the near-copies of labelled texts are kept out of the unlabelled ones.
        """
        group_of = self._group_of
        taken = {group_of[row.text] for row in (*sampled, *picks)}
        rest = {group_of[row.text]: row for row in inbox if group_of[row.text] not in taken}
        data = TrainingData(
            self.pool.subset(sampled),
            self.pool.subset(picks),
            [replace(row, labels=None) for row in rest.values()],
            descriptions=dict.fromkeys(self.pool.labels, ""),
        )
        return trained(data)

    def tested(self, result: TrainingResult) -> dict[str, Any]:
        fresh = evidence_on(result, self.test)
        promise = our_precision(result.calibration, fresh, PRECISION)
        return {"accuracy": fresh.right.mean(), "promise": promise}

    @functools.cached_property
    def _any_model(self) -> TrainingResult:
        return self.trained([])

    def plain_vectors(self, texts: Sequence[str]) -> NDArray:
        """The encoder's usual sentence vectors: the mean of its last layer, at unit length."""
        nlp: Any = self._any_model.nlp
        docs = list(map(nlp.make_doc, texts))
        return unit(read(nlp.pipeline[0][1].model, docs, spelling=False).layers[:, -1].numpy())

    def accuracy(self, guesses: NDArray) -> float:
        return float((guesses == labels_of(self.test.rows)).mean())


intents = functools.cache(Intents)
