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


def runs_of(units: NDArray) -> NDArray:
    """Number even runs of the file. The Docs of a unit go with the first of them."""
    _, first, unit, sizes = np.unique(
        units, return_index=True, return_inverse=True, return_counts=True
    )
    order, docs_before = first.argsort(), np.zeros_like(sizes)
    docs_before[order] = sizes[order].cumsum() - sizes[order]
    run = docs_before * _RUNS // len(units)
    return np.unique(run, return_inverse=True)[1][unit]  # A large unit may fill several runs.


def as_new_texts(number: NDArray, groups: NDArray) -> list[Fold]:
    """Make a fold for each `number`, whose model also lacks every near-copy of the fold's Docs."""
    masks = (number == each for each in np.unique(number))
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
