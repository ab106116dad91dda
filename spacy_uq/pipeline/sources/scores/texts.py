"""A text classifier's scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import LOWER
from spacy.tokens import Doc

from ....core.predictions import ClassPredictions, Detail, LabelSetPredictions, TextPredictions
from ....stats.entropy import Measures
from ....stats.selection import closeness

_WORD_FEATURES = 512


def word_features(docs: Sequence[Doc]) -> NDArray:
    """Hash each Doc's words into a vector, for a model that exposes no features of its own."""
    features = np.zeros((len(docs), _WORD_FEATURES), dtype=np.float32)
    for row, doc in zip(features, docs, strict=True):
        bucket = (np.unique(doc.to_array(LOWER)) % (2 * _WORD_FEATURES)).astype(int)
        np.add.at(row, bucket // 2, (2 * (bucket % 2) - 1) / np.sqrt(len(bucket)))
    return features


class TextScores(NamedTuple):
    docs: list[Doc]
    labels: tuple[str, ...]
    exclusive: bool
    measures: Measures
    features: NDArray
    # The type of the predictions decides which calibrator is fitted to them.
    one_label: type[TextPredictions] = TextPredictions

    def predictions(self, detail: Detail) -> ClassPredictions:
        kind = self.one_label if self.exclusive else LabelSetPredictions
        features = self.features
        if blank := [i for i, doc in enumerate(self.docs) if len(doc) < 3 and doc.text.isspace()]:
            features = features.copy()
            features[blank] = 0  # Make a blank text look novel, whatever the model makes of it.
        return kind.of(self.labels, self.measures.probs, features, self.measures.entropy)

    def profile(self) -> dict[str, NDArray]:
        return {
            "length": np.array([len(doc) for doc in self.docs]),
            "entropy": self.measures.entropy,
            "label": self.measures.probs.argmax(axis=1),
        }

    def doubt_and_features(self) -> tuple[NDArray, NDArray]:
        return closeness(self.measures.probs, exclusive=self.exclusive), self.features
