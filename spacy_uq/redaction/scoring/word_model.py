"""The word model: a linear score of each word, from the word and its two neighbours.

It is fitted on the calibration data, so it learns that user's policy and labels, whatever the
source's own are. Its inputs are scores, shapes and vectors, so it holds no word.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.saving import saved_as
from ...core.word_table import ANY_LABEL_WIDTH, LABEL_WIDTH, WordTable
from .cross_fitting import sample_of

_CHUNK = 8192  # rows that are held in full precision at a time
_NEIGHBOUR_AXES = 32  # A neighbour's vectors are reduced to this many principal components.
# These are the priors' standard deviations, for standardised inputs. The source's own score and the
# few lexical hints may be all that is needed, while a vector is hundreds of weak hints.
_STRONG_STD, _PLAIN_STD, _VECTOR_STD = 2.0, 0.05, 0.035
_LABEL_RIDGE = 100.0


class _Widths(NamedTuple):
    """How many columns a model reads of the two inputs that may have grown since it was fitted."""

    by_label: int
    lexical: int


def _inputs(words: WordTable, rows: NDArray | slice, widths: _Widths) -> NDArray:
    parts = (
        words.by_label[rows, : widths.by_label],
        words.traits[rows],
        words.lexical[rows, : widths.lexical],
        words.vectors[rows],
    )
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _times(words: WordTable, matrix: NDArray, widths: _Widths) -> NDArray:
    """Multiply every token's inputs by `matrix`, a chunk at a time to save memory."""
    chunks = (slice(first, first + _CHUNK) for first in range(0, len(words), _CHUNK))
    return np.concatenate([_inputs(words, rows, widths) @ matrix for rows in chunks])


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
    lexical_columns: int = 0  # A model that was saved in format 2 reads none.

    def scores(self, words: WordTable) -> NDArray:
        """Score every token. The result has the shape (tokens, scores)."""
        widths = _Widths(self.label_columns, self.lexical_columns)
        products = _times(words, np.concatenate(self.weights, axis=1), widths)
        own, of_next, of_previous = np.split(products, 3, axis=1)
        beside = _neighbours(words, of_next)[0] + _neighbours(words, of_previous)[1]
        return (own + beside).astype(float) + self.bias


class WordFitter:
    """Fits scores for one table of words. A fit is a column of coefficients, the bias last."""

    def __init__(self, words: WordTable, weight: NDArray) -> None:
        self.words, self.weight, self._rng = words, weight, np.random.default_rng(0)
        self._widths = _Widths(words.by_label.shape[1], words.lexical.shape[1])
        sample = sample_of(words.is_word, self._rng)
        inputs = _inputs(words, sample, self._widths)
        n_plain = inputs.shape[1] - words.vectors.shape[1]
        self._basis = self._neighbour_basis(inputs, n_plain)
        self._beside = _neighbours(words, _times(words, self._basis, self._widths))
        of_vectors = [
            np.arange(inputs.shape[1]) >= n_plain,
            *[self._basis[n_plain:].any(axis=0)] * 2,
        ]
        prior = np.where(np.concatenate(of_vectors), _VECTOR_STD, _PLAIN_STD)
        prior[n_plain - self._widths.lexical - ANY_LABEL_WIDTH : n_plain] = _STRONG_STD
        design = self._design(sample)
        self._mean = design.mean(axis=0)
        self._scale = (prior / np.maximum(design.std(axis=0), 0.05)).astype(np.float32)

    def _neighbour_basis(self, inputs: NDArray, n_plain: int) -> NDArray:
        """The matrix that reduces a token's inputs to the few that its neighbours see."""
        from scipy.linalg import block_diag

        column = np.arange(n_plain)
        seen = (column % LABEL_WIDTH == 0) | (column >= self._widths.by_label)
        vectors = inputs[:, n_plain:]
        std = np.maximum(vectors.std(axis=0), 1e-3)
        centred = (vectors - vectors.mean(axis=0)) / std
        axes = np.linalg.eigh(centred.T @ centred)[1][:, -_NEIGHBOUR_AXES:]
        return block_diag(np.eye(n_plain)[:, seen], axes / std[:, None]).astype(np.float32)

    def _design(self, rows: NDArray) -> NDArray:
        own = _inputs(self.words, rows, self._widths)
        return np.concatenate([own, *(side[rows] for side in self._beside)], axis=1)

    def standardised(self, rows: NDArray) -> NDArray:
        return (self._design(rows) - self._mean) * self._scale

    def as_fit(self, slopes: NDArray, bias: NDArray) -> NDArray:
        slopes = slopes * self._scale[:, None]
        return np.vstack([slopes, bias - self._mean @ slopes])

    def fit_labels(self, truth: NDArray) -> NDArray:
        """Fit a score for each label, to name a hidden word. `truth` is (tokens, labels)."""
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

        by_place = np.array(list(weights()), np.float32)
        return WordModel(self._widths.by_label, by_place, fits[-1], self._widths.lexical)
