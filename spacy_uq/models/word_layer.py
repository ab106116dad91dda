"""The layer that takes Docs to their words' vectors, through a cache when it can."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import ORTH, SPACY
from spacy.strings import get_string_id
from spacy.tokens import Doc
from spacy.vocab import Vocab
from thinc.api import Model
from thinc.types import Floats2d

from .border import Training, shim_of, torch_layer
from .cache import Lease, WordCache
from .compiled.embeddings import compile_embedding
from .nn.embeddings import SideBySide, WordEmbedding
from .nn.members import wider
from .words import spell, static_vectors

Tok2Vec = Model[list[Doc], list[Floats2d]]
_CASE_NOISE_RUN = 12  # tokens that change case together, as in a headline
# A hyphen inside a word is read as this other character, U+2010, and so as a word of its own.
_INNER_HYPHEN = "\N{HYPHEN}"
_HYPHEN_ID, _INNER_HYPHEN_ID = get_string_id("-"), get_string_id(_INNER_HYPHEN)


@dataclass
class _State:
    """The layer's runtime state. Thinc would save a plain dict, but it does not save this."""

    case_noise: float = 0.0
    marks_hyphens: bool = False
    cache: WordCache = field(default_factory=WordCache)
    # The scale of each member that is to get an embedding of its own, at the next initialization.
    members: Sequence[int] = ()


def _build(build: Callable, members: Sequence[int] = (), **sizes: Any) -> WordEmbedding:
    if members:
        return SideBySide([wider(build, scale)(**sizes) for scale in members])
    return build(**sizes)


def word_layer(
    build: Callable,
    width: int | None,
    init: Callable,
    case_noise: float = 0.0,
    marks_hyphens: bool = False,
    learn_rate_factor: float = 1.0,
) -> Tok2Vec:
    return Model(
        "word_embed",
        _forward,
        init=init,
        layers=[torch_layer(partial(_build, build), Training(learn_rate_factor))],
        dims={"nO": width},
        attrs={"state": _State(case_noise, marks_hyphens)},
    )


def give_each_member_one(layer: Model, members: Sequence[int]) -> None:
    """Have `layer` embed each word once for each member, if it is a word embedding of fixed width.

    The members share any other kind of layer, such as a listener.
    """
    if sees_no_context(layer) and layer.has_dim("nO"):
        layer.attrs["state"].members = members


def member_widths(layer: Model) -> list[int] | None:
    """Return how many columns of the layer's output each member has, or None if they share all."""
    if sees_no_context(layer) and (members := layer.attrs["state"].members):
        return [layer.get_dim("nO") * scale for scale in members]
    return None


def orths_of(docs: Sequence[Doc], max_length: int | None = None) -> NDArray:
    arrays = [doc.to_array(ORTH) for doc in docs]
    return np.concatenate(arrays if max_length is None else [a[:max_length] for a in arrays])


def _orths_as_read(model: Model, docs: Sequence[Doc], max_length: int | None = None) -> NDArray:
    """Return each token's hash. The layer may tell the hyphen of "London-based" from a dash."""
    if not model.attrs["state"].marks_hyphens:
        return orths_of(docs, max_length)
    arrays = [doc.to_array([ORTH, SPACY])[:max_length] for doc in docs]
    for array in arrays:
        array[-1:, 1] = True  # Nothing is joined to the end of a Doc.
    orths, has_space = np.ascontiguousarray(np.concatenate(arrays).T)
    is_inner = (orths[1:] == _HYPHEN_ID) & ((has_space[1:] | has_space[:-1]) == 0)
    orths[1:][is_inner] = _INNER_HYPHEN_ID
    return orths


def words_of(vocab: Vocab, orths: Iterable[int]) -> list[str]:
    strings = vocab.strings
    return [_INNER_HYPHEN if orth == _INNER_HYPHEN_ID else strings[orth] for orth in orths]


def _forward(model: Model, docs: list[Doc], is_train: bool) -> tuple[list[Floats2d], Callable]:
    lengths = [len(doc) for doc in docs]
    if not any(lengths):
        return [model.ops.alloc2f(0, model.get_dim("nO")) for _ in docs], lambda _: []
    if is_train or model.ops.device_type != "cpu":
        noise = model.attrs["state"].case_noise if is_train else 0.0
        words, word_of_token = _distinct_words(docs[0].vocab, _orths_as_read(model, docs), noise)
        flat, backprop_flat = _embed(model, docs[0].vocab, words, word_of_token, is_train)
    else:
        with cached_words(model, docs, model.attrs["state"].cache, lambda x: [x]) as (tables, rows):
            flat = tables[0].take(rows, axis=0)

    def backprop(gradients: list[Floats2d]) -> list[Doc]:
        backprop_flat(model.ops.xp.concatenate(gradients))
        return []

    return split(flat, lengths), backprop


def split(flat: Any, lengths: Iterable[int]) -> list[Floats2d]:
    end = 0
    return [flat[end : (end := end + length)] for length in lengths]


def _distinct_words(vocab: Vocab, orths: NDArray, case_noise: float) -> tuple[list[str], NDArray]:
    distinct, word_of_token = np.unique(orths, return_inverse=True)
    words = words_of(vocab, distinct.tolist())
    if case_noise:
        draw = np.random.random(len(orths) // _CASE_NOISE_RUN + 1).repeat(_CASE_NOISE_RUN)
        for token in np.flatnonzero(draw[: len(orths)] < case_noise):
            word = words[word_of_token[token]]
            word_of_token[token] = len(words)
            words.append(word.upper() if draw[token] < case_noise / 2 else word.lower())
    return words, word_of_token


def _features(model: Model, vocab: Vocab, words: list[str]) -> tuple[dict[str, NDArray], NDArray]:
    shim = shim_of(model.layers[0])
    if shim.sizes is None:
        raise ValueError("The word embedding is not initialized: call nlp.initialize() or train.")
    static = static_vectors(words, vocab, shim.sizes["static_width"])
    return spell(words, shim.module.reads), static


def _embed(
    model: Model, vocab: Vocab, words: list[str], word_of_token: NDArray, is_train: bool
) -> tuple[Any, Callable]:
    spelling, static = _features(model, vocab, words)
    return model.layers[0]({"static": static, "word_of_token": word_of_token, **spelling}, is_train)


def sees_no_context(layer: Model) -> bool:
    """Tell whether `layer` is one of our word embeddings, whose output can be cached by word."""
    return layer.name == "word_embed"


def _embed_words(model: Model, vocab: Vocab, orths: list[int]) -> NDArray:
    words = words_of(vocab, orths)
    if embedding := shim_of(model.layers[0]).compiled(compile_embedding):
        return embedding(*_features(model, vocab, words))
    return _embed(model, vocab, words, np.arange(len(words)), False)[0]


def cached_words(
    model: Model,
    docs: Sequence[Doc],
    cache: WordCache,
    of_vectors: Callable[[NDArray], Sequence[NDArray]],
    max_length: int | None = None,
) -> Lease:
    """Lease the tables that `of_vectors` computes from word vectors, with each token's row."""
    vocab = docs[0].vocab
    # Cached rows are valid until the weights or the static vectors change.
    stamp = model.id, shim_of(model.layers[0]).version, id(vocab.vectors), vocab.vectors.n_keys
    orths = _orths_as_read(model, docs, max_length)
    return cache.look_up(orths, stamp, lambda new: of_vectors(_embed_words(model, vocab, new)))
