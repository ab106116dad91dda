"""Pipeline components as the `Learner` that `choosing.py` picks texts for."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from spacy.language import Language
from spacy.tokens import Doc

from ..files.progress import progress
from ..models.few_shot.architecture import FewShotShim
from ..models.few_shot.for_picks import probabilities_and_views
from ..models.few_shot_tagger.architecture import TaggerShim, doc_vectors, head_of, predicting_with
from ..models.task import network_of
from ..pipeline.components import label_history
from ..pipeline.components.label_history import LabelHistory
from ..pipeline.components.sequence import SequencePipe
from ..pipeline.components.textcat import UQTextCategorizer
from ..pipeline.components.trainable import TrainableSource
from ..pipeline.components.training_texts import has_weak_label
from ..pipeline.judging.collect import batches, scores_of
from ..pipeline.sources.protocol import Source
from ..stats.selection import closeness, directions
from .choosing import CHARACTERS_READ


@dataclass(frozen=True)
class SourceLearner:
    """A learner for any source, which takes its doubt and features from the source's scores."""

    nlp: Language
    source: Source
    characters_read: ClassVar[int] = CHARACTERS_READ  # How much of an inbox it reads in a round.

    @property
    def history(self) -> LabelHistory | None:
        source = self.source
        return label_history.recorded(source.model) if isinstance(source, TrainableSource) else None

    def has_label(self, texts: Sequence[str]) -> NDArray:
        known = self.source.trained_on(texts)
        if isinstance(self.source, TrainableSource):
            known &= ~has_weak_label(self.source.model, texts)
        return known

    def doubt_and_features(self, texts: Sequence[str]) -> tuple[NDArray, NDArray]:
        parts = (
            x.doubt_and_features() for x in scores_of(self.nlp, self.source, self._docs(texts))
        )
        doubt, features = map(np.concatenate, zip(*parts, strict=True))
        return doubt, directions(features)

    def _docs(self, texts: Sequence[str]) -> Iterator[Doc]:
        return map(self.nlp.make_doc, progress(texts, "Scoring"))


@dataclass(frozen=True)
class _FewShotLearner(SourceLearner):
    """The few-shot classifier. Random rows score it, so they must not influence its picks."""

    source: UQTextCategorizer

    def doubt_and_features(self, texts: Sequence[str]) -> tuple[NDArray, NDArray]:
        parts = (probabilities_and_views(self.source.model, x) for x in batches(self._docs(texts)))
        probs, vectors = map(np.concatenate, zip(*parts, strict=True))
        return closeness(probs, exclusive=self.source.exclusive), vectors


@dataclass(frozen=True)
class _FewShotTaggerLearner(SourceLearner):
    """The few-shot tagger. It compares two texts by the tokens that it is unsure of."""

    source: SequencePipe
    # The encoder is slow. Its output is not cached on disk, since that would reveal names.
    characters_read = 200_000

    def doubt_and_features(self, texts: Sequence[str]) -> tuple[NDArray, NDArray]:
        docs = list(map(self.nlp.make_doc, texts))
        counts = Counter(token.lower for doc in docs for token in doc)
        in_batches = batches(progress(docs, "Scoring"))
        parts = (part for some in in_batches for part in self._of_docs(some, counts))
        doubt, vectors = map(np.concatenate, zip(*parts, strict=True))
        return doubt, directions(vectors)

    def _of_docs(self, docs: list[Doc], counts: Counter[int]) -> Iterator[tuple[NDArray, NDArray]]:
        model = self.source.model
        with predicting_with(model, None, {}):
            for scores in self.source.predict(docs):
                if head_of(model).module.has_learnt:
                    doubt = closeness(scores.probs, exclusive=True)
                else:  # It doubts all tokens alike, but entities are likelier among rare words.
                    doubt = 1 / np.array([counts[x.lower] for doc in scores.docs for x in doc])
                yield scores.doubt_by_doc(doubt), doc_vectors(model, scores.docs, doubt)


def learner_for(nlp: Language, source: Source) -> SourceLearner:
    if isinstance(source, SequencePipe) and isinstance(network_of(source.model), TaggerShim):
        return _FewShotTaggerLearner(nlp, source)
    if isinstance(source, UQTextCategorizer) and isinstance(network_of(source.model), FewShotShim):
        return _FewShotLearner(nlp, source)
    return SourceLearner(nlp, source)
