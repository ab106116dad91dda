"""From the vectors of a text's tokens to one vector for the text."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .ragged import Ragged, run_lstm, take
from .sampling import SampledDropout


class TextEncoder(nn.Module):
    """`forward(x, texts, draw)`: (tokens, width_in) -> (texts, width).

    `draw` numbers a Monte Carlo pass. It is None in training and in a pass without dropout.
    """

    width: int

    def __init__(self, width_in: int, dropout: float) -> None:
        super().__init__()
        self.input_dropout = SampledDropout(width_in, dropout)

    def encode(self, x: Tensor, texts: Ragged, draw: int | None) -> Tensor:
        raise NotImplementedError

    def forward(self, x: Tensor, texts: Ragged, draw: int | None = None) -> Tensor:
        position = None if draw is None else texts.position.to(x.device)
        return self.encode(self.input_dropout(x, draw, position), texts, draw)


def _mean(x: Tensor, owner: Tensor, count: Tensor) -> Tensor:
    total = x.new_zeros(len(count), x.shape[1]).index_add(0, owner.to(x.device), x)
    return total / count.to(x.device)[:, None]


class MeanEncoder(TextEncoder):
    """Averages token vectors that already encode their context, such as a transformer's."""

    def __init__(self, width_in: int, dropout: float) -> None:
        super().__init__(width_in, dropout)
        self.width = width_in

    def encode(self, x: Tensor, texts: Ragged, draw: int | None) -> Tensor:
        return F.layer_norm(_mean(x, texts.sequence, texts.length), (self.width,))


class CNNEncoder(TextEncoder):
    """Convolutions over the flat array of tokens, which needs no padding, then their maxima."""

    def __init__(
        self, width_in: int, dropout: float, *, sizes: Sequence[int], channels: int, with_mean: bool
    ) -> None:
        super().__init__(width_in, dropout)
        self.convolutions = nn.ModuleList(nn.Linear(width_in * size, channels) for size in sizes)
        self.offsets = [range(-(size // 2), size - size // 2) for size in sizes]
        self.with_mean = with_mean
        self.width = channels * len(sizes) + width_in * with_mean

    def encode(self, x: Tensor, texts: Ragged, draw: int | None) -> Tensor:
        gap = max(len(offsets) for offsets in self.offsets) // 2
        owner = texts.sequence.to(x.device)
        # Rows of zeros between the texts keep each from seeing its neighbour.
        rows = torch.arange(len(x), device=x.device) + gap * (owner + 1)
        spaced = x.new_zeros(len(x) + gap * (len(texts) + 1), x.shape[1]).index_copy(0, rows, x)
        pooled = []
        for convolution, offsets in zip(self.convolutions, self.offsets, strict=True):
            around = rows[:, None] + torch.arange(offsets.start, offsets.stop, device=x.device)
            y = convolution(take(spaced, around).flatten(1))
            floor = y.new_zeros(len(texts), y.shape[1])  # a maximum with zero is the ReLU
            pooled.append(floor.scatter_reduce(0, owner[:, None].expand_as(y), y, "amax"))
        if self.with_mean:
            pooled.append(_mean(x, owner, texts.length))
        return torch.cat(pooled, dim=1)


class LSTMEncoder(TextEncoder):
    """The final states of both directions. Two one-way LSTMs take torch's fused path."""

    def __init__(self, width_in: int, dropout: float, *, hidden_width: int) -> None:
        super().__init__(width_in, dropout)
        self.rightward = nn.LSTM(width_in, hidden_width, batch_first=True)
        self.leftward = nn.LSTM(width_in, hidden_width, batch_first=True)
        for lstm in (self.rightward, self.leftward):
            # An open forget gate lets the final state remember the start of the text.
            nn.init.constant_(lstm.get_parameter("bias_hh_l0")[hidden_width : 2 * hidden_width], 3)
        self.width = 2 * hidden_width

    def encode(self, x: Tensor, texts: Ragged, draw: int | None) -> Tensor:
        finals = []
        for block in texts.blocks:
            count, steps = block.real.shape
            last = torch.arange(count) * steps + block.real.sum(dim=1) - 1
            passes = (
                run_lstm(self.rightward, x, block.rows),
                run_lstm(self.leftward, x, block.reverse),
            )
            finals.append(torch.cat([take(h.flatten(0, 1), last) for h in passes], dim=1))
        return texts.restore_order(torch.cat(finals))


def sinusoids(position: Tensor, width: int) -> Tensor:
    """(positions,) -> (positions, width): sines, then cosines, of wavelengths 2π to 10000·2π."""
    angle = position[:, None] * torch.logspace(0, -4, width // 2, device=position.device)
    return torch.cat([angle.sin(), angle.cos()], dim=1)


class TransformerEncoder(TextEncoder):
    """One post-norm layer over begin, text and end, read at the begin token.

    No other position's output is used, so only that one query is computed: the result is the
    full layer's, in time linear in the length.
    """

    scoring_settings = ("heads",)

    def __init__(self, width_in: int, dropout: float, *, heads: int, inner_width: int) -> None:
        super().__init__(width_in, dropout)
        if width_in % heads or width_in % 2:
            raise ValueError(f"Token width {width_in} must be even and divisible by heads={heads}.")
        self.width, self.heads = width_in, heads
        self.begin_and_end = nn.Parameter(torch.randn(2, width_in) * 0.1)
        self.query = nn.Linear(width_in, width_in)
        self.key_value = nn.Linear(width_in, 2 * width_in)
        self.merge = nn.Linear(width_in, width_in)
        self.expand = nn.Linear(width_in, inner_width)
        self.contract = nn.Linear(inner_width, width_in)
        self.norms = nn.ModuleList(nn.LayerNorm(width_in) for _ in range(2))
        self.dropouts = nn.ModuleList(
            SampledDropout(width, dropout) for width in (width_in, width_in, inner_width)
        )

    def encode(self, x: Tensor, texts: Ragged, draw: int | None) -> Tensor:
        marked = Ragged(texts.length + 2)
        source = marked.position + (texts.start + 1)[marked.sequence]
        source[marked.first_row] = 0
        source[marked.first_row + marked.length - 1] = 1
        x = take(torch.cat([self.begin_and_end, x]), source) * self.width**0.5
        positions = sinusoids(torch.arange(int(marked.length.max()), device=x.device), self.width)
        x = x + take(positions, marked.position)
        begin = x[:1]
        query = self.query(begin).view(1, self.heads, 1, -1)
        key_value = self.key_value(x).view(len(x), 2, self.heads, -1)
        read = []
        for block in marked.blocks:
            key, value = take(key_value, block.rows).permute(2, 0, 3, 1, 4)
            real = block.real.to(x.device)[:, None, None]
            queries = query.expand(len(key), -1, -1, -1)
            read.append(F.scaled_dot_product_attention(queries, key, value, real).flatten(1))
        attended = marked.restore_order(torch.cat(read))
        y = self.norms[0](begin + self.merge(self.dropouts[0](attended, draw)))
        inner = self.expand(self.dropouts[1](y, draw)).relu()
        return self.norms[1](y + self.contract(self.dropouts[2](inner, draw)))
