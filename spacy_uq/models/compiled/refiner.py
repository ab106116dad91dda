"""A compiled version of a one-layer `Refiner`, with its attention and its document memory."""

import functools

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from ... import kernels
from ..layout import WindowLayout
from ..nn.attention import RelativeAttention
from ..nn.memory import DocumentMemory
from ..nn.refiner import Refiner
from ..nn.text_encoders import sinusoids
from .layers import affine, array, layer_norm, linear, measure_logits

# This many tokens are refined at once, so that their windows fit in the CPU's cache.
_QUERIES_A_CALL = 256
_NO_DISTANCES = np.zeros((0, 0), np.float32)


@functools.cache
def _by_distance(reach: int, width: int) -> NDArray:
    return array(sinusoids(torch.arange(-reach, reach, device="cpu"), width))


class _Attention:
    """A compiled `RelativeAttention`.

    If `reads` is given, that linear layer is folded into the keys and values, and the caller passes
    the layer's input as the source.
    """

    def __init__(self, module: RelativeAttention, reads: nn.Linear | None = None) -> None:
        self.shape = -1, 2, module.heads, module.head_width
        # The offsets' projection is applied to the query instead: q·(Wd) is (qW)·d.
        to_offsets = torch.block_diag(*[module.offset.weight.T] * module.heads)
        weights = module.query.weight, to_offsets @ module.query.weight
        biases = module.content_bias.flatten(), to_offsets @ module.offset_bias.flatten()
        scale = module.head_width**-0.5
        self.queries = affine(torch.cat(weights) * scale, torch.cat(biases) * scale)
        weight = module.key_value.weight
        self.key_value = (
            affine(weight) if reads is None else affine(weight @ reads.weight, weight @ reads.bias)
        )

    def __call__(self, asking: NDArray, source: NDArray, runs: NDArray, reach: int) -> NDArray:
        return kernels.attention.attend(
            self.queries(asking).reshape(self.shape),
            self.key_value(source).reshape(self.shape),
            runs,
            _by_distance(reach, self.shape[-1]),
        )


class _Memory:
    """A compiled `DocumentMemory`. `fuse` is linear, so it is folded into each slot's value."""

    def __init__(self, module: DocumentMemory) -> None:
        self.size, self.width = module.size, module.query.in_features
        self.query = affine(*(p * self.width**-0.5 for p in module.query.parameters()))
        key, value, fuse = module.key, module.value, module.fuse
        of_labels = nn.functional.pad(value.weight, (key.in_features - value.in_features, 0))
        self.slot = affine(
            torch.cat([key.weight, fuse.weight @ torch.cat([key.weight, of_labels])]),
            torch.cat([key.bias, fuse(torch.cat([key.bias, value.bias]))]),
        )
        self.nothing = array(torch.cat([module.nothing[0, : self.width], fuse(module.nothing[0])]))

    def __call__(
        self, x: NDArray, states: NDArray, probs: NDArray, word: NDArray, asking: NDArray
    ) -> NDArray:
        tokens, runs = kernels.attention.mentions(asking, word, self.size)
        if len(tokens) == len(asking):
            return self.nothing[self.width :]
        slots = self.slot(np.concatenate([states.take(tokens, 0), probs.take(tokens, 0)], axis=1))
        slots[runs[:, 0]] = self.nothing  # The asking token's own slot holds the empty slot.
        queries = self.query(x).reshape(-1, 1, 1, self.width)
        return kernels.attention.attend(
            queries, slots.reshape(-1, 2, 1, self.width), runs, _NO_DISTANCES
        )


class CompiledRefiner:
    def __init__(self, module: Refiner, state_width: int) -> None:
        layer, weight = module.last_layer, module.words.weight
        word_width = weight.shape[1] - state_width
        self.from_word = affine(weight[:, :word_width], module.words.bias)
        self.from_state = affine(weight[:, word_width:])
        self.memory = module.memory and _Memory(module.memory)
        self.word_stream = _Attention(layer.attention)
        self.label_stream = module.label_stream and _Attention(module.label_stream, module.labels)
        self.expand, self.contract = linear(layer.feed_forward[0]), linear(layer.feed_forward[3])
        self.norms = [layer_norm(norm) for norm in layer.norms]
        self.output = linear(module.output)

    @staticmethod
    def fits(module: Refiner) -> bool:
        return module.read_states and not len(module.layers)

    def __call__(
        self,
        of_words: NDArray,
        row_of_token: NDArray,
        states: NDArray,
        probs: NDArray,
        layout: WindowLayout,
        word: NDArray,
        asking: NDArray,
    ) -> NDArray:
        """Return refined probabilities for the `asking` tokens.

        `of_words` holds `from_word`'s output for each distinct word.
        """
        refined = np.empty((len(asking), probs.shape[1]), np.float32)
        reach = 1 << int(layout.length.max()).bit_length()
        for start in range(0, len(asking), _QUERIES_A_CALL):
            some = asking[start : start + _QUERIES_A_CALL]
            tokens, runs = kernels.attention.windows_around(some, *layout)
            words = self.from_state(states.take(tokens, 0))
            words += of_words.take(row_of_token[tokens], 0)
            asked = words.take(runs[:, 0] + runs[:, 2], 0)
            if self.memory is not None:
                asked += self.memory(asked, states, probs, word, some)
            x = self.norms[0](asked + self.word_stream(asked, words, runs, reach))
            x = self.norms[1](x + self.contract(np.maximum(self.expand(x), 0)))
            if self.label_stream is not None:
                labels = self.label_stream(asked, probs.take(tokens, 0), runs, reach)
                x = np.concatenate([x, labels], axis=1)
            refined[start : start + len(some)] = measure_logits(self.output(x), len(probs.T)).probs
        return refined
