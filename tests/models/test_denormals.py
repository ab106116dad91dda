"""Training flushes denormal numbers to zero, and leaves the caller's setting as it was."""

import pytest
import torch
from thinc.api import Adam
from thinc.types import ArgsKwargs

from spacy_uq.models.border import LazyModuleShim, Training
from spacy_uq.models.optimizer import FusedOptimizer


def is_flushing():
    return (torch.tensor(1e-30) * 1e-10).item() == 0


@pytest.fixture(params=[False, True])
def callers_setting(request):
    if not torch.set_flush_denormal(request.param):
        pytest.skip("this processor cannot flush them")
    yield request.param
    torch.set_flush_denormal(False)


def test_each_part_of_a_step_flushes_and_nothing_else_does(callers_setting, monkeypatch):
    def note(*_):
        inside.append(is_flushing())

    shim, inside = LazyModuleShim(lambda: torch.nn.Linear(2, 1), Training()), []
    shim.create()
    shim.module.register_forward_hook(note)
    shim.module.weight.register_hook(note)
    monkeypatch.setattr(FusedOptimizer, "step", note)
    output, backprop = shim.begin_update(ArgsKwargs((torch.ones(2),), {}))
    assert is_flushing() == callers_setting
    backprop(ArgsKwargs((output,), {}))
    shim.finish_update(Adam())
    assert inside == [True] * 3 and is_flushing() == callers_setting
    with pytest.raises(RuntimeError):
        shim.begin_update(ArgsKwargs((torch.ones(3),), {}))
    assert is_flushing() == callers_setting
