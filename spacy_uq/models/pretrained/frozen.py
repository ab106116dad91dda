"""A Hugging Face encoder that is never trained, as a part of a thinc model."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from thinc.api import Model
from torch import Tensor

from ..border import LazyModuleShim, Training
from .checkpoint import Checkpoint, from_parts, in_parts
from .windows import Window


class FrozenEncoder(LazyModuleShim):
    """An encoder that is downloaded when the model is initialized, and then saved with it."""

    def __init__(self, name: str) -> None:
        super().__init__(torch.nn.Module, Training())
        self.name = name
        self._checkpoint: Checkpoint | None = None

    @property
    def checkpoint(self) -> Checkpoint:
        if self._checkpoint is None:
            raise ValueError(f"{self.name} is not loaded yet: call nlp.initialize() or train.")
        return self._checkpoint

    def hold(self, checkpoint: Checkpoint | None) -> None:
        self._checkpoint, self._model = checkpoint, checkpoint and checkpoint.to(self.home).model
        self.version += 1

    def load(self) -> None:
        if self._checkpoint is None:
            self.hold(Checkpoint.load(self.name, device=self.home))

    def states(
        self, windows: Sequence[Window], layers: Sequence[int]
    ) -> Iterator[tuple[Window, Tensor]]:
        """Each window, in any order, with its pieces' states as (pieces, layers, width).

        Layer 0 is the embeddings, and -1 the last.
        """
        depth = self.checkpoint.depth
        if not layers or not all(-depth - 1 <= layer <= depth for layer in layers):
            raise ValueError(f"{self.name} has the layers 0 to {depth}, and not {list(layers)}.")
        for output in self.checkpoint.run(windows, layers):
            yield windows[output.number], output.states.to(self.home)

    @contextlib.contextmanager
    def use_params(self, params: dict) -> Iterator[None]:
        yield

    def to_bytes(self) -> Any:
        """Serialise the encoder. thinc puts the result in msgpack, so a huge one is a list."""
        return b"" if self._checkpoint is None else in_parts(self._checkpoint.to_bytes())

    def from_bytes(self, bytes_data: bytes) -> "FrozenEncoder":
        self.hold(Checkpoint.from_bytes(from_parts(bytes_data)) if bytes_data else None)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_model": None}  # It is restored from the checkpoint.

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.hold(self._checkpoint)


def encoder_of(layer: Model) -> FrozenEncoder:
    shim = layer.shims[0]
    assert isinstance(shim, FrozenEncoder)
    return shim
