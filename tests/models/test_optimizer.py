import numpy as np
import pytest
import torch
from thinc.api import Adam

from spacy_uq.models.border import LazyModuleShim, Training
from spacy_uq.models.optimizer import FusedOptimizer, momentum_sgd


def test_fused_adam_follows_thinc():
    def make():
        return Adam([0.01, 0.02, 0.005, 0.01], L2=0.01, grad_clip=1.0, use_averages=True)

    module, ours, thincs = torch.nn.Linear(4, 3, bias=False), make(), make()
    fused, expected = FusedOptimizer(ours, module, key=1), module.weight.detach().numpy().copy()
    for scale in np.tile([0.1, 3.0], 20):  # below the clip, and above it
        module.weight.grad = torch.randn(3, 4) * scale
        expected, _ = thincs((1, "weight"), expected, module.weight.grad.numpy().copy())
        fused.step(1.0)
        ours.step_schedules()
        thincs.step_schedules()
    np.testing.assert_allclose(module.weight.detach(), expected, atol=1e-4)
    np.testing.assert_allclose(ours.averages[1, "weight"], thincs.averages[1, "weight"], atol=1e-4)


@pytest.mark.parametrize("is_fused", [True, False])
def test_a_part_learns_at_its_own_share_of_the_rate(is_fused):
    def build():
        parts = torch.nn.ModuleDict({name: torch.nn.Linear(2, 1) for name in ("draft", "refiner")})
        parts["refiner"].learn_rate_factor = 0.1
        return parts

    shim = LazyModuleShim(build, Training())
    shim.create()
    before = [part.weight.detach().clone() for part in shim.module.values()]
    sum(part(torch.ones(2)).sum() for part in shim.module.values()).backward()
    shim.finish_update(Adam(0.01, L2=1e-9, L2_is_weight_decay=is_fused))
    after = (part.weight.detach() for part in shim.module.values())
    moved = [float((old - new).mean()) for old, new in zip(before, after, strict=True)]
    assert moved == pytest.approx([0.01, 0.001], rel=1e-3)


def test_momentum_sgd_follows_its_formula():
    module = torch.nn.Linear(4, 3, bias=False)
    fused = FusedOptimizer(momentum_sgd(0.1, momentum=0.9, L2=0.01, grad_clip=2.0), module, key=1)
    expected, velocity = module.weight.detach().clone(), torch.zeros(3, 4)
    for scale in np.tile([0.1, 3.0], 5):  # below the clip, and above it
        gradient = torch.randn(3, 4) * scale
        module.weight.grad = gradient.clone()
        fused.step(1.0)
        velocity = 0.9 * velocity + gradient * min(1, 2.0 / gradient.norm()) + 0.01 * expected
        expected -= 0.1 * velocity
    np.testing.assert_allclose(module.weight.detach(), expected, atol=1e-4)
