"""A compiled `ClassifierNetwork.predict`, for a `CNNEncoder` without Monte Carlo dropout."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from spacy.tokens import Doc
from thinc.api import Model

from ... import kernels
from ...stats.calibrators import sigmoid
from ...stats.entropy import Measures, measure
from ..cache import WordCache
from ..nn.classifier import ClassifierNetwork
from ..nn.text_encoders import CNNEncoder
from ..word_layer import cached_words
from .heads import HEADS
from .layers import Layer, affine, array, measure_logits


class Classified(NamedTuple):
    measures: Measures
    features: NDArray  # (texts, width)


class _CNN:
    def __init__(self, module: CNNEncoder) -> None:
        self.with_mean = module.with_mean
        self.terms, self.biases = [], []
        for convolution, offsets in zip(module.convolutions, module.offsets, strict=True):
            weight, bias = convolution.parameters()
            self.terms.append(affine(torch.cat(weight.chunk(len(offsets), dim=1))))
            self.biases.append(array(bias))

    def of_words(self, vectors: NDArray) -> list[NDArray]:
        """Return the tables to cache: word vectors, and each convolution's term at each offset."""
        pairs = zip(self.terms, self.biases, strict=True)
        return [vectors, *(f(vectors).reshape(len(vectors), -1, len(bias)) for f, bias in pairs)]

    def __call__(self, tables: Sequence[NDArray], rows: NDArray, lengths: NDArray) -> NDArray:
        pooled = [
            np.maximum(kernels.pooling.convolution_maxima(terms, rows, lengths, bias), 0)
            for terms, bias in zip(tables[1:], self.biases, strict=True)
        ]
        if self.with_mean:
            pooled.append(kernels.pooling.means(tables[0], rows, lengths))
        return np.concatenate(pooled, axis=1)


class CompiledClassifier:
    def __init__(self, network: ClassifierNetwork) -> None:
        assert isinstance(network.encoder, CNNEncoder)
        self.encoder, self.head = _CNN(network.encoder), network.head
        self.n_labels, self.exclusive = network.n_labels, network.exclusive
        self.cache = WordCache()
        self._heads: dict[int, Layer] = {}

    def __call__(
        self, tok2vec: Model, docs: list[Doc], max_length: int | None, n_samples: int
    ) -> Classified:
        lengths = np.array([len(doc) for doc in docs], np.int64)
        if max_length is not None:
            lengths = np.minimum(lengths, max_length)
        with cached_words(tok2vec, docs, self.cache, self.encoder.of_words, max_length) as words:
            features = self.encoder(*words, lengths)
        if (head := self._heads.get(n_samples)) is None:
            head = HEADS[type(self.head)](self.head, n_samples)
            self._heads = {n_samples: head}
        if self.exclusive:
            return Classified(measure_logits(head(features), self.n_labels), features)
        samples = sigmoid(head(features)).reshape(len(docs), -1, self.n_labels)
        return Classified(measure(samples, exclusive=False), features)


def compile_classifier(network: ClassifierNetwork) -> CompiledClassifier | None:
    fits = type(network.encoder) is CNNEncoder and type(network.head) in HEADS
    return CompiledClassifier(network) if fits and not network.samples_encoder else None
