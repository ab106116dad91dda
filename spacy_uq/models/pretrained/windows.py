"""Texts as windows of word pieces that fit a model, and windows in batches of like length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_PIECES_A_BATCH = 1024  # larger batches are no faster on a CPU


@dataclass(frozen=True)
class Window:
    """One input of the model. A text has at least one, and each piece is owned by exactly one."""

    text: int  # which of the texts it is from
    ids: NDArray  # with the special pieces, and any context that a neighbour owns
    own: slice  # the positions in `ids` that this window answers for
    offsets: NDArray  # (owned pieces, 2): where each starts and ends, in the text's characters
    words: Sequence[int | None]  # for each owned piece, the tokenizer's number for its word


def room_in(tokenizer: "Tokenizer", size: int, prompt: str) -> int:
    """How many of a text's own pieces fit in a window of `size`."""
    n_prompted = len(tokenizer.encode(prompt, add_special_tokens=False)) if prompt else 0
    return size - tokenizer.num_special_tokens_to_add(False) - n_prompted


def cut(
    tokenizer: "Tokenizer",
    texts: Sequence[str],
    size: int,
    context: int = 0,
    prompt: str = "",
    *,
    evenly: bool = False,
) -> list[Window]:
    """Windows of at most `size` pieces, in order, with up to `context` more on each side of
    the pieces that they own. A text that fits is one window. Each window starts with `prompt`.

    Cuts fall between words, or with `evenly` at equal distances. That needs only the number of
    pieces, so an exported graph can do it too.
    """
    room = room_in(tokenizer, size, prompt)
    if room - 2 * context < 1:
        raise ValueError(f"A window of {size} pieces has no room for a context of {context}.")
    windows = []
    for number, text in enumerate(texts):
        # One at a time: `encode_batch` starts threads, which do not survive a fork.
        encoding = tokenizer.encode(prompt + text)
        ids = np.array(encoding.ids or [0])  # a model cannot read an input of no pieces
        content = [i for i, sequence in enumerate(encoding.sequence_ids) if sequence is not None]
        first, last = (content[0], content[-1] + 1) if content else (0, 0)
        offsets = np.array(encoding.offsets[first:last], dtype=int).reshape(-1, 2)
        if prompt:  # Its pieces are then repeated in each window, like the special ones.
            count = int(offsets[:, 1].searchsorted(len(prompt.rstrip()), "right"))
            first, offsets = first + count, (offsets[count:] - len(prompt)).clip(0)
        words = encoding.word_ids[first:last]
        if last - first <= room:
            windows.append(Window(number, ids, slice(first, last), offsets, words))
            continue
        pieces = ids[first:last]
        starts, total, longest = _word_starts(words), len(pieces), room - 2 * context
        for start, end in _even(total, longest) if evenly else _stretches(starts, total, longest):
            left = min(start, starts[starts.searchsorted(start - context)])
            right = max(end, starts[starts.searchsorted(end + context, "right") - 1])
            seen = np.concatenate([ids[:first], pieces[left:right], ids[last:]])
            own = slice(first + start - left, first + end - left)
            windows.append(Window(number, seen, own, offsets[start:end], words[start:end]))
    return windows


def _word_starts(words: list[int | None]) -> NDArray:
    """The pieces that begin a word, and then the number of pieces."""
    return np.flatnonzero(np.diff(np.array(words), prepend=-1, append=-1))


def _even(total: int, longest: int) -> Iterator[tuple[int, int]]:
    count = -(-total // longest)
    return pairwise(number * total // count for number in range(count + 1))


def _stretches(word_starts: NDArray, total: int, longest: int) -> Iterator[tuple[int, int]]:
    """Divide `total` pieces into stretches of similar length, between words where possible."""
    start = 0
    while start < total:
        left = total - start
        end = start + int(np.ceil(left / np.ceil(left / longest)))
        after = word_starts.searchsorted(end)
        if word_starts[after] - start <= longest:
            end = int(word_starts[after])
        elif word_starts[after - 1] > start:
            end = int(word_starts[after - 1])
        yield start, end
        start = end


def by_length(windows: Sequence[Window], padding: int) -> Iterator[list[int]]:
    """The windows' numbers, longest first, in batches with at most `padding` padded places."""
    lengths = [len(window.ids) for window in windows]
    batch: list[int] = []
    width = padded = 0
    for number in sorted(range(len(windows)), key=lambda i: -lengths[i]):
        padded += width - lengths[number]
        if batch and (padded > padding or width * (len(batch) + 1) > _PIECES_A_BATCH):
            yield batch
            batch = []
        if not batch:
            width, padded = lengths[number], 0
        batch.append(number)
    if batch:
        yield batch
