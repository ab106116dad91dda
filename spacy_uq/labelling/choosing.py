"""Choosing the next rows to label: picks that teach the model, and random rows for a promise.

Nothing here knows what kind of model it serves.
"""

from collections.abc import Collection, Sequence
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ..core.batching import interleaved
from ..core.copies import copy_groups
from ..files.reviewed.draws import Draw
from ..stats.selection import covering
from .inbox import Inbox

# The model reads a sample of the inbox, and the picks come from the most doubtful part of that.
_TEXTS_READ, CHARACTERS_READ, _CANDIDATES = 5000, 3_000_000, 3000
_READ_A_PICK = 10


class Learner(Protocol):
    """What the choice of picks needs to know of a model."""

    def has_label(self, texts: Sequence[str]) -> NDArray:
        """Mark the texts that it has already learnt a true label for."""

    def doubt_and_features(self, texts: Sequence[str]) -> tuple[NDArray, NDArray]:
        """Return its doubt about each text, and vectors that are close for similar texts."""


class Choice(NamedTuple):
    position: int  # In the inbox.
    draw: Draw | None = None  # None for a pick.


def next_rows(
    inbox: Inbox,
    learner: Learner,
    count: int,
    n_random: int,
    done: Collection[Draw] = (),
    pickable: NDArray | None = None,
    *,
    picks_alone: bool = False,
    characters: int = CHARACTERS_READ,
) -> list[Choice]:
    """Choose up to `count` rows, of which `n_random` are drawn at random. The best picks are first.

    The random rows are spread evenly among the picks, in the order of their draws. So whoever
    labels only the top of the queue still labels a random sample. If either kind of row runs out,
    the other takes its place.

    done: the draws that have a label. Any other is offered again.
    pickable: a mask of the rows that may be picked. Random rows come from all of the inbox.
    picks_alone: draw nothing, and keep no rows back for later draws.
    characters: about how much of the inbox the learner may read.
    """
    draws = [] if picks_alone else [Choice(*each) for each in islice(inbox.draws(done), count)]
    drawn = [choice.position for choice in draws[:n_random]]
    allowed = ~np.isin(inbox.hashes, inbox.hashes[drawn])
    if pickable is not None:
        allowed &= pickable
    if not picks_alone:
        allowed[inbox.reserved] = False
    picks = _picks(inbox, learner, allowed, count - len(drawn), characters)
    draws = draws[: count - len(picks)]
    taken = {choice.position for choice in draws}
    return interleaved([Choice(at) for at in picks if at not in taken], draws)


def _unlabelled_sample(
    inbox: Inbox, learner: Learner, allowed: NDArray, least: int, characters: int
) -> tuple[NDArray, NDArray]:
    """Sample the different texts that have no label. Returns their positions and their copies."""
    positions, copies = inbox.different(allowed)
    lengths = np.cumsum([len(inbox.texts[at]) for at in positions[:_TEXTS_READ]])
    step = max(int(lengths.searchsorted(characters, "right")), least)
    is_new = np.zeros(len(positions), bool)
    for start in range(0, len(positions), step):
        some = slice(start, start + step)
        is_new[some] = ~learner.has_label([inbox.texts[at] for at in positions[some]])
        if is_new.sum() >= step / 2:  # One step is enough, unless most texts have labels.
            break
    return positions[is_new], copies[is_new]


def _picks(
    inbox: Inbox, learner: Learner, allowed: NDArray, count: int, characters: int
) -> list[int]:
    """Pick texts that are both doubtful and typical, with no two that are near-copies."""
    if not count:
        return []
    positions, copies = _unlabelled_sample(
        inbox, learner, allowed, _READ_A_PICK * count, characters
    )
    if not len(positions):
        return []
    doubt, features = learner.doubt_and_features([inbox.texts[at] for at in positions])
    best = np.argsort(-doubt * copies, kind="stable")[: max(_CANDIDATES, 2 * count)]
    in_turn = covering(doubt[best], features[best], copies[best])
    picks: list[int] = []
    while more := [int(positions[best[i]]) for i in islice(in_turn, count - len(picks))]:
        picks += more
        _, first = np.unique(copy_groups(inbox.texts[at] for at in picks), return_index=True)
        picks = [picks[i] for i in sorted(first)]
    return picks
