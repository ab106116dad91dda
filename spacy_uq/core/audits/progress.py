"""How far people got with the rows that were due for review, where a file shows the empty cells."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_BY_CHANCE = 0.01  # that rows which are skipped at random leave what looks like a backlog


def _backlog(kind: NDArray, labelled: NDArray) -> NDArray:
    """A mask of the stretches in which nobody reviewed the rows of that kind."""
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
    """While audits wait, the reviewed rows are the hard cases alone, and no weight mends that.

    So a backlog is set apart, and the shares are of the rows outside it.
    """

    audits: float | None  # the share that was reviewed; None if no cell is empty
    abstained: float | None
    backlog: NDArray  # for each row

    @classmethod
    def of(cls, audit: NDArray, abstained: NDArray, labelled: NDArray) -> "Progress":
        """Each is a mask of the same rows, in order of time."""
        backlog = _backlog(audit, labelled) | _backlog(abstained, labelled)

        def share(kind: NDArray) -> float | None:
            if labelled[kind].all():
                return None
            return float(labelled[kind & ~backlog].sum() / max((kind & ~backlog).sum(), 1))

        return cls(share(audit), share(abstained), backlog)
