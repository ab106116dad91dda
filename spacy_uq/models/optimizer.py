"""A thinc optimizer's settings, applied by torch's fused kernels.

Thinc makes several passes over each weight a step, which dominates training once a model has an
embedding table.
"""

from collections.abc import Iterable
from typing import Any

import torch
from spacy.util import registry
from thinc.api import Optimizer

_MAX_AVERAGE_DECAY = 0.9999


@registry.optimizers("spacy-uq.MomentumSGD.v1")
def momentum_sgd(
    learn_rate: float | Iterable[float],
    momentum: float = 0.9,
    L2: float = 0.0,
    grad_clip: float = 0.0,
) -> Optimizer:
    """SGD with momentum, which thinc lacks. Only spacy-uq's own layers use the momentum."""
    rate: Any = learn_rate
    return Optimizer(
        rate, L2=L2, beta1=momentum, beta2=0.0, grad_clip=grad_clip, L2_is_weight_decay=False
    )


def rate_factors(module: torch.nn.Module) -> dict[str, float]:
    """For each parameter by name, the `learn_rate_factor` of the part that holds it, or 1."""
    factors = {name: 1.0 for name, _ in module.named_parameters()}
    for prefix, part in module.named_modules():
        if hasattr(part, "learn_rate_factor"):
            for name, _ in part.named_parameters(prefix):
                factors[name] = part.learn_rate_factor  # type: ignore[assignment]
    return factors


def _is_momentum_sgd(optimizer: Optimizer) -> bool:
    return optimizer.b1 > 0 and not optimizer.b2 and not optimizer.L2_is_weight_decay


class FusedOptimizer:
    """Takes steps with `optimizer`'s settings and schedules, and keeps running weight averages.

    It keeps averages if `optimizer` asks for them, or if `always_average` is set. Unlike thinc, it
    clips all gradients together, by their global norm.
    """

    def __init__(
        self, optimizer: Optimizer, module: torch.nn.Module, key: int, always_average: bool = False
    ) -> None:
        self.optimizer = optimizer
        self.parameters = list(module.parameters())
        by_factor: dict[float, list[torch.nn.Parameter]] = {}
        for parameter, factor in zip(self.parameters, rate_factors(module).values(), strict=True):
            by_factor.setdefault(factor, []).append(parameter)
        groups = [{"params": some, "factor": factor} for factor, some in by_factor.items()]
        self.fused: torch.optim.Optimizer
        if _is_momentum_sgd(optimizer):
            self.fused = torch.optim.SGD(groups, momentum=optimizer.b1, fused=True)
        else:
            self.fused = torch.optim.AdamW(groups, fused=True)
        self.steps = 0
        self.averages: list[torch.Tensor] = []
        if always_average or optimizer.averages is not None:
            self.averages = [parameter.detach().clone() for parameter in self.parameters]
        if optimizer.averages is not None:
            for (name, _), average in zip(module.named_parameters(), self.averages, strict=True):
                # Store the tensor itself. On Apple's GPUs, an array made from it would be a stale
                # copy.
                optimizer.averages[key, name] = average  # type: ignore[assignment]

    @staticmethod
    def can_replace(optimizer: Optimizer) -> bool:
        if type(optimizer) is not Optimizer or optimizer.use_radam:
            return False
        is_adam = min(optimizer.b1, optimizer.b2) > 0
        decays_as_adamw = optimizer.L2_is_weight_decay or not optimizer.L2
        return (is_adam and decays_as_adamw) or _is_momentum_sgd(optimizer)

    @torch.no_grad()
    def step(self, learn_rate_factor: float) -> None:
        source = self.optimizer
        for group in self.fused.param_groups:
            group.update(
                lr=source.learn_rate * learn_rate_factor * group["factor"],
                betas=(source.b1, source.b2),
                eps=source.eps,
                weight_decay=source.L2,
            )
        if source.grad_clip:
            gradients = [p.grad.flatten() for p in self.parameters if p.grad is not None]
            norm = float(torch.stack([g @ g for g in gradients]).sum().sqrt())
            if norm > source.grad_clip:
                torch.nn.utils.clip_grads_with_norm_(
                    self.parameters, source.grad_clip, torch.tensor(norm)
                )
        self.fused.step()
        self.steps += 1
        decay = min((1 + self.steps) / (10 + self.steps), _MAX_AVERAGE_DECAY)  # as thinc's
        for average, parameter in zip(self.averages, self.parameters, strict=False):
            average.lerp_(parameter, 1 - decay)
