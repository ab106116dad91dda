"""A text's spelling, as hashes of its words and of their character n-grams.

They are computed from the text's word pieces, so that an exported graph can compute them too. With
no encoder, each character is a piece.
"""

import unicodedata
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from tokenizers import Tokenizer

N_CHARACTERS, UNKNOWN = 0x1FB00, "\ufffd"  # Any later code point is read as `UNKNOWN`.
_FIRST_UNSPACED = "\u2e80"  # Wide characters from here on are Chinese or Japanese.
_PRIME, _MULTIPLIER = 2**31 - 1, 1_103_515_245  # No product of these overflows 64 bits.
_SPACE, _ZERO, _NINE = map(ord, " 09")


def _spaced(character: str) -> str:
    is_unspaced = character >= _FIRST_UNSPACED and unicodedata.east_asian_width(character) == "W"
    is_letter = unicodedata.category(character)[0] in "LMN"
    if is_letter and not is_unspaced:
        return character
    return " " if character.isspace() else f" {character} "


class _Letters(dict[int, str]):
    """A table for `str.translate`, which is filled as characters are met."""

    def __missing__(self, code: int) -> str:
        plain = unicodedata.normalize("NFKD", chr(code)) if code < N_CHARACTERS else UNKNOWN
        self[code] = "".join(map(_spaced, plain.casefold()))
        return self[code]


_LETTERS = _Letters()


def letters(text: str) -> str:
    """Fold the case, and put spaces around each sign and each Chinese or Japanese character."""
    return text.translate(_LETTERS)


def pieces_as_text(tokenizer: "Tokenizer", ids: Iterable[int]) -> Iterator[str]:
    """The text of each piece, with a space before it if it starts a word."""
    from tokenizers import decoders, pre_tokenizers

    pieces = (tokenizer.id_to_token(number) or "" for number in ids)
    if goes_on := getattr(tokenizer.model, "continuing_subword_prefix", None):
        return (x.removeprefix(goes_on) if x.startswith(goes_on) else f" {x}" for x in pieces)
    if isinstance(tokenizer.pre_tokenizer, pre_tokenizers.ByteLevel):
        return (decoders.ByteLevel().decode([piece]) for piece in pieces)
    return (piece.replace("▁", " ") for piece in pieces)


def code_points(text: str) -> NDArray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4").astype(np.int64)


def _extended(hashed: Any, codes: Any) -> Any:
    """From the hashes of n-grams, those of the n-grams that are one character longer."""
    return (hashed[:-1] + codes) * _MULTIPLIER % _PRIME


def hashes(codes: Any, xp: Any = np) -> Any:
    """Hash each different word, 3-gram and 4-gram in the code points of some `letters`.

    `xp` is numpy, or the `Graph` that `codes` is a value of.
    """
    codes = xp.concatenate([[_SPACE], codes, [_SPACE]])
    is_repeated_space = (codes[1:] == _SPACE) & (codes[:-1] == _SPACE)
    codes = xp.concatenate([[_SPACE], codes[1:][~is_repeated_space]])
    is_space = codes == _SPACE

    # A word's hash sums its scrambled 2-grams. It keeps its digits: error 404 is not error 500.
    twos = _extended(codes * _MULTIPLIER % _PRIME, codes[1:])
    totals = xp.concatenate([[0], twos * twos % _PRIME]).cumsum()[is_space]
    words = (totals[1:] - totals[:-1]) % _PRIME

    codes = xp.where((codes >= _ZERO) & (codes <= _NINE), _ZERO, codes)
    threes = _extended(_extended(codes * _MULTIPLIER % _PRIME, codes[1:]), codes[2:])
    fours = _extended(threes, codes[3:])
    in_a_word = ~is_space[1:-1]
    return xp.unique(
        xp.concatenate([words, threes[in_a_word], fours[in_a_word[:-1] & in_a_word[1:]]])
    )
