"""One vector for each run of items, such as a word's characters or a text's words."""

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from .compiling import kernel
from .maths import ONE, add_to, copy_to


@kernel
def subword_sums(table: NDArray, hashes: NDArray) -> NDArray:
    """Sum each word's subword embeddings, as `nn.embeddings.SubwordBag` does."""
    sums = np.zeros((len(hashes), table.shape[1]), float32)
    for word in range(len(hashes)):
        count = 0
        while count < hashes.shape[1] and hashes[word, count]:
            count += 1
        for i in range(count):
            add_to(sums[word], table[hashes[word, i] % len(table)], ONE / np.sqrt(float32(count)))
    return sums


@kernel
def means(table: NDArray, rows: NDArray, lengths: NDArray) -> NDArray:
    """Average the embeddings in each run. `rows` gives each item's row of `table`."""
    found, start = np.zeros((len(lengths), table.shape[1]), float32), 0
    for run in range(len(lengths)):
        for item in range(start, start + lengths[run]):
            add_to(found[run], table[rows[item]], ONE / float32(lengths[run]))
        start += lengths[run]
    return found


@kernel
def convolution_maxima(terms: NDArray, rows: NDArray, lengths: NDArray, bias: NDArray) -> NDArray:
    """Convolve each zero-padded run, and return the maximum of each channel over the run.

    A convolution is a sum over offsets, and each term depends on only one item. `terms` holds the
    precomputed terms, as (distinct items, offsets, channels), and `rows` gives each item's row.
    """
    size, channels = terms.shape[1], len(bias)
    maxima, total, start = np.full((len(lengths), channels), -np.inf, float32), bias.copy(), 0
    for run in range(len(lengths)):
        end = start + lengths[run]
        for item in range(start, end):
            # The usual case gets a fused loop, which is twice as fast.
            if size == 3 and start < item < end - 1:
                before, own, after = rows[item - 1], rows[item], rows[item + 1]
                for j in range(channels):
                    value = bias[j] + terms[before, 0, j] + terms[own, 1, j] + terms[after, 2, j]
                    maxima[run, j] = np.maximum(maxima[run, j], value)
                continue
            copy_to(total, bias)
            first = item - size // 2
            for neighbour in range(max(first, start), min(first + size, end)):
                add_to(total, terms[rows[neighbour], neighbour - first], ONE)
            for j in range(channels):
                maxima[run, j] = np.maximum(maxima[run, j], total[j])
        start = end
    return maxima
