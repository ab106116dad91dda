"""Batches of Docs, and their tokens' attributes, read from each Doc in one call."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate, groupby
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import ENT_IOB, IDX, IS_SPACE, LENGTH, LOWER, ORTH, SENT_START
from spacy.tokens import Doc

from ... import kernels
from ...core.batching import batched
from ...stats import biluo

_ATTRIBUTES = [ORTH, LOWER, IDX, LENGTH, IS_SPACE, SENT_START, ENT_IOB]
_MAX_BATCH_TOKENS = 16384  # With this many, the fixed cost of calling a model hardly counts.
_MAX_BATCH_SCORES = 2**19


def by_token_count(docs: Iterable[Doc], n_labels: int = 1) -> Iterator[list[Doc]]:
    """Yield the Docs that are not empty, in order, in batches of bounded size with one vocab."""
    limit = min(_MAX_BATCH_TOKENS, _MAX_BATCH_SCORES // n_labels)
    for _, same_vocab in groupby(filter(len, docs), key=attrgetter("vocab")):
        yield from batched(same_vocab, len, limit)


def column(docs: list[Doc], attribute: int | list[int]) -> NDArray:
    """Read an attribute of every token of the Docs into one array."""
    return np.concatenate([doc.to_array(attribute) for doc in docs])  # type: ignore[arg-type]


class Tokens:
    """The attributes of all tokens in a batch of Docs, as flat arrays. It is a snapshot."""

    def __init__(self, docs: list[Doc]) -> None:
        self.docs = docs
        self._lengths = list(map(len, docs))
        self.bounds = np.array([0, *accumulate(self._lengths)])
        table = np.ascontiguousarray(column(docs, _ATTRIBUTES).T)
        self.orth, self._lower = table[:2]
        self.start_char, length, space, sent_start, self.ent_iob = table[2:].view(np.int64)
        self.end_char, self.is_space = self.start_char + length, space > 0
        self.breaks = sent_start == 1  # True where a Doc or a known sentence begins.
        self.breaks[self.bounds[self.bounds < len(self.breaks)]] = True

    @cached_property
    def doc(self) -> NDArray:
        """The number of each token's Doc."""
        return np.arange(len(self.docs)).repeat(self._lengths)

    @cached_property
    def word(self) -> NDArray:
        """For each token, the position of the same word's first use in its Doc, ignoring case."""
        return kernels.hashing.first_mentions(self._lower, self.bounds)

    def characters(self, spans: biluo.Entities) -> tuple[NDArray, NDArray]:
        """Turn the spans' token positions into character offsets within their Docs."""
        return self.start_char[spans.start], self.end_char[spans.end - 1]

    def ranges(self) -> Iterator[tuple[Doc, int, int]]:
        """Yield each Doc, with where its tokens start and end in the flat arrays."""
        bounds = self.bounds.tolist()
        return zip(self.docs, bounds, bounds[1:], strict=False)
