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

_LONGEST_WORD = 64
_SUBWORDS = _CHARACTERS = 16
_DIGIT = re.compile(r"\d")
_MANY_WORDS = 16
_AFTER_SPACE = crc32(b" ")
_ZERO_DIGITS = bytes.maketrans(digits.encode(), b"0" * 10)
_ALIKE = bytes.maketrans((ascii_letters + digits).encode(), b"x" * 26 + b"X" * 26 + b"0" * 10)


def _ends(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length // 2] + text[-length // 2 :]


def _lower(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold()


def _without_digits(word: str) -> str:
    return word if word.isalpha() else _DIGIT.sub("0", word)


@functools.cache
def _gram_slices(length: int) -> tuple[list[slice], list[int]]:
    """The 4-grams and 3-grams, thinned evenly if there are too many, and the padding after."""
    grams = [slice(i, i + n) for n in (4, 3) for i in range(length - n + 1)]
    room = _SUBWORDS - 1
    if len(grams) > room:
        grams = [grams[i * (len(grams) - 1) // (room - 1)] for i in range(room)]
    return grams, [-1] * (room - len(grams))


@functools.lru_cache(maxsize=2**14)  # training meets the same words at every step
def _subwords_of(word: str) -> list[int]:
    lower = _lower(word)
    marked = f"<{_without_digits(lower)}>"
    grams, padding = _gram_slices(len(marked))
    # The whole word keeps its digits: error 404 is not error 500.
    return [crc32(f" {lower}".encode()), *[crc32(marked[g].encode()) for g in grams], *padding]


@functools.cache
def _ascii_tables() -> tuple[NDArray, NDArray]:
    """What a byte adds to a CRC with 0 to 3 bytes after it, and each length's grams.

    Gram number 2i is the 3-gram at character i, and 2i + 1 the 4-gram.
    """
    terms = [
        [crc32(bytes([b] + [0] * n)) ^ crc32(bytes(n + 1)) for b in range(128)] for n in range(4)
    ]
    slices = (_gram_slices(length + 2) for length in range(_LONGEST_WORD + 1))
    grams = [[g.start + g.stop - 3 for g in some] + padding for some, padding in slices]
    return np.array(terms), np.array(grams)


def _ascii_subwords(words: Sequence[str]) -> NDArray:
    """As `_subwords_of`, for many words at once: a CRC is the XOR of its bytes' terms."""
    terms, grams_by_length = _ascii_tables()
    marked = f"<{'><'.join(words)}> ".encode().lower().translate(_ZERO_DIGITS)
    byte = np.frombuffer(marked, np.uint8).astype(int)
    last_three = terms[2][byte[:-2]] ^ terms[1][byte[1:-1]] ^ terms[0][byte[2:]]
    hashes = np.empty((len(byte) - 3, 2), np.int64)
    hashes[:, 0] = last_three[:-1] ^ crc32(bytes(3))
    hashes[:, 1] = last_three[1:] ^ terms[3][byte[:-3]] ^ crc32(bytes(4))
    lengths = np.fromiter(map(len, words), int, len(words))
    grams, starts = grams_by_length[lengths], (lengths + 2).cumsum() - lengths - 2
    rows = np.empty((len(words), _SUBWORDS), np.int64)
    rows[:, 0] = [crc32(word.encode().lower(), _AFTER_SPACE) for word in words]
    rows[:, 1:] = np.where(grams < 0, -1, hashes.ravel()[grams + 2 * starts[:, None]])
    return rows


def subwords(words: Sequence[str]) -> NDArray:
    """Hashes of the word and of its character n-grams."""
    if len(words) < _MANY_WORDS:
        return np.array(list(map(_subwords_of, words)), np.int64) + 1
    others = [i for i, word in enumerate(words) if not word.isascii()]
    plain = list(words)
    for i in others:
        plain[i] = "?"
    rows = _ascii_subwords(plain)
    if others:
        rows[others] = [_subwords_of(words[i]) for i in others]
    return rows + 1


def characters(words: Sequence[str]) -> NDArray:
    kept = [_ends(_without_digits(word), _CHARACTERS) for word in words]
    code_points = np.array(kept, f"U{_CHARACTERS}").view(np.uint32).reshape(-1, _CHARACTERS)
    present = np.arange(_CHARACTERS) < np.array(list(map(len, kept)))[:, None]
    return np.add(code_points, present, dtype=np.int64)


@functools.lru_cache(maxsize=2**14)
def _shape_of(word: bytes) -> int:
    return crc32(word_shape(word.decode()).encode()) + 1


def shape(words: Sequence[str]) -> NDArray:
    # Few words differ once their ASCII letters and digits are made alike.
    return np.array([_shape_of(word.encode().translate(_ALIKE)) for word in words], np.int64)


def form(words: Sequence[str]) -> NDArray:
    return np.array([get_string_id(_without_digits(_lower(w))) >> 1 for w in words], np.int64)


_FEATURES = {feature.__name__: feature for feature in (subwords, characters, shape, form)}


def spell(words: Sequence[str], features: Sequence[str]) -> dict[str, NDArray]:
    """What a `WordEmbedding` reads. Saved weights depend on every value."""
    if max(map(len, words)) > _LONGEST_WORD:
        words = [_ends(word, _LONGEST_WORD) for word in words]
    return {name: _FEATURES[name](words) for name in features}


def static_vectors(words: Sequence[str], vocab: Vocab, width: int) -> NDArray:
    """Each word's vector as written, else in title or lower case, else zeros."""
    if not width:
        return np.zeros((len(words), 0), dtype=np.float32)
    vectors = vocab.vectors
    if vectors.shape[1] != width:
        raise ValueError(
            f"This model was trained with static vectors of width {width}, but the pipeline's "
            f"have width {vectors.shape[1]}. Give it the vectors that it was trained with."
        )
    if vectors.mode != "default":
        return to_numpy(vectors.get_batch(list(words)))
    find = vectors.key2row.get

    def row_of(word: str) -> int:
        if (row := find(get_string_id(word))) is None:
            row = find(get_string_id(word.title()))
        return find(get_string_id(word.lower()), -1) if row is None else row

    rows = np.array(list(map(row_of, words)))
    found = to_numpy(vectors.data[rows])
    found[rows < 0] = 0
    return found
