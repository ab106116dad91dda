"""The forward pass of BERT and its kin, on windows laid end to end so that nothing is padded."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

Step = Callable[[Tensor], Tensor]
_ROBERTAS = ("roberta", "xlm-roberta", "camembert")


def can_pack() -> bool:
    packs = hasattr(torch.ops.quantized, "linear_prepack_fp16")
    return packs and torch.backends.quantized.engine in ("x86", "fbgemm")


def _linear(*parts: nn.Linear) -> Step:
    """Merge linear layers into one product.

    On a short text, most of the time goes into reading weights, so they are packed in 16 bits if
    that is lossless. Sums are always computed in 32 bits.
    """
    weight, bias = torch.cat([p.weight for p in parts]), torch.cat([p.bias for p in parts])
    if can_pack() and torch.equal(weight.half().float(), weight):
        packed = torch.ops.quantized.linear_prepack_fp16(weight, bias)
        return lambda x: torch.ops.quantized.linear_dynamic_fp16(x, packed)
    columns = weight.T.contiguous()
    return lambda x: torch.addmm(bias, x, columns)


def _norm(norm: nn.LayerNorm) -> Step:
    settings = norm.normalized_shape, norm.weight, norm.bias, norm.eps
    return lambda x: torch.layer_norm(x, *settings)


class _Layer(NamedTuple):
    query_key_value: Step
    mix: Step
    first_norm: Step
    widen: Step
    narrow: Step
    second_norm: Step

    @classmethod
    def of(cls, layer: Any) -> "_Layer":
        own, after = layer.attention.self, layer.attention.output
        return cls(
            _linear(own.query, own.key, own.value),
            _linear(after.dense),
            _norm(after.LayerNorm),
            _linear(layer.intermediate.dense),
            _linear(layer.output.dense),
            _norm(layer.output.LayerNorm),
        )

    @classmethod
    def of_distilbert(cls, layer: Any) -> "_Layer":
        own = layer.attention
        return cls(
            _linear(own.q_lin, own.k_lin, own.v_lin),
            _linear(own.out_lin),
            _norm(layer.sa_layer_norm),
            _linear(layer.ffn.lin1),
            _linear(layer.ffn.lin2),
            _norm(layer.output_layer_norm),
        )


class PackedBert:
    def __init__(self, model: Any) -> None:
        tables = model.embeddings
        self._words, self._norm = tables.word_embeddings.weight, _norm(tables.LayerNorm)
        self._places = tables.position_embeddings.weight
        if model.config.model_type == "distilbert":
            self._layers = [_Layer.of_distilbert(layer) for layer in model.transformer.layer]
        else:
            self._places = self._places + tables.token_type_embeddings.weight[0]
            self._layers = [_Layer.of(layer) for layer in model.encoder.layer]
        if model.config.model_type in _ROBERTAS:  # Their positions start after the padding's.
            self._places = self._places[tables.padding_idx + 1 :]
        self._heads = model.config.num_attention_heads

    def _attend(self, projected: Tensor, runs: Sequence[tuple[int, int]]) -> Tensor:
        """Apply attention within each window. A run is a count of windows and their length."""
        mixed, start = [], 0
        for count, length in runs:
            run = projected[start : (start := start + count * length)]
            parts = run.view(count, length, 3, self._heads, -1).permute(2, 0, 3, 1, 4)
            attended = F.scaled_dot_product_attention(parts[0], parts[1], parts[2])
            mixed.append(attended.transpose(1, 2).reshape(count * length, -1))
        return mixed[0] if len(mixed) == 1 else torch.cat(mixed)

    @torch.no_grad()
    def hidden_states(self, windows: Sequence[NDArray], depth: int | None = None) -> list[Tensor]:
        """The embeddings and then each layer's output, as (all the windows' pieces, width).

        It stops after `depth` layers. Windows of one length share their attention's calls if they
        come together.
        """
        lengths = [len(ids) for ids in windows]
        runs = [(len(list(run)), length) for length, run in groupby(lengths)]
        ids = torch.from_numpy(np.concatenate(windows))
        places = torch.from_numpy(np.concatenate([np.arange(length) for length in lengths]))
        outputs = [states := self._norm(self._words[ids] + self._places[places])]
        for layer in self._layers[:depth]:
            attended = self._attend(layer.query_key_value(states), runs)
            states = layer.first_norm(layer.mix(attended).add_(states))
            states = layer.second_norm(layer.narrow(F.gelu(layer.widen(states))).add_(states))
            outputs.append(states)
        return outputs


def pack(model: Any) -> PackedBert | None:
    config = model.config
    fits = (
        config.model_type in ("bert", "distilbert", *_ROBERTAS)
        and getattr(config, "hidden_act", getattr(config, "activation", None)) == "gelu"
        and getattr(config, "position_embedding_type", "absolute") == "absolute"
        and not getattr(config, "is_decoder", False)
    )
    return PackedBert(model) if fits else None
