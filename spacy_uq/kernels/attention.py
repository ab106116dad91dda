"""Attention for a few queries, each over a run of rows of its own."""

import numpy as np
from numpy.typing import NDArray

from .compiling import kernel
from .maths import add_to, dot, softmax


@kernel
def attend(queries: NDArray, source: NDArray, runs: NDArray, by_distance: NDArray) -> NDArray:
    """Each head's weighted mean of the values in its query's run, as (queries, heads * size).

    `source` is (rows, 2, heads, size): keys, then values. `queries` is (queries, 1 or 2, heads,
    size): what scores a key and then, if there are two, what scores its distance from the query.
    A run is its first row, its count of rows, and the query's own place among those. The middle
    row of `by_distance` is for a distance of 0.
    """
    n_queries, parts, heads, size = queries.shape
    means = np.zeros((n_queries, heads * size), np.float32)
    for query in range(n_queries):
        first, count, place = runs[query, 0], runs[query, 1], runs[query, 2]
        weights = np.empty(count, np.float32)
        for head in range(heads):
            for i in range(count):
                weights[i] = dot(queries[query, 0, head], source[first + i, 0, head])
                if parts == 2:
                    distance = by_distance[len(by_distance) // 2 + i - place]
                    weights[i] += dot(queries[query, 1, head], distance)
            softmax(weights)
            for i in range(count):
                add_to(means[query][head * size :], source[first + i, 1, head], weights[i])
    return means


@kernel
def windows_around(
    asking: NDArray, length: NDArray, start: NDArray, owner: NDArray
) -> tuple[NDArray, NDArray]:
    """The tokens of the asking tokens' windows, each window once, and the runs for `attend`."""
    runs, total, last = np.empty((len(asking), 3), np.int64), 0, -1
    for query in range(len(asking)):
        window = owner[asking[query]]
        if window != last:
            total, last = total + length[window], window
        runs[query, 0], runs[query, 1] = total - length[window], length[window]
        runs[query, 2] = asking[query] - start[window]
    tokens = np.empty(total, np.int64)
    for query in range(len(asking)):
        for i in range(runs[query, 1]):
            tokens[runs[query, 0] + i] = asking[query] - runs[query, 2] + i
    return tokens, runs


@kernel
def mentions(asking: NDArray, word: NDArray, limit: int) -> tuple[NDArray, NDArray]:
    """Each asking token and then its word's first `limit` other mentions, and the runs of those.

    `word` is each token's word's first mention.
    """
    following, latest = np.empty(len(word), np.int64), np.empty(len(word), np.int64)
    for token in range(len(word)):
        if word[token] != token:
            following[latest[word[token]]] = token
        following[token], latest[word[token]] = -1, token
    tokens, total = np.empty(len(asking) * (limit + 1), np.int64), 0
    runs = np.empty((len(asking), 3), np.int64)
    for query in range(len(asking)):
        tokens[total], count, mention = asking[query], 1, word[asking[query]]
        while mention >= 0 and count <= limit:
            if mention != asking[query]:
                tokens[total + count] = mention
                count += 1
            mention = following[mention]
        runs[query, 0], runs[query, 1], runs[query, 2] = total, count, 0
        total += count
    return tokens[:total], runs
