"""The border between thinc and torch: conversion, late sizes, saving and weight averages."""

import contextlib
import functools
import io
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, cast

import numpy as np
import srsly
import torch
from thinc.api import Model, Optimizer, PyTorchShim, PyTorchWrapper_v3, torch2xp, xp2torch
from thinc.types import ArgsKwargs
from thinc.util import get_torch_default_device

from .optimizer import FusedOptimizer, rate_factors


@functools.cache
def keep_forks_from_hanging() -> None:
    """Make forked children run torch on one thread.

    OpenMP's threads do not survive a fork, so a child that waited for them would hang.
    """
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


@contextlib.contextmanager
def _without_denormals() -> Iterator[None]:
    """Treat denormal floats as zero.

    The gradients of sharply peaked attention underflow, and multiplying denormals takes 100 times
    as long.
    """
    flushed_already = not sys.float_info.min / 2
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(flushed_already)


def _tensor(values: Any, device: torch.device) -> torch.Tensor:
    return values.to(device) if torch.is_tensor(values) else xp2torch(values, device=device)


class Training(NamedTuple):
    """Training settings that belong to one torch module."""

    learn_rate_factor: float = 1.0
    mixed_precision: bool = False


class LazyModuleShim(PyTorchShim):
    """Holds a module whose sizes come from the training data, and are saved with its weights."""

    # Whether the module is fitted on all its examples at once, and not by gradient steps.
    is_closed_form = False

    def __init__(self, build: Callable[..., torch.nn.Module], training: Training) -> None:
        super().__init__(None)
        keep_forks_from_hanging()
        self.build, self.training = build, training
        # Remember the device now, as thinc layers do. In another thread the default is always the
        # CPU.
        self.home = get_torch_default_device()
        self.sizes: dict[str, Any] | None = None
        self.version = 0  # rises whenever the weights change
        self.optimizer: Optimizer | None = None  # The optimizer that took the latest step.
        # Whether to predict and save with averaged weights, even if the optimizer keeps none.
        self.always_average = False
        self._fused: FusedOptimizer | None = None
        # The weights that training has reached, while their averages stand in their place.
        self._latest: list[torch.Tensor] = []
        self._compiled: tuple[int, Any] = (-1, None)

    @property
    def module(self) -> Any:
        return self._model

    def create(self, **sizes: Any) -> None:
        self._model = self.build(**sizes).to(self.home)
        self.sizes, self._fused, self._latest = sizes, None, []
        self.version += 1

    def to_device(self, device_type: str, device_id: int) -> None:
        self.home = torch.device("cpu" if device_type == "cpu" else f"cuda:{device_id}")
        if self._model is not None:
            self._model.to(self.home)
        self._fused, self._latest = None, []
        self.version += 1

    def clear(self) -> None:
        self._model = self.sizes = self._fused = None
        self._latest, self._compiled = [], (-1, None)

    def compiled(self, compile_module: Callable[[Any], Any]) -> Any:
        """Return `compile_module(module)`, cached until the weights change. None on a GPU."""
        version, compiled = self._compiled
        if version != self.version and self._model is not None:
            on_cpu = next(self._model.parameters()).is_cpu
            with torch.inference_mode():
                compiled = compile_module(self._model) if on_cpu else None
            self._compiled = self.version, compiled
        if compiled is not None and self._model.training:
            self._model.eval()
        return compiled

    def predict(self, inputs: ArgsKwargs) -> Any:
        # Thinc's shim switches between training and evaluation mode twice in every call, which
        # noticeably slows down a single short text.
        if self._model.training:
            self._model.eval()
        with torch.inference_mode():
            return self._model(*inputs.args, **inputs.kwargs)

    @_without_denormals()
    def begin_update(self, inputs: ArgsKwargs) -> tuple[Any, Callable]:
        if self._latest:
            self._swap_in(self._latest)
            self._latest = []
        self._model.train()
        # bfloat16 has the range of float32, so unlike thinc's float16 it needs no loss scaling.
        with torch.autocast(self.device.type, torch.bfloat16, self.training.mixed_precision):
            output = self._model(*inputs.args, **inputs.kwargs)

        @_without_denormals()
        def backprop(gradients: ArgsKwargs) -> None:
            torch.autograd.backward(*gradients.args, **gradients.kwargs)

        return output, backprop

    @_without_denormals()
    def finish_update(self, optimizer: Optimizer) -> None:
        if self._model is None or all(p.grad is None for p in self._model.parameters()):
            return
        self.version, self.optimizer = self.version + 1, optimizer
        if FusedOptimizer.can_replace(optimizer):
            if self._fused is None or self._fused.optimizer is not optimizer:
                self._fused = FusedOptimizer(optimizer, self._model, self.id, self.always_average)
            self._fused.step(self.training.learn_rate_factor)
            if optimizer.averages is None and self._fused.averages:
                self._latest = self._swap_in(self._fused.averages)
        else:
            factors, overall = rate_factors(self._model), self.training.learn_rate_factor

            def scaled(key: tuple[int, str], weights: Any, gradient: Any) -> Any:
                return optimizer(key, weights, gradient, lr_scale=overall * factors[key[1]])

            super().finish_update(cast(Optimizer, scaled))
        # Set the gradients to None. With zeros, momentum would still move the parts that the next
        # batch does not use.
        self._model.zero_grad(set_to_none=True)

    def _swap_in(self, weights: list[torch.Tensor]) -> list[torch.Tensor]:
        """Give the module these weights, and return the ones that it had."""
        before = [parameter.data for parameter in self._model.parameters()]
        for parameter, weight in zip(self._model.parameters(), weights, strict=True):
            parameter.data = weight
        self.version += 1
        return before

    @contextlib.contextmanager
    def use_params(self, params: dict) -> Iterator[None]:
        """Temporarily swap in the optimizer's averaged weights.

        Thinc's own shim looks the averages up under the wrong keys, so it never uses them.
        """
        if self._model is None or not params:
            yield
            return
        named = self._model.named_parameters()
        averages = [_tensor(params.get((self.id, name), p.data), p.device) for name, p in named]
        current = self._swap_in(averages)
        try:
            yield
        finally:
            self._swap_in(current)

    def to_bytes(self) -> bytes:
        weights = io.BytesIO()
        if self._model is not None:
            torch.save({k: v.cpu() for k, v in self._model.state_dict().items()}, weights)
        return srsly.msgpack_dumps({"sizes": self.sizes, "weights": weights.getvalue()})

    def from_bytes(self, bytes_data: bytes) -> "LazyModuleShim":
        saved = srsly.msgpack_loads(bytes_data)
        if saved["sizes"] is not None:
            weights = torch.load(io.BytesIO(saved["weights"]), "cpu", weights_only=True)
            with torch.random.fork_rng(devices=[]):  # Do not disturb the caller's random state.
                self.create(**saved["sizes"])
            self._model.load_state_dict(weights)
        return self

    def __getstate__(self) -> dict[str, Any]:
        of_training: dict[str, Any] = {"optimizer": None, "_fused": None, "_latest": []}
        return self.__dict__ | of_training | {"_compiled": (-1, None)}


def torch_layer(build: Callable[..., torch.nn.Module], training: Training) -> Model:
    """A layer from a dict of keyword arguments to a tensor, or to a named tuple of them.

    Arrays become tensors on the module's device and back; other values pass as they are. In
    training the gradient flows from the first output to the float arrays among the arguments
    whose names end in `tokens`.
    """
    layer = PyTorchWrapper_v3(None, _convert_inputs, _convert_outputs)  # type: ignore[arg-type]
    layer.shims[0] = LazyModuleShim(build, training)
    return layer


def shim_of(layer: Model) -> LazyModuleShim:
    shim = layer.shims[0]
    assert isinstance(shim, LazyModuleShim)
    return shim


def _convert_inputs(layer: Model, inputs: dict[str, Any], is_train: bool) -> tuple[Any, Callable]:
    device = shim_of(layer).device
    kwargs = {
        name: xp2torch(cast(Any, value), is_train and name.endswith("tokens"), device)
        if isinstance(value, np.ndarray | layer.ops.xp.ndarray)
        else value
        for name, value in inputs.items()
    }

    def backprop(_: Any) -> dict[str, Any]:
        return {
            name: torch2xp(torch.zeros_like(value) if value.grad is None else value.grad)
            for name, value in kwargs.items()
            if name.endswith("tokens")
        }

    return ArgsKwargs((), kwargs), backprop


def _convert_outputs(layer: Model, both: tuple[Any, Any], is_train: bool) -> tuple[Any, Callable]:
    output = both[1]
    named_tuple: Any = type(output)
    first = output[0] if isinstance(output, tuple) else output

    def backprop(gradient: Any) -> ArgsKwargs:
        """None stands for the gradient of a loss with respect to itself."""
        as_tensor = torch.ones_like(first) if gradient is None else _tensor(gradient, first.device)
        return ArgsKwargs(([first],), {"grad_tensors": [as_tensor]})

    if isinstance(output, tuple):
        # Results are read on the CPU; token vectors, below, stay on the device.
        arrays = (None if part is None else part.detach().cpu().numpy() for part in output)
        return named_tuple(*arrays), backprop
    return torch2xp(output), backprop
