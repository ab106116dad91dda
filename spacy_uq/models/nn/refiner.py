"""The second stage: a two-stream Transformer over words and draft labels (Gui et al. 2020)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .attention import Queries, RelativeAttention, RelativeLayer, self_attend
from .memory import DocumentMemory
from .ragged import Ragged, Windows, take
from .sampling import Dropout


class Draft(NamedTuple):
    states: Tensor  # (tokens, width)
    probs: Tensor  # (tokens, labels)


class Refiner(nn.Module):
    def __init__(
        self,
        width_in: int,
        state_width: int,
        n_labels: int,
        *,
        width: int,
        heads: int,
        depth: int,
        dropout: float,
        attention_dropout: float,
        read_states: bool,
        read_labels: bool,
        memory_size: int,
        min_training_entropy: float,
        learn_rate_factor: float = 1.0,
    ) -> None:
        super().__init__()
        self.read_states = read_states
        self.min_training_entropy = min_training_entropy
        self.learn_rate_factor = learn_rate_factor
        self.words = nn.Linear(width_in + state_width * read_states, width)
        self.layers = nn.ModuleList(
            RelativeLayer(width, heads, dropout, attention_dropout) for _ in range(depth - 1)
        )
        self.last_layer = RelativeLayer(width, heads, dropout, attention_dropout)
        self.memory = (
            DocumentMemory(width, state_width, n_labels, memory_size) if memory_size else None
        )
        self.label_stream = None
        if read_labels:
            self.labels = nn.Linear(n_labels, width)
            nn.init.uniform_(self.labels.weight, -1, 1)
            self.label_stream = RelativeAttention(width, heads, attention_dropout)
        self.dropout = Dropout(dropout)
        self.output = nn.Linear(width * (1 + read_labels), n_labels)

    def forward(
        self, x: Tensor, draft: Draft, windows: Windows, word: Tensor, asking: Tensor
    ) -> Tensor:
        """Logits for the tokens `asking`, in order. Only their windows are read."""
        touched, window = windows.owner[asking].unique_consecutive(return_inverse=True)
        sequences = Ragged(windows.length[touched])
        tokens = windows.start[touched][sequences.sequence] + sequences.position
        queries = Queries(sequences, sequences.first_row[window] + windows.step[asking])

        inputs = take(x, tokens)
        if self.read_states:
            inputs = torch.cat([inputs, take(draft.states, tokens)], dim=1)
        words = self_attend(self.layers, self.words(inputs), sequences)
        asked = take(words, queries.rows)
        if self.memory is not None:
            asked = asked + self.memory(asked, draft.states, draft.probs, word, asking)
        streams = [self.last_layer(asked, words, queries)]
        if self.label_stream is not None:
            streams.append(
                self.label_stream(asked, self.labels(take(draft.probs, tokens)), queries)
            )
        return self.output(self.dropout(torch.cat(streams, dim=1)))
