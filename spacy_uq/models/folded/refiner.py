"""A one-layer `Refiner`, whose few queries go to the keys in place of projecting them all."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, from_numpy
from torch.nn import functional as F

from ...nn.attention import RelativeAttention
from ...nn.memory import DocumentMemory
from ...nn.refiner import Refiner
from ...nn.text_encoders import sinusoids
from ..layout import Layout
from ..word_layer import WordVectors
from .layers import Affine, Norm

_QUERIES_A_CALL = 128  # so that their windows stay in the CPU's cache


class _Attention:
    """q·(Kx) is (qK)·x, and the mean of Vx is V times the mean of x.

    `project` takes a row of the source to what the attention was trained to read.
    """

    def __init__(self, attention: RelativeAttention, project: Tensor) -> None:
        self.heads, size = attention.heads, attention.head_width
        key, value = (attention.key_value.weight @ project).view(2, self.heads, size, -1)
        offset = attention.offset.weight.expand(self.heads, -1, -1)
        query = attention.query.weight.view(self.heads, size, -1)

        def against(target: Tensor, bias: Tensor) -> Affine:
            target = target.mT * size**-0.5
            return Affine((target @ query).flatten(0, 1), (target @ bias[:, :, None]).flatten())

        self.content = against(key, attention.content_bias)
        self.position = against(offset, attention.offset_bias)
        self.value = torch.block_diag(*value.mT)

    def __call__(self, asking: Tensor, source: Tensor, offsets: Tensor, padding: Tensor) -> Tensor:
        """`source` and `offsets` are (queries, keys, width); `padding` is added to the scores."""
        shape = len(source), self.heads, -1
        scores = torch.baddbmm(padding, self.content(asking).view(shape), source.mT)
        scores.baddbmm_(self.position(asking).view(shape), offsets.mT)
        return torch.bmm(scores.softmax(2), source).flatten(1).mm(self.value)


class _Mentions:
    """Each token's other mentions, as `nn.memory.other_mentions` finds them."""

    def __init__(self, word: NDArray) -> None:
        self.word, self.counts = word, np.bincount(word)
        self.first = self.counts.cumsum() - self.counts
        self.by_word = np.sort(word * len(word) + np.arange(len(word))) % len(word)

    def others(self, asking: NDArray, limit: int) -> tuple[NDArray, NDArray]:
        """The mentions, flat, and a mask of (asking, up to `limit`) that is True for each."""
        word = self.word[asking]
        count = self.counts[word] - 1
        found = np.arange(min(count.max(), limit)) < count[:, None]
        query, rank = found.nonzero()
        at = self.first[word][query] + rank
        return self.by_word[at + (self.by_word[at] >= asking[query])], found


class _Memory:
    def __init__(self, memory: DocumentMemory) -> None:
        self.size, self.width = memory.size, memory.query.in_features
        self.query = Affine(*(p * self.width**-0.5 for p in memory.query.parameters()))
        value = F.pad(memory.value.weight, (memory.key.in_features - memory.value.in_features, 0))
        self.slot = Affine(
            torch.cat([memory.key.weight, value]), torch.cat([memory.key.bias, memory.value.bias])
        )
        self.nothing, self.fuse = memory.nothing.detach(), Affine.of(memory.fuse)
        self.alone = self.fuse(self.nothing)

    def __call__(self, x: Tensor, mentions: NDArray, found: NDArray) -> Tensor:
        """`mentions` holds the state and draft of each mention that `found` marks."""
        if not len(mentions):
            return self.alone
        index = np.zeros((len(found), found.shape[1] + 1), int)
        index[:, 1:][found] = np.arange(1, len(mentions) + 1)
        padding = _padding(index == 0)
        padding[:, :, 0] = 0
        slots = torch.cat([self.nothing, self.slot(from_numpy(mentions))]).numpy().take(index, 0)
        keys = from_numpy(slots[:, :, : self.width]).mT
        scores = torch.baddbmm(from_numpy(padding), self.query(x).unsqueeze(1), keys)
        return self.fuse(torch.bmm(scores.softmax(2), from_numpy(slots)).flatten(1))


def _padding(absent: NDArray) -> NDArray:
    return absent[:, None] * np.float32(-1e30)


class FoldedRefiner:
    @staticmethod
    def fits(refiner: Refiner) -> bool:
        parts = refiner.memory, refiner.label_stream
        return not len(refiner.layers) and refiner.read_states and None not in parts

    def __init__(self, refiner: Refiner) -> None:
        assert refiner.memory is not None and refiner.label_stream is not None
        layer = refiner.last_layer
        self.words, self.output = Affine.of(refiner.words), Affine.of(refiner.output)
        self.memory = _Memory(refiner.memory)
        self.word_stream = _Attention(layer.attention, torch.eye(refiner.words.out_features))
        # A draft sums to one, so the bias can go with each label.
        labels = refiner.labels.weight + refiner.labels.bias[:, None]
        self.label_stream = _Attention(refiner.label_stream, labels)
        self.expand, self.contract = (Affine.of(layer.feed_forward[i]) for i in (0, 3))
        self.norms = [Norm(norm) for norm in layer.norms]
        self._sinusoids = np.zeros((0, layer.attention.head_width), np.float32)

    def _offsets(self, distance: NDArray, reach: int) -> Tensor:
        table = self._sinusoids
        if len(table) < 2 * reach:
            table = self._sinusoids = sinusoids(torch.arange(-reach, reach), table.shape[1]).numpy()
        return from_numpy(table.take(distance + len(table) // 2, axis=0))

    def __call__(
        self,
        words: WordVectors,
        states: NDArray,
        probs: NDArray,
        layout: Layout,
        word: NDArray,
        asking: NDArray,
    ) -> NDArray:
        """Probabilities for the tokens `asking`."""
        mentions, refined = _Mentions(word), np.empty((len(asking), probs.shape[1]), np.float32)
        # Windows of like length go together, and those of one window stay together.
        order = layout.length[layout.owner[asking]].argsort(kind="stable")
        for start in range(0, len(order), _QUERIES_A_CALL):
            some = order[start : start + _QUERIES_A_CALL]
            logits = self._logits(words, states, probs, layout, mentions, asking[some])
            refined[some] = logits.softmax(1).numpy()
        return refined

    def _logits(
        self,
        words: WordVectors,
        states: NDArray,
        probs: NDArray,
        layout: Layout,
        mentions: _Mentions,
        asking: NDArray,
    ) -> Tensor:
        window = layout.owner[asking]
        start, last = layout.start[window, None], layout.length[window, None] - 1
        steps = np.arange(last[-1, 0] + 1)
        clipped = np.minimum(steps, last)
        keys = start + clipped
        offsets = self._offsets(keys - asking[:, None], len(steps))
        padding = from_numpy(_padding(steps > last))

        # Each window's tokens are projected once, however many of them ask.
        opens = np.ones(len(window), bool)
        opens[1:] = window[1:] != window[:-1]
        tokens, first_row = keys[opens].ravel(), (opens.cumsum() - 1) * len(steps)
        inputs = words.vectors.take(words.of_token[tokens], 0), states.take(tokens, 0)
        rows = self.words(from_numpy(np.concatenate(inputs, axis=1))).numpy()
        asked = from_numpy(rows[first_row + asking - start[:, 0]])
        others, found = mentions.others(asking, self.memory.size)
        asked += self.memory(asked, np.concatenate([states[others], probs[others]], axis=1), found)

        source = from_numpy(rows.take(first_row[:, None] + clipped, 0))
        x = self.norms[0](self.word_stream(asked, source, offsets, padding).add_(asked))
        x = self.norms[1](self.contract(self.expand(x).relu_()).add_(x))
        labels = self.label_stream(asked, from_numpy(probs.take(keys, 0)), offsets, padding)
        return self.output(torch.cat([x, labels], 1))
