"""What a component predicts for a run of non-empty Docs, before calibration."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import IDX, LENGTH, SENT_START
from spacy.tokens import Doc

from ..stats import biluo
from ..stats.entropy import Measures


class TextScores(NamedTuple):
    docs: list[Doc]
    measures: Measures
    features: NDArray


def column(docs: list[Doc], attribute: int) -> NDArray:
    return np.concatenate([doc.to_array(attribute) for doc in docs])


def at_tags(values: NDArray, tags: NDArray) -> NDArray:
    """Each token's value for its own tag, or for the first where it has none."""
    return values[np.arange(len(tags)), np.maximum(tags, 0)]


def breaks_of(docs: list[Doc]) -> NDArray:
    """True at each token that starts a Doc or a known sentence."""
    breaks = column(docs, SENT_START) == 1
    breaks[np.cumsum([0, *map(len, docs[:-1])])] = True
    return breaks


@dataclass
class TokenScores:
    """Flat over the Docs' tokens."""

    docs: list[Doc]
    breaks: NDArray
    draft: Measures
    refined_tokens: NDArray
    refined: NDArray
    tags: NDArray  # the prediction; MISSING where another component's annotation stands
    # For a model whose tags depend on the entity that is open; see `biluo.likely_spans`.
    transitions: tuple[NDArray, biluo.Continuation] | None = None

    @cached_property
    def probs(self) -> NDArray:
        probs = self.draft.probs.copy()
        probs[self.refined_tokens] = self.refined
        return probs

    @cached_property
    def confidence(self) -> NDArray:
        """Each tag's probability. A step inside an entity is only as sure as the steps before."""
        chosen = self.probs[np.arange(len(self.tags)), np.maximum(self.tags, 0)]
        if self.transitions is None:
            return chosen
        continues = (self.tags > 0) & np.isin((self.tags - 1) % 4, (biluo.INSIDE, biluo.LAST))
        first = np.maximum.accumulate(np.where(continues, 0, np.arange(len(chosen))))
        log_total = np.append(0, np.log(np.maximum(chosen, 1e-30), dtype=float).cumsum())
        return np.exp(log_total[1:] - log_total[first])

    @cached_property
    def doc_starts(self) -> NDArray:
        return np.cumsum([0, *map(len, self.docs[:-1])])

    @cached_property
    def start_chars(self) -> NDArray:
        return column(self.docs, IDX).astype(int)

    def characters(self, spans: biluo.Entities) -> tuple[NDArray, NDArray]:
        last = spans.end - 1
        lengths = column(self.docs, LENGTH)[last].astype(int)
        return self.start_chars[spans.start], self.start_chars[last] + lengths

    def doc_of(self, tokens: NDArray) -> NDArray:
        return np.searchsorted(self.doc_starts, tokens, side="right") - 1

    def gated(self, threshold: float) -> "TokenScores":
        """As if predicted with a higher threshold. Its tags are still to be decoded."""
        kept = self.draft.entropy[self.refined_tokens] > threshold
        return replace(self, refined_tokens=self.refined_tokens[kept], refined=self.refined[kept])

    def ranges(self) -> Iterator[tuple[Doc, int, int]]:
        """Each Doc, with where its tokens start and end."""
        end = 0
        for doc in self.docs:
            yield doc, end, (end := end + len(doc))
