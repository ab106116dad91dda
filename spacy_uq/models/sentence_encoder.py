"""A frozen Hugging Face sentence encoder, as a layer that gives one row a Doc.

No shipped config uses it. Saved pipelines name it in their configs, so it must stay.
"""

from collections.abc import Callable
from typing import Any

import torch
from spacy.strings import get_string_id
from spacy.tokens import Doc, Span
from spacy.util import minibatch, registry
from thinc.api import Model, torch2xp
from thinc.types import Floats2d

from .word_layer import Tok2Vec

_WINDOW = 96  # tokens, so that a window's word pieces fit the encoder
_TOKENS_A_CALL = 512
_CACHED_TEXTS = 100_000


class _VectorCache:
    """Remembers texts' vectors during training, since a frozen encoder never changes them."""

    def __init__(self) -> None:
        self.vectors: dict[int, Floats2d] | None = None


@registry.architectures("spacy-uq.FrozenSentenceEncoder.v1")
def frozen_sentence_encoder(name: str) -> Tok2Vec:
    """The mean over all word pieces of the last layer of the model `name`, never trained."""
    try:
        from spacy_transformers.layers import TransformerModel
    except ImportError:
        raise ImportError(
            "spacy-uq.FrozenSentenceEncoder.v1 needs spacy-transformers: install spacy-uq with "
            "its 'transformers' extra."
        ) from None
    return Model(
        "frozen_sentence_encoder",
        _forward,
        init=_init,
        layers=[TransformerModel(name, _windows, {"use_fast": True}, {})],
        attrs={"cache": _VectorCache(), "requires": ["spacy-transformers"]},
    )


def _windows(docs: list[Doc]) -> list[list[Span]]:
    return [[doc[i : i + _WINDOW] for i in range(0, len(doc), _WINDOW)] for doc in docs]


def _init(model: Model, X: Any = None, Y: Any = None) -> None:
    model.layers[0].initialize()


def _encode(transformer: Model, docs: list[Doc]) -> list[Floats2d]:
    output = transformer.predict(docs)
    states = output.model_output.last_hidden_state
    real = torch.as_tensor(output.wordpieces.attention_mask, device=states.device)[:, :, None]
    counts = [len(spans) for spans in output.spans]
    totals, sizes = (states * real).sum(dim=1).split(counts), real.sum(dim=1).split(counts)
    pooled = (
        total.sum(dim=0, keepdim=True) / n.sum() for total, n in zip(totals, sizes, strict=True)
    )
    return [torch2xp(row) for row in pooled]  # type: ignore[misc]


def _forward(model: Model, docs: list[Doc], is_train: bool) -> tuple[list[Floats2d], Callable]:
    cache = model.attrs["cache"]
    if is_train and cache.vectors is None:
        cache.vectors = {}
    full = cache.vectors is None or len(cache.vectors) > _CACHED_TEXTS
    known = cache.vectors or {}
    found: dict[int, Floats2d] = {}
    keys = [get_string_id(doc.text) for doc in docs]
    new = {key: doc for key, doc in zip(keys, docs, strict=True) if len(doc) and key not in known}
    waiting = sorted(new, key=lambda key: -len(new[key]))
    while waiting:
        some = next(minibatch(waiting, max(1, _TOKENS_A_CALL // len(new[waiting[0]]))))
        found.update(zip(some, _encode(model.layers[0], [new[key] for key in some]), strict=True))
        del waiting[: len(some)]
    if not full:
        cache.vectors.update(found)
    nothing = model.ops.alloc2f(0, model.layers[0].get_dim("nO"))
    return [found.get(key, known.get(key, nothing)) for key in keys], lambda _: []
