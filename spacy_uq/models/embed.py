"""Word embeddings as spaCy `tok2vec` layers. They see no context: the encoders add that."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from spacy.tokens import Doc
from spacy.util import registry
from thinc.api import Model

from .border import shim_of
from .nn import embeddings
from .word_layer import Tok2Vec, orths_of, word_layer, words_of
from .words import spell

_GLOVE_LENGTH = 10.0  # The paper's vectors have 100 dimensions, each with a variance of 1.


@registry.architectures("spacy-uq.SubwordEmbed.v1")
def subword_embed(width: int = 96, rows: int = 20000, word_dropout: float = 0.2) -> Tok2Vec:
    """Hashed words and character n-grams, and the pipeline's static vectors if it has any."""
    build = partial(embeddings.SubwordEmbedding, width=width, rows=rows, word_dropout=word_dropout)
    return word_layer(build, width, _init)


@registry.architectures("spacy-uq.TokenEmbed.v1")
def token_embed_v1(
    characters: Callable,
    width: int = 160,
    rows: int = 10000,
    subword_width: int = 64,
    word_dropout: float = 0.6,
    vector_dropout: float = 0.12,
    dropout: float = 0.2,
    case_noise: float = 0.06,
) -> Tok2Vec:
    """Like `SubwordEmbed`, but also reads characters and shape, because case marks names."""
    return _token_layer(**locals(), marks_hyphens=False, learn_rate_factor=1.0)


@registry.architectures("spacy-uq.TokenEmbed.v2")
def token_embed(
    characters: Callable,
    width: int = 64,
    rows: int = 10000,
    subword_width: int = 32,
    word_dropout: float = 0.6,
    vector_dropout: float = 0.12,
    dropout: float = 0.2,
    case_noise: float = 0.06,
    learn_rate_factor: float = 3.0,
) -> Tok2Vec:
    """Like `TokenEmbed.v1`, but it tells a hyphen inside a word from a dash between two words.

    spaCy splits "London-based" into three tokens, which otherwise look like "London - based".
    """
    return _token_layer(**locals(), marks_hyphens=True)


def _token_layer(
    *, width: int, case_noise: float, marks_hyphens: bool, learn_rate_factor: float, **settings: Any
) -> Tok2Vec:
    build = partial(embeddings.TokenEmbedding, width=width, **settings)
    return word_layer(build, width, _init, case_noise, marks_hyphens, learn_rate_factor)


@registry.architectures("spacy-uq.VocabularyEmbed.v1")
def vocabulary_embed_v1(
    width: int, max_words: int, min_count: int, characters: Callable | None = None
) -> Tok2Vec:
    """A row for each of the training data's commonest words, as in the papers."""
    return _vocabulary_layer(**locals())


@registry.architectures("spacy-uq.VocabularyEmbed.v2")
def vocabulary_embed(
    width: int,
    max_words: int,
    min_count: int,
    characters: Callable | None = None,
    word_dropout: float = 0.5,
    vector_dropout: float = 0.1,
) -> Tok2Vec:
    """Like `VocabularyEmbed.v1`, but training treats some words as new ones.

    Static vectors of any width are also scaled to the length of the UANet paper's.
    """
    return _vocabulary_layer(**locals(), vector_length=_GLOVE_LENGTH)


def _vocabulary_layer(*, max_words: int, min_count: int, **settings: Any) -> Tok2Vec:
    layer = word_layer(partial(embeddings.VocabularyEmbedding, **settings), None, _init_vocabulary)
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
    members = list(model.attrs["state"].members)
    shim_of(model.layers[0]).create(static_width=_static_width(X), members=members)


def _count_words(model: Model, docs: Sequence[Doc], *, max_words: int, min_count: int) -> None:
    orths, counts = np.unique(orths_of(docs), return_counts=True)
    forms = spell(words_of(docs[0].vocab, orths.tolist()), ["form"])["form"]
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
            "spacy-uq.VocabularyEmbed counts the words of the whole training set, which only a "
            "spacy-uq component shows it. Put it in that component's own model."
        )
