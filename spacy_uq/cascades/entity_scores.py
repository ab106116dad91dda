"""A cascade's scores for entities: the draft, and the strong model's in the sentences sent on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from spacy.pipeline import Sentencizer
from spacy.tokens import Doc

from ..core.evidence import Docs
from ..core.hidden_spans import UNCHECKED
from ..core.predictions import Detail, SpanPredictions
from ..core.rows import joined
from ..core.spans import Spans
from ..pipeline.sources.scores.entities import EntityScores
from ..pipeline.sources.scores.spans import SpanScores
from ..pipeline.sources.scores.tags import MISSING
from ..stats import biluo
from .blending import DRAFT_ALONE, STRONG_ALONE, ChainedSpans
from .opinions import Opinion, Place, apart, as_entities, lowest_at, opinion_of, relabelled
from .routing import ALWAYS, Comparison, Units
from .stages import Reply
from .text_scores import odds

_SENTENCIZER = Sentencizer()


def sentence_starts(docs: Sequence[Doc]) -> NDArray:
    """For each token. Where a Doc has no sentences they are guessed, and the Doc is left alone."""
    known = [doc.has_annotation("SENT_START") for doc in docs]
    guesses = iter(_SENTENCIZER.predict([d for d, x in zip(docs, known, strict=True) if not x]))
    parts = [
        doc.to_array("SENT_START") == 1 if has else np.array(next(guesses), bool)
        for doc, has in zip(docs, known, strict=True)
    ]
    for part in parts:
        part[0] = True
    return np.concatenate(parts)


def _sentences(draft: EntityScores, confidence: NDArray) -> tuple[NDArray, Units]:
    """Each token's sentence, and the sentences. One is as sure as its weakest tag or entity."""
    tokens, taken, starts = draft.tokens, draft.tags == MISSING, sentence_starts(draft.docs)
    span, token, _ = biluo.spread(draft.entities)
    starts[token[token > draft.entities.start[span]]] = False  # no entity is cut in two
    starts[taken & (tokens.ent_iob == 1)] = False
    first, sentence = np.flatnonzero(starts), starts.cumsum() - 1
    by_token = np.where(taken | tokens.is_space, 1, draft.confidence).astype(float)
    np.minimum.at(by_token, draft.entities.start, confidence)
    size, no = np.add.reduceat(~tokens.is_space, first, dtype=int), np.zeros(len(first), bool)
    sureness = np.where(size > 0, np.minimum.reduceat(by_token, first), ALWAYS)
    return sentence, Units(
        doc=tokens.doc[first], sureness=sureness, size=size, answered=no, failed=no
    )


@dataclass(frozen=True)
class EntityChain:
    """What the two models have said of some Docs. `weighted` makes scores of it."""

    draft: EntityScores
    labels: tuple[str, ...]
    may_overlap: bool
    sentence: NDArray  # of each token
    units: Units
    failures: Sequence[str | None]  # of each sentence
    first: Opinion
    second: Opinion  # it counts only in the sentences that were answered

    @classmethod
    def of(cls, draft: EntityScores, labels: tuple[str, ...], may_overlap: bool) -> "EntityChain":
        """Before anything is sent on."""
        confidence, (start, end, kind) = draft.predictions(Detail()).confidence, draft.entities
        types = list(map(labels.index, draft.labels))
        places = zip(start.tolist(), end.tolist(), (types[i] for i in kind.tolist()), strict=True)
        probs = relabelled(draft.probs, types, len(labels))
        first = Opinion(dict(zip(places, confidence.tolist(), strict=True)), probs)
        sentence, units = _sentences(draft, confidence)
        failures = [None] * len(units)
        return cls(draft, labels, may_overlap, sentence, units, failures, first, Opinion({}, probs))

    def place_of(self, unit: int) -> tuple[Doc, int, int]:
        number, tokens = self.units.doc[unit], self.draft.tokens
        start, end = self.sentence.searchsorted([unit, unit + 1]) - tokens.bounds[number]
        return tokens.docs[number], int(start), int(end)

    def told(self, replies: Mapping[int, Reply], label_map: Mapping[str, str]) -> "EntityChain":
        """`replies` are by the number of the sentence, in order."""
        failures, (answered, failed) = list(self.failures), np.zeros((2, len(self.units)), bool)
        for unit, reply in replies.items():
            failures[unit] = reply.failure
            answered[unit], failed[unit] = reply.failure is None, reply.failure is not None
        units, second = replace(self.units, answered=answered, failed=failed), self.second
        if answered.any():
            numbers = {label: i for i, label in enumerate(self.labels)}
            second = opinion_of(
                {int(self.sentence.searchsorted(i)): x for i, x in replies.items() if answered[i]},
                self.draft.tokens,
                numbers | {theirs: numbers[ours] for theirs, ours in label_map.items()},
                len(self.labels),
                taken=self.draft.tags == MISSING,
                may_overlap=self.may_overlap,
            )
        return replace(self, units=units, failures=failures, second=second)

    @property
    def places(self) -> list[Place]:
        """Every entity that either has found."""
        return sorted(self.first.confidence.keys() | self.second.confidence.keys())

    def _chosen(self, weight: float) -> tuple[list[Place], dict[Place, float]]:
        """The entities, and the score of each that was proposed."""
        first, second, places = self.first, self.second, self.places
        spans = as_entities(places)
        say = weight * self.units.answered[self.sentence[spans.start]]
        score = (1 - say) * first.support(places) + say * second.support(places)
        against = (1 - say) * lowest_at(first.probs, spans, 0)
        against += say * lowest_at(second.probs, spans, 0)
        by_first, by_second = (
            np.array([place in each.confidence for place in places], bool)
            for each in (first, second)
        )
        blended = (by_first & by_second) | (score > (0.5 if self.may_overlap else against))
        kept = np.select([say == DRAFT_ALONE, say == STRONG_ALONE], [by_first, by_second], blended)
        ranked = [places[i] for i in np.argsort(-score, kind="stable").tolist() if kept[i]]
        chosen = sorted(ranked if self.may_overlap else apart(ranked))
        return chosen, dict(zip(places, score.tolist(), strict=True))

    def weighted(self, weight: float) -> "ChainScores":
        draft, (chosen, score) = self.draft, self._chosen(weight)
        places = [*chosen, *sorted(score.keys() - chosen)]
        scores = np.array([score[place] for place in places])
        span, token, tag = biluo.spread(as_entities(chosen))
        tags, surest_last = np.minimum(draft.tags, 0), np.argsort(scores[span], kind="stable")
        tags[token[surest_last]] = tag[surest_last]
        # Whatever the weight, a token's distribution hears both models: redaction goes by it.
        both, probs = self.units.answered[self.sentence], self.first.probs.copy()
        probs[both] = (probs[both] + self.second.probs[both]) / 2
        refined = np.union1d(draft.refined_tokens, np.flatnonzero(both))
        types = list(map(self.labels.index, draft.labels))
        drafted = relabelled(draft.draft.probs, types, len(self.labels))
        return ChainScores(
            draft.tokens,
            self.labels,
            draft.draft._replace(probs=drafted),
            refined,
            probs[refined],
            tags,
            states=draft.states,
            considered=as_entities(places),
            score=scores,
            n_predicted=len(chosen),
            others=Spans.of([]),
            chain=self,
            chosen_places=chosen,
        )

    def comparison(self, docs: Docs) -> Comparison:
        first, second, places = self.first.confidence, self.second, self.places
        failed = np.flatnonzero(self.units.failed)  # each stands for an entity that was missed
        unit = np.append(self.sentence[[*(place[0] for place in places), *second.lost]], failed)
        found = [(x in first, x in second.confidence, x in second.moved) for x in places]
        found += [(False, True, True)] * len(second.lost) + [(False, True, False)] * len(failed)
        by_first, by_second, never_right = np.array(found, bool).reshape(-1, 3).T
        return Comparison(
            doc=self.units.doc[unit],
            sureness=np.where(never_right, ALWAYS, self.units.sureness[unit]),
            agreed=by_first & by_second & ~never_right,
            draft_only=~by_second,
            of_entities=True,
            units=self.units,
            docs=docs,
        )


@dataclass(kw_only=True)
class ChainScores(SpanScores):
    chain: EntityChain
    chosen_places: list[Place]

    def weighted(self, weight: float) -> "ChainScores":
        return self.chain.weighted(weight)

    @property
    def unit(self) -> NDArray:
        """Each entity's sentence."""
        return self.chain.sentence[self.entities.start]

    @property
    def proposed(self) -> biluo.Entities:
        """All that either model found, so that it does not depend on the models' weight."""
        return self.considered

    def unchecked(self) -> Spans:
        """The sentences on which the strong model failed."""
        units, rows = self.chain.units, []
        for unit in np.flatnonzero(units.failed).tolist():
            doc, start, end = self.chain.place_of(unit)
            sentence = doc[start:end]
            rows.append((units.doc[unit], sentence.start_char, sentence.end_char, UNCHECKED))
        return Spans.of(rows)

    def predictions(self, detail: Detail) -> SpanPredictions:
        units, unit = self.chain.units, self.unit
        return ChainedSpans(
            **vars(super().predictions(detail)),
            sureness=units.sureness[unit],
            answered=units.answered[unit],
            failed=units.failed[unit],
            units=units,
        )

    def _signals(self, inside: NDArray, confidence: NDArray) -> dict[str, NDArray]:
        """Saved calibrations weigh these by name: a name must keep its meaning."""
        chain, places = self.chain, self.chosen_places
        rows = {place: i for i, place in enumerate(chain.first.confidence)}
        row = np.array([rows.get(place, -1) for place in places], int)
        by_second = np.array([place in chain.second.confidence for place in places], bool)
        both, drafts = chain.units.answered[self.unit], chain.draft.predictions(Detail(True))
        return {
            # Once the strong model has spoken, the draft's own hints add only noise.
            **{f"draft_{x}": np.append(own, 0)[row] * ~both for x, own in drafts.signals.items()},
            "both_spoke": both,
            "fast_alone": both & ~by_second,
            "strong_alone": row < 0,
            "fast_support": both * odds(chain.first.support(places)),
            "strong_support": both * odds(chain.second.support(places)),
        }

    def _near_misses(self, floor: float) -> SpanPredictions:
        """The draft's, those that were overruled, and those that the blended tags suggest."""
        drafts = self.chain.draft._near_misses(floor)
        types = np.array(list(map(self.labels.index, drafts.labels)), int)
        drafts = replace(drafts, labels=self.labels, label=types[drafts.label])
        kinds = [super()._near_misses(floor), drafts, EntityScores._near_misses(self, floor)]
        near = joined(kinds, [0] * len(kinds))
        near = near.take(np.argsort(-near.confidence, kind="stable"))
        ents = self.entities
        predicted = np.array(
            [self.tokens.doc[ents.start], *self.tokens.characters(ents), ents.type]
        )
        keys = np.hstack([predicted, [near.doc, near.start, near.end, near.label]])
        first = np.unique(keys, axis=1, return_index=True)[1] - len(ents.start)
        return near.take(first[first >= 0])

    def _set_by_others(self) -> Spans:
        return self.chain.draft._set_by_others()
