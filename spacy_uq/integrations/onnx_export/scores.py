"""A classifier as part of a graph: from one whole text's word pieces to its raw scores.

Each function mirrors code in `models/`, and `export` checks that the two agree.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from ...models.few_shot import spelling
from ...models.nn import few_shot, gaussian_process, neighbourhood
from ...models.pretrained.bert_graph import bert_graph
from ...models.pretrained.checkpoint import Checkpoint
from ...models.pretrained.graph import Value
from ...models.pretrained.onnx_model import OnnxModel, layer_names
from ...models.pretrained.windows import room_in


class RawScores(NamedTuple):
    probs: Value  # (labels,), in double precision
    features: Value  # (width,), for novelty
    exclusive: bool


class TextIds:
    """A text's pieces, in three parts: those that start each window, its own, and those that end.

    `spellings` has the letters of each piece of the vocabulary.
    """

    def __init__(self, ids: Value, n_before: int, n_after: int, spellings: Sequence[str]) -> None:
        self.graph, self.n_before, self.n_after = ids.graph, n_before, n_after
        end = (ids.size - n_after).at_least(n_before)
        self.before, self.own, self.after = ids[:n_before], ids[n_before:end], ids[end:]
        self._spellings = spellings

    @property
    def is_blank(self) -> Value:
        is_visible = np.array([bool(letters.strip()) for letters in self._spellings])
        return ~self.graph.array(is_visible)[self.own].any()

    @property
    def letters(self) -> Value:
        """The code points of the text's own pieces, end to end."""
        lengths = np.array(list(map(len, self._spellings)), np.int32)
        places = np.arange(lengths.max(), dtype=np.int32)
        starts, counts = (
            self.graph.array(x[:, None], np.int32)[self.own]
            for x in (lengths.cumsum() - lengths, lengths)
        )
        wanted = (starts + places).reshape(-1)[(counts > places).reshape(-1)]
        codes = self.graph.array(spelling.code_points("".join(self._spellings)), np.int32)
        return codes[wanted].astype(np.int64)

    def each_window(
        self, checkpoint: Checkpoint, size: int, read: Callable[[dict[str, Value]], Sequence[Value]]
    ) -> list[Value]:
        """Run the model on each of the evenly cut windows, and stack what `read` takes from it."""
        model, graph, total = checkpoint.model, self.graph, self.own.size
        saved = model.graph if isinstance(model, OnnxModel) else bert_graph(model, checkpoint.head)
        room = room_in(
            checkpoint.tokenizer, min(size, checkpoint.window), checkpoint.pooling.prompt
        )
        count = ((total + room - 1) // room).at_least(1)

        def window(number: Value) -> Sequence[Value]:
            own = self.own[number * total // count : (number + 1) * total // count]
            ids = graph.concatenate([self.before, own, self.after])
            # A model cannot read an input of no pieces, so that becomes the piece number 0.
            ids = graph.concatenate([ids, [0]])[: ids.size.at_least(1)]
            return read(graph.include(saved, ids=ids))

        return graph.each(count, window)


def unit(vectors: Value) -> Value:
    return vectors / vectors.apply("ReduceL2", [-1]).at_least(1e-12)


def _array(weights: Tensor) -> NDArray:
    return weights.detach().cpu().numpy()


def _n_rows(states: Value) -> Value:
    return states.apply("Shape", end=1, dtype=np.int64).astype(np.float32)


def _probabilities(logits: Value, exclusive: bool) -> Value:
    return logits.apply("Softmax" if exclusive else "Sigmoid")


def _scores(text: TextIds, probs: Value, features: Value, exclusive: bool) -> RawScores:
    """Gather the scores. A blank text gets features of zero, so that it looks novel."""
    return RawScores(probs.astype(float), text.graph.where(text.is_blank, 0, features), exclusive)


def of_fine_tuned(text: TextIds, checkpoint: Checkpoint, exclusive: bool) -> RawScores:
    def read(outputs: dict[str, Value]) -> Sequence[Value]:
        states = outputs[layer_names(checkpoint.depth)[-1]]
        return outputs["logits"].astype(float), states.sum(0), _n_rows(states)

    each, sums, sizes = text.each_window(checkpoint, checkpoint.window, read)
    weights = (sizes / sizes.sum(0)).astype(float)
    logits = (each * weights).sum(0) if exclusive else each.max(0)
    return _scores(text, _probabilities(logits, exclusive), sums.sum(0) / sizes.sum(0), exclusive)


def _pooled(mode: str, states: Value) -> Value:
    if mode == "max":
        return states.max(0)
    if mode == "weightedmean":
        weights = (0 * states.max() + 1).cumsum()
        return weights @ states / weights.sum()
    return states[0 if mode == "cls" else -1]


def _mean_states(text: TextIds, checkpoint: Checkpoint, window: int) -> Value:
    pooling, names = checkpoint.pooling, layer_names(checkpoint.depth)

    def read(outputs: dict[str, Value]) -> Sequence[Value]:
        layers = [outputs[names[layer]] for layer in few_shot.LAYER_SHARES]
        if not pooling.includes_prompt:
            first = (_n_rows(layers[0]).astype(np.int64) - 1).at_most(text.n_before)
            layers = [states[first:] for states in layers]
        sums, count = [states.sum(0) for states in layers], _n_rows(layers[0])
        if pooling.mode != "mean":
            sums[-1] = count * _pooled(pooling.mode, layers[-1])
        return text.graph.concatenate([each.reshape(1, -1) for each in sums]), count

    sums, counts = text.each_window(checkpoint, window, read)
    return sums.sum(0) / counts.sum(0)


def _spelling(text: TextIds, space: few_shot.TextSpace) -> Value:
    hashes, counted = spelling.hashes(text.letters, text.graph), len(space.rarity)
    signs = (hashes // counted % 2 * 2 - 1).astype(np.float32)
    weights = signs * text.graph.array(_array(space.rarity))[hashes % counted]
    zeros = text.graph.array(np.zeros(few_shot.SPELLING_WIDTH, np.float32))
    places = hashes % few_shot.SPELLING_WIDTH
    return unit(zeros.apply("ScatterElements", places, weights, reduction="add"))


def _context(vector: Value, among: neighbourhood.Neighbourhood) -> Value:
    own = unit(vector @ _array(among.axes))
    nearest, numbers = own.graph.top(own @ _array(among.points).T, neighbourhood.NEIGHBOURS + 1)
    cubes = nearest.at_least(0) ** 3
    context = (cubes[:-1] - cubes[-1]) @ own.graph.array(_array(among.averaged))[numbers[:-1]]
    return unit(context + neighbourhood.OWN_WEIGHT * own)


def _logits(mean: Value, link: few_shot.Link) -> Value:
    scale, bend = link.shape.tolist()
    logits = (bend * mean).apply("Asinh")
    if link.exclusive:
        return scale * logits
    return scale * (logits - (bend * (1 - mean)).apply("Asinh")) + _array(link.bias)


def of_few_shot(
    text: TextIds,
    checkpoint: Checkpoint | None,
    window: int,
    network: few_shot.FewShotClassifier,
) -> RawScores:
    space, process, own_share = network.space, network.process, 1 - network.context_share
    parts = []
    if network.spelling_share:
        searched = _spelling(text, space)
        features = searched.reshape(-1, few_shot.FOLDED_WIDTH).sum(0)
        parts.append(searched * math.sqrt(own_share * network.spelling_share))
    if checkpoint is not None:
        layers = _mean_states(text, checkpoint, window)
        shares = np.sqrt(list(few_shot.LAYER_SHARES.values()))[:, None]
        searched, features = (unit(layers - _array(space.centre)) * shares).reshape(-1), layers[-1]
        parts.insert(0, searched * math.sqrt(own_share * (1 - network.spelling_share)))
    if network.context_share:
        assert space.neighbourhood is not None
        parts.append(_context(searched, space.neighbourhood) * math.sqrt(network.context_share))
    cosines = text.graph.concatenate(parts) @ _array(process.anchors).T
    near = ((cosines - 1) * gaussian_process.SHARPNESS).exp()
    mean = near @ _array(process.weights) + _array(network.base_rates)
    exclusive = network.link.exclusive
    return _scores(
        text, _probabilities(_logits(mean, network.link), exclusive), features, exclusive
    )
