"""How likely a word is to be hidden, judged from the words around it and never from the word.

Some names are ordinary words, as in "spoke to will". The word model leaves those in sight unless
its data had them, because it trusts the word's own vector. This model finds them by their place.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...core.saving import saved_as
from ...core.word_table import SHAPE_WIDTH, WordTable

_PLACES = (-2, -1, 0, 1, 2)  # the tokens that are read, counted from the word
_AXES = 48  # Static vectors are reduced to this many principal components.
_PRIOR_STD = 0.1
_SAMPLE = 4000  # tokens from which the axes and scales are taken


def _inputs(words: WordTable) -> NDArray:
    """Gather each token's shape and static vector. The source's scores have seen the word."""
    parts = words.traits[:, :SHAPE_WIDTH], words.is_common[:, None], words.static_vectors
    return np.concatenate(parts, axis=1, dtype=np.float16)


def _at_place(values: NDArray, words: WordTable, rows: NDArray, place: int) -> NDArray:
    """The values of the token `place` tokens after each of `rows`, or zeros beyond its Doc."""
    others = np.clip(rows + place, 0, len(words) - 1)
    exists = (others == rows + place) & (words.doc[others] == words.doc[rows])
    return values[others] * exists[:, None]


@saved_as("context_model")
@dataclass(frozen=True)
class ContextModel:
    weights: NDArray  # (places, inputs, scores)
    bias: NDArray

    def scores(self, words: WordTable) -> NDArray:
        """Score every token. The result has the shape (tokens, scores)."""
        products = np.split(_inputs(words) @ np.concatenate(self.weights, axis=1), len(_PLACES), 1)
        rows = np.arange(len(words))
        placed = zip(products, _PLACES, strict=True)
        return sum(_at_place(values, words, rows, place) for values, place in placed) + self.bias


class ContextFitter:
    """Fits scores for one table of words. A fit is a column of coefficients, the bias last."""

    def __init__(self, words: WordTable, weight: NDArray) -> None:
        from scipy.linalg import block_diag

        self.words, self.weight = words, weight
        inputs = _inputs(words)
        sample = inputs[:: len(inputs) // _SAMPLE + 1].astype(np.float32)
        vectors = sample[:, SHAPE_WIDTH + 1 :]
        centred = vectors - vectors.mean(axis=0)
        axes = np.linalg.eigh(centred.T @ centred)[1][:, -_AXES:]
        basis = block_diag(np.eye(SHAPE_WIDTH + 1), axes)
        basis *= _PRIOR_STD / np.maximum((sample @ basis).std(axis=0), 0.05)
        self._basis = basis.astype(np.float32)
        self._reduced = inputs @ self._basis
        # Of the word itself, only the shape is seen.
        self._seen = np.ones((len(_PLACES), basis.shape[1]), np.float32)
        self._seen[_PLACES.index(0), SHAPE_WIDTH:] = 0

    def standardised(self, rows: NDArray) -> NDArray:
        parts = [_at_place(self._reduced, self.words, rows, place) for place in _PLACES]
        return np.concatenate(parts, axis=1) * self._seen.ravel()

    def as_fit(self, slopes: NDArray, bias: NDArray) -> NDArray:
        return np.vstack([slopes, bias])

    def model(self, fits: NDArray) -> ContextModel:
        by_place = fits[:-1].reshape(*self._seen.shape, -1) * self._seen[:, :, None]
        return ContextModel((self._basis @ by_place).astype(np.float32), fits[-1])
