"""Map a token classifier's answers from word pieces to spaCy's tokens, by character offset."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from .classifier import Pieces


class WordScores(NamedTuple):
    probs: NDArray  # (words, the model's labels)
    shared: NDArray  # the word's piece is also that of the word before
    skipped: NDArray  # the word is white space or has no piece: its probabilities mean nothing


def on_words(pieces: Pieces, start: NDArray, end: NDArray, is_space: NDArray) -> WordScores:
    """Each word takes its first piece's answer, which is the one that such models are trained on.

    `start` and `end` are the words' characters in the text that `pieces` come from.
    """
    filled = pieces.offsets[:, 1] > pieces.offsets[:, 0]
    offsets, logits = pieces.offsets[filled], pieces.logits[filled]
    first = offsets[:, 1].searchsorted(start, "right")
    skipped = is_space | (np.append(offsets[:, 0], np.iinfo(int).max)[first] >= end)
    chosen = np.zeros((len(start), logits.shape[1]), np.float32)
    chosen[~skipped] = logits[first[~skipped]]
    shared = np.zeros(len(start), bool)
    shared[~skipped] = np.diff(first[~skipped], prepend=-1) == 0
    return WordScores(torch.from_numpy(chosen).double().softmax(dim=1).numpy(), shared, skipped)


def _is_in_spaced_script(character: str) -> bool:
    """Guess whether the script puts spaces between words. Chinese, Japanese and Thai do not.

    The test is whether the character is a digit or has case, which those scripts lack.
    """
    return character.isdigit() or character.islower() or character.isupper()


def whole_word_starts(text: str, start: NDArray, end: NDArray) -> NDArray:
    """Move the start of a token that continues a word, like "km" in "5km", to the word's start."""
    moved = start.copy()
    for i in (np.flatnonzero(start[1:] == end[:-1]) + 1).tolist():
        if all(map(_is_in_spaced_script, text[start[i] - 1 : start[i] + 1])):
            moved[i] = moved[i - 1]
    return moved


def joined(parts: Sequence[WordScores]) -> WordScores:
    return WordScores(*map(np.concatenate, zip(*parts, strict=True)))
