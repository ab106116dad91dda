"""Compiled versions of `SubwordEmbedding`, and of `TokenEmbedding` with a `CharacterCNN`."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from ... import kernels
from ..nn.embeddings import (
    CharacterCNN,
    SideBySide,
    SubwordEmbedding,
    TokenEmbedding,
    WordEmbedding,
)
from .layers import array, layer_norm, linear

_Embed = Callable[[Mapping[str, NDArray], NDArray], NDArray]


class _CompiledSubwordEmbedding:
    def __init__(self, module: SubwordEmbedding) -> None:
        self.table = array(module.subwords.table)
        self.static = module.static and linear(module.static)

    def __call__(self, spelling: Mapping[str, NDArray], static: NDArray) -> NDArray:
        x = kernels.pooling.subword_sums(self.table, spelling["subwords"])
        if self.static is not None:
            x += self.static(kernels.layers.with_length(static, 1.0))
        return x


class _CompiledCharacterCNN:
    def __init__(self, module: CharacterCNN) -> None:
        weight, bias = module.convolution.parameters()
        by_offset = [module.table.weight @ part.T for part in weight.chunk(3, dim=1)]
        self.terms, self.bias = array(torch.stack(by_offset, dim=1)), array(bias)

    def __call__(self, characters: NDArray) -> NDArray:
        real = characters > 0
        rows, lengths = characters[real] % len(self.terms), real.sum(axis=1)
        return kernels.pooling.convolution_maxima(self.terms, rows, lengths, self.bias)


class _CompiledTokenEmbedding:
    def __init__(self, module: TokenEmbedding) -> None:
        assert isinstance(module.characters, CharacterCNN)
        self.subwords, self.shapes = array(module.subwords.table), array(module.shapes.weight)
        self.characters = _CompiledCharacterCNN(module.characters)
        self.mix, self.norm = linear(module.mix), layer_norm(module.norm)

    def __call__(self, spelling: Mapping[str, NDArray], static: NDArray) -> NDArray:
        parts = (
            kernels.pooling.subword_sums(self.subwords, spelling["subwords"]),
            self.characters(spelling["characters"]),
            self.shapes.take(spelling["shape"] % len(self.shapes), axis=0),
            kernels.layers.with_length(static, TokenEmbedding.static_length(static.shape[1])),
        )
        return self.norm(self.mix(np.concatenate(parts, axis=1)))


def _side_by_side(
    parts: Sequence[_Embed], spelling: Mapping[str, NDArray], static: NDArray
) -> NDArray:
    return np.concatenate([part(spelling, static) for part in parts], axis=1)


def compile_embedding(module: WordEmbedding) -> _Embed | None:
    if type(module) is SideBySide:
        parts = [compiled for part in module.parts if (compiled := compile_embedding(part))]
        return partial(_side_by_side, parts) if parts else None
    if type(module) is SubwordEmbedding:
        return _CompiledSubwordEmbedding(module)
    if type(module) is TokenEmbedding and type(module.characters) is CharacterCNN:
        return _CompiledTokenEmbedding(module)
    return None
