"""Thinc's Adam settings, applied by torch's fused kernel.

Thinc makes several passes over each weight a step, which dominates training once a model has an
embedding table.
"""

import torch
from thinc.api import Optimizer

_MAX_AVERAGE_DECAY = 0.9999


def rate_factors(module: torch.nn.Module) -> dict[str, float]:
    """For each parameter by name, the `learn_rate_factor` of the part that holds it, or 1."""
    factors = {name: 1.0 for name, _ in module.named_parameters()}
    for prefix, part in module.named_children():
        for name, _ in part.named_parameters(prefix):
            factors[name] = getattr(part, "learn_rate_factor", 1.0)
    return factors


class FusedAdam:
    """Takes steps with `optimizer`'s settings and schedules, and updates its weight averages.

    Unlike thinc, it clips all gradients together, by their global norm.
    """

    def __init__(self, optimizer: Optimizer, module: torch.nn.Module, key: int) -> None:
        self.optimizer = optimizer
        self.parameters = list(module.parameters())
        groups: dict[float, list[torch.nn.Parameter]] = {}
        for parameter, factor in zip(self.parameters, rate_factors(module).values(), strict=True):
            groups.setdefault(factor, []).append(parameter)
        self.adam = torch.optim.AdamW(
            [{"params": some, "factor": factor} for factor, some in groups.items()], fused=True
        )
        self.steps = 0
        self.averages: list[torch.Tensor] = []
        if optimizer.averages is not None:
            for name, parameter in module.named_parameters():
                self.averages.append(parameter.detach().clone())
                # Store the tensor itself. On Apple's GPUs, an array made from it would be a stale
                # copy.
                optimizer.averages[key, name] = self.averages[-1]  # type: ignore[assignment]

    @staticmethod
    def can_replace(optimizer: Optimizer) -> bool:
        return (
            type(optimizer) is Optimizer
            and not optimizer.use_radam
            and min(optimizer.b1, optimizer.b2) > 0
            and (optimizer.L2_is_weight_decay or not optimizer.L2)
        )

    @torch.no_grad()
    def step(self, learn_rate_factor: float) -> None:
        source = self.optimizer
        for group in self.adam.param_groups:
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
        self.adam.step()
        self.steps += 1
        decay = min((1 + self.steps) / (10 + self.steps), _MAX_AVERAGE_DECAY)  # as thinc's
        for average, parameter in zip(self.averages, self.parameters, strict=False):
            average.lerp_(parameter, 1 - decay)
