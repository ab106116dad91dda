"""Features of a word that need no vocabulary: hashes of its spelling, and its static vector."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from spacy.lang.lex_attrs import word_shape
from spacy.strings import get_string_id
from spacy.vocab import Vocab
from thinc.api import to_numpy

from ..nn.embeddings import CHARACTERS, N_CHARACTERS, N_SUBWORDS

_LONGEST_WORD = 64
_DIGIT = re.compile(r"\d")


def _ends(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length // 2] + text[-length // 2 :]


def _hash(text: str) -> int:
    return crc32(text.encode()) + 1


@functools.lru_cache(maxsize=2**16)
def _spell(word: str) -> bytes:
    lower = unicodedata.normalize("NFKC", word).casefold()
    form = _DIGIT.sub("0", lower)
    marked = f"<{form}>"
    grams = [marked[i : i + n] for n in (4, 3) for i in range(len(marked) - n + 1)]
    room = N_SUBWORDS - 1
    if len(grams) > room:
        grams = [grams[i * (len(grams) - 1) // (room - 1)] for i in range(room)]
    # The whole word keeps its digits: error 404 is not error 500.
    subwords = [_hash(f" {lower}"), *map(_hash, grams)]
    row = [get_string_id(form) >> 1, _hash(word_shape(word)), *subwords] + [0] * (room - len(grams))
    row += [ord(character) + 1 for character in _ends(_DIGIT.sub("0", word), N_CHARACTERS)]
    return np.array(row + [0] * (CHARACTERS.stop - len(row)), dtype=np.int64).tobytes()


def spellings(words: Sequence[str]) -> NDArray:
    """(words, columns), with the columns that `nn.embeddings` names."""
    rows = bytearray().join([_spell(_ends(word, _LONGEST_WORD)) for word in words])
    return np.frombuffer(rows, dtype=np.int64).reshape(len(words), CHARACTERS.stop)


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

    def row_of(word: str) -> int:
        for variant in (word, word.title(), word.lower()):
            if (row := vectors.key2row.get(get_string_id(variant))) is not None:
                return row
        return -1

    rows = np.array([row_of(word) for word in words])
    return to_numpy(vectors.data[rows]) * (rows >= 0)[:, None]
