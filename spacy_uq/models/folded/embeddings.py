"""`SubwordEmbedding`, and `TokenEmbedding` with a `CharacterCNN`."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, from_numpy

from ...nn.embeddings import CharacterCNN, SubwordEmbedding, TokenEmbedding, WordEmbedding
from .layers import Affine, Norm, sum_rows


def _subwords(table: Tensor, subwords: NDArray) -> Tensor:
    word, column = subwords.nonzero()
    counts = np.bincount(word)
    rows, weights = subwords[word, column] % len(table), (counts.astype(np.float32) ** -0.5)[word]
    return sum_rows(table, *map(from_numpy, (rows, counts.cumsum() - counts, weights)))


def _unit(static: NDArray, length: float = 1.0) -> NDArray:
    return static * (length / np.maximum(np.linalg.norm(static, axis=1), 1e-12))[:, None]


class _Characters:
    """The convolution's term for each character at each of three offsets is a row of a table."""

    def __init__(self, encoder: CharacterCNN) -> None:
        weight, bias = encoder.convolution.parameters()
        terms = [encoder.table.weight @ part.T for part in weight.chunk(3, dim=1)]
        terms[1] += bias
        self.size = len(terms[0])
        self.table = torch.cat([*terms, torch.zeros_like(bias[None])])

    def __call__(self, characters: NDArray) -> NDArray:
        word, position = characters.nonzero()
        own = characters[word, position] % self.size
        rows = np.empty((len(own), 3), int)
        rows[1:, 0], rows[:, 1], rows[:-1, 2] = own[:-1], own + self.size, own[1:] + 2 * self.size
        first = (position == 0).nonzero()[0]
        rows[first, 0] = rows[first - 1, 2] = 3 * self.size
        y = sum_rows(self.table, from_numpy(rows.ravel()), torch.arange(0, rows.size, 3))
        highest = y.numpy()[first]
        from_numpy(highest).scatter_reduce_(0, from_numpy(word[:, None]).expand_as(y), y, "amax")
        return highest


class FoldedEmbedding:
    @staticmethod
    def fits(module: WordEmbedding) -> bool:
        if type(module) is TokenEmbedding:
            return type(module.characters) is CharacterCNN
        return type(module) is SubwordEmbedding

    def __init__(self, module: SubwordEmbedding | TokenEmbedding) -> None:
        self.subwords = module.subwords.table.detach()
        self.characters = self.static = None
        if isinstance(module, TokenEmbedding):
            assert isinstance(module.characters, CharacterCNN)
            self.characters = _Characters(module.characters)
            self.shapes, self.mix = module.shapes.weight.detach().numpy(), Affine.of(module.mix)
            self.norm = Norm(module.norm)
        elif module.static is not None:
            self.static = module.static.weight.T

    def __call__(self, spelling: Mapping[str, NDArray], static: NDArray) -> NDArray:
        x = _subwords(self.subwords, spelling["subwords"])
        if self.static is not None:
            x.addmm_(from_numpy(_unit(static)), self.static)
        if self.characters is None:
            return x.numpy()
        parts = [
            x.numpy(),
            self.characters(spelling["characters"]),
            self.shapes[spelling["shape"] % len(self.shapes)],
            _unit(static, TokenEmbedding.static_length(static.shape[1])),
        ]
        mixed = self.mix(from_numpy(np.concatenate(parts, axis=1)))
        return self.norm(mixed).numpy()
