"""Cutting a stream into batches of bounded size, and mixing two lists evenly."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def batched(
    items: Iterable[Item],
    size_of: Callable[[Item], int],
    max_size: int,
    max_count: float = math.inf,
) -> Iterator[list[Item]]:
    """Yield the items in order, in lists of at most `max_count` items, and `max_size` in all.

    An item that is larger than `max_size` gets a list to itself.
    """
    batch: list[Item] = []
    total = 0
    for item in items:
        size = size_of(item)
        if batch and total + size > max_size:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size
        if len(batch) >= max_count:  # Do not make a full batch wait for a slow stream's next item.
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def interleaved(first: Sequence[Item], second: Sequence[Item]) -> list[Item]:
    """Spread two lists evenly among each other. Each keeps its own order."""
    places = [(i + 0.5) / len(items) for items in (first, second) for i in range(len(items))]
    both = [*first, *second]
    return [both[i] for i in sorted(range(len(both)), key=places.__getitem__)]
