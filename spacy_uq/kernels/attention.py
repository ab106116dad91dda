"""Attention for a few query tokens. Each query attends to its own run of consecutive rows."""

import numpy as np
from numpy.typing import NDArray

from .compiling import kernel
from .maths import add_to, dot, softmax


@kernel
def attend(queries: NDArray, source: NDArray, runs: NDArray, by_distance: NDArray) -> NDArray:
    """Return each head's attention-weighted mean of values, as (queries, heads * size).

    `source` is (rows, 2, heads, size), and holds the keys and then the values. `queries` is
    (queries, 1 or 2, heads, size). The first query vector scores a key. The second, if there is
    one, scores the key's distance from the query.

    Each row of `runs` holds a run's first row, its length, and the query's own position in it.
    `by_distance` has an embedding for each distance, with distance 0 in the middle row.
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
    """List the tokens of every window that holds a query token, and the runs for `attend`.

    `asking` has the query tokens in order. A window with several of them is listed only once.
    """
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
    """List each query token followed by up to `limit` other mentions of the same word.

    Returns those tokens, and the runs for `attend`. `asking` has the query tokens, and `word`
    gives, for every token, the position of the first mention of its word.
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
