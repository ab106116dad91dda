"""`Classifier.predict`, for a `CNNEncoder` that is not itself sampled."""

import numpy as np
import torch
from numpy.typing import NDArray
from spacy.tokens import Doc
from thinc.api import Model
from torch import from_numpy

from ...nn.classifier import Classifier, TextSamples
from ...nn.text_encoders import CNNEncoder
from ..cache import WordCache
from ..word_layer import embed_words, orths_of, stamp_of
from .layers import sum_rows

_CACHED_VALUES = 2**25  # 128 MB


class FoldedClassifier:
    """A convolution is a sum over offsets, and each term depends on one word alone."""

    @staticmethod
    def fits(network: Classifier) -> bool:
        return type(network.encoder) is CNNEncoder and not network.samples_encoder

    def __init__(self, network: Classifier) -> None:
        encoder = network.encoder
        assert isinstance(encoder, CNNEncoder)
        self.network, self.with_mean, self.offsets = network, encoder.with_mean, encoder.offsets
        self.weights, self.biases = [], []
        for convolution, offsets in zip(encoder.convolutions, encoder.offsets, strict=True):
            weight, bias = convolution.parameters()
            self.weights.append(torch.cat(weight.chunk(len(offsets), dim=1)).T.contiguous())
            self.biases.append(bias.detach().numpy())
        self.gap = max(map(len, encoder.offsets)) // 2
        width = len(self.weights[0]) + sum(weight.shape[1] for weight in self.weights)
        self.cache = WordCache(_CACHED_VALUES // width)

    def _terms(self, vectors: NDArray) -> list[NDArray]:
        return [vectors, *(from_numpy(vectors).mm(weight).numpy() for weight in self.weights)]

    def _encode(self, tables: list[NDArray], words: NDArray, lengths: NDArray) -> NDArray:
        owner = np.arange(len(lengths)).repeat(lengths)
        place = np.arange(len(owner)) + self.gap * (owner + 1)
        spaced = np.zeros(place[-1] + 1 + self.gap, int)  # no word stands between the texts
        spaced[place] = words
        pooled = []
        for terms, bias, offsets in zip(tables[1:], self.biases, self.offsets, strict=True):
            size = len(offsets)
            rows = np.empty((len(place), size), int)
            for i, offset in enumerate(offsets):
                rows[:, i] = spaced[place + offset] * size + i
            table = from_numpy(terms.reshape(-1, len(bias)))
            y = sum_rows(table, from_numpy(rows.ravel()), torch.arange(0, rows.size, size))
            highest = (-bias[None]).repeat(len(lengths), 0)  # with the bias added after, the ReLU
            index = from_numpy(owner[:, None]).expand_as(y)
            from_numpy(highest).scatter_reduce_(0, index, y, "amax")
            pooled.append(highest + bias)
        if self.with_mean:
            total = sum_rows(*map(from_numpy, (tables[0], words, lengths.cumsum() - lengths)))
            pooled.append(total.numpy() / lengths[:, None].astype(np.float32))
        return np.concatenate(pooled, axis=1)

    def __call__(
        self, tok2vec: Model, docs: list[Doc], max_length: int | None, n_samples: int
    ) -> TextSamples:
        vocab, lengths = docs[0].vocab, np.array([len(doc) for doc in docs])
        if max_length is not None:
            lengths = np.minimum(lengths, max_length)
        with torch.inference_mode():
            tables, words = self.cache.rows(
                orths_of(docs, max_length),
                stamp_of(tok2vec, vocab),
                lambda new: self._terms(embed_words(tok2vec, vocab, new)),
            )
            features = self._encode(list(tables), words, lengths)
            logits = self.network.head.logits(from_numpy(features), n_samples)
            return TextSamples(self.network.probabilities(logits).numpy(), features)  # type: ignore[arg-type]
