"""The first stage's encoders: a state for each token from its window."""

import torch
from torch import Tensor, nn

from .attention import RelativeLayer, self_attend
from .ragged import Ragged, Windows, join_blocks, run_lstm, take
from .sampling import SampledDropout, drop


class TokenEncoder(nn.Module):
    """`forward(x, windows, n_samples)`: (tokens, width_in) -> (tokens, passes, width).

    There is one pass, unless the encoder itself is sampled.
    """

    width: int


class Unchanged(TokenEncoder):
    """Passes on token vectors that already encode their context, such as a transformer's."""

    def __init__(self, width_in: int) -> None:
        super().__init__()
        self.width = width_in

    def forward(self, x: Tensor, windows: Windows, n_samples: int) -> Tensor:
        return x[:, None]


class BiLSTM(TokenEncoder):
    """Two one-way LSTMs over padded blocks, which unlike packed ones take torch's fused path."""

    def __init__(self, width_in: int, *, hidden_width: int) -> None:
        super().__init__()
        self.rightward = nn.LSTM(width_in, hidden_width, batch_first=True)
        self.leftward = nn.LSTM(width_in, hidden_width, batch_first=True)
        self.width = 2 * hidden_width

    def forward(self, x: Tensor, windows: Windows, n_samples: int) -> Tensor:
        right = [run_lstm(self.rightward, x, block.rows) for block in windows.blocks]
        left = [run_lstm(self.leftward, x, block.reverse) for block in windows.blocks]
        both = join_blocks(right, windows.cells), join_blocks(left, windows.reverse_cells)
        return torch.cat(both, dim=1)[:, None]


class VariationalLSTM(nn.Module):
    """Input and recurrent masks that stay fixed over time (Gal and Ghahramani 2016)."""

    def __init__(self, width_in: int, width: int, rate: float) -> None:
        super().__init__()
        self.from_input = nn.Linear(width_in, 4 * width)
        self.from_state = nn.Linear(width, 4 * width, bias=False)
        self.input_dropout = SampledDropout(width_in, rate)
        self.state_dropout = SampledDropout(width, rate)

    def _masks(self, dropout: SampledDropout, x: Tensor, n_samples: int) -> Tensor:
        """(sequences, passes, width)."""
        ones = x.new_ones(len(x), 1, dropout.bank.shape[1])
        if self.training:
            return drop(ones, dropout.rate)
        return ones * dropout.masks(slice(n_samples)) if n_samples else ones

    def forward(self, x: Tensor, n_samples: int) -> Tensor:
        """(sequences, steps, width_in) -> (sequences, steps, passes, width)."""
        inputs = self.from_input(
            x[:, :, None] * self._masks(self.input_dropout, x, n_samples)[:, None]
        )
        state_mask = self._masks(self.state_dropout, x, n_samples)
        state = cell = torch.zeros_like(state_mask)
        states = []
        for step in inputs.unbind(dim=1):
            gates = step + self.from_state(state * state_mask)
            input_gate, forget_gate, candidate, output_gate = gates.chunk(4, 2)
            cell = forget_gate.sigmoid() * cell + input_gate.sigmoid() * candidate.tanh()
            state = output_gate.sigmoid() * cell.tanh()
            states.append(state)
        return torch.stack(states, dim=1)


class VariationalBiLSTM(TokenEncoder):
    scoring_settings = ("dropout",)

    def __init__(self, width_in: int, *, hidden_width: int, dropout: float) -> None:
        super().__init__()
        self.rightward = VariationalLSTM(width_in, hidden_width, dropout)
        self.leftward = VariationalLSTM(width_in, hidden_width, dropout)
        self.width = 2 * hidden_width

    def forward(self, x: Tensor, windows: Windows, n_samples: int) -> Tensor:
        right = [self.rightward(take(x, block.rows), n_samples) for block in windows.blocks]
        left = [self.leftward(take(x, block.reverse), n_samples) for block in windows.blocks]
        both = join_blocks(right, windows.cells), join_blocks(left, windows.reverse_cells)
        return torch.cat(both, dim=2)


class RelativeTransformer(TokenEncoder):
    def __init__(
        self,
        width_in: int,
        *,
        width: int,
        heads: int,
        depth: int,
        dropout: float,
        attention_dropout: float,
    ) -> None:
        super().__init__()
        self.width = width
        self.project = nn.Linear(width_in, width)
        self.layers = nn.ModuleList(
            RelativeLayer(width, heads, dropout, attention_dropout) for _ in range(depth)
        )

    def forward(self, x: Tensor, windows: Windows, n_samples: int) -> Tensor:
        rows = take(self.project(x), windows.start[windows.sequence] + windows.position)
        rows = self_attend(self.layers, rows, Ragged(windows.length))
        return take(rows, windows.first_row[windows.owner] + windows.step)[:, None]
