"""What a component predicts for a run of non-empty Docs, before calibration."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Doc

from ...stats import biluo
from ...stats.entropy import Measures
from .tokens import Tokens


class TextScores(NamedTuple):
    docs: list[Doc]
    measures: Measures
    features: NDArray


def at_tags(values: NDArray, tags: NDArray) -> NDArray:
    """Each token's value for its own tag, or for the first where it has none."""
    return values[np.arange(len(tags)), np.maximum(tags, 0)]


@dataclass
class TokenScores:
    """Flat over the Docs' tokens."""

    tokens: Tokens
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
    def chosen(self) -> NDArray:
        return at_tags(self.probs, self.tags)

    @cached_property
    def confidence(self) -> NDArray:
        """Each tag's probability. A step inside an entity is only as sure as the steps before."""
        chosen = self.chosen
        if self.transitions is None:
            return chosen
        continues = (self.tags > 0) & np.isin((self.tags - 1) % 4, (biluo.INSIDE, biluo.LAST))
        first = np.maximum.accumulate(np.where(continues, 0, np.arange(len(chosen))))
        log_total = np.append(0, np.log(np.maximum(chosen, 1e-30), dtype=float).cumsum())
        return np.exp(log_total[1:] - log_total[first])

    def gated(self, threshold: float) -> "TokenScores":
        """As if predicted with a higher threshold. Its tags are still to be decoded."""
        kept = self.draft.entropy[self.refined_tokens] > threshold
        return replace(self, refined_tokens=self.refined_tokens[kept], refined=self.refined[kept])
