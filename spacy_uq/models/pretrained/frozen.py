"""A Hugging Face encoder that is never trained, as a part of a thinc model."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from spacy.training.batchers import minibatch_by_words
from thinc.api import Model
from torch import Tensor

from ..border import LazyModuleShim, Training
from .checkpoint import Checkpoint, from_parts, in_parts
from .packed_bert import pack
from .windows import Window

_PIECES_A_PASS = 512  # more are no faster: the states leave the CPU's cache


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
        """Adopt `checkpoint`. Its matrices are rounded to 16 bits, so packing changes no answer."""
        for module in checkpoint.model.modules() if checkpoint else ():
            if isinstance(module, torch.nn.Linear):
                module.weight.data.copy_(module.weight.data.half())
        self._checkpoint, self._model = checkpoint, checkpoint and checkpoint.to(self.home).model
        self.version += 1

    def load(self) -> None:
        if self._checkpoint is None:
            self.hold(Checkpoint.load(self.name))

    def states(
        self, windows: Sequence[Window], layers: Sequence[int]
    ) -> Iterator[tuple[Window, Tensor]]:
        """Each window, in any order, with its pieces' states as (pieces, layers, width).

        Layer 0 is the embeddings, and -1 the last.
        """
        model = self.checkpoint.model
        depth = model.config.num_hidden_layers
        if not layers or not all(-depth - 1 <= layer <= depth for layer in layers):
            raise ValueError(f"{self.name} has the layers 0 to {depth}, and not {list(layers)}.")
        layers = [layer % (depth + 1) for layer in layers]
        passes = (
            self._packed(windows, max(layers)) if self.compiled(pack) else self._padded(windows)
        )
        for numbers, outputs, starts in passes:
            chosen = torch.stack([outputs[layer] for layer in layers], dim=1)
            for number, start in zip(numbers, starts, strict=True):
                yield windows[number], chosen[start : start + len(windows[number].ids)]

    def _packed(
        self, windows: Sequence[Window], depth: int
    ) -> Iterator[tuple[list[int], list[Tensor], Any]]:
        """Passes of the model: the windows, each layer's states, and where each window starts."""
        lengths = [len(window.ids) for window in windows]
        order = sorted(range(len(windows)), key=lengths.__getitem__)
        for numbers in minibatch_by_words(order, _PIECES_A_PASS, get_length=lengths.__getitem__):
            outputs = self.compiled(pack).hidden_states([windows[n].ids for n in numbers], depth)
            yield numbers, outputs, np.cumsum([0, *(lengths[n] for n in numbers[:-1])])

    @torch.no_grad()
    def _padded(self, windows: Sequence[Window]) -> Iterator[tuple[list[int], list[Tensor], Any]]:
        for numbers, inputs in self.checkpoint.batches(windows):
            outputs = self._model(**inputs, output_hidden_states=True, return_dict=True)
            layers = [states.flatten(0, 1) for states in outputs.hidden_states]
            yield numbers, layers, np.arange(len(numbers)) * inputs["input_ids"].shape[1]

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
