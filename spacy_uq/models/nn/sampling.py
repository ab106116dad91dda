"""Noise that is random in training and fixed at prediction.

The fixed draws are buffers, saved with the weights, so that a text gets the same answer in every
batch and process.
"""

import torch
from torch import Tensor, nn

MAX_SAMPLES = 512
_POSITION_STRIDE = 67  # coprime with MAX_SAMPLES, so neighbouring tokens get different masks


def drop(x: Tensor, rate: float, shape: tuple[int, ...] | None = None) -> Tensor:
    """Inverted dropout with a mask of `shape`. On a CPU `rand` is faster than `bernoulli_`."""
    if not rate:
        return x
    keep = torch.rand(shape or x.shape, device=x.device).ge_(rate)
    return x * keep.div_(1 - rate)


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        return drop(x, self.rate) if self.training else x


class SampledDropout(Dropout):
    """Dropout that can stay on at prediction, with masks from a bank."""

    bank: Tensor

    def __init__(self, width: int, rate: float) -> None:
        super().__init__(rate)
        self.register_buffer("bank", torch.rand(MAX_SAMPLES, width) >= rate)

    def masks(self, draws: Tensor | slice | int) -> Tensor:
        return self.bank[draws] / (1 - self.rate)

    def forward(self, x: Tensor, draw: int | None = None, position: Tensor | None = None) -> Tensor:
        """Apply dropout. `draw` picks a fixed mask, and `position` varies it by token."""
        if draw is None:
            return super().forward(x)
        if position is None:
            return x * self.masks(draw)
        return x * self.masks(slice(None))[(draw + position * _POSITION_STRIDE) % MAX_SAMPLES]


class Normals(nn.Module):
    """Standard normal draws. The fixed ones are Sobol points in pairs of opposite sign."""

    bank: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        points = torch.quasirandom.SobolEngine(width, scramble=True, seed=0).draw(MAX_SAMPLES // 2)
        half = torch.special.ndtri(points.clamp(1e-6, 1 - 1e-6))
        self.register_buffer("bank", torch.stack([half, -half], dim=1).flatten(0, 1))

    def forward(self, mean: Tensor, std: Tensor, n_samples: int) -> Tensor:
        """(items, width) twice -> (items, n_samples, width)."""
        if self.training:
            noise = torch.randn(len(mean), n_samples, mean.shape[1], device=mean.device)
        else:
            noise = self.bank[:n_samples]
        return torch.addcmul(mean[:, None], std[:, None], noise)
