"""Document memory (DocL-NER, Gui et al. 2020): a token consults other mentions of its word."""

import torch
from torch import Tensor, nn

from .ragged import take
from .sampling import Dropout


def other_mentions(word: Tensor, asking: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    """The first `limit` other tokens that share each asking token's `word` number.

    Returns their indices and a mask that is True where there is one, both (asking, limit).
    """
    by_word = word.argsort(stable=True)
    counts = torch.bincount(word)
    first, count = (counts.cumsum(0) - counts)[word[asking], None], counts[word[asking], None]
    rank = torch.arange(limit).expand(len(asking), -1)
    # Mentions are in text order, so from the asking token on, every rank moves up by one.
    rank = rank + (by_word[first + torch.minimum(rank, count - 1)] >= asking[:, None])
    return by_word[first + torch.minimum(rank, count - 1)], rank < count


class DocumentMemory(nn.Module):
    def __init__(self, width: int, state_width: int, n_labels: int, size: int) -> None:
        super().__init__()
        self.size = size
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(state_width + n_labels, width)
        self.value = nn.Linear(n_labels, width)
        nn.init.uniform_(self.value.weight, -1, 1)
        # An empty slot that every token can attend to. It is the only slot for a word with no other
        # mention, and it lets any token ignore its mentions.
        self.nothing = nn.Parameter(torch.randn(1, 2 * width) * 0.1)
        self.dropout = Dropout(0.1)
        self.fuse = nn.Linear(2 * width, width)

    def forward(
        self, x: Tensor, states: Tensor, probs: Tensor, word: Tensor, asking: Tensor
    ) -> Tensor:
        """What the other mentions' contexts and draft labels add to `x`, (asking, width)."""
        mentions, found = other_mentions(word, asking, self.size)
        used, slot = mentions[found].unique(return_inverse=True)
        labels = take(probs, used)
        keys = self.key(torch.cat([take(states, used), labels], dim=1))
        slots = torch.cat([self.nothing, torch.cat([keys, self.value(labels)], dim=1)])
        index = nn.functional.pad(
            torch.zeros_like(mentions).masked_scatter(found, slot + 1), (1, 0)
        )
        absent = nn.functional.pad(~found, (1, 0)).to(x.device)
        offered, width = take(slots, index), x.shape[1]
        scores = (offered[:, :, :width] * self.query(x)[:, None]).sum(dim=2) * width**-0.5
        weights = scores.masked_fill(absent, torch.finfo(scores.dtype).min).softmax(dim=1)
        return self.fuse((self.dropout(weights)[:, :, None] * offered).sum(dim=1))
