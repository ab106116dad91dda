"""Word vectors, computed once for each distinct word of a batch."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .ragged import take
from .sampling import Dropout, drop

_CHARACTER_ROWS, _SHAPE_ROWS, _SHAPE_WIDTH = 1021, 509, 32


class CharacterEncoder(nn.Module):
    """(words, characters) code points -> (words, width), with the maximum over positions."""

    width: int

    def __init__(self, embedding_width: int, dropout: float) -> None:
        super().__init__()
        self.table = nn.Embedding(_CHARACTER_ROWS, embedding_width)
        bound = (3 / embedding_width) ** 0.5
        nn.init.uniform_(self.table.weight, -bound, bound)
        self.dropout = Dropout(dropout)

    def convolve(self, x: Tensor, real: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, characters: Tensor) -> Tensor:
        real = (characters > 0)[:, :, None]
        features = self.convolve(
            self.dropout(self.table(characters % _CHARACTER_ROWS)) * real, real
        )
        return (features - ~real * 1e4).max(dim=1).values


class _Convolution(nn.Linear):
    """Convolves (words, positions, channels). A matrix product beats `Conv1d` at these sizes."""

    def __init__(self, width_in: int, channels: int, size: int) -> None:
        super().__init__(width_in * size, channels)
        self.size = size

    def forward(self, x: Tensor) -> Tensor:
        padded = F.pad(x, (0, 0, self.size // 2, self.size // 2))
        shifted = [padded[:, i : i + x.shape[1]] for i in range(self.size)]
        return super().forward(torch.cat(shifted, dim=2))


class CharacterCNN(CharacterEncoder):
    def __init__(self, *, embedding_width: int, channels: int, dropout: float) -> None:
        super().__init__(embedding_width, dropout)
        self.convolution = _Convolution(embedding_width, channels, 3)
        self.width = channels

    def convolve(self, x: Tensor, real: Tensor) -> Tensor:
        return self.convolution(x)


class _TwoWidths(nn.Module):
    def __init__(self, width_in: int, channels: int) -> None:
        super().__init__()
        self.narrow = _Convolution(width_in, channels, 3)
        self.wide = _Convolution(width_in, channels, 5)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([self.narrow(x), self.wide(x)], dim=2).relu()


class IntNet(CharacterEncoder):
    """Densely connected character convolutions (Xin et al. 2018), at the sizes of Hire-NER."""

    def __init__(self, *, blocks: int, dropout: float) -> None:
        super().__init__(32, dropout)
        self.stem = _TwoWidths(32, 32)
        self.squeezes = nn.ModuleList(nn.Linear(64 + 32 * b, 16) for b in range(blocks))
        self.blocks = nn.ModuleList(_TwoWidths(16, 16) for _ in range(blocks))
        self.width = 64 + 32 * blocks

    def convolve(self, x: Tensor, real: Tensor) -> Tensor:
        x = self.stem(x)
        for squeeze, block in zip(self.squeezes, self.blocks, strict=True):
            x = torch.cat([block(squeeze(x).relu() * real), x], dim=2)
        return x


class SubwordBag(nn.Module):
    """Sums the embeddings of a word and its character n-grams, over the root of their count."""

    def __init__(self, rows: int, width: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(rows, width) * 0.05)

    def forward(self, subwords: Tensor) -> Tensor:
        present = (subwords > 0).float()
        weights = present * present.sum(dim=1, keepdim=True).rsqrt()
        rows = subwords % len(self.table)
        return F.embedding_bag(rows, self.table, mode="sum", per_sample_weights=weights)


class WordEmbedding(nn.Module):
    """Computes (tokens, width) vectors from words' static vectors and spelling.

    `reads` names the features of spelling that it needs. Their values are hashes or code points,
    and 0 is padding.
    """

    reads: tuple[str, ...]

    def embed(self, spelling: Mapping[str, Tensor], static: Tensor) -> Tensor:
        raise NotImplementedError

    def forget(self, x: Tensor, rate: float) -> Tensor:
        """Apply dropout to whole words, at all their mentions, to imitate unseen words.

        The drafts in training then make the same mistakes as on new text, which the refiner needs
        to learn from.
        """
        return drop(x, rate, (len(x), 1)) if self.training else x

    def forward(self, static: Tensor, word_of_token: Tensor, **spelling: Tensor) -> Tensor:
        return take(self.embed(spelling, static), word_of_token)


class SubwordEmbedding(WordEmbedding):
    """Embeds a word from its lower-case subwords and its static vector."""

    reads = ("subwords",)

    def __init__(self, *, width: int, rows: int, word_dropout: float, static_width: int) -> None:
        super().__init__()
        self.subwords = SubwordBag(rows, width)
        self.static = nn.Linear(static_width, width, bias=False) if static_width else None
        self.word_dropout = word_dropout

    def embed(self, spelling: Mapping[str, Tensor], static: Tensor) -> Tensor:
        x = self.forget(self.subwords(spelling["subwords"]), self.word_dropout)
        if self.static is not None:
            x = x + self.forget(self.static(F.normalize(static)), self.word_dropout)
        return x


class TokenEmbedding(WordEmbedding):
    """What a word means and how it is written: subwords, characters, shape and static vector."""

    reads = ("subwords", "characters", "shape")

    def __init__(
        self,
        *,
        width: int,
        rows: int,
        subword_width: int,
        characters: Callable[[], CharacterEncoder],
        word_dropout: float,
        vector_dropout: float,
        dropout: float,
        static_width: int,
    ) -> None:
        super().__init__()
        self.subwords = SubwordBag(rows, subword_width)
        self.characters = characters()
        self.shapes = nn.Embedding(_SHAPE_ROWS, _SHAPE_WIDTH)
        nn.init.normal_(self.shapes.weight, std=0.2)
        self.dropout = Dropout(dropout)
        self.mix = nn.Linear(
            subword_width + self.characters.width + _SHAPE_WIDTH + static_width, width
        )
        self.norm = nn.LayerNorm(width)
        self.word_dropout, self.vector_dropout = word_dropout, vector_dropout

    @staticmethod
    def static_length(width: int) -> float:
        """Return the length to scale static vectors to, so that they match the learned parts."""
        return 0.4 * width**0.5

    def embed(self, spelling: Mapping[str, Tensor], static: Tensor) -> Tensor:
        static = F.normalize(static) * self.static_length(static.shape[1])
        parts = [
            self.forget(self.subwords(spelling["subwords"]), self.word_dropout),
            self.characters(spelling["characters"]),
            self.shapes(spelling["shape"] % _SHAPE_ROWS),
            self.forget(static, self.vector_dropout),
        ]
        return self.norm(self.mix(self.dropout(torch.cat(parts, dim=1))))


class SideBySide(WordEmbedding):
    """An embedding for each member of a model. They share only the features of the words."""

    def __init__(self, parts: Sequence[WordEmbedding]) -> None:
        super().__init__()
        self.parts: Any = nn.ModuleList(parts)
        self.reads = parts[0].reads

    def embed(self, spelling: Mapping[str, Tensor], static: Tensor) -> Tensor:
        return torch.cat([part.embed(spelling, static) for part in self.parts], dim=1)


class VocabularyEmbedding(WordEmbedding):
    """One row for each known word and one for all others, as in the papers.

    With static vectors a row is a correction to the word's vector: the table is fine-tuned, and a
    word that training never saw still has its own vector. In training, `word_dropout` of the words
    lose their rows, and `vector_dropout` of them lose their vectors, as if they were new.
    """

    reads = ("form", "characters")
    forms: Tensor

    def __init__(
        self,
        *,
        width: int,
        characters: Callable[[], CharacterEncoder] | None,
        n_words: int,
        static_width: int,
        word_dropout: float = 0.0,
        vector_dropout: float = 0.0,
        vector_length: float | None = None,
    ) -> None:
        super().__init__()
        self.word_dropout, self.vector_dropout = word_dropout, vector_dropout
        self.vector_length = vector_length
        self.register_buffer("forms", torch.zeros(n_words, dtype=torch.long))  # sorted hashes
        self.table = nn.Embedding(n_words + 1, static_width or width)
        nn.init.normal_(self.table.weight, std=0.0 if static_width else 0.1)
        self.characters = characters() if characters else None
        self.width = (static_width or width) + (self.characters.width if self.characters else 0)

    def embed(self, spelling: Mapping[str, Tensor], static: Tensor) -> Tensor:
        form = spelling["form"]
        row = torch.searchsorted(self.forms, form).clamp(max=len(self.forms) - 1)
        is_known = self.forms[row] == form
        if self.training and self.word_dropout:
            is_known &= torch.rand(len(form), device=form.device) >= self.word_dropout
        x = self.table(torch.where(is_known, row, len(self.forms)))
        if static.shape[1]:
            static = F.layer_norm(static, static.shape[1:])
            if self.vector_length is not None:
                static = F.normalize(static) * self.vector_length
            x = x + self.forget(static, self.vector_dropout)
        if self.characters is not None:
            x = torch.cat([x, self.characters(spelling["characters"])], dim=1)
        return x
