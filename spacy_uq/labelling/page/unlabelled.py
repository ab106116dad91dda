"""The sample of the inbox that a classifier sees each text among. It is read a little at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ...core.batching import batched
from ...core.copies import Outline, copy_groups
from ...files.rows import Row
from ...models.few_shot.architecture import MAX_UNLABELLED
from ...models.few_shot.inputs import KeptPool
from ...training.all_files import MOST_CHARACTERS
from ...training.labelled_files import TrainingData
from ..inbox import Inbox

_CHARACTERS_A_STEP = 6000  # The encoder reads these in about half a second.
_SIZES_WHILE_READING = (0, 500, 2000, 8000)
# The sample leaves out the random rows that are soon to come, so that it need not be fitted again
# for each one. It looks ahead by this share of the inbox, and by at most so many draws.
_SHARE_AHEAD, _MOST_AHEAD = 0.05, 500


class UnlabelledSample:
    """It holds no near-copy of a random row, which could not otherwise be left out fairly."""

    def __init__(self, inbox: Inbox, rows: Sequence[Row]) -> None:
        self._texts, self._rows = inbox.texts, rows
        self._shuffle = [position for position, _ in inbox.draws(())]
        from_the_end = reversed(self._shuffle)
        self._positions = next(batched(from_the_end, self._length, MOST_CHARACTERS, MAX_UNLABELLED))
        self._made_for: tuple[int, int] | None = None
        self._unlabelled: list[Row] = []
        self._kept = KeptPool()
        self.n_read, self.n_to_read = 0, len(self._positions)

    def _length(self, position: int) -> int:
        return len(self._texts[position])

    @property
    def size(self) -> int:
        """How many of the texts are in use. It grows in a few steps, since each takes a new fit."""
        if self.n_read == self.n_to_read:
            return self.n_read
        return max(x for x in _SIZES_WHILE_READING if x <= min(self.n_read, self.n_to_read / 2))

    def read_more(self, encode: Callable[[Sequence[str]], None]) -> None:
        unread = islice(self._positions, self.n_read, None)
        texts = [self._texts[at] for at in next(batched(unread, self._length, _CHARACTERS_A_STEP))]
        encode(texts)
        for text in texts:  # The outlines are kept, so that no one fit has to work them all out.
            Outline.of(text)
        self.n_read += len(texts)

    def _unlike(self, others: Sequence[str]) -> dict[int, list[int]]:
        """Group the positions in use as near-copies, and drop the groups of `others`."""
        positions = self._positions[: self.size]
        groups = copy_groups([*others, *(self._texts[at] for at in positions)]).tolist()
        taken, found = set(groups[: len(others)]), dict[int, list[int]]()
        for position, group in zip(positions, groups[len(others) :], strict=True):
            if group not in taken:
                found.setdefault(group, []).append(position)
        return found

    def added_to(self, data: TrainingData, last_draw: int) -> TrainingData:
        """`last_draw` is the highest number among the draws of `data`."""
        step = min(math.ceil(_SHARE_AHEAD * len(self._texts)), _MOST_AHEAD)
        n_drawn = step * (last_draw // step + 1)
        if self._made_for != (self.size, n_drawn):
            groups = self._unlike([self._texts[at] for at in self._shuffle[:n_drawn]])
            rows = (self._rows[first] for first, *_ in groups.values())
            self._unlabelled = [Row(row.place, row.text, customer=row.customer) for row in rows]
            self._made_for, self._kept = (self.size, n_drawn), KeptPool()
        return replace(data, unlabelled=self._unlabelled, kept_pool=self._kept)

    def pickable(self, labelled: Sequence[str]) -> NDArray:
        """A mask of the inbox: the texts in use that are no near-copies of `labelled` ones."""
        mask = np.zeros(len(self._texts), bool)
        mask[[at for group in self._unlike(labelled).values() for at in group]] = True
        return mask
