"""True spans as the words that must be hidden, and what hiding some words achieves."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..core.evidence import SpanEvidence
from ..core.judge import overlapped


@dataclass(frozen=True)
class Mentions:
    """The true spans of some labels. One is hidden when all of its letters and digits are."""

    evidence: SpanEvidence
    rows: NDArray  # their places among the evidence's truths
    mention: NDArray  # with `word`, a pair for each word that a mention touches
    word: NDArray
    judged: NDArray  # for each token: a word, in text that someone has annotated

    @classmethod
    def of(cls, evidence: SpanEvidence, labels: Collection[str]) -> "Mentions":
        words, marks = evidence.predictions.words, evidence.annotated
        assert words is not None and marks is not None
        rows = np.flatnonzero(np.isin(evidence.truths.name, list(labels)))
        first, last = overlapped(evidence.truths.take(rows), words)
        count = np.maximum(last + 1 - first, 0)
        mention = np.arange(len(rows)).repeat(count)
        word = first[mention] + np.arange(len(mention)) - (count.cumsum() - count)[mention]
        kept = words.is_word[word]
        return cls(evidence, rows, mention[kept], word[kept], marks.judged & words.is_word)

    @property
    def doc(self) -> NDArray:
        return self.evidence.truths.doc[self.rows]

    @property
    def inside(self) -> NDArray:
        """For each token."""
        return np.bincount(self.word, minlength=len(self.judged)) > 0

    @property
    def innocent(self) -> NDArray:
        return self.judged & ~self.inside

    def lowest(self, by_token: NDArray) -> NDArray:
        """For each mention, over its words. It is infinite for one with no letter or digit."""
        lowest = np.full(len(self.rows), np.inf)
        np.minimum.at(lowest, self.mention, by_token[self.word].astype(float))
        return lowest

    def cost(self, hidden: NDArray) -> dict[str, float | None]:
        weight, innocent = self.evidence.docs.weight, self.innocent
        assert self.evidence.annotated is not None
        leaks = np.bincount(self.doc, self.lowest(hidden) == 0, len(weight))
        return {
            "innocent_hidden": _mean(
                hidden[innocent], weight[self.evidence.annotated.doc[innocent]]
            ),
            "docs_without_leak": _mean(leaks == 0, weight),
        }


def _mean(values: NDArray, weight: NDArray) -> float | None:
    return float(np.average(values, weights=weight)) if len(values) else None
