"""Which Docs are left out together."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..nn.few_shot_tagger import N_FOLDS

# Neighbouring rows often come from one article, so folds are dealt in long runs. Each fold gets two
# runs, so that a file which is sorted by topic or label does not lose a whole one to a fold.
_RUNS = 2 * N_FOLDS


class Fold(NamedTuple):
    """Two masks of the Docs."""

    predicted: NDArray
    unseen: NDArray  # The Docs that the fold's model is fitted without. It includes `predicted`.


def runs_of(units: NDArray, tested: NDArray | None = None) -> NDArray:
    """Number even runs of the file. The Docs of a unit go with the first of them.

    If only the Docs in the mask `tested` need a fold, a unit that has none of those gets -1.
    """
    some = units if tested is None else units[tested]
    names, first, sizes = np.unique(some, return_index=True, return_counts=True)
    order, docs_before = first.argsort(), np.zeros_like(sizes)
    docs_before[order] = sizes[order].cumsum() - sizes[order]
    # A large unit may fill several runs, so they are numbered again.
    run = np.unique(docs_before * _RUNS // len(some), return_inverse=True)[1]
    run_of = dict(zip(names.tolist(), run.tolist(), strict=True))
    return np.array([run_of.get(unit, -1) for unit in units.tolist()])


def as_new_texts(runs: NDArray, count: int, groups: NDArray) -> list[Fold]:
    """Deal the runs into `count` folds. A fold's model also lacks every near-copy of its Docs."""
    masks = ((runs >= 0) & (runs % count == each) for each in range(min(count, runs.max() + 1)))
    return [Fold(mask, np.isin(groups, groups[mask])) for mask in masks]


def among_relatives(groups: NDArray, units: NDArray) -> list[Fold]:
    """Make folds that part each Doc from its near-copies and its customer's other Docs.

    Each fold's model knows a Doc's relatives, as the saved model will if they recur. A Doc with no
    relative is in no fold.
    """

    def recurs(values: NDArray) -> NDArray:
        _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
        return counts[index] > 1

    order = np.lexsort((units, groups))
    order = order[(recurs(groups) | recurs(units))[order]]
    number = np.full(len(groups), -1)
    number[order] = np.arange(len(order)) % N_FOLDS
    return [Fold(number == each, number == each) for each in range(min(N_FOLDS, len(order)))]
