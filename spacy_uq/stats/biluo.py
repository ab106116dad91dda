"""Entities as BILUO tags, and decoding that yields only valid ones.

Tag 0 is O. Entity type k has tags 1 + 4k + BEGIN, INSIDE, LAST and UNIT.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

BEGIN, INSIDE, LAST, UNIT = range(4)
_STARTS = np.array([True, False, False, True])
FORBIDDEN = -1e9
_LONGEST_SPAN = 64  # tokens, for near misses
# A token this sure of O is fixed as O, which cuts a long text into short independent stretches.
_SURELY_OUTSIDE = np.log(0.9999)


class Entities(NamedTuple):
    start: NDArray
    end: NDArray
    type: NDArray


def tag_names(labels: Sequence[str]) -> list[str]:
    return ["O", *(f"{part}-{label}" for label in labels for part in "BILU")]


def encode(entity: NDArray, types: NDArray) -> NDArray:
    """Tags from each token's entity number (0 outside any) and entity type."""
    differs = entity[1:] != entity[:-1]
    first, last = np.append(True, differs), np.append(differs, True)
    part = np.where(first, np.where(last, UNIT, BEGIN), np.where(last, LAST, INSIDE))
    return np.where(entity > 0, 1 + 4 * types + part, 0)


def entities(tags: NDArray) -> Entities:
    """The entities of a valid path."""
    inside = (tags > 0).nonzero()[0]
    part = (tags[inside] - 1) % 4
    start, end = inside[_STARTS[part]], inside[part >= LAST] + 1
    return Entities(start, end, (tags[start] - 1) // 4)


def spread(spans: Entities) -> tuple[NDArray, NDArray, NDArray]:
    """For each token of each span: the span's number, the token, and its tag in that span."""
    lengths = spans.end - spans.start
    span = np.arange(len(lengths)).repeat(lengths)
    token = np.arange(len(span)) + (spans.end - lengths.cumsum())[span]
    return span, token, encode(span + 1, spans.type[span])[: len(span)]


# (entity starts, current tokens, types) -> the probabilities of INSIDE and of LAST there
Continuation = Callable[[NDArray, NDArray, NDArray], tuple[NDArray, NDArray]]


def likely_spans(
    opening: NDArray, continuation: Continuation, breaks: NDArray, floor: float
) -> tuple[Entities, NDArray]:
    """Every span whose tags' probabilities multiply to `floor` or more, and those products.

    `opening` is each token's distribution when no entity is open. All spans grow together.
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


@functools.cache
def _open_types(n_tags: int) -> NDArray:
    """The type that each tag needs to find open, and the type that it leaves open, or -1."""
    kind, part = np.divmod(np.arange(n_tags) - 1, 4)
    return np.where([(part == INSIDE) | (part == LAST), part <= INSIDE], kind, -1)


def best_valid_path(log_probs: NDArray, breaks: NDArray) -> NDArray:
    """The likeliest valid tags. No entity continues into a token where `breaks` is True.

    The best tag of each token is the answer wherever that is valid. Viterbi runs on the other
    stretches, all at once.
    """
    tags = log_probs.argmax(axis=1)
    outside = log_probs[:, 0] > _SURELY_OUTSIDE
    edges = np.ones(len(tags) + 1, bool)
    edges[1:-1] = breaks[1:] | outside[1:] | outside[:-1]
    opens_stretch, closes_stretch = edges[:-1], edges[1:]
    needs_open, leaves_open = _open_types(log_probs.shape[1])[:, tags]
    invalid = (opens_stretch & (needs_open >= 0)) | (closes_stretch & (leaves_open >= 0))
    invalid[1:] |= ~opens_stretch[1:] & (needs_open[1:] != leaves_open[:-1])
    if invalid.any():
        start = np.flatnonzero(opens_stretch)
        length = np.diff(start, append=len(tags))
        broken = np.flatnonzero(np.logical_or.reduceat(invalid, start))
        broken = broken[np.argsort(-length[broken], kind="stable")]
        _viterbi(log_probs, start[broken], length[broken], tags)
    return tags


def _viterbi(log_probs: NDArray, start: NDArray, length: NDArray, tags: NDArray) -> None:
    """Overwrite `tags` in the given stretches, which come longest first.

    Between tokens a path is closed or has an entity of one type open, so a step costs one
    operation a tag, not one a pair of tags.
    """
    closed = np.zeros(len(start))
    opened = np.full((len(start), log_probs.shape[1] // 4), FORBIDDEN)
    running = np.searchsorted(-length, -np.arange(length[0]))
    trail = []
    for step, n in enumerate(running):
        scores = log_probs[start[:n] + step] + closed[:n, None]
        continued = log_probs[start[:n] + step]
        scores[:, 1 + LAST :: 4] = continued[:, 1 + LAST :: 4] + opened[:n]
        begun, extended = scores[:, 1 + BEGIN :: 4], continued[:, 1 + INSIDE :: 4] + opened[:n]
        begins = begun >= extended
        opened[:n] = np.maximum(begun, extended)
        scores[:, 1 + BEGIN :: 4] = scores[:, 1 + INSIDE :: 4] = -np.inf
        closed[:n] = scores.max(axis=1)
        trail.append((scores.argmax(axis=1), begins))
    open_type = np.full(len(start), -1)
    for step in reversed(range(len(trail))):
        closing_tag, begins = trail[step]
        n = len(begins)
        kind = open_type[:n]
        opening_tag = 1 + 4 * kind + np.where(begins[np.arange(n), kind], BEGIN, INSIDE)
        tag = np.where(kind >= 0, opening_tag, closing_tag)
        tags[start[:n] + step] = tag
        kind, part = np.divmod(tag - 1, 4)
        open_type[:n] = np.where((part == INSIDE) | (part == LAST), kind, -1)
