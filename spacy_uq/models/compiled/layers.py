"""Torch's layers as functions of numpy arrays. Rebuild them whenever the weights change."""

from collections.abc import Callable
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from ... import kernels
from ...stats.entropy import Measures

Layer = Callable[[NDArray], NDArray]


def array(weight: Tensor) -> NDArray:
    return weight.detach().contiguous().numpy()


def affine(weight: Tensor, bias: Tensor | None = None) -> "kernels.products.Affine":
    return kernels.products.Affine(array(weight), 0 if bias is None else array(bias))


def linear(*modules: Any) -> Layer:
    """Merge `nn.Linear` layers into one product, which gives their outputs side by side."""
    biases = [torch.zeros_like(m.weight[:, 0]) if m.bias is None else m.bias for m in modules]
    return affine(torch.cat([m.weight for m in modules]), torch.cat(biases))


def layer_norm(module: Any) -> Layer:
    """Return a function that applies `module`'s normalisation in place."""
    weight, bias, epsilon = array(module.weight), array(module.bias), float(module.eps)

    def normalise(x: NDArray) -> NDArray:
        kernels.layers.layer_norm(x, weight, bias, epsilon)
        return x

    return normalise


def measure_logits(logits: NDArray, n_labels: int) -> Measures:
    """Compute probabilities and entropies from (items, samples * labels) logits."""
    n_samples = logits.shape[1] // n_labels
    probs, entropies = kernels.measures.of_logits(logits, n_samples, n_labels)
    if n_samples == 1:
        return Measures(probs, entropies[0], None, None)
    return Measures(probs, entropies[0], entropies[1], entropies[2])
