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
_TOKENS_A_CALL = 16384  # enough to amortise a call
_SCORES_A_CALL = 2**19


def by_token_count(docs: Iterable[Doc], n_labels: int = 1) -> Iterator[list[Doc]]:
    """Yield the Docs that are not empty, in order, in batches of bounded size with one vocab."""
    limit = min(_TOKENS_A_CALL, _SCORES_A_CALL // n_labels)
    for _, same_vocab in groupby(filter(len, docs), key=attrgetter("vocab")):
        yield from batched(same_vocab, len, limit)


def column(docs: list[Doc], attribute: int | list[int]) -> NDArray:
    return np.concatenate([doc.to_array(attribute) for doc in docs])  # type: ignore[arg-type]


class Tokens:
    """Flat over the Docs, as they were when this was made."""

    def __init__(self, docs: list[Doc]) -> None:
        self.docs = docs
        self._lengths = list(map(len, docs))
        self.bounds = np.array([0, *accumulate(self._lengths)])
        table = np.ascontiguousarray(column(docs, _ATTRIBUTES).T)
        self.orth, self._lower = table[:2]
        self.start_char, length, space, sent_start, self.ent_iob = table[2:].view(np.int64)
        self.end_char, self.is_space = self.start_char + length, space > 0
        self.breaks = sent_start == 1  # where a Doc or a known sentence begins
        self.breaks[self.bounds[self.bounds < len(self.breaks)]] = True

    @cached_property
    def doc(self) -> NDArray:
        """The number of each token's Doc."""
        return np.arange(len(self.docs)).repeat(self._lengths)

    @cached_property
    def word(self) -> NDArray:
        """The first token of the same Doc that has the same word, whatever its case."""
        return kernels.hashing.first_mentions(self._lower, self.bounds)

    def characters(self, spans: biluo.Entities) -> tuple[NDArray, NDArray]:
        return self.start_char[spans.start], self.end_char[spans.end - 1]

    def ranges(self) -> Iterator[tuple[Doc, int, int]]:
        """Each Doc, with where its tokens start and end."""
        bounds = self.bounds.tolist()
        return zip(self.docs, bounds, bounds[1:], strict=False)
