"""Tokens as redaction sees them: where each is, and what is known of it. It holds no text."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .rows import Rows
from .spans import Spans

MAX_TOKENS = 1_000_000  # in evidence, where each takes over a kilobyte


class Surroundings(NamedTuple):
    """What the table depends on beside the source, whose fingerprint covers only itself."""

    patterns: tuple[frozenset[int], ...]  # a hash of each, for each ruler
    vectors: int  # a checksum of the static vectors


@dataclass(frozen=True, kw_only=True, eq=False)
class Words(Rows):
    """A row for each token, in order."""

    start: NDArray
    end: NDArray
    is_word: NDArray  # it has a letter or a digit
    first_use: NDArray  # how many rows back the Doc first has this token, in any case
    is_common: NDArray  # a stop word
    is_lower: NDArray
    hyphenated: NDArray  # with the word before
    in_phrase: NDArray  # only a space, or only punctuation, stands between it and the word before
    by_rule: NDArray  # a ruler has found it

    # (tokens, width) each. A source may meet new labels, which add columns at the end.
    by_label: NDArray  # what the model says of the token, LABEL_WIDTH values for each label
    traits: NDArray  # its shape and the like
    vectors: NDArray  # the model's state and the static vector, where there are any
    rules: Spans  # what the rulers found
    surroundings: Surroundings

    @property
    def same_word(self) -> NDArray:
        """The row of each token's first use in its Doc."""
        return np.arange(len(self)) - self.first_use


LABEL_WIDTH = 5  # the first is the chance that the token is in an entity of that label
ANY_LABEL_WIDTH = 2  # the last traits: the chance that it is in any entity, and its logarithm


@dataclass(frozen=True, kw_only=True, eq=False)
class HiddenWords(Rows):
    """A row for each of `Words`."""

    margin: NDArray  # log-odds above the threshold: hidden from 0. Punctuation has -inf.
    confidence: NDArray  # that it is in a mention
    name: NDArray  # the label that it is likeliest to have

    @property
    def hidden(self) -> NDArray:
        return self.margin >= 0


def highest_in_group(values: NDArray, group: NDArray) -> NDArray:
    """For each row, the highest of its group's. Groups are numbered within the count of rows."""
    order = np.argsort(group, kind="stable")
    opens = np.diff(group[order], prepend=-1) > 0
    highest = np.empty_like(values)
    highest[order] = np.maximum.reduceat(values[order], opens.nonzero()[0])[opens.cumsum() - 1]
    return highest
