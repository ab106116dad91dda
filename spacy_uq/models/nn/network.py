"""What the classifier and the sequence labeller have in common."""

from collections.abc import Callable
from typing import Any, NamedTuple

from torch import Tensor, nn


class Loss(NamedTuple):
    total: Tensor
    kl: Tensor | None = None


class Network(nn.Module):
    """Gives a loss in training mode, and samples otherwise."""

    loss: Callable[..., Loss]
    predict: Callable[..., tuple]

    def forward(self, **inputs: Any) -> tuple:
        if not self.training:
            return self.predict(**inputs)
        # Under mixed precision a loss may have a type that numpy lacks.
        total, kl = self.loss(**inputs)
        return Loss(total.float(), None if kl is None else kl.float())
