"""True spans as the words that must be hidden, and what hiding some words achieves."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...core.evidence import Annotated, SpanEvidence
from ...core.judge import overlapped
from ...core.word_table import WordTable


@dataclass(frozen=True)
class Mentions:
    """The true spans of some labels. One is hidden when all of its letters and digits are."""

    evidence: SpanEvidence
    rows: NDArray  # their places among the evidence's truths
    mention: NDArray  # `mention` and `word` pair each mention with each word that it touches.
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
    def words(self) -> WordTable:
        assert self.evidence.predictions.words is not None
        return self.evidence.predictions.words

    @property
    def spelling(self) -> NDArray:
        """For each mention, a number that is the same wherever the same words are mentioned."""
        sums = np.zeros(len(self.rows), np.uint64)
        np.add.at(sums, self.mention, self.words.word_hash[self.word].astype(np.uint64))
        return sums

    @property
    def doc(self) -> NDArray:
        return self.evidence.truths.doc[self.rows]

    @property
    def inside(self) -> NDArray:
        """For each token: whether it is a word of a mention."""
        return np.bincount(self.word, minlength=len(self.judged)) > 0

    @property
    def innocent(self) -> NDArray:
        return self.judged & ~self.inside

    def lowest(self, by_token: NDArray) -> NDArray:
        """The lowest value among each mention's words, or infinity if it has no word."""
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


def in_lower_case(evidence: SpanEvidence) -> SpanEvidence | None:
    """The evidence with the words of its texts' lower-case copies, if those were read."""
    words, marks = evidence.predictions.words, evidence.annotated
    assert words is not None and marks is not None
    if (copy := words.lower_case) is None:
        return None
    first, last = overlapped(copy, words)
    judged = marks.judged[np.minimum(first, last)] & marks.judged[last]
    predictions = replace(evidence.predictions, words=copy)
    annotated = Annotated(doc=copy.doc, judged=judged)
    return replace(evidence, predictions=predictions, annotated=annotated)


def _mean(values: NDArray, weight: NDArray) -> float | None:
    return float(np.average(values, weights=weight)) if len(values) else None
