"""How many of the rows that were due for review have been reviewed, judged by their empty cells."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_BY_CHANCE = 0.01  # The chance of mistaking rows that were skipped at random for a backlog.


def _backlog(kind: NDArray, labelled: NDArray) -> NDArray:
    """Mark the long stretches, and any final one, in which no row of `kind` was reviewed."""
    rows, mask = np.flatnonzero(kind), np.zeros(len(kind), bool)
    done = labelled[rows]
    if done.all() or not done.any():
        return mask
    too_long = np.log(_BY_CHANCE / len(rows)) / np.log(1 - done.mean())
    edges = np.flatnonzero(np.diff(np.concatenate([[True], done, [True]])))
    for start, end in edges.reshape(-1, 2):
        if end == len(rows):
            mask[rows[start] :] = True
        elif end - start >= too_long:
            mask[rows[start] if start else 0 : rows[end]] = True
    return mask


class Progress(NamedTuple):
    """The shares of audits and of abstentions that were reviewed, outside any backlog.

    Where the audits are still waiting, the reviewed rows are only the hard cases, and no weighting
    can correct for that. So the rows of a backlog are left out.
    """

    audits: float | None  # the share that was reviewed; None if no cell is empty
    abstained: float | None
    backlog: NDArray  # for each row

    @classmethod
    def of(cls, audit: NDArray, abstained: NDArray, labelled: NDArray) -> "Progress":
        """Measure progress from three masks over the same rows, which are in order of time."""
        backlog = _backlog(audit, labelled) | _backlog(abstained, labelled)

        def share(kind: NDArray) -> float | None:
            if labelled[kind].all():
                return None
            return float(labelled[kind & ~backlog].sum() / max((kind & ~backlog).sum(), 1))

        return cls(share(audit), share(abstained), backlog)
