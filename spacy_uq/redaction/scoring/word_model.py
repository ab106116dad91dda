"""Which words a user hides: linear scores of each word and its two neighbours.

It is fitted on the calibration data, so it learns that user's policy and labels, whatever the
source's own are. Its inputs are scores, shapes and vectors, so it holds no word.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...core.saving import saved_as
from ...core.word_table import ANY_LABEL_WIDTH, LABEL_WIDTH, WordTable
from .cross_fitting import sample_of

_CHUNK = 8192  # rows that are held in full precision at a time
_NEIGHBOUR_AXES = 32  # a neighbour's vectors count by their main axes alone
# The priors' spreads, for standardised inputs: a good source's view of whether the word is in an
# entity may be all that is needed, and vectors are hundreds of weak hints.
_OWN_STD, _PLAIN_STD, _VECTOR_STD = 2.0, 0.05, 0.035
_LABEL_RIDGE = 100.0


def _inputs(words: WordTable, rows: NDArray | slice, label_columns: int) -> NDArray:
    parts = words.by_label[rows, :label_columns], words.traits[rows], words.vectors[rows]
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _times(words: WordTable, matrix: NDArray, label_columns: int) -> NDArray:
    chunks = (slice(first, first + _CHUNK) for first in range(0, len(words), _CHUNK))
    return np.concatenate([_inputs(words, rows, label_columns) @ matrix for rows in chunks])


def _neighbours(words: WordTable, values: NDArray) -> tuple[NDArray, NDArray]:
    """The values of the token before each and of the one after; zeros at a Doc's ends."""
    before, after = np.zeros_like(values), np.zeros_like(values)
    same_doc = (words.doc[1:] == words.doc[:-1])[:, None]
    before[1:], after[:-1] = values[:-1] * same_doc, values[1:] * same_doc
    return before, after


@saved_as("word_model")
@dataclass(frozen=True)
class WordModel:
    label_columns: int
    weights: NDArray  # (3, inputs, scores): of the word, the one before and the one after
    bias: NDArray

    def scores(self, words: WordTable) -> NDArray:
        """(tokens, scores)."""
        products = _times(words, np.concatenate(self.weights, axis=1), self.label_columns)
        own, of_next, of_previous = np.split(products, 3, axis=1)
        beside = _neighbours(words, of_next)[0] + _neighbours(words, of_previous)[1]
        return (own + beside).astype(float) + self.bias


class WordFitter:
    """Fits scores for one table of words. A fit is a column of coefficients, the bias last."""

    def __init__(self, words: WordTable, weight: NDArray) -> None:
        self.words, self.weight, self._rng = words, weight, np.random.default_rng(0)
        self._label_columns = words.by_label.shape[1]
        sample = sample_of(words.is_word, self._rng)
        inputs = _inputs(words, sample, self._label_columns)
        n_plain = inputs.shape[1] - words.vectors.shape[1]
        self._basis = self._neighbour_basis(inputs, n_plain)
        self._beside = _neighbours(words, _times(words, self._basis, self._label_columns))
        of_vectors = [
            np.arange(inputs.shape[1]) >= n_plain,
            *[self._basis[n_plain:].any(axis=0)] * 2,
        ]
        prior = np.where(np.concatenate(of_vectors), _VECTOR_STD, _PLAIN_STD)
        prior[n_plain - ANY_LABEL_WIDTH : n_plain] = _OWN_STD
        design = self._design(sample)
        self._mean = design.mean(axis=0)
        self._scale = (prior / np.maximum(design.std(axis=0), 0.05)).astype(np.float32)

    def _neighbour_basis(self, inputs: NDArray, n_plain: int) -> NDArray:
        """Takes a token's inputs to the fewer that its neighbours see."""
        from scipy.linalg import block_diag

        column = np.arange(n_plain)
        seen = (column % LABEL_WIDTH == 0) | (column >= self._label_columns)
        vectors = inputs[:, n_plain:]
        std = np.maximum(vectors.std(axis=0), 1e-3)
        centred = (vectors - vectors.mean(axis=0)) / std
        axes = np.linalg.eigh(centred.T @ centred)[1][:, -_NEIGHBOUR_AXES:]
        return block_diag(np.eye(n_plain)[:, seen], axes / std[:, None]).astype(np.float32)

    def _design(self, rows: NDArray) -> NDArray:
        own = _inputs(self.words, rows, self._label_columns)
        return np.concatenate([own, *(side[rows] for side in self._beside)], axis=1)

    def standardised(self, rows: NDArray) -> NDArray:
        return (self._design(rows) - self._mean) * self._scale

    def as_fit(self, slopes: NDArray, bias: NDArray) -> NDArray:
        slopes = slopes * self._scale[:, None]
        return np.vstack([slopes, bias - self._mean @ slopes])

    def fit_labels(self, truth: NDArray) -> NDArray:
        """A score for each column of (tokens, labels), to choose among them for a hidden word."""
        rows = sample_of(truth.sum(axis=1) > 0, self._rng)
        design = self.standardised(rows) / _VECTOR_STD
        centre, share = design.mean(axis=0), truth[rows].mean(axis=0)
        design -= centre
        gram = design.T @ design + _LABEL_RIDGE * np.eye(design.shape[1])
        slopes = np.linalg.solve(gram, design.T @ truth[rows].astype(np.float32))
        return self.as_fit(slopes / _VECTOR_STD, share - centre @ slopes)

    def model(self, fits: NDArray) -> WordModel:
        def weights() -> Iterator[NDArray]:
            own, beside = np.split(fits[:-1], [len(self._basis)])
            yield own
            yield from (self._basis @ side for side in np.split(beside, 2))

        return WordModel(self._label_columns, np.array(list(weights()), np.float32), fits[-1])
