"""A Hugging Face BERT's forward pass, on windows laid end to end so that nothing is padded."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F


def is_plain_bert(model: Any) -> bool:
    config = model.config
    return (
        config.model_type == "bert"
        and config.hidden_act == "gelu"
        and getattr(config, "position_embedding_type", "absolute") == "absolute"
        and not getattr(config, "is_decoder", False)
        and model.device.type == "cpu"
    )


def _project(linear: nn.Linear, columns: Tensor, out: Tensor | None = None) -> Tensor:
    """With a column for each piece: for one short text this is much faster than a row for each."""
    return torch.mm(linear.weight, columns, out=out).add_(linear.bias[:, None])


def _attend(attention: Any, states: Tensor, runs: Sequence[tuple[int, int]], heads: int) -> Tensor:
    """Self-attention within each window. A run is a count of windows, and the length of each."""
    pieces, width = states.shape
    projected = states.new_empty(3, width, pieces)
    for linear, out in zip(
        (attention.query, attention.key, attention.value), projected, strict=True
    ):
        _project(linear, states.T, out)
    by_run = projected.view(-1, pieces).T.contiguous().split([n * length for n, length in runs])
    mixed = []
    for run, (count, length) in zip(by_run, runs, strict=True):
        query, key, value = run.view(count, length, 3, heads, -1).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(query, key, value)
        mixed.append(attended.transpose(1, 2).reshape(-1, width))
    return torch.cat(mixed)


def _add_and_norm(block: Any, columns: Tensor, states: Tensor) -> Tensor:
    return block.LayerNorm(states + _project(block.dense, columns).T)


def hidden_states(model: Any, windows: Sequence[NDArray]) -> list[Tensor]:
    """The embeddings and then each layer's output, as (all the windows' pieces, width).

    Windows of one length share their attention's calls if they come together.
    """
    lengths = [len(ids) for ids in windows]
    runs = [(len(list(run)), length) for length, run in groupby(lengths)]
    ids = torch.from_numpy(np.concatenate(windows))
    places = torch.from_numpy(np.concatenate([np.arange(length) for length in lengths]))
    tables = model.embeddings
    summed = tables.word_embeddings(ids) + tables.position_embeddings(places)
    outputs = [tables.LayerNorm(summed + tables.token_type_embeddings.weight[0])]
    for layer in model.encoder.layer:
        mixed = _attend(layer.attention.self, outputs[-1], runs, model.config.num_attention_heads)
        states = _add_and_norm(layer.attention.output, mixed.T, outputs[-1])
        inner = F.gelu(_project(layer.intermediate.dense, states.T))
        outputs.append(_add_and_norm(layer.output, inner, states))
    return outputs
