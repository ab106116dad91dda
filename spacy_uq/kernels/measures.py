"""From sampled logits to probabilities and entropies."""

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from .compiling import kernel
from .maths import ONE, ZERO, add_to, dot, exp, highest, log, total_of


@kernel
def of_logits(logits: NDArray, n_samples: int, n_labels: int) -> tuple[NDArray, NDArray]:
    """Turn sampled logits into mean probabilities and entropies, like `stats.entropy.measure`.

    `logits` is (items, samples * labels), and is overwritten. Returns (items, labels)
    probabilities, and a (3, items) array of the total, aleatoric and epistemic entropies.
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
        for i in range(len(weights)):  # One loop over all samples vectorises best.
            weights[i] = exp(row[i])
        for start in range(0, len(weights), n_labels):
            sample = weights[start : start + n_labels]
            scale = ONE / total_of(sample)
            add_to(mean, sample, share * scale)
            aleatoric -= share * (log(scale) + scale * dot(sample, row[start:]))
        for label in range(n_labels):
            mean[label] = ONE if mean[label] > ONE else mean[label]
            total -= mean[label] * log(mean[label])
        if aleatoric > total:  # By Jensen's inequality, only rounding can cause this.
            aleatoric = total
        entropies[0, item], entropies[1, item] = total, aleatoric
        entropies[2, item] = total - aleatoric
    return probs, entropies
