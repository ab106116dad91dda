"""A `tok2vec` layer that adds a frozen Hugging Face encoder's view of each token in its context."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from spacy.attrs import IDX, LENGTH, ORTH, SPACY
from spacy.tokens import Doc
from spacy.util import registry
from thinc.api import Model, concatenate
from torch import Tensor, nn

from ...stats.overlaps import overlapped_range
from ..border import Training, shim_of, torch_layer
from ..nn.sampling import Dropout
from ..word_layer import Tok2Vec, split
from .frozen import FrozenEncoder, encoder_of

_WINDOW, _CONTEXT = 128, 16  # word pieces
_LAYERS = 3  # evenly spaced, up to the last
_CACHED_BYTES = 2**30


class _Projection(nn.Module):
    def __init__(self, *, states_width: int, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout, self.linear = Dropout(dropout), nn.Linear(states_width, width)

    def forward(self, states: Tensor) -> Tensor:
        return nn.functional.layer_norm(self.linear(self.dropout(states)), self.linear.bias.shape)


class _StateCache:
    """Remembers Docs' states during training, since a frozen encoder never changes them."""

    def __init__(self) -> None:
        self.states: dict[bytes, Tensor] = {}
        self.room = 0
        self.encoder_version = -1

    def __reduce__(self) -> tuple[Any, ...]:
        return _StateCache, ()


@registry.architectures("spacy-uq.PretrainedEmbed.v1")
def pretrained_embed(name: str, words: Tok2Vec, width: int = 192, dropout: float = 0.3) -> Tok2Vec:
    """The vectors of `words`, beside a learnt projection of the states of the encoder `name`."""
    layer: Tok2Vec = Model(
        "pretrained_embed",
        _forward,
        init=_init,
        layers=[torch_layer(partial(_Projection, width=width, dropout=dropout), Training())],
        shims=[FrozenEncoder(name)],
        dims={"nO": width},
        attrs={"cache": _StateCache()},
    )
    return concatenate(words, layer)


def _init(model: Model, X: Any = None, Y: Any = None) -> None:
    encoder = encoder_of(model)
    encoder.load()
    shim_of(model.layers[0]).create(states_width=_LAYERS * encoder.checkpoint.width)


def _piece_token_pairs(pieces: NDArray, tokens: NDArray) -> tuple[NDArray, NDArray]:
    """The pairs of a piece and a token that share a character, from rows of starts and ends."""
    first, last = overlapped_range(pieces[0], pieces[1], tokens[0], tokens[1])
    counts = np.maximum(last + 1 - first, 0)
    piece = np.arange(len(counts)).repeat(counts)
    return piece, first[piece] + np.arange(len(piece)) - piece.searchsorted(piece)


def token_states(encoder: FrozenEncoder, docs: Sequence[Doc]) -> list[Tensor]:
    """Each token's mean over its word pieces; zeros for one that has none, such as a space."""
    depth = encoder.checkpoint.depth
    layers = [round(depth * (i + 1) / _LAYERS) for i in range(_LAYERS)]
    return pooled_states(encoder, docs, [doc.text for doc in docs], layers, _WINDOW)


def pooled_states(
    encoder: FrozenEncoder,
    docs: Sequence[Doc],
    texts: Sequence[str],
    layers: Sequence[int],
    window_size: int,
    shift: int = 0,
) -> list[Tensor]:
    """Encode `texts`, and average the `layers` over each token's word pieces.

    Each text has its Doc's tokens at their own offsets, plus `shift`.
    """
    checkpoint, device = encoder.checkpoint, encoder.home
    bounds = [doc.to_array([IDX, LENGTH]).astype(np.int64).cumsum(axis=1).T.copy() for doc in docs]
    totals = [torch.zeros(len(doc), len(layers) * checkpoint.width, device=device) for doc in docs]
    counts = [np.zeros(len(doc), np.float32) for doc in docs]
    context = min(_CONTEXT, checkpoint.window // 8)
    windows = checkpoint.windows(texts, context=context, size=window_size)
    for window, states in encoder.states(windows, layers):
        piece, token = _piece_token_pairs(window.offsets.T - shift, bounds[window.text])
        own = states[window.own].flatten(1)[piece]
        totals[window.text].index_add_(0, torch.as_tensor(token, device=device), own)
        np.add.at(counts[window.text], token, 1)
    return [
        total.div_(total.new_tensor(count).clamp(min=1)[:, None])
        for total, count in zip(totals, counts, strict=True)
    ]


def _cached_states(model: Model, docs: Sequence[Doc], is_train: bool) -> list[Tensor]:
    encoder, cache = encoder_of(model), model.attrs["cache"]
    if cache.encoder_version != encoder.version:
        cache.states, cache.room = {}, 0
        if is_train:
            cache.encoder_version, cache.room = encoder.version, _CACHED_BYTES
    keys = [doc.to_array([ORTH, SPACY]).tobytes() for doc in docs]
    new = {key: doc for key, doc in zip(keys, docs, strict=True) if key not in cache.states}
    found = dict(zip(new, token_states(encoder, list(new.values())), strict=True))
    if (size := sum(states.nbytes for states in found.values())) <= cache.room:
        cache.states.update(found)
        cache.room -= size
    return [found[key] if key in found else cache.states[key] for key in keys]


def _forward(model: Model, docs: list[Doc], is_train: bool) -> tuple[list[Any], Callable]:
    if not (filled := [doc for doc in docs if len(doc)]):
        return [model.ops.alloc2f(0, model.get_dim("nO")) for _ in docs], lambda _: []
    states = torch.cat(_cached_states(model, filled, is_train))
    flat, backprop_flat = model.layers[0]({"states": states}, is_train)

    def backprop(gradients: list[Any]) -> list[Doc]:
        backprop_flat(model.ops.xp.concatenate(gradients))
        return []

    return split(flat, map(len, docs)), backprop
