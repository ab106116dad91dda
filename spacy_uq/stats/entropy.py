"""Entropies, in nats, of sampled predictions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_TINY = 1e-30


def _surprise(probs: NDArray) -> NDArray:
    return -probs * np.log(np.maximum(probs, _TINY))


def entropy(probs: NDArray) -> NDArray:
    """Of each distribution along the last axis."""
    return np.abs(np.einsum("...c,...c->...", probs, np.log(np.maximum(probs, _TINY))))


def binary_entropy(probs: NDArray) -> NDArray:
    """Of each probability against its complement."""
    return np.abs(_surprise(probs) + _surprise(1 - probs))


class Measures(NamedTuple):
    """Per item. A single sample says nothing of how the entropy divides: those parts are None."""

    probs: NDArray
    entropy: NDArray
    aleatoric: NDArray | None
    epistemic: NDArray | None


def measure(samples: NDArray, *, exclusive: bool = True, exact: NDArray | None = None) -> Measures:
    """Split the entropy of the mean of (items, samples, labels) probabilities in two.

    The aleatoric part is the samples' mean entropy, and the epistemic part the rest: the mutual
    information between label and sample. Independent labels' entropies are summed.

    `exact` probabilities replace the mean of several samples, which then give only the shares.
    """

    def total_entropy(probs: NDArray) -> NDArray:
        return entropy(probs) if exclusive else binary_entropy(probs).sum(axis=-1)

    count = samples.shape[1]
    probs = np.minimum(np.einsum("nsc->nc", samples) / count, 1, order="C")
    total = total_entropy(probs)
    if count == 1:
        return Measures(probs, total, None, None)
    # Jensen's inequality holds exactly; rounding does not.
    aleatoric = np.minimum(total_entropy(samples).mean(axis=1), total)
    if exact is not None:
        share = aleatoric / np.maximum(total, _TINY)
        probs, total = exact, total_entropy(exact)
        aleatoric = share * total
    return Measures(probs, total, aleatoric, total - aleatoric)


def joined(parts: Sequence[Measures]) -> Measures:
    if len(parts) == 1:
        return parts[0]
    fields: Any = (None if f[0] is None else np.concatenate(f) for f in zip(*parts, strict=True))
    return Measures(*fields)
