"""A compiled version of `BiLSTM`."""

import numpy as np
import torch
from numpy.typing import NDArray

from ... import kernels
from ..layout import WindowLayout
from ..nn.token_encoders import BiLSTM
from .layers import affine


class CompiledBiLSTM:
    def __init__(self, module: BiLSTM) -> None:
        self.width = module.width
        # The kernel wants the third gate, the candidate, doubled.
        scale = torch.tensor([1.0, 1.0, 2.0, 1.0]).repeat_interleave(self.width // 2)
        both = [dict(lstm.named_parameters()) for lstm in (module.rightward, module.leftward)]
        self.from_word = affine(
            torch.cat([p["weight_ih_l0"] * scale[:, None] for p in both]),
            torch.cat([(p["bias_ih_l0"] + p["bias_hh_l0"]) * scale for p in both]),
        )
        self.from_state = [affine(p["weight_hh_l0"] * scale[:, None]) for p in both]

    def __call__(self, gates: NDArray, row_of_token: NDArray, layout: WindowLayout) -> NDArray:
        """Return (tokens, width) states. `gates` holds `from_word`'s output for each word."""
        states = np.empty((len(row_of_token), self.width), np.float32)
        windows = (-layout.length).argsort()
        for leftward, step in zip((False, True), self.from_state, strict=True):
            kernels.lstm.run(
                gates, row_of_token, step.panels, step.bias, windows, *layout, leftward, states
            )
        return states
