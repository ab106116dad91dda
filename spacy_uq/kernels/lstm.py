"""A bidirectional LSTM, over windows of a flat array of tokens."""

import numpy as np
from numpy.typing import NDArray

from .compiling import inlined, kernel
from .maths import ONE, TWO, copy_to, sigmoid, tanh
from .products import multiply

_WINDOWS_A_STEP = 48  # This many windows run together, so that their gates fit in the CPU's cache.


@inlined
def _advance(gates: NDArray, inputs: NDArray, cell: NDArray, state: NDArray) -> None:
    """Take one LSTM step, and update `cell` and `state` in place."""
    width = len(cell)
    for i in range(4 * width):
        gates[i] = sigmoid(gates[i] + inputs[i])
    input_gate, forget_gate, candidate, output_gate = (
        gates,
        gates[width:],
        gates[2 * width :],
        gates[3 * width :],
    )
    for i in range(width):
        cell[i] = forget_gate[i] * cell[i] + input_gate[i] * (TWO * candidate[i] - ONE)
    for i in range(width):
        state[i] = output_gate[i] * tanh(cell[i])


@kernel
def run(
    inputs: NDArray,
    row_of_token: NDArray,
    panels: NDArray,
    bias: NDArray,
    longest_first: NDArray,
    length: NDArray,
    start: NDArray,
    owner: NDArray,
    leftward: bool,
    states: NDArray,
) -> None:
    """Run the LSTM in one direction, and write that direction's half of `states`.

    Windows may overlap, so a token takes its state from the window that `owner` names.

    `inputs` has a row for each distinct word, with its contribution to the rightward gates and then
    to the leftward ones. `panels` and `bias` are the packed recurrent weights. The caller doubles
    the candidate gate's weights, so that one sigmoid loop serves all four gates: tanh(x) equals
    2·sigmoid(2x) - 1.
    """
    width = states.shape[1] // 2
    for first in range(0, len(longest_first), _WINDOWS_A_STEP):
        windows = longest_first[first : first + _WINDOWS_A_STEP]
        running = len(windows)
        cell = np.zeros((running, width), np.float32)
        state = np.zeros((running, width), np.float32)
        gates = np.zeros((running, len(bias)), np.float32)
        for step in range(length[windows[0]]):
            while length[windows[running - 1]] <= step:
                running -= 1
            if step:
                multiply(state[:running], panels, bias, gates)
            for i in range(running):
                window = windows[i]
                token = start[window] + (length[window] - 1 - step if leftward else step)
                given = inputs[row_of_token[token]][leftward * 4 * width :]
                _advance(gates[i], given, cell[i], state[i])
                if owner[token] == window:
                    copy_to(states[token][leftward * width :], state[i])
