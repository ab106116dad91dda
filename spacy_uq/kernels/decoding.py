"""Decoding BILUO tags. `stats/biluo.py` says how they are numbered."""

import numpy as np
from numpy.typing import NDArray

from .compiling import inlined, kernel

# A tag's number is one of these plus four times its entity type.
_BEGIN, _INSIDE, _LAST, _UNIT = 1, 2, 3, 4
_CLOSED = -1
_FORBIDDEN = -1e9
# A token this sure of O is fixed as O, which cuts a long text into short independent stretches.
_SURELY_OUTSIDE = 0.9999


@inlined
def _viterbi(probs: NDArray, is_space: NDArray, tags: NDArray) -> None:
    """Write the likeliest valid sequence of tags into `tags`.

    Between two tokens, a path either has no entity open or has one open of a single type. Tracking
    only those states makes each step linear in the number of tags, and not quadratic.
    """
    n_types = probs.shape[1] // 4
    closed, opened = 0.0, np.full(n_types, -np.inf)
    closing_tag = np.empty(len(tags), np.int64)
    begins = np.empty((len(tags), n_types), np.bool_)
    for token in range(len(tags)):
        edge = _FORBIDDEN * is_space[token]
        best, closing_tag[token] = closed + _log(probs[token, 0]), 0
        for kind in range(n_types):
            first, may = 4 * kind, closed + edge
            ended = opened[kind] + edge + _log(probs[token, first + _LAST])
            if ended > best:
                best, closing_tag[token] = ended, first + _LAST
            alone = may + _log(probs[token, first + _UNIT])
            if alone > best:
                best, closing_tag[token] = alone, first + _UNIT
            begun = may + _log(probs[token, first + _BEGIN])
            extended = opened[kind] + _log(probs[token, first + _INSIDE])
            begins[token, kind], opened[kind] = begun >= extended, max(begun, extended)
        closed = best
    kind = _CLOSED
    for token in range(len(tags) - 1, -1, -1):
        if kind == _CLOSED:
            tags[token] = closing_tag[token]
        else:
            tags[token] = 4 * kind + (_BEGIN if begins[token, kind] else _INSIDE)
        kind = _needs_open(tags[token])


@inlined
def _log(probability: float) -> float:
    return np.log(max(probability, 1e-30))


@inlined
def _needs_open(tag: int) -> int:
    """Return the entity type that must be open before `tag`, or _CLOSED if none may be."""
    return tag // 4 if tag % 4 in (_INSIDE, _LAST) else _CLOSED


@inlined
def _leaves_open(tag: int) -> int:
    """Return the entity type that is still open after `tag`, or _CLOSED."""
    return tag // 4 if tag % 4 in (_BEGIN, _INSIDE) else _CLOSED


@kernel
def best_valid_path(probs: NDArray, breaks: NDArray, is_space: NDArray, barred: NDArray) -> NDArray:
    """Return the likeliest valid BILUO tag for each token.

    No entity continues into a token in `breaks`, begins or ends at a space, or contains a `barred`
    token. Each token takes its own best tag, and Viterbi runs only on the stretches where that
    gives an invalid sequence.
    """
    tags, start, valid, kind = np.zeros(len(probs), np.int64), 0, True, _CLOSED
    for token in range(len(probs) + 1):
        outside = token == len(probs) or barred[token] or probs[token, 0] > _SURELY_OUTSIDE
        if outside or breaks[token]:
            if not valid or kind != _CLOSED:
                _viterbi(probs[start:token], is_space[start:token], tags[start:token])
            start, valid, kind = token + outside, True, _CLOSED
        if not outside:
            best = 0
            for tag in range(probs.shape[1]):
                if probs[token, tag] > probs[token, best]:
                    best = tag
            at_edge = best > 0 and best % 4 != _INSIDE
            valid = valid and _needs_open(best) == kind and not (at_edge and is_space[token])
            tags[token], kind = best, _leaves_open(best)
    return tags
