"""The scores of a model that judges whole spans, which may overlap."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ....core.predictions import SpanPredictions
from ....core.spans import Spans
from ....stats import biluo
from ....stats.calibrators import logit
from ....stats.entropy import measure
from ..tokens import Tokens
from .entities import EntityScores

# This is added before taking a logarithm, so that differences between tiny scores do not count.
_LOG_OFFSET = 0.01


@dataclass(kw_only=True)
class SpanScores(EntityScores):
    """Scores for spans, with token scores derived from them.

    A token's distribution adds up the scores of the spans that contain it. Its tag comes from the
    most confident of the predicted spans.
    """

    considered: biluo.Entities  # Every span that has a score. The predicted ones come first.
    score: NDArray
    n_predicted: int
    others: Spans  # Spans with no score, which something else has added.

    @classmethod
    def of(
        cls,
        tokens: Tokens,
        labels: tuple[str, ...],
        considered: biluo.Entities,
        score: NDArray,
        n_predicted: int,
        others: Spans,
    ) -> "SpanScores":
        span, token, tag = biluo.spread(considered)
        shape = len(tokens.orth), 1 + 4 * max(len(labels), 1)
        cells = np.bincount(token * shape[1] + tag, score[span], shape[0] * shape[1])
        probs = cells.astype(np.float32).reshape(shape)
        inside = np.bincount(token, score[span], shape[0])
        probs[:, 0] = np.maximum(1 - inside, 0)
        probs /= np.maximum(inside, 1)[:, None]
        tags, shown = np.zeros(shape[0], int), np.flatnonzero(span < n_predicted)
        surest_last = shown[np.argsort(score[span[shown]], kind="stable")]
        tags[token[surest_last]] = tag[surest_last]
        stages = measure(probs[:, None]), np.zeros(0, int), probs[:0]
        spans = {"considered": considered, "score": score, "n_predicted": n_predicted}
        return cls(tokens, labels, *stages, tags, **spans, others=others)  # type: ignore[arg-type]

    @cached_property
    def entities(self) -> biluo.Entities:
        return biluo.Entities(*(column[: self.n_predicted] for column in self.considered))

    def _entity_confidence(self, inside: NDArray) -> NDArray:
        return self.score[: self.n_predicted]

    def _signals(self, inside: NDArray, confidence: NDArray) -> dict[str, NDArray]:
        """Compute the calibrator's inputs. The names are saved, so none may change its meaning."""
        ents, tokens = self.entities, self.tokens
        span, token, _ = biluo.spread(self.considered)
        n_types = len(self.labels)
        cell = token * n_types + self.considered.type[span]
        by_type = np.bincount(cell, self.score[span], len(tokens.orth) * n_types)
        by_type = by_type.reshape(len(tokens.orth), n_types)
        total, length = by_type.sum(axis=1), ents.end - ents.start
        span, token, _ = biluo.spread(ents)

        def mean(values: NDArray) -> NDArray:
            return np.bincount(span, values, len(length)) / length

        def smoothed_log(values: NDArray) -> NDArray:
            return np.log(np.maximum(values, 0) + _LOG_OFFSET)

        own_type = by_type[token, ents.type[span]]
        n_others = np.bincount(tokens.word)[tokens.word[token]] - 1
        of_word = np.zeros_like(by_type)
        np.add.at(of_word, tokens.word, by_type)
        support = (of_word[tokens.word[token], ents.type[span]] - own_type) / n_others.clip(1)
        ends = np.append(tokens.breaks, True)
        before = np.where(ends[ents.start], 0, total[ents.start - 1])
        after = np.where(ends[ents.end], 0, np.append(total, 0)[ents.end])
        return {
            "odds_squared": logit(confidence) ** 2 / 10,
            "length": np.log(length),
            "other_bounds": smoothed_log(mean(own_type) - confidence),
            "other_labels": smoothed_log(mean(total[token] - own_type)),
            "neighbours": smoothed_log(before + after),
            "recurs": mean(n_others > 0),
            "support": mean(np.where(n_others > 0, support.clip(0, 1), 1)),
        }

    def _near_misses(self, floor: float) -> SpanPredictions:
        start, end = self.tokens.characters(self.considered)
        return SpanPredictions(
            doc=self.tokens.doc[self.considered.start],
            labels=self.labels,
            label=self.considered.type,
            confidence=self.score,
            start=start,
            end=end,
        ).take((self.score >= floor) & (np.arange(len(start)) >= self.n_predicted))

    def _set_by_others(self) -> Spans:
        return self.others
