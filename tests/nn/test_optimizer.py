import numpy as np
import torch
from thinc.api import Adam

from spacy_uq.models.optimizer import FusedAdam


def test_fused_adam_follows_thinc():
    def make():
        return Adam([0.01, 0.02, 0.005, 0.01], L2=0.01, grad_clip=1.0, use_averages=True)

    module, ours, thincs = torch.nn.Linear(4, 3, bias=False), make(), make()
    fused, expected = FusedAdam(ours, module, key=1), module.weight.detach().numpy().copy()
    for scale in np.tile([0.1, 3.0], 20):  # below the clip, and above it
        module.weight.grad = torch.randn(3, 4) * scale
        expected, _ = thincs((1, "weight"), expected, module.weight.grad.numpy().copy())
        fused.step(1.0)
        ours.step_schedules()
        thincs.step_schedules()
    np.testing.assert_allclose(module.weight.detach(), expected, atol=1e-4)
    np.testing.assert_allclose(ours.averages[1, "weight"], thincs.averages[1, "weight"], atol=1e-4)
