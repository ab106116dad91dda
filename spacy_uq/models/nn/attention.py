"""Relative-position attention (Gui et al. 2020), computed only for the queries asked for."""

import torch
from torch import Tensor, nn

from .ragged import Ragged, join_blocks, take
from .sampling import Dropout
from .text_encoders import sinusoids


class Queries:
    """The `rows` that attend, in order, among sequences that are laid end to end.

    Every sequence must have at least one of them.
    """

    def __init__(self, keys: Ragged, rows: Tensor) -> None:
        self.keys, self.rows = keys, rows
        self.layout = Ragged(torch.bincount(keys.sequence[rows]), groups=keys.groups)
        self.cells = self.layout.first_cell[self.layout.sequence] + self.layout.position
        self.longest = int(keys.length.max())
        # For each block, (sequences, queries, keys): key minus query position, counted from 0.
        self.offsets = [
            key.rows[:, None, :] - rows[query.rows][:, :, None] + self.longest - 1
            for key, query in zip(keys.blocks, self.layout.blocks, strict=True)
        ]


class RelativeAttention(nn.Module):
    """Multi-head attention that also scores the distance between query and key.

    A score has four terms: the query and a learned bias, each multiplied by the key and by the
    distance's embedding.
    """

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        if width % (2 * heads):
            raise ValueError(f"width={width} must be divisible by twice heads={heads}.")
        self.heads, self.head_width = heads, width // heads
        self.query = nn.Linear(width, width, bias=False)
        self.key_value = nn.Linear(width, 2 * width, bias=False)
        self.offset = nn.Linear(self.head_width, self.head_width, bias=False)
        self.content_bias = nn.Parameter(
            nn.init.xavier_normal_(torch.empty(heads, self.head_width))
        )
        self.offset_bias = nn.Parameter(nn.init.xavier_normal_(torch.empty(heads, self.head_width)))
        self.dropout = Dropout(dropout)

    def forward(self, asking: Tensor, source: Tensor, queries: Queries) -> Tensor:
        """(queries, width) attend to (rows, width) within their sequences."""
        device = asking.device
        all_queries = self.query(asking).unflatten(1, (self.heads, -1))
        key_value = self.key_value(source).unflatten(1, (2, self.heads, -1))
        distances = torch.arange(1 - queries.longest, queries.longest, device=device)
        by_distance = self.offset(sinusoids(distances, self.head_width))
        read = []
        blocks = zip(queries.keys.blocks, queries.layout.blocks, queries.offsets, strict=True)
        for key_block, query_block, offsets in blocks:
            query = take(all_queries, query_block.rows).transpose(1, 2)
            key, value = take(key_value, key_block.rows).permute(2, 0, 3, 1, 4)
            content = (query + self.content_bias[:, None]) @ key.transpose(2, 3)
            position = (query + self.offset_bias[:, None]) @ by_distance.T
            scores = content + position.gather(3, offsets.to(device)[:, None].expand_as(content))
            padding = ~key_block.real.to(device)[:, None, None]
            scores = (scores * self.head_width**-0.5).masked_fill(
                padding, torch.finfo(scores.dtype).min
            )
            read.append((self.dropout(scores.softmax(dim=3)) @ value).transpose(1, 2).flatten(2))
        return join_blocks(read, queries.cells)


class RelativeLayer(nn.Module):
    """Attention and a feed-forward block, each with a residual and a norm after it."""

    def __init__(self, width: int, heads: int, dropout: float, attention_dropout: float) -> None:
        super().__init__()
        self.attention = RelativeAttention(width, heads, attention_dropout)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, 2 * width),
            nn.ReLU(),
            Dropout(dropout),
            nn.Linear(2 * width, width),
            Dropout(dropout),
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))

    def forward(self, asking: Tensor, source: Tensor, queries: Queries) -> Tensor:
        x = self.norms[0](asking + self.attention(asking, source, queries))
        return self.norms[1](x + self.feed_forward(x))


def self_attend(layers: nn.ModuleList, x: Tensor, sequences: Ragged) -> Tensor:
    """Run `layers` with every row as a query."""
    if len(layers):
        everything = Queries(sequences, torch.arange(len(x)))
        for layer in layers:
            x = layer(x, x, everything)
    return x
