"""How the flat tokens of a batch divide into the windows that the sequence model reads."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from ..nn.ragged import Windows

_MARGIN = 8  # tokens of context on each side of a cut that is not a known boundary


def windows_between(breaks: NDArray, max_length: int) -> Windows:
    """A window a sentence; a longer run is cut evenly into windows that overlap at their ends."""
    run_start = np.flatnonzero(breaks)
    run_length = np.diff(run_start, append=len(breaks))
    pieces = -(-run_length // max_length)
    run = np.repeat(np.arange(len(run_start)), pieces)
    piece = np.arange(len(run)) - (np.cumsum(pieces) - pieces)[run]
    own_start = run_start[run] + run_length[run] * piece // pieces[run]
    own_end = np.append(own_start[1:], len(breaks))
    start = np.maximum(own_start - _MARGIN, run_start[run])
    end = np.minimum(own_end + _MARGIN, (run_start + run_length)[run])
    owner = np.repeat(np.arange(len(run)), own_end - own_start)
    return Windows(*map(torch.from_numpy, (end - start, start, owner)))


def hide_breaks(breaks: NDArray, lengths: Sequence[int], rate: float) -> NDArray:
    """Run a random share of the Docs together, so that the model learns to do without breaks.

    Their own starts go too: Docs that are single sentences then stand in for running text.
    """
    hidden = np.repeat(np.random.random(len(lengths)) < rate, lengths)
    return np.append(True, breaks[1:] & ~(hidden[1:] & hidden[:-1]))


def number_words(lower: NDArray, lengths: Sequence[int]) -> torch.Tensor:
    """A number for each token, shared only with the same word in the same Doc."""
    distinct, word = np.unique(lower, return_inverse=True)
    if len(lengths) > 1:
        doc = np.repeat(np.arange(len(lengths)), lengths)
        word = np.unique(doc * len(distinct) + word, return_inverse=True)[1]
    return torch.from_numpy(word)
