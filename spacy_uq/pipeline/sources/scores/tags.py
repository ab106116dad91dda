"""A sequence model's scores: for each token, a distribution over tags."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Doc

from ....core.predictions import Detail, Predictions, TagPredictions
from ....stats import biluo
from ....stats.entropy import Measures, measure
from ....stats.selection import closeness
from ..tokens import Tokens
from .texts import word_features

MISSING = -1  # This stands in place of a tag's number where a token has no tag.
Kind = TypeVar("Kind", bound="TokenScores")


def at_tags(values: NDArray, tags: NDArray) -> NDArray:
    """Pick each token's value for its own tag. A token with no tag gets the first tag's value."""
    return values[np.arange(len(tags)), np.maximum(tags, 0)]


@dataclass
class TokenScores:
    """A tagger's scores, flat over the tokens of a batch. `EntityScores` builds on this."""

    tokens: Tokens
    labels: tuple[str, ...]
    draft: Measures
    refined_tokens: NDArray
    refined: NDArray
    # The predicted tags. They are MISSING where another component has annotated a token.
    tags: NDArray
    # This is set if a tag's probability depends on the open entity. See `biluo.likely_spans`.
    transitions: tuple[NDArray, biluo.Continuation] | None = None
    # The model's vector for each token, (tokens, width), if it exposes them.
    states: NDArray | None = None

    @classmethod
    def unrefined(cls: type[Kind], tokens: Tokens, labels: tuple[str, ...], probs: NDArray) -> Kind:
        """Make scores for a model with no refiner or samples. The caller decodes the tags."""
        none = np.zeros(0, int)
        return cls(tokens, labels, measure(probs[:, None]), none, probs[:0], none)

    @property
    def docs(self) -> list[Doc]:
        return self.tokens.docs

    @property
    def tag_names(self) -> Sequence[str]:
        return self.labels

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
        """Each tag's probability. For stock `ner`, the entity's earlier steps multiply it."""
        chosen = self.chosen
        if self.transitions is None:
            return chosen
        continues = (self.tags > 0) & np.isin((self.tags - 1) % 4, (biluo.INSIDE, biluo.LAST))
        first = np.maximum.accumulate(np.where(continues, 0, np.arange(len(chosen))))
        log_total = np.append(0, np.log(np.maximum(chosen, 1e-30), dtype=float).cumsum())
        return np.exp(log_total[1:] - log_total[first])

    def gated(self: Kind, threshold: float) -> Kind:
        """Make the scores that a higher threshold would give. The caller decodes the tags."""
        kept = self.draft.entropy[self.refined_tokens] > threshold
        return replace(self, refined_tokens=self.refined_tokens[kept], refined=self.refined[kept])

    def margin(self, at: NDArray) -> NDArray:
        """For the tokens at these positions, give the tag's lead over the next likeliest tag."""
        rivals = self.probs[at]
        rivals[np.arange(len(at)), self.tags[at]] = 0
        return self.chosen[at] - rivals.max(axis=1)

    def _tag_signals(self, at: NDArray) -> dict[str, NDArray]:
        return {"margin": self.margin(at), "entropy": self.draft.entropy[at]}

    def tag_predictions(self, detail: Detail) -> TagPredictions:
        """Make a prediction for each token whose tag is not MISSING."""
        at, tokens = (self.tags != MISSING).nonzero()[0], self.tokens
        # Use 32 bits, since evidence may hold millions of tokens.
        doc, label, start, end = (
            column[at].astype(np.int32)
            for column in (tokens.doc, self.tags, tokens.start_char, tokens.end_char)
        )
        return TagPredictions(
            doc=doc,
            labels=tuple(self.tag_names),
            label=label,
            confidence=self.confidence[at],
            signals=self._tag_signals(at) if detail.signals else {},
            probs=self.probs[at] if detail.tag_probs else None,
            start=start,
            end=end,
        )

    def predictions(self, detail: Detail) -> Predictions:
        return self.tag_predictions(detail)

    def _sum_by_doc(self, values: NDArray) -> NDArray:
        return np.add.reduceat(values.astype(float), self.tokens.bounds[:-1])

    def profile(self) -> dict[str, NDArray]:
        """Average each statistic over its Doc, since the tokens of one Doc are not independent."""
        length, entropy = np.diff(self.tokens.bounds), self.draft.entropy.astype(float)
        by_token = {
            "entropy": entropy,
            # The logarithm shows changes among the easy tokens.
            "log_entropy": np.log(entropy + 1e-6),
            # This is the probability of any tag but the first. For entities, the first is
            # "outside".
            "tags": 1 - self.probs[:, 0].astype(float),
        }
        return {"length": length} | {x: self._sum_by_doc(v) / length for x, v in by_token.items()}

    def doubt_by_doc(self, by_token: NDArray) -> NDArray:
        # A long text has more doubtful tokens but takes longer to label. Dividing by the root of
        # its length is a compromise between the sum and the mean.
        return self._sum_by_doc(by_token) / np.sqrt(np.diff(self.tokens.bounds))

    def doubt_and_features(self) -> tuple[NDArray, NDArray]:
        return self.doubt_by_doc(closeness(self.probs, exclusive=True)), word_features(self.docs)
