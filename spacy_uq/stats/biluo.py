"""Entities as BILUO tags. `kernels/decoding.py` finds the likeliest valid ones.

Tag 0 is O. Entity type k has tags 1 + 4k + BEGIN, INSIDE, LAST and UNIT.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

BEGIN, INSIDE, LAST, UNIT = range(4)
_STARTS = np.array([True, False, False, True])
FORBIDDEN = -1e9
_LONGEST_SPAN = 64  # A near miss has at most this many tokens.


class Entities(NamedTuple):
    start: NDArray
    end: NDArray
    type: NDArray


def tag_names(labels: Sequence[str]) -> list[str]:
    return ["O", *(f"{part}-{label}" for label in labels for part in "BILU")]


def encode(entity: NDArray, types: NDArray) -> NDArray:
    """Compute BILUO tags from each token's entity number (0 outside any) and entity type."""
    differs = entity[1:] != entity[:-1]
    first, last = np.append(True, differs), np.append(differs, True)
    part = np.where(first, np.where(last, UNIT, BEGIN), np.where(last, LAST, INSIDE))
    return np.where(entity > 0, 1 + 4 * types + part, 0)


def entities(tags: NDArray) -> Entities:
    """Read the entities from a valid sequence of tags."""
    inside = (tags > 0).nonzero()[0]
    part = (tags[inside] - 1) % 4
    start, end = inside[_STARTS[part]], inside[part >= LAST] + 1
    return Entities(start, end, (tags[start] - 1) // 4)


def spread(spans: Entities) -> tuple[NDArray, NDArray, NDArray]:
    """List every token of every span, as the span's number, the token's position and its tag."""
    lengths = spans.end - spans.start
    span = np.arange(len(lengths)).repeat(lengths)
    token = np.arange(len(span)) + (spans.end - lengths.cumsum())[span]
    return span, token, encode(span + 1, spans.type[span])[: len(span)]


# (entity starts, current tokens, types) -> the probabilities of INSIDE and of LAST there
Continuation = Callable[[NDArray, NDArray, NDArray], tuple[NDArray, NDArray]]


def likely_spans(
    opening: NDArray, continuation: Continuation, breaks: NDArray, floor: float
) -> tuple[Entities, NDArray]:
    """Find every span whose tags' probabilities multiply to at least `floor`.

    Returns the spans and those products. `opening` is each token's distribution over tags when no
    entity is open. All spans are extended together, one token at a time.
    """
    start, kind = np.nonzero(opening[:, 1 + UNIT :: 4] >= floor)
    found = [(start, start + 1, kind, opening[start, 1 + UNIT + 4 * kind])]
    start, kind = np.nonzero(opening[:, 1 + BEGIN :: 4] >= floor)
    product, stops = opening[start, 1 + BEGIN + 4 * kind], np.append(breaks, True)
    for length in range(1, _LONGEST_SPAN):
        alive = (product >= floor) & ~stops[start + length]
        start, kind, product = start[alive], kind[alive], product[alive]
        if not len(start):
            break
        inside, last = continuation(start, start + length, kind)
        found.append((start, start + length + 1, kind, product * last))
        product = product * inside
    start, end, kind, product = map(np.concatenate, zip(*found, strict=True))
    kept = product >= floor
    return Entities(start[kept], end[kept], kind[kept]), product[kept]


def relabelled(probs: NDArray, types: Sequence[int | None], n_types: int) -> NDArray:
    """Move tag probabilities to other entity types.

    `types` gives each old type's new number. The probability of a type with None goes to O.
    """
    if list(types) == list(range(n_types)):
        return probs
    new = np.zeros((len(probs), 1 + 4 * n_types), probs.dtype)
    new[:, 0] = probs[:, 0]
    for old, kind in enumerate(types):
        part = probs[:, 1 + 4 * old : 5 + 4 * old]
        if kind is None:
            new[:, 0] += part.sum(axis=1)
        else:
            new[:, 1 + 4 * kind : 5 + 4 * kind] += part
    return new
