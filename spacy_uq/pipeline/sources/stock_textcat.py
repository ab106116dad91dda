"""The scores of stock `textcat` and `textcat_multilabel`, which they leave in `doc.cats`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from spacy.pipeline import MultiLabel_TextCategorizer, TextCategorizer
from spacy.tokens import Doc
from thinc.api import Model, to_numpy

from ...core.predictions import Task
from ...stats.entropy import measure
from .fingerprint import Host
from .text_scores import TextScores, word_features
from .tokens import by_token_count


class StockTextcatReader:
    def __init__(self, pipe: Any, host: Host) -> None:
        self._pipe, self._host = pipe, host
        self._exclusive = not isinstance(pipe, MultiLabel_TextCategorizer)

    @classmethod
    def accepts(cls, pipe: object) -> bool:
        return isinstance(pipe, TextCategorizer)

    @property
    def task(self) -> Task:
        return "textcat" if self._exclusive else "textcat_multilabel"

    @property
    def labels(self) -> Sequence[str]:
        return self._pipe.labels

    @property
    def models(self) -> Sequence[Model]:
        return [self._pipe.model]

    def annotated(self, docs: Sequence[Doc], labels: Sequence[str]) -> list[Doc]:
        wanted = set(labels)
        ready = [doc for doc in docs if not len(doc) or doc.cats.keys() >= wanted]
        first = next(filter(len, ready), None)
        if first and first.vocab is not self._host.nlp.vocab:
            self._require_its_own_cats(first)
        return ready

    def _require_its_own_cats(self, doc: Doc) -> None:
        """Sourced into another pipeline, it cannot see which component stands before it."""
        own = to_numpy(self._pipe.predict([doc]))[0]
        if not np.allclose(own, [doc.cats[label] for label in self.labels], atol=1e-4):
            raise ValueError(
                f"This uq_confidence was made for another pipeline's {self._pipe.name}. Source "
                "that too, or add a new uq_confidence."
            )

    def score(self, docs: Sequence[Doc], labels: tuple[str, ...]) -> list[TextScores]:
        scores = []
        for batch in by_token_count(docs):
            probs = np.array([[doc.cats[label] for label in labels] for doc in batch])
            measures = measure(probs[:, None], exclusive=self._exclusive)
            scores.append(
                TextScores(batch, labels, self._exclusive, measures, word_features(batch))
            )
        return scores
