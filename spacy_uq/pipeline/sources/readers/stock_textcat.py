"""The scores of stock `textcat` and `textcat_multilabel`, which they leave in `doc.cats`."""

from collections.abc import Sequence

import numpy as np
from spacy.pipeline import MultiLabel_TextCategorizer, TextCategorizer
from spacy.tokens import Doc
from thinc.api import to_numpy

from ....core.predictions import Task
from ....stats.entropy import measure
from ..scores.texts import TextScores, word_features
from ..tokens import by_token_count
from .protocol import StockReader


class StockTextcatReader(StockReader):
    @classmethod
    def accepts(cls, pipe: object) -> bool:
        return isinstance(pipe, TextCategorizer)

    @property
    def _exclusive(self) -> bool:
        return not isinstance(self.pipe, MultiLabel_TextCategorizer)

    @property
    def task(self) -> Task:
        return "textcat" if self._exclusive else "textcat_multilabel"

    @property
    def reads(self) -> str:
        return "cats" if self._exclusive else "multilabel"

    def _has_run_on(self, doc: Doc, labels: Sequence[str]) -> bool:
        return all(map(doc.cats.__contains__, labels))

    def annotated(self, docs: Sequence[Doc], labels: Sequence[str]) -> list[Doc]:
        ready = super().annotated(docs, labels)
        first = next(filter(len, ready), None)
        if first and first.vocab is not self._host.nlp.vocab:
            self._require_its_own_cats(first)
        return ready

    def _require_its_own_cats(self, doc: Doc) -> None:
        """Check that the Doc's cats came from the classifier that this reader was made for.

        After `uq_confidence` is sourced into another pipeline, another classifier may run before
        it.
        """
        own = to_numpy(self.pipe.predict([doc]))[0]
        if not np.allclose(own, [doc.cats[label] for label in self.labels], atol=1e-4):
            raise ValueError(
                f"This uq_confidence was made for another pipeline's {self.pipe.name}. Source that "
                "component from the same pipeline too, or add a new uq_confidence."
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
