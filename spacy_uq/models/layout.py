"""How the flat tokens of a batch divide into the windows that the sequence model reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from .nn.ragged import Windows

_MARGIN = 8  # tokens of context on each side of a cut that is not a known boundary


class WindowLayout(NamedTuple):
    """Each window's length and first token, and the window that gives each token its result."""

    length: NDArray
    start: NDArray
    owner: NDArray

    def as_windows(self) -> Windows:
        return Windows(*map(torch.from_numpy, self))


def lay_out(breaks: NDArray, max_length: int) -> WindowLayout:
    """Make one window for each sentence, and cut long sentences into even, overlapping windows."""
    run_start, run_of_token = breaks.nonzero()[0], breaks.cumsum() - 1
    run_length = np.bincount(run_of_token)
    if run_length.max() <= max_length:
        return WindowLayout(run_length, run_start, run_of_token)
    pieces = -(-run_length // max_length)
    run = np.repeat(np.arange(len(run_start)), pieces)
    piece = np.arange(len(run)) - (np.cumsum(pieces) - pieces)[run]
    own_start = run_start[run] + run_length[run] * piece // pieces[run]
    own_end = np.append(own_start[1:], len(breaks))
    start = np.maximum(own_start - _MARGIN, run_start[run])
    end = np.minimum(own_end + _MARGIN, (run_start + run_length)[run])
    return WindowLayout(end - start, start, np.repeat(np.arange(len(run)), own_end - own_start))


def hide_breaks(breaks: NDArray, lengths: Sequence[int], rate: float) -> NDArray:
    """Hide the sentence breaks in a random share of Docs, so the model learns to do without them.

    The break between two such Docs is hidden too. A corpus of single sentences then also trains the
    model on running text.
    """
    hidden = np.repeat(np.random.random(len(lengths)) < rate, lengths)
    return np.append(True, breaks[1:] & ~(hidden[1:] & hidden[:-1]))
