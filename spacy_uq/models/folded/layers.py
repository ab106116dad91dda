"""Torch's layers without the cost of calling a module, which is felt on one short text."""

from typing import Any

import torch
from torch import Tensor, nn


class Affine:
    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self.weight, self.bias = weight.T.contiguous(), bias.detach()

    @classmethod
    def of(cls, linear: nn.Module) -> "Affine":
        return cls(linear.get_parameter("weight"), linear.get_parameter("bias"))

    def __call__(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias, x, self.weight)


class Norm:
    def __init__(self, norm: Any) -> None:
        self.settings = norm.normalized_shape, norm.weight.detach(), norm.bias.detach(), norm.eps

    def __call__(self, x: Tensor) -> Tensor:
        return torch.layer_norm(x, *self.settings)


def sum_rows(table: Tensor, rows: Tensor, starts: Tensor, weights: Tensor | None = None) -> Tensor:
    """The sum of each run of `rows`. `functional.embedding_bag`'s checks take longer than this."""
    return torch.embedding_bag(table, rows, starts, False, 0, False, weights)[0]
