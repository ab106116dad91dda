"""Letting one review of a frequent text stand for all its copies in a reviewed file."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...core.audits.frequent import Census, most_copies
from ..rows import Row
from .served_rows import Pair, ServedRows

_STRETCHES = 20


def copies_by_stretch(places: Iterable[int], queue_length: int) -> tuple[int, ...]:
    """Count a text's copies in each equal stretch of a queue, which offers the text once."""
    stretches = np.fromiter(places, int) * _STRETCHES // queue_length
    return tuple(np.bincount(stretches.clip(max=_STRETCHES - 1), minlength=_STRETCHES).tolist())


def with_copies(queue: Sequence[Pair]) -> list[Pair]:
    """Repeat each frequent text of a queue at about the positions where its copies came."""
    placed: list[tuple[float, Pair]] = []
    for position, pair in enumerate(queue):
        if not (counts := pair[1].copies):
            placed.append((position, pair))
        for stretch, count in enumerate(counts):
            within = (np.arange(count) + 0.5) / max(count, 1)
            placed += [
                (at, pair) for at in ((stretch + within) * len(queue) / len(counts)).tolist()
            ]
    return [pair for _, pair in sorted(placed, key=lambda each: each[0])]


def reviews_of_copies(served: ServedRows) -> dict[int, Row]:
    """Map the position of each copy of a frequent text to the review that covers it.

    That is the latest review of the text so far, or else the first. Unreviewed texts are left out.
    """
    positions, hashes = np.flatnonzero(served.frequent).tolist(), served.hashes.tolist()
    review = {hashes[i]: served.rows[i] for i in reversed(positions) if served.labelled[i]}
    covered = {}
    for i in positions:
        if served.labelled[i]:
            review[hashes[i]] = served.rows[i]
        if hashes[i] in review:
            copy = served.rows[i]
            covered[i] = replace(review[hashes[i]], place=copy.place, customer=copy.customer)
    return covered


def census_of(served: ServedRows, seen: NDArray) -> Census:
    """Count the frequent texts, and name the unreviewed ones.

    `seen` masks the rows that become examples.
    """
    waiting = np.flatnonzero(served.frequent & ~seen)
    _, first, counts = np.unique(served.hashes[waiting], return_index=True, return_counts=True)
    order = np.lexsort((first, -counts))
    return Census(
        served.frequent[seen],
        most_copies(served.hashes[~served.frequent & ~served.abstained]),
        [(served.rows[waiting[first[i]]].place, int(counts[i])) for i in order],
        len(waiting) / max(float(served.weight[~served.abstained].sum()), 1),
    )
