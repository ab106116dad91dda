"""Convert a tagger's probabilities in any scheme (IO, IOB1, IOB2, BIOES, BILUO) to our BILUO tags.

Two neighbouring words are in one entity if they have the same type, the first word's tag allows an
entity to go on, and the second word's tag allows one to be continued. This rule is the same for
every scheme, and it is how CoNLL's scorer reads a stray I.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .biluo import BEGIN, INSIDE, LAST, UNIT

_PARTS = {"B": BEGIN, "I": INSIDE, "M": INSIDE, "L": LAST, "E": LAST, "U": UNIT, "S": UNIT}


@dataclass(frozen=True)
class TaggerLabels:
    """How a tagger's labels map to entity types and BILUO tags."""

    types: list[str]
    column: NDArray  # for each of the tagger's labels, the BILUO tag with the same letter

    @classmethod
    def of(cls, labels: Sequence[str]) -> "TaggerLabels | None":
        """Parse a tagger's labels. Return None if they are not entity tags."""
        if "O" not in labels:
            return None
        parsed = {label: _parse(label) for label in labels if label != "O"}
        types = sorted({kind for _, kind in parsed.values()})
        tags = {label: 1 + 4 * types.index(kind) + part for label, (part, kind) in parsed.items()}
        return cls(types, np.array([tags.get(label, 0) for label in labels]))

    def letters(self, probs: NDArray) -> NDArray:
        """Move (words, labels) probabilities into (words, BILUO tags) columns.

        Each label goes to the tag with the equivalent letter, without regard to the neighbouring
        words.
        """
        return probs @ np.eye(1 + 4 * len(self.types), dtype=probs.dtype)[self.column]


def _parse(label: str) -> tuple[int, str]:
    if len(label) > 2 and label[0] in _PARTS and label[1] in "-_":
        return _PARTS[label[0]], label[2:]
    return INSIDE, label


def _by_part(letters: NDArray) -> NDArray:
    """Return a view of the entity tags' probabilities, as (B/I/L/U, words, types)."""
    return letters[:, 1:].reshape(len(letters), letters.shape[1] // 4, 4).transpose(2, 0, 1)


def across_hyphens(letters: NDArray, hyphens: NDArray) -> NDArray:
    """Join the two halves of a hyphenated word into one entity where they have the same type.

    A tagger that was trained on whole words never learnt how to tag the hyphen, or that the second
    half continues the first. `hyphens` has the positions of the hyphens that are inside a word.
    """
    letters = letters.copy()
    begin, inside, last, unit = parts = _by_part(letters)
    before, after = (parts[:, hyphens + side].sum(axis=0) for side in (-1, 1))
    for at, chance, moves in (
        (hyphens - 1, after, ((unit, begin), (last, inside))),
        (hyphens + 1, before, ((unit, last), (begin, inside))),
    ):
        for ending, going_on in moves:
            going_on[at] += ending[at] * chance
            ending[at] *= 1 - chance
    letters[hyphens] *= 1 - (before * after).sum(axis=1, keepdims=True)
    inside[hyphens] += before * after
    return letters


def as_biluo(letters: NDArray, breaks: NDArray, shared: NDArray, skipped: NDArray) -> NDArray:
    """Each word's chance of each BILUO tag, if the words' letters are drawn independently.

    No entity continues into a word in `breaks`. A word in `shared` was read as one piece with
    the word before, so it joins that word's entity. A word in `skipped` was not read (it is
    white space): it is inside an entity that runs across it, and otherwise outside.
    """
    read = np.flatnonzero(~skipped)
    sentence = breaks.cumsum()[read]
    own = letters[read]
    begin, inside, last, unit = _by_part(own)
    joined = (sentence[1:] == sentence[:-1])[:, None]
    # The chance that the neighbour on each side would join an entity of each type.
    before, after = np.zeros((2, *begin.shape), letters.dtype)
    before[1:], after[:-1] = (begin + inside)[:-1] * joined, (inside + last)[1:] * joined
    # Words that the tagger read as one piece share a tag, so they act as a single word.
    tied = shared[read] & np.append(False, joined[:, 0])[: len(read)]
    tied_on = np.append(tied[1:], False)[: len(read)]
    before[tied] = after[tied_on] = 1
    result = np.zeros_like(own)
    result[:, 0] = own[:, 0]
    parts = _by_part(result)
    for chance, continues, goes_on in (begin, 0, 1), (inside, 1, 1), (last, 1, 0), (unit, 0, 0):
        left = before * (tied | continues)[:, None]
        right = after * (tied_on | goes_on)[:, None]
        parts[BEGIN] += chance * (1 - left) * right
        parts[INSIDE] += chance * left * right
        parts[LAST] += chance * left * (1 - right)
        parts[UNIT] += chance * (1 - left) * (1 - right)
    probs = np.zeros_like(letters)
    probs[read] = result
    gaps = np.flatnonzero(skipped)
    across = np.concatenate([np.zeros((1, begin.shape[1])), parts[BEGIN] + parts[INSIDE]])
    probs[gaps, 1 + INSIDE :: 4] = across[read.searchsorted(gaps)]
    probs[gaps, 0] = 1 - probs[gaps].sum(axis=1)
    return probs.clip(0, 1)
