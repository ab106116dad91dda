"""The rows of `predict`'s output as arrays: which were due for review, and which were labelled."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...core.audits.draw import random_draws, rate_in
from ...core.audits.frequent import frequent_rows
from ...core.audits.progress import Progress
from ...core.copies import text_hashes
from ...core.predictions import Task
from ..labelled.dataset import labels_of
from ..read.served import Served, served_of
from ..rows import Row

Pair = tuple[Row, Served]


def file_of(pair: Pair) -> str:
    """Return the name of the file that a row came from, which starts its place."""
    return pair[0].place.rpartition(", ")[0]


def served_pairs(rows: Sequence[Row]) -> list[Pair]:
    return [(row, served) for row in rows if row.text.strip() and (served := served_of(row))]


@dataclass(frozen=True)
class ServedRows:
    """The rows that one calibration served, in order of time."""

    pairs: Sequence[Pair]
    calibration: str
    task: Task

    @cached_property
    def rows(self) -> list[Row]:
        return [row for row, _ in self.pairs]

    def where(self, mask: NDArray) -> list[Row]:
        return [self.rows[i] for i in np.flatnonzero(mask)]

    @cached_property
    def hashes(self) -> NDArray:
        return text_hashes(row.text for row in self.rows)

    @cached_property
    def scaled_draw(self) -> NDArray:
        """Each row's random draw, divided by the audit rate. A row was drawn if this is below 1."""
        return random_draws(self.calibration, self.hashes) / rate_in(self.calibration)

    @cached_property
    def abstained(self) -> NDArray:
        return np.array([served.abstained for _, served in self.pairs])

    @cached_property
    def labelled(self) -> NDArray:
        return np.array([labels_of(row, self.task) is not None for row in self.rows])

    @property
    def audit(self) -> NDArray:
        return (self.scaled_draw < 1) & ~self.abstained

    @property
    def due(self) -> NDArray:
        return self.audit | self.abstained

    @property
    def altered(self) -> NDArray:
        """The rows that are marked for audit but not drawn, which means that their text changed."""
        marked = [served.marked and len(served.calibrations) == 1 for _, served in self.pairs]
        return np.array(marked) & ~self.due

    @cached_property
    def is_whole(self) -> bool:
        """Whether the file has all the traffic, and was not cut down to the reviewed rows."""
        rate = rate_in(self.calibration)
        # Texts are counted, since the draw takes all of a text's copies or none.
        passed, drawn = (
            len(np.unique(self.hashes[x])) for x in (~self.due & ~self.counted, self.audit)
        )
        return passed * rate > drawn * (1 - rate) / 2

    @cached_property
    def counted(self) -> NDArray:
        """The rows that `review` put in a queue for being frequent."""
        return np.array([bool(served.copies) for _, served in self.pairs])

    @cached_property
    def weight(self) -> NDArray:
        """How many texts of the traffic each row stands for."""
        is_sampled = self.audit & ~self.counted & (not self.is_whole)
        return np.where(is_sampled, 1 / rate_in(self.calibration), 1.0)

    @cached_property
    def frequent(self) -> NDArray:
        """The copies of answered texts that are due a review whatever the draw says."""
        if self.counted.any():
            return self.counted
        return frequent_rows(self.hashes, ~self.abstained, self.weight)

    @property
    def is_all_the_traffic(self) -> bool:
        return self.is_whole or rate_in(self.calibration) == 1

    @cached_property
    def progress(self) -> Progress:
        return Progress.of(self.audit & ~self.frequent, self.abstained, self.labelled)
