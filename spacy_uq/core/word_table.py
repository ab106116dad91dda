"""The tables that redaction works on: where each token is, and what is known of it.

They hold no text. They are defined here, and not in `redaction/`, because predictions and evidence
carry them.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .rows import Rows
from .spans import Spans

MAX_TOKENS = 1_000_000  # A token of evidence takes a kilobyte, and so does its lower-case copy.


class PipelineSurroundings(NamedTuple):
    """The parts of a pipeline that the table depends on, beyond the source's fingerprint."""

    patterns: tuple[frozenset[int], ...]  # for each ruler, a hash of each of its patterns
    vectors: int  # a checksum of the static vectors
    dictionary: int = 0  # the number of entries in the lemmatizer's dictionary


@dataclass(frozen=True, kw_only=True, eq=False)
class WordTable(Rows):
    """A row for each token, in order."""

    start: NDArray
    end: NDArray
    is_word: NDArray  # it has a letter or a digit
    first_use: NDArray  # how many rows back the Doc first has this token, in any case
    is_common: NDArray  # a stop word
    is_lower: NDArray
    hyphenated: NDArray  # with the word before
    in_phrase: NDArray  # only a space, or only punctuation, stands between it and the word before
    in_capitals: NDArray  # it continues a run of capitalised words
    looks_like_name: NDArray  # its spelling marks it as a person's name, whatever its score
    word_hash: NDArray  # the same for the same word in any Doc, whatever its case
    caseless: NDArray  # its Doc has no capitalised word, and was read in lower case

    # Each of these has the shape (tokens, width). New labels add columns at the end of `by_label`.
    by_label: NDArray  # what the model says of the token, LABEL_WIDTH values for each label
    traits: NDArray  # its shape and the like
    lexical: NDArray  # what a dictionary and lists of names say of it, whatever its case
    vectors: NDArray  # the model's state and the static vector, where there are any
    state_width: int  # how many of `vectors`' columns are the model's state
    surroundings: PipelineSurroundings

    # Each of these is in order of Doc and start, and its spans may overlap.
    entities: Spans  # what the model found, under its own labels
    rules: Spans  # what the rulers found
    patterns: Spans = field(default_factory=lambda: Spans.of([]))  # e-mail addresses and the like
    lower_case: "WordTable | None" = None  # the same texts in lower case, with the same offsets

    @property
    def static_vectors(self) -> NDArray:
        return self.vectors[:, self.state_width :]

    @cached_property
    def by_rule(self) -> NDArray:
        return self._within(self.rules)

    @cached_property
    def by_pattern(self) -> NDArray:
        return self._within(self.patterns)

    def _within(self, spans: Spans) -> NDArray:
        """For each token: whether one of `spans` covers all of it."""
        if not len(spans):
            return np.zeros(len(self), bool)
        own, theirs = (table.doc.astype(np.int64) << 32 for table in (self, spans))
        reach = np.append(-1, np.maximum.accumulate(theirs + spans.end))
        begun = np.searchsorted(theirs + spans.start, own + self.start, side="right")
        return reach[begun] >= own + self.end

    @property
    def same_word(self) -> NDArray:
        """The row of each token's first use in its Doc."""
        return np.arange(len(self)) - self.first_use


LABEL_WIDTH = 5  # the first is the chance that the token is in an entity of that label
SHAPE_WIDTH = 15  # the first traits: the token's capitals, digits and punctuation
ANY_LABEL_WIDTH = 2  # the last traits: the chance that it is in any entity, and its logarithm


@dataclass(frozen=True, kw_only=True, eq=False)
class HiddenWords(Rows):
    """The decision on each token of a `WordTable`, row for row."""

    margin: NDArray  # log-odds above the threshold: hidden from 0. Punctuation has -inf.
    confidence: NDArray  # that it is in a mention
    name: NDArray  # the label that it is likeliest to have
    is_name: NDArray  # it is hidden, and so is any other use of it in its Doc

    @property
    def hidden(self) -> NDArray:
        return self.margin >= 0


def highest_in_group(values: NDArray, group: NDArray) -> NDArray:
    """Give each row the highest value in its group. No group's number may be negative."""
    order = np.argsort(group, kind="stable")
    opens = np.diff(group[order], prepend=-1) > 0
    highest = np.empty_like(values)
    highest[order] = np.maximum.reduceat(values[order], opens.nonzero()[0])[opens.cumsum() - 1]
    return highest
