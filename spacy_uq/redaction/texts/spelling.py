"""The spellings in which redaction reads a text, each with the way back to the text's offsets."""

import re
import unicodedata
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_composed = partial(unicodedata.normalize, "NFC")
_CAPITALISED_IN_ASCII = re.compile("[A-Z][a-z]")
_TAG = (
    r"(?:a|b|blockquote|body|br|div|em|font|h[1-6]|hr|html|i|img|li|ol|p|pre|span|strong|table|"
    r"tbody|td|th|tr|u|ul)"
)
# A tag's attributes may hold a name, so only the tag's own name and its brackets are matched.
_MARKUP = re.compile(rf"""(?:(?:</?{_TAG} ?/?>|<{_TAG}(?= \w+=)|(?<=")/?>|&nbsp;) ?)+""", re.I)
_ENDS_A_LINE = re.compile(r"<(?:br|/(?:p|div|li|tr|h\d))", re.I)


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


def _markup_in(text: str) -> list[re.Match[str]]:
    found = list(_MARKUP.finditer(text)) if "<" in text or "&nbsp;" in text else []
    # A text that is nothing but markup is left alone, so that there is something to read.
    return found if found and _MARKUP.sub("", text).strip() else []


def _in_case(text: str, lower_case: bool) -> str:
    # The Turkish İ is the one letter whose lower case is longer than itself.
    return text.replace("İ", "i").lower() if lower_case else text


def is_plain(text: str, *, lower_case: bool) -> bool:
    """Whether `respelt` would leave the text as it is."""
    return _in_case(_composed(text), lower_case) == text and not _markup_in(text)


def _cluster_starts(text: str) -> list[int]:
    """Cut the text wherever composing its parts separately gives the same result."""
    starts = [0]
    for index, character in enumerate(text[1:], 1):
        if not unicodedata.combining(unicodedata.normalize("NFD", character)[0]):
            cluster = text[starts[-1] : index]
            if _composed(cluster + character) == _composed(cluster) + _composed(character):
                starts.append(index)
    return starts


def _with_composed_accents(text: str) -> Spelling:
    if unicodedata.is_normalized("NFC", text):
        return Spelling(text, np.arange(len(text)), np.arange(len(text)) + 1)
    starts = _cluster_starts(text)
    ends = [*starts[1:], len(text)]
    lengths = [len(_composed(text[start:end])) for start, end in zip(starts, ends, strict=True)]
    return Spelling(_composed(text), np.repeat(starts, lengths), np.repeat(ends, lengths))


def _without_markup(spelling: Spelling) -> Spelling:
    """Put white space in place of HTML tags, which a tokenizer joins to the names beside them."""
    text, starts, ends = spelling
    if not (found := _markup_in(text)):
        return spelling
    characters, kept = list(text), np.ones(len(text), bool)
    for markup in found:
        start, end = markup.span()
        characters[start] = "\n" if _ENDS_A_LINE.search(markup[0]) else " "
        follows_a_space = start == 0 or text[start - 1].isspace()
        kept[start if follows_a_space else start + 1 : end] = False
    return Spelling("".join(compress(characters, kept)), starts[kept], ends[kept])


def respelt(text: str, *, lower_case: bool) -> Spelling:
    """The text with composed accents and no HTML tags, and in lower case if that is asked for."""
    plain = _without_markup(_with_composed_accents(text))
    return plain._replace(text=_in_case(plain.text, lower_case))
