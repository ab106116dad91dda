"""Sequences of many lengths over one flat array of tokens.

Layouts are worked out on the CPU; only the finished indices move to the network's device.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor, nn

_MAX_PADDING = 192  # padded cells that cost about as much as one more call into the network
_MAX_CELLS = 4096


def take(x: Tensor, index: Tensor) -> Tensor:
    """`x[index]` along the first axis, with a much faster backward pass."""
    return x.index_select(0, index.flatten().to(x.device)).unflatten(0, index.shape)


def run_lstm(lstm: nn.LSTM, x: Tensor, rows: Tensor) -> Tensor:
    """Run `lstm` over a block, in full precision, since rounding errors add up along a sequence."""
    with torch.autocast("cpu" if x.is_meta else x.device.type, enabled=False):
        return lstm(take(x, rows).float())[0]


def group_by_length(length: Tensor) -> list[Tensor]:
    """Indices of sequences, in groups that need little padding."""
    ordered, order = length.sort(descending=True, stable=True)
    sizes, longest, padding = [0], 0, 0
    for n in ordered.tolist():
        longest = longest or n
        padding += longest - n
        if sizes[-1] and (padding > _MAX_PADDING or (sizes[-1] + 1) * longest > _MAX_CELLS):
            sizes.append(0)
            longest, padding = n, 0
        sizes[-1] += 1
    return list(order.split(sizes))


class PaddedBlock(NamedTuple):
    """Padded sequences, each (sequences, steps). Padding repeats the last real step."""

    rows: Tensor
    reverse: Tensor
    real: Tensor  # True for a token, False for padding


class Ragged:
    """Non-empty sequences, each a range of a flat array. They may overlap or leave gaps."""

    def __init__(
        self, length: Tensor, start: Tensor | None = None, groups: list[Tensor] | None = None
    ) -> None:
        self.length = length
        self.first_row = length.cumsum(0) - length
        self.start = self.first_row if start is None else start
        self._groups = groups

    def __len__(self) -> int:
        return len(self.length)

    @cached_property
    def groups(self) -> list[Tensor]:
        return self._groups or group_by_length(self.length)

    @cached_property
    def sequence(self) -> Tensor:
        """The sequence of each row, with the sequences laid end to end."""
        return torch.repeat_interleave(self.length)

    @cached_property
    def position(self) -> Tensor:
        """Each row's position in its sequence."""
        return torch.arange(len(self.sequence)) - self.first_row[self.sequence]

    @cached_property
    def blocks(self) -> list[PaddedBlock]:
        return list(self._pad())

    def _pad(self) -> Iterator[PaddedBlock]:
        for group in self.groups:
            start, last = self.start[group, None], self.length[group, None] - 1
            steps = torch.arange(int(last.max()) + 1)
            clipped = torch.minimum(steps, last)
            yield PaddedBlock(start + clipped, start + last - clipped, steps <= last)

    @cached_property
    def first_cell(self) -> Tensor:
        """Where each sequence begins once the blocks are flattened and joined."""
        widths = torch.cat([torch.full(b.real.shape[:1], b.real.shape[1]) for b in self.blocks])
        return self.restore_order(widths.cumsum(0) - widths)

    def restore_order(self, per_sequence: Tensor) -> Tensor:
        """From the order of the blocks to the order of the sequences."""
        return take(per_sequence, torch.cat(self.groups).argsort())


def join_blocks(outputs: list[Tensor], cells: Tensor) -> Tensor:
    """Pick `cells` from per-block outputs of shape (sequences, steps, ...)."""
    return take(torch.cat([output.flatten(0, 1) for output in outputs]), cells)


class Windows(Ragged):
    """Stretches of tokens that are read together. A token's result comes from its `owner`."""

    def __init__(self, length: Tensor, start: Tensor, owner: Tensor) -> None:
        super().__init__(length, start)
        self.owner = owner
        self.step = torch.arange(len(owner)) - start[owner]

    @cached_property
    def cells(self) -> Tensor:
        return self.first_cell[self.owner] + self.step

    @cached_property
    def reverse_cells(self) -> Tensor:
        return (self.first_cell + self.length - 1)[self.owner] - self.step
