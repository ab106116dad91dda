"""From BILUO tags' probabilities to entities, the signals of each, and near misses."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ....core.predictions import Detail, SpanPredictions
from ....core.spans import Spans
from ....stats import biluo
from ....stats.calibrators import logit
from .tags import MISSING, TokenScores


class EntityScores(TokenScores):
    """An entity recogniser's scores for BILUO tags. `labels` are the entity types."""

    @property
    def tag_names(self) -> Sequence[str]:
        return biluo.tag_names(self.labels)

    @cached_property
    def entities(self) -> biluo.Entities:
        return biluo.entities(self.tags)

    @property
    def proposed(self) -> biluo.Entities:
        """The entities that redaction counts as found."""
        return self.entities

    def unchecked(self) -> Spans:
        """The stretches of text on which a model failed. Redaction hides them whole."""
        return Spans.of([])

    def predictions(self, detail: Detail) -> SpanPredictions:
        ents, inside = self.entities, (self.tags > 0).nonzero()[0]
        confidence = self._entity_confidence(inside)
        start, end = self.tokens.characters(ents)
        with_near_misses = math.isfinite(detail.near_misses_from)
        return SpanPredictions(
            doc=self.tokens.doc[ents.start],
            labels=self.labels,
            label=ents.type,
            confidence=confidence,
            signals=self._signals(inside, confidence) if detail.signals else {},
            start=start,
            end=end,
            near_misses=self._near_misses(detail.near_misses_from) if with_near_misses else None,
            set_by_others=self._set_by_others() if with_near_misses else None,
            tokens=self.tag_predictions(detail) if detail.tokens else None,
        )

    def _entity_confidence(self, inside: NDArray) -> NDArray:
        """Take each entity's lowest tag probability, or for stock `ner` its steps' product."""
        return self._lowest(self.confidence[inside])

    def _tag_signals(self, at: NDArray) -> dict[str, NDArray]:
        in_entity = self.tags[at] > 0
        return {"in_entity": in_entity, "odds_in_entity": logit(self.confidence[at]) * in_entity}

    def _lowest(self, values: NDArray) -> NDArray:
        """Take the minimum over each entity. The last axis has only the tokens inside entities."""
        lengths = self.entities.end - self.entities.start
        return np.minimum.reduceat(values, lengths.cumsum() - lengths, axis=-1)

    def _other_mentions(self, inside: NDArray) -> tuple[NDArray, NDArray]:
        """For each token inside an entity, look at the same word's other mentions in its Doc.

        Return whether there are any, and their mean probability of being of the entity's type.
        """
        word, kind = self.tokens.word, (self.tags[inside] - 1) // 4
        counts, n_types = np.bincount(word), len(self.labels)
        others = counts[word[inside]] - 1
        if not others.any():
            return others, np.ones(len(inside))
        wanted = np.zeros(len(counts), bool)
        wanted[word[inside]] = True
        mentions = wanted[word].nonzero()[0]
        by_type = np.einsum("ntp->nt", self.probs[mentions, 1:].reshape(-1, n_types, 4))
        cells = word[mentions, None] * n_types + np.arange(n_types)
        totals = np.bincount(cells.ravel(), by_type.ravel())
        own = by_type[mentions.searchsorted(inside), kind]
        support = (totals[word[inside] * n_types + kind] - own) / np.maximum(others, 1)
        return others > 0, np.where(others > 0, support, 1)

    def _weaker_neighbour(self) -> NDArray:
        """Give the lower confidence of the two tokens beside each entity.

        A doubtful neighbour suggests a wrong boundary. Neighbours in another sentence, or annotated
        by another component, count as certain.
        """
        after = np.ones(len(self.tags) + 1)
        before = after.copy()
        beside, joined = np.where(self.tags < 0, 1, self.chosen), ~self.tokens.breaks[1:]
        after[1:-1][joined], before[1:-1][joined] = beside[1:][joined], beside[:-1][joined]
        return np.minimum(before[self.entities.start], after[self.entities.end])

    def _other_entity_signals(self, odds: NDArray) -> dict[str, NDArray]:
        """Describe the other entities in each entity's Doc.

        An entity that is the only one of its type is often a mistake, and so is one among other
        doubtful entities.
        """
        doc = self.tokens.doc[self.entities.start]
        kind = doc * len(self.labels) + self.entities.type
        others = np.bincount(doc)[doc] - 1
        each = 1 / np.maximum(others, 1)
        return {
            "alone": others == 0,
            "same_type": (np.bincount(kind)[kind] - 1) * each,
            "others_odds": (np.bincount(doc, odds)[doc] - odds) * each,
        }

    def _signals(self, inside: NDArray, confidence: NDArray) -> dict[str, NDArray]:
        """Compute the calibrator's inputs. The names are saved, so none may change its meaning."""
        recurs, support = self._other_mentions(inside)
        by_token = [
            self.margin(inside),
            self.draft.probs[inside, self.tags[inside]],
            -self.draft.entropy[inside],  # Negated, so that `_lowest` takes the highest.
            -recurs.astype(float),
            support,
        ]
        margin, draft, entropy, recurs, support = self._lowest(np.array(by_token))
        odds, draft_odds = logit(confidence), logit(draft)
        return {
            "margin": margin,
            "draft_odds": draft_odds,
            "entropy": -entropy,
            "neighbours": np.log(np.maximum(self._weaker_neighbour(), 1e-3)),
            "recurs": -recurs,
            "support": support,
            "length": np.log(self.entities.end - self.entities.start),
            # Squares let the fit bend: past a point, a surer model is hardly more often right.
            "odds_squared": odds**2 / 10,
            "margin_squared": margin**2 / 10,
            "draft_odds_squared": draft_odds**2 / 10,
            **self._other_entity_signals(odds),
        }

    def _near_misses(self, floor: float) -> SpanPredictions:
        """Find unpredicted spans whose tags' probabilities multiply to at least `floor`."""

        def independent(_: NDArray, at: NDArray, kind: NDArray) -> tuple[NDArray, NDArray]:
            first = 1 + 4 * kind
            return self.probs[at, first + biluo.INSIDE], self.probs[at, first + biluo.LAST]

        opening, continuation = self.transitions or (self.probs, independent)
        spans, product = biluo.likely_spans(opening, continuation, self.tokens.breaks, floor)
        predicted = np.full((len(self.tags), 2), -1)
        predicted[self.entities.start] = np.column_stack([self.entities.end, self.entities.type])
        kept = (predicted[spans.start] != np.column_stack([spans.end, spans.type])).any(axis=1)
        kept &= ~self.tokens.is_space[spans.start] & ~self.tokens.is_space[spans.end - 1]
        start, end = self.tokens.characters(spans)
        return SpanPredictions(
            doc=self.tokens.doc[spans.start],
            labels=self.labels,
            label=spans.type,
            confidence=product,
            start=start,
            end=end,
        ).take(kept)

    def _set_by_others(self) -> Spans:
        ranges = enumerate(self.tokens.ranges()) if (self.tags == MISSING).any() else ()
        return Spans.of(
            (i, ent.start_char, ent.end_char, ent.label_)
            for i, (doc, offset, _) in ranges
            for ent in doc.ents
            if self.tags[offset + ent.start] == MISSING
        )
