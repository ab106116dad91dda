"""The forward pass of BERT and its kin as an ONNX graph, with its large products in 8 bits.

The graph reads one window, so no other text can change an answer, and nothing is padded.
"""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from .graph import Graph, Value
from .onnx_model import OnnxModel, layer_names
from .reading import Head

_ROBERTAS = ("roberta", "xlm-roberta", "camembert")
FAMILIES = ("bert", "distilbert", *_ROBERTAS)
_MOST_BYTES = 2**31 - 2**27  # ONNX's limit on a file, less room for a classifier.
_FEWEST_WEIGHTS = 2**16  # A smaller matrix gains no time in 8 bits, and stays in floats.
_USUAL_INPUTS = 0.9  # This share of a product's inputs is not shrunk.
# The relative error in the last layer above which a model stays on `transformers`.
_WORST_ERROR = 0.15
# The first text shows which inputs of each product run large. The second checks the result.
PROBES = (
    "On Monday, Dr. Maria Okafor told the council in Lisbon that 42 of the new buses (about 15%) "
    "were late again. Why can't I change my order? It was charged twice, and nobody has answered! "
    "The film is a slow, beautiful story of two brothers.",
    "Could you book a table for four near the Royal Opera in Stockholm? Ravi said it's lovely.",
)
Samples = Mapping[nn.Module, NDArray]  # Each linear layer's inputs on the first of the `PROBES`.


class _Layer(NamedTuple):
    query_key_value: tuple[nn.Linear, ...]
    mix: nn.Linear
    first_norm: nn.LayerNorm
    widen: nn.Linear
    narrow: nn.Linear
    second_norm: nn.LayerNorm

    @classmethod
    def of(cls, layer: Any) -> "_Layer":
        own, after = layer.attention.self, layer.attention.output
        feed = layer.intermediate.dense, layer.output.dense, layer.output.LayerNorm
        return cls((own.query, own.key, own.value), after.dense, after.LayerNorm, *feed)

    @classmethod
    def of_distilbert(cls, layer: Any) -> "_Layer":
        own, feed = layer.attention, (layer.ffn.lin1, layer.ffn.lin2, layer.output_layer_norm)
        return cls((own.q_lin, own.k_lin, own.v_lin), own.out_lin, layer.sa_layer_norm, *feed)


def _array(weights: Tensor) -> NDArray:
    return weights.detach().cpu().numpy()


def in_8_bits(weights: NDArray) -> tuple[NDArray, NDArray]:
    """Round (outputs, inputs) weights to whole numbers, and return those and each row's scale.

    An x86 processor without VNNI adds each two neighbouring products in 16 bits, and clips the sum.
    An input is at most 255, so that cannot happen if no such two weights add up to more than 128.
    """
    pairs = weights[:, :-1:2] + weights[:, 1::2]
    largest = np.maximum(np.abs(weights).max(axis=1), np.abs(pairs).max(axis=1))
    scale = np.maximum(largest, 1e-20) / 127
    return np.rint(weights / scale[:, None]).astype(np.int8), scale


def _linear(x: Value, *parts: nn.Linear, samples: Samples | None = None) -> Value:
    """Apply linear layers as one product. With `samples`, a large one is in 8 bits."""
    weights = np.concatenate([_array(part.weight) for part in parts])
    bias = np.concatenate([_array(part.bias) for part in parts])
    if samples is None or weights.size < _FEWEST_WEIGHTS:
        return x @ weights.T + bias
    # A few inputs run far larger than the rest, and would leave those only a few of the 256 levels.
    # So they are shrunk, and their weights grown to match, as in SmoothQuant.
    sample = samples[parts[0]]
    peaks = np.abs(sample).max(axis=0) + 1e-6
    factor = np.sqrt(np.maximum(peaks / np.quantile(peaks, _USUAL_INPUTS), 1), dtype=np.float32)
    whole, scale = in_8_bits(weights * factor)
    # The bias makes up for what rounding the weights changes on average.
    errors = weights - whole * scale[:, None] / factor
    bias += np.einsum("oi,i->o", errors, sample.mean(axis=0))
    levels, step, zero = x.graph.ops("DynamicQuantizeLinear", 3, x * (1 / factor))
    return levels.apply("MatMulInteger", whole.T, zero).astype(np.float32) * (step * scale) + bias


def _rows(table: nn.Embedding, ids: Value, *, rounded: bool) -> Value:
    weights, graph = _array(table.weight), ids.graph
    if not rounded or weights.size < _FEWEST_WEIGHTS:
        return graph.array(weights)[ids]
    scale = np.maximum(np.abs(weights).max(axis=1, keepdims=True), 1e-20) / 127
    whole = np.rint(weights / scale).astype(np.int8)
    return graph.array(whole)[ids].astype(np.float32) * graph.array(scale)[ids]


def _norm(x: Value, norm: nn.LayerNorm) -> Value:
    return x.apply("LayerNormalization", _array(norm.weight), _array(norm.bias), epsilon=norm.eps)


def _embedded(model: Any, ids: Value, *, rounded: bool) -> Value:
    tables, kind = model.base_model.embeddings, model.config.model_type
    places = _array(tables.position_embeddings.weight)
    if kind != "distilbert":
        places = places + _array(tables.token_type_embeddings.weight[0])
    if kind in _ROBERTAS:  # Their positions start after the padding's.
        places = places[tables.padding_idx + 1 :]
    words = _rows(tables.word_embeddings, ids, rounded=rounded)
    return _norm(words + ids.graph.array(places)[: ids.size], tables.LayerNorm)


def _through(layer: _Layer, states: Value, n_heads: int, samples: Samples | None) -> Value:
    projected = _linear(states, *layer.query_key_value, samples=samples)
    by_head = projected.reshape(0, 3 * n_heads, -1).transpose(1, 0, 2)
    query, key, value = states.graph.ops("Split", 3, by_head, num_outputs=3)
    scores = query @ key.transpose(0, 2, 1) * (layer.mix.in_features / n_heads) ** -0.5
    attended = (scores.apply("Softmax") @ value).transpose(1, 0, 2).reshape(0, -1)
    states = _norm(_linear(attended, layer.mix, samples=samples) + states, layer.first_norm)
    wide = _linear(states, layer.widen, samples=samples).apply("Gelu")
    return _norm(_linear(wide, layer.narrow, samples=samples) + states, layer.second_norm)


def _logits(model: Any, states: Value, head: Head) -> Value:
    if head == "token":
        return _linear(states, model.classifier)
    if model.config.model_type == "distilbert":
        pool, bend, last = model.pre_classifier, "Relu", model.classifier
    elif model.config.model_type == "bert":
        pool, bend, last = model.bert.pooler.dense, "Tanh", model.classifier
    else:
        pool, bend, last = model.classifier.dense, "Tanh", model.classifier.out_proj
    return _linear(_linear(states[:1], pool).apply(bend), last)[0]


def can_convert(model: Any, bytes_a_weight: int = 4) -> bool:
    config = model.config
    return (
        config.model_type in FAMILIES
        and getattr(config, "hidden_act", getattr(config, "activation", None)) == "gelu"
        and getattr(config, "position_embedding_type", "absolute") == "absolute"
        and not getattr(config, "is_decoder", False)
        and model.num_parameters() * bytes_a_weight < _MOST_BYTES
    )


def bert_graph(model: Any, head: Head, samples: Samples | None = None) -> bytes:
    """A graph from one window's `ids` to each layer's states and the head's `logits`.

    Without `samples`, it is all in floats.
    """
    graph, base = Graph(), model.base_model
    if model.config.model_type == "distilbert":
        layers = list(map(_Layer.of_distilbert, base.transformer.layer))
    else:
        layers = list(map(_Layer.of, base.encoder.layer))
    ids = graph.input("ids", np.int64, ["length"])
    states = [_embedded(model, ids, rounded=samples is not None)]
    for layer in layers:
        states.append(_through(layer, states[-1], model.config.num_attention_heads, samples))
    shape = ["length", model.config.hidden_size]
    outputs = {name: (x, shape) for name, x in zip(layer_names(len(layers)), states, strict=True)}
    if head != "encoder":
        rows = ["length"] if head == "token" else []
        outputs["logits"] = _logits(model, states[-1], head), [*rows, model.config.num_labels]
    return graph.to_bytes(outputs)


def _samples(model: Any, ids: NDArray) -> Samples:
    samples, threads = {}, torch.get_num_threads()

    def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        samples[layer] = _array(inputs[0][0])

    with ExitStack() as undo:
        undo.callback(torch.set_num_threads, threads)
        torch.set_num_threads(1)  # More threads round differently, which would change the graph.
        for layer in model.modules():
            if isinstance(layer, nn.Linear):
                undo.enter_context(layer.register_forward_pre_hook(note))
        model.base_model(torch.from_numpy(ids)[None], return_dict=True)
    return samples


@torch.no_grad()
def converted(model: Any, head: Head, sample: NDArray, trial: NDArray) -> OnnxModel | None:
    """Convert a model on the CPU. None if it is of another kind, or if 8 bits do not suit it.

    `sample` and `trial` are the ids of the two `PROBES`.
    """
    if not can_convert(model, bytes_a_weight=1):
        return None
    fast = OnnxModel.of(bert_graph(model, head, _samples(model, sample)), model.config)
    exact = model.base_model(torch.from_numpy(trial)[None], return_dict=True).last_hidden_state[0]
    ((found,),) = fast.outputs([trial], layer_names(model.config.num_hidden_layers)[-1:])
    error = np.linalg.norm(found - exact.numpy())
    return fast if error <= _WORST_ERROR * exact.norm() else None
