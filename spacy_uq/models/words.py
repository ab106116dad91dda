"""Features of a word that need no vocabulary: hashes of its spelling, and its static vector."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from string import ascii_letters, digits
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from spacy.lang.lex_attrs import word_shape
from spacy.strings import get_string_id
from spacy.vocab import Vocab
from thinc.api import to_numpy

from .. import kernels

_LONGEST_WORD = 64
_SUBWORDS = _CHARACTERS = 16
_DIGIT = re.compile(r"\d")
_ALIKE = bytes.maketrans((ascii_letters + digits).encode(), b"x" * 26 + b"X" * 26 + b"0" * 10)


def _ends(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length // 2] + text[-length // 2 :]


def _lower(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold()


def _without_digits(word: str) -> str:
    return word if word.isalpha() else _DIGIT.sub("0", word)


def _utf_8(text: str) -> NDArray:
    return np.frombuffer(text.encode(), np.uint8)


def subwords(words: Sequence[str]) -> NDArray:
    """Hashes of the word and of its character n-grams."""
    lower = list(map(_lower, words))
    # The whole word keeps its digits: error 404 is not error 500.
    whole, marked = f" {' '.join(lower)}", _DIGIT.sub("0", f"<{'><'.join(lower)}>")
    lengths = np.array(list(map(len, lower)), np.int64)
    return kernels.hashing.subwords(_utf_8(whole), _utf_8(marked), lengths, _SUBWORDS)


def characters(words: Sequence[str]) -> NDArray:
    kept = [_ends(_without_digits(word), _CHARACTERS) for word in words]
    code_points = np.array(kept, f"U{_CHARACTERS}").view(np.uint32).reshape(-1, _CHARACTERS)
    present = np.arange(_CHARACTERS) < np.array(list(map(len, kept)))[:, None]
    return np.add(code_points, present, dtype=np.int64)


@functools.lru_cache(maxsize=2**14)
def _shape_of(word: bytes) -> int:
    return crc32(word_shape(word.decode()).encode()) + 1


def shape(words: Sequence[str]) -> NDArray:
    # Replace ASCII letters and digits with x, X and 0 first, so that most words hit the cache.
    return np.array([_shape_of(word.encode().translate(_ALIKE)) for word in words], np.int64)


def form(words: Sequence[str]) -> NDArray:
    return np.array([get_string_id(_without_digits(_lower(w))) >> 1 for w in words], np.int64)


_FEATURES = {feature.__name__: feature for feature in (subwords, characters, shape, form)}


def spell(words: Sequence[str], features: Sequence[str]) -> dict[str, NDArray]:
    """Compute the named features of each word's spelling, for a `WordEmbedding`.

    Saved weights depend on these exact values, so they must never change.
    """
    if max(map(len, words)) > _LONGEST_WORD:
        words = [_ends(word, _LONGEST_WORD) for word in words]
    return {name: _FEATURES[name](words) for name in features}


def static_vectors(words: Sequence[str], vocab: Vocab, width: int) -> NDArray:
    """Look up each word's vector as written, then in title case, then in lower case.

    A word that has none gets zeros.
    """
    if not width:
        return np.zeros((len(words), 0), dtype=np.float32)
    vectors = vocab.vectors
    if vectors.shape[1] != width:
        raise ValueError(
            f"This model was trained with static vectors of width {width}, but the pipeline's "
            f"have width {vectors.shape[1]}. Give it the vectors that it was trained with."
        )
    if vectors.mode != "default":
        return np.ascontiguousarray(to_numpy(vectors.get_batch(list(words))), np.float32)
    find = vectors.key2row.get

    def row_of(word: str) -> int:
        if (row := find(get_string_id(word))) is None:
            row = find(get_string_id(word.title()))
        return find(get_string_id(word.lower()), -1) if row is None else row

    rows = np.array(list(map(row_of, words)))
    found = np.ascontiguousarray(to_numpy(vectors.data[rows]), np.float32)
    found[rows < 0] = 0
    return found
