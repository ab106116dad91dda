"""Word embeddings as spaCy `tok2vec` layers. They see no context: the encoders add that."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from spacy.attrs import ORTH
from spacy.tokens import Doc
from spacy.util import registry
from spacy.vocab import Vocab
from thinc.api import Model
from thinc.types import Floats2d

from ..nn import embeddings
from .border import shim_of, torch_layer
from .words import spellings, static_vectors

Tok2Vec = Model[list[Doc], list[Floats2d]]
_CACHED_WORDS = 2**16
_CASE_NOISE_RUN = 12  # tokens that change case together, as in a headline


@dataclass
class _State:
    """A class, not a dict, so that thinc does not save it with the layer."""

    case_noise: float = 0.0
    stamp: tuple = ()
    cache: dict[int, bytes] = field(default_factory=dict)


def _word_layer(build: Callable, state: _State, width: int | None, init: Callable) -> Tok2Vec:
    return Model(
        "word_embed",
        _forward,
        init=init,
        layers=[torch_layer(build)],
        dims={"nO": width},
        attrs={"state": state},
    )


@registry.architectures("spacy-uq.SubwordEmbed.v1")
def subword_embed(width: int = 96, rows: int = 20000, word_dropout: float = 0.2) -> Tok2Vec:
    """Hashed words and character n-grams, and the pipeline's static vectors if it has any."""
    build = partial(embeddings.SubwordEmbedding, width=width, rows=rows, word_dropout=word_dropout)
    return _word_layer(build, _State(), width, _init)


@registry.architectures("spacy-uq.TokenEmbed.v1")
def token_embed(
    characters: Callable,
    width: int = 160,
    rows: int = 10000,
    subword_width: int = 64,
    word_dropout: float = 0.6,
    vector_dropout: float = 0.12,
    dropout: float = 0.2,
    case_noise: float = 0.06,
) -> Tok2Vec:
    """As `SubwordEmbed`, with characters and shape too, since case marks names."""
    build = partial(
        embeddings.TokenEmbedding,
        width=width,
        rows=rows,
        subword_width=subword_width,
        characters=characters,
        word_dropout=word_dropout,
        vector_dropout=vector_dropout,
        dropout=dropout,
    )
    return _word_layer(build, _State(case_noise=case_noise), width, _init)


@registry.architectures("spacy-uq.VocabularyEmbed.v1")
def vocabulary_embed(
    width: int, max_words: int, min_count: int, characters: Callable | None = None
) -> Tok2Vec:
    """A row for each of the training data's commonest words, as in the papers."""
    build = partial(embeddings.VocabularyEmbedding, width=width, characters=characters)
    layer = _word_layer(build, _State(), None, _init_vocabulary)
    layer.attrs["count_words"] = partial(_count_words, max_words=max_words, min_count=min_count)
    return layer


@registry.architectures("spacy-uq.CharacterCNN.v1")
def character_cnn(embedding_width: int = 24, channels: int = 64, dropout: float = 0.0) -> Callable:
    return partial(
        embeddings.CharacterCNN, embedding_width=embedding_width, channels=channels, dropout=dropout
    )


@registry.architectures("spacy-uq.IntNet.v1")
def intnet(blocks: int = 3, dropout: float = 0.5) -> Callable:
    return partial(embeddings.IntNet, blocks=blocks, dropout=dropout)


def _static_width(docs: Sequence[Doc] | None) -> int:
    return docs[0].vocab.vectors.shape[1] if docs and docs[0].vocab.vectors.size else 0


def _init(model: Model, X: list[Doc] | None = None, Y: Any = None) -> None:
    # Thinc's combinators initialize their layers a first time with no data.
    shim_of(model.layers[0]).create(static_width=_static_width(X))


def _count_words(model: Model, docs: Sequence[Doc], *, max_words: int, min_count: int) -> None:
    orths, counts = np.unique(_orths(docs), return_counts=True)
    forms = spellings(_words(docs[0].vocab, orths.tolist()))[:, embeddings.FORM]
    totals: Counter[int] = Counter()
    for form, count in zip(forms.tolist(), counts.tolist(), strict=True):
        totals[form] += count
    kept = sorted(form for form, count in totals.most_common(max_words) if count >= min_count)
    if not kept:
        raise ValueError(f"No word occurs min_count={min_count} times in the training data.")
    shim = shim_of(model.layers[0])
    shim.create(n_words=len(kept), static_width=_static_width(docs))
    shim.module.forms.copy_(torch.tensor(kept))
    model.set_dim("nO", shim.module.width, force=True)


def _init_vocabulary(model: Model, X: list[Doc] | None = None, Y: Any = None) -> None:
    if shim_of(model.layers[0]).module is None:
        raise ValueError(
            "spacy-uq.VocabularyEmbed.v1 counts the words of the whole training set, which only a "
            "spacy-uq component shows it. Put it in that component's own model."
        )


def _orths(docs: Sequence[Doc]) -> NDArray:
    return np.concatenate([doc.to_array(ORTH) for doc in docs])


def _words(vocab: Vocab, orths: Iterable[int]) -> list[str]:
    strings = vocab.strings
    return [strings[orth] for orth in orths]


def _forward(model: Model, docs: list[Doc], is_train: bool) -> tuple[list[Floats2d], Callable]:
    lengths = [len(doc) for doc in docs]
    if not any(lengths):
        return [model.ops.alloc2f(0, model.get_dim("nO")) for _ in docs], lambda _: []
    orths, vocab = _orths(docs), docs[0].vocab
    if is_train or model.ops.device_type != "cpu":
        noise = model.attrs["state"].case_noise if is_train else 0.0
        flat, backprop_flat = _embed(model, vocab, *_distinct_words(vocab, orths, noise), is_train)
    else:
        flat = _embed_from_cache(model, vocab, orths.tolist())

    def backprop(gradients: list[Floats2d]) -> list[Doc]:
        backprop_flat(model.ops.xp.concatenate(gradients))
        return []

    return split(flat, lengths), backprop


def split(flat: Any, lengths: Iterable[int]) -> list[Floats2d]:
    end = 0
    return [flat[end : (end := end + length)] for length in lengths]


def _distinct_words(vocab: Vocab, orths: NDArray, case_noise: float) -> tuple[list[str], NDArray]:
    distinct, word_of_token = np.unique(orths, return_inverse=True)
    words = _words(vocab, distinct.tolist())
    if case_noise:
        luck = np.random.random(len(orths) // _CASE_NOISE_RUN + 1).repeat(_CASE_NOISE_RUN)
        for token in np.flatnonzero(luck[: len(orths)] < case_noise):
            word = words[word_of_token[token]]
            word_of_token[token] = len(words)
            words.append(word.upper() if luck[token] < case_noise / 2 else word.lower())
    return words, word_of_token


def _embed(
    model: Model, vocab: Vocab, words: list[str], word_of_token: NDArray, is_train: bool
) -> tuple[Any, Callable]:
    layer = model.layers[0]
    sizes = shim_of(layer).sizes
    if sizes is None:
        raise ValueError("The word embedding is not initialized: call nlp.initialize() or train.")
    static = static_vectors(words, vocab, sizes["static_width"])
    inputs = {"spelling": spellings(words), "static": static, "word_of_token": word_of_token}
    return layer(inputs, is_train)


def _embed_from_cache(model: Model, vocab: Vocab, orths: list[int]) -> NDArray:
    """A word's vector stands until the weights or the static vectors change."""
    state = model.attrs["state"]
    stamp = shim_of(model.layers[0]).version, id(vocab.vectors), vocab.vectors.n_keys
    cache = state.cache
    if stamp != state.stamp or len(cache) > _CACHED_WORDS:
        # Replaced, not emptied: another thread may be reading the old one.
        cache = state.cache = {}
        state.stamp = stamp
    if new := list(set(orths).difference(cache)):
        for start in range(0, len(new), 2048):
            some = new[start : start + 2048]
            vectors, _ = _embed(model, vocab, _words(vocab, some), np.arange(len(some)), False)
            cache.update(zip(some, [vector.tobytes() for vector in vectors], strict=True))
    rows = bytearray().join([cache[orth] for orth in orths])
    return np.frombuffer(rows, dtype=np.float32).reshape(len(orths), -1)
