"""`BiLSTM`, with both directions of every window stepping together and no padding."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import from_numpy

from ...nn.token_encoders import BiLSTM
from ..layout import Layout
from ..word_layer import WordVectors
from .layers import Affine


class FoldedBiLSTM:
    """tanh(x) is 2·sigmoid(2x) - 1, and a sigmoid costs a quarter as much.

    So the candidate's weights are doubled, and a step keeps half the cell and half the state.
    """

    def __init__(self, encoder: BiLSTM) -> None:
        self.width = encoder.width // 2
        scale = torch.tensor([1.0, 1.0, 2.0, 1.0]).repeat_interleave(self.width)
        both = [dict(lstm.named_parameters()) for lstm in (encoder.rightward, encoder.leftward)]
        self.from_input = Affine(
            torch.cat([p["weight_ih_l0"] * scale[:, None] for p in both]),
            torch.cat([(p["bias_ih_l0"] + p["bias_hh_l0"]) * scale for p in both]),
        )
        self.from_state = torch.stack([p["weight_hh_l0"].T * scale * 2 for p in both])

    def _inputs(self, words: WordVectors, rows: NDArray) -> NDArray:
        """(words, directions, gates)."""
        vectors = from_numpy(words.vectors.take(rows, 0))
        return self.from_input(vectors).numpy().reshape(len(rows), 2, -1)

    def __call__(self, words: WordVectors, layout: Layout, tokens: slice) -> NDArray:
        """(tokens, twice the width), for `tokens` that are all of some windows' own."""
        owner = layout.owner[tokens]
        first, length = (
            values[owner[0] : owner[-1] + 1] for values in (layout.start, layout.length)
        )
        last, owner = first + length - 1, owner - owner[0]
        read = words.of_token[first[0] : last.max() + 1]
        if len(first) == 1:
            states = self._one_window(self._inputs(words, read))
            return states[tokens.start - first[0] : tokens.stop - first[0]]

        # Longest first, so that the windows still running at any step are the first few.
        order = np.argsort(-length, kind="stable")
        step, rank = (np.arange(length[order[0]])[:, None] < length[order]).nonzero()
        distinct, word = np.unique(read, return_inverse=True)
        rows = word[np.array([first[order][rank] + step, last[order][rank] - step]) - first[0]]
        counts = np.bincount(step)
        halves = self._run(self._inputs(words, distinct), 2 * rows + [[0], [1]], counts.tolist())

        token, step_start = np.arange(tokens.start, tokens.stop), counts.cumsum() - counts
        cells = np.empty((len(token), 2), int)
        cells[:, 0] = step_start[token - first[owner]]
        cells[:, 1] = step_start[last[owner] - token] + len(step)
        cells += order.argsort()[owner, None]
        states = halves.reshape(-1, self.width).take(cells, axis=0).reshape(len(token), -1)
        states *= 2
        return states

    def _run(self, inputs: NDArray, rows: NDArray, counts: list[int]) -> NDArray:
        """Half of each state, as (directions, cells, width), with the cells in order of step."""
        width, end, inputs = self.width, 0, inputs.reshape(-1, 4 * self.width)
        states = np.empty((2, rows.shape[1], width), np.float32)
        cell = np.zeros((2, counts[0], width), np.float32)
        state = None
        for count in counts:
            start, end = end, end + count
            gates = inputs.take(rows[:, start:end], axis=0)
            shared = from_numpy(gates)
            if state is not None:
                shared.baddbmm_(from_numpy(state[:, :count]), self.from_state)
            shared.sigmoid_()
            admit, keep, candidate, show = gates.reshape(2, count, 4, width).transpose(2, 0, 1, 3)
            cell = cell[:, :count] * keep
            change = candidate - 0.5
            change *= admit
            cell += change
            squashed = cell * 4
            from_numpy(squashed).sigmoid_()
            squashed -= 0.5
            state = np.multiply(squashed, show, out=states[:, start:end])
        return states

    def _one_window(self, inputs: NDArray) -> NDArray:
        """For one short text the count of calls is what costs, so the buffers are made once."""
        width = self.width
        inputs[:, 1] = inputs[::-1, 1].copy()
        states = np.empty((len(inputs), 2, width), np.float32)
        gates = np.empty((2, 4 * width), np.float32)
        cell, state = np.zeros((2, 2, width), np.float32)
        by_gate = gates.reshape(2, 4, width).transpose(1, 0, 2)
        admit, keep, candidate, show = contiguous = by_gate.copy()
        shared_gates, shared_state = from_numpy(gates[:, None]), from_numpy(state[:, None])
        half = np.full_like(cell, 0.5)  # numpy takes longer over a scalar
        for step, given in enumerate(inputs):
            gates[:] = given
            if step:
                shared_gates.baddbmm_(shared_state, self.from_state)
            shared_gates.sigmoid_()
            contiguous[:] = by_gate
            candidate -= half
            candidate *= admit
            cell *= keep
            cell += candidate
            np.multiply(np.tanh(cell + cell), show, out=states[step])
            np.multiply(states[step], half, out=state)
        return np.concatenate([states[:, 0], states[::-1, 1]], axis=1)
