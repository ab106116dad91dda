"""The spellings in which redaction reads a text, each with the way back to the text's offsets."""

import re
import unicodedata
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_composed = partial(unicodedata.normalize, "NFC")
_CAPITALISED_IN_ASCII = re.compile("[A-Z][a-z]")


class Spelling(NamedTuple):
    """Another way to write a text."""

    text: str
    starts: NDArray  # for each character of `text`, where its source starts in the original
    ends: NDArray


def is_caseless(text: str) -> bool:
    """Whether no capital has a small letter after it, so that capitals do not mark out names."""
    if _CAPITALISED_IN_ASCII.search(text):
        return False
    if text.isascii():
        return True
    text = _composed(text)
    return not any(a.isupper() and b.islower() for a, b in zip(text, text[1:], strict=False))


def written(text: str, *, lower_case: bool) -> str:
    """The text with composed accents, and in lower case if that is asked for."""
    text = _composed(text)
    # The Turkish İ is the one letter whose lower case is longer than itself.
    return text.replace("İ", "i").lower() if lower_case else text


def _cluster_starts(text: str) -> list[int]:
    """Cut the text wherever composing its parts separately gives the same result."""
    starts = [0]
    for index, character in enumerate(text[1:], 1):
        if not unicodedata.combining(unicodedata.normalize("NFD", character)[0]):
            cluster = text[starts[-1] : index]
            if _composed(cluster + character) == _composed(cluster) + _composed(character):
                starts.append(index)
    return starts


def respelt(text: str, *, lower_case: bool) -> Spelling:
    new_text = written(text, lower_case=lower_case)
    if unicodedata.is_normalized("NFC", text):
        return Spelling(new_text, np.arange(len(text)), np.arange(len(text)) + 1)
    starts = _cluster_starts(text)
    ends = [*starts[1:], len(text)]
    lengths = [len(_composed(text[start:end])) for start, end in zip(starts, ends, strict=True)]
    return Spelling(new_text, np.repeat(starts, lengths), np.repeat(ends, lengths))
