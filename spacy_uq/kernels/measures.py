"""From sampled logits to probabilities and entropies."""

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from .compiling import kernel
from .maths import ONE, ZERO, add_to, dot, exp, highest, log, total_of


@kernel
def of_logits(logits: NDArray, n_samples: int, n_labels: int) -> tuple[NDArray, NDArray]:
    """As `stats.entropy.measure` on the softmaxes: their mean, and its three entropies as rows.

    A row of `logits` has each sample's labels in turn, and is overwritten.
    """
    probs = np.zeros((len(logits), n_labels), float32)
    entropies = np.zeros((3, len(logits)), float32)
    weights, share = np.empty(n_samples * n_labels, float32), ONE / float32(n_samples)
    for item in range(len(logits)):
        row, mean, total, aleatoric = logits[item], probs[item], ZERO, ZERO
        for start in range(0, len(weights), n_labels):
            sample = row[start : start + n_labels]
            top = highest(sample)
            for label in range(n_labels):
                sample[label] -= top
        for i in range(len(weights)):  # all the samples at once, to fill the vector registers
            weights[i] = exp(row[i])
        for start in range(0, len(weights), n_labels):
            sample = weights[start : start + n_labels]
            scale = ONE / total_of(sample)
            add_to(mean, sample, share * scale)
            aleatoric -= share * (log(scale) + scale * dot(sample, row[start:]))
        for label in range(n_labels):
            mean[label] = ONE if mean[label] > ONE else mean[label]
            total -= mean[label] * log(mean[label])
        if aleatoric > total:  # Jensen's inequality holds exactly; rounding does not
            aleatoric = total
        entropies[0, item], entropies[1, item] = total, aleatoric
        entropies[2, item] = total - aleatoric
    return probs, entropies
