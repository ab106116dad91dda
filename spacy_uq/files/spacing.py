"""Scripts that put no spaces between words: Chinese, Japanese, Thai and their like."""

import re
from dataclasses import replace
from itertools import accumulate, pairwise

from .rows import Entity, Row

_UNSPACED = re.compile(
    "[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao and Tibetan; Burmese; Khmer
    "\u3040-\u30ff\uff66-\uff9f\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f]"  # kana; Han
)
_ENOUGH = 0.3  # A share of the letters. It is low because such text often quotes Latin words.


def is_unspaced(text: str) -> bool:
    if text.isascii():
        return False
    return len(_UNSPACED.findall(text)) > _ENOUGH * sum(map(str.isalpha, text))


def cuts_a_word(text: str, start: int, end: int) -> bool:
    """Whether a span starts or ends inside a word or a number.

    Only scripts with capitals count. Others, such as Korean, join particles to a name.
    """
    pairs = (text[at - 1 : at + 1] for at in (start, end) if 0 < at < len(text))
    return any(all(c.isupper() or c.islower() for c in pair) or pair.isdecimal() for pair in pairs)


def as_written(row: Row) -> Row:
    """Remove the spaces that a file of tokens puts between words, if the script has none.

    A model that learnt from the spaced text would score well on the file, and fail in use.
    """
    if row.tokens is None or not all(row.tokens.spaces[:-1]) or not is_unspaced(row.text):
        return row
    words, before = row.tokens[:2]
    foreign = [len(word) > 1 and word.isalnum() and not _UNSPACED.search(word) for word in words]
    after = [first and second for first, second in pairwise([*foreign, False])]
    old, new = (
        list(accumulate((len(w) + s for w, s in zip(words, spaces, strict=True)), initial=0))
        for spaces in (before, after)
    )
    # Every span starts and ends at the edge of a token, so only those offsets need mapping.
    starts = dict(zip(old, new, strict=True))
    ends = {a + len(word): b + len(word) for a, b, word in zip(old, new, words, strict=False)}

    def moved(spans: list[Entity]) -> list[Entity]:
        return [Entity(starts[start], ends[end], label) for start, end, label in spans]

    tokens = row.tokens._replace(spaces=after)
    return replace(
        row,
        text=tokens.text,
        tokens=tokens,
        entities=row.entities and moved(row.entities),
        groups=row.groups and {key: moved(spans) for key, spans in row.groups.items()},
        gaps=row.gaps and [(starts[a], ends[b]) for a, b in row.gaps],
    )
