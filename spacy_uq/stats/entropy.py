"""Entropies, in nats, of sampled predictions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_TINY = 1e-30


def _surprise(probs: NDArray) -> NDArray:
    return -probs * np.log(np.maximum(probs, _TINY))


def entropy(probs: NDArray) -> NDArray:
    """Return the entropy of each distribution along the last axis."""
    return np.abs(np.einsum("...c,...c->...", probs, np.log(np.maximum(probs, _TINY))))


def binary_entropy(probs: NDArray) -> NDArray:
    """Return the entropy of a yes-or-no outcome with each of these probabilities."""
    return np.abs(_surprise(probs) + _surprise(1 - probs))


class Measures(NamedTuple):
    """Each item's mean probabilities and entropy.

    `aleatoric` and `epistemic` are None if there was only one sample, which cannot separate them.
    """

    probs: NDArray
    entropy: NDArray
    aleatoric: NDArray | None
    epistemic: NDArray | None


def measure(samples: NDArray, *, exclusive: bool = True, exact: NDArray | None = None) -> Measures:
    """Average (items, samples, labels) probabilities, and split their entropy into two parts.

    The aleatoric part is the samples' mean entropy. The epistemic part is the rest, which is the
    mutual information between label and sample. If labels are not `exclusive`, their entropies are
    summed.

    If `exact` probabilities are given, they replace the mean of several samples. The samples then
    only decide the proportions in which the entropy is split.
    """

    def total_entropy(probs: NDArray) -> NDArray:
        return entropy(probs) if exclusive else binary_entropy(probs).sum(axis=-1)

    count = samples.shape[1]
    probs = np.minimum(np.einsum("nsc->nc", samples) / count, 1, order="C")
    total = total_entropy(probs)
    if count == 1:
        return Measures(probs, total, None, None)
    # By Jensen's inequality, only rounding can make the aleatoric part exceed the total.
    aleatoric = np.minimum(total_entropy(samples).mean(axis=1), total)
    if exact is not None:
        share = aleatoric / np.maximum(total, _TINY)
        probs, total = exact, total_entropy(exact)
        aleatoric = share * total
    return Measures(probs, total, aleatoric, total - aleatoric)


def pooled(members: Sequence[Measures]) -> Measures:
    """Average several models' measures of the same items. Their disagreement is epistemic."""
    if len(members) == 1:
        return members[0]
    probs = np.minimum(np.mean([member.probs for member in members], axis=0), 1)
    total = entropy(probs)
    own = [member.entropy if member.aleatoric is None else member.aleatoric for member in members]
    aleatoric = np.minimum(np.mean(own, axis=0), total)
    return Measures(probs, total, aleatoric, total - aleatoric)


def joined(parts: Sequence[Measures]) -> Measures:
    if len(parts) == 1:
        return parts[0]
    fields: Any = (None if f[0] is None else np.concatenate(f) for f in zip(*parts, strict=True))
    return Measures(*fields)
