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
from .blending import DRAFT_ALONE, STRONG_ALONE, CascadeSpans
from .opinions import Opinion, Place, apart, as_entities, lowest_at, opinion_of
from .replies import Reply
from .routing import ALWAYS, Comparison, Units
from .text_scores import odds

_SENTENCIZER = Sentencizer()


def sentence_starts(docs: Sequence[Doc]) -> NDArray:
    """Mark the tokens that start a sentence. If a Doc has none, guess, but leave it unchanged."""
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
    """Return each token's sentence number, and a table of the sentences.

    A sentence is as sure as its weakest tag or entity.
    """
    tokens, taken, starts = draft.tokens, draft.tags == MISSING, sentence_starts(draft.docs)
    span, token, _ = biluo.spread(draft.entities)
    starts[token[token > draft.entities.start[span]]] = False  # Never cut an entity in two.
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
class EntityOpinions:
    """What the two models have said of some Docs. `weighted` blends this into scores."""

    draft: EntityScores
    labels: tuple[str, ...]
    may_overlap: bool
    sentence: NDArray  # Each token's sentence number.
    units: Units
    failures: Sequence[str | None]  # Each sentence's kind of failure, if any.
    first: Opinion  # The fast model's.
    second: Opinion  # The strong model's. It counts only in the sentences that it answered.

    @classmethod
    def of(
        cls, draft: EntityScores, labels: tuple[str, ...], may_overlap: bool
    ) -> "EntityOpinions":
        """Start from the draft alone, before anything is sent on."""
        confidence, (start, end, kind) = draft.predictions(Detail()).confidence, draft.entities
        types = list(map(labels.index, draft.labels))
        places = zip(start.tolist(), end.tolist(), (types[i] for i in kind.tolist()), strict=True)
        probs = biluo.relabelled(draft.probs, types, len(labels))
        first = Opinion(dict(zip(places, confidence.tolist(), strict=True)), probs)
        sentence, units = _sentences(draft, confidence)
        failures = [None] * len(units)
        return cls(draft, labels, may_overlap, sentence, units, failures, first, Opinion({}, probs))

    def place_of(self, unit: int) -> tuple[Doc, int, int]:
        number, tokens = self.units.doc[unit], self.draft.tokens
        start, end = self.sentence.searchsorted([unit, unit + 1]) - tokens.bounds[number]
        return tokens.docs[number], int(start), int(end)

    def with_replies(
        self, replies: Mapping[int, Reply], label_map: Mapping[str, str]
    ) -> "EntityOpinions":
        """Add the strong model's replies, which are keyed by sentence number, in order."""
        failures, (answered, failed) = list(self.failures), np.zeros((2, len(self.units)), bool)
        for unit, reply in replies.items():
            failures[unit] = reply.failure
            answered[unit], failed[unit] = reply.failure is None, reply.failure is not None
        units, second = replace(self.units, answered=answered, failed=failed), self.second
        if answered.any():
            ours = self.draft.tokens
            numbers = {label: i for i, label in enumerate(self.labels)}
            second = opinion_of(
                {int(self.sentence.searchsorted(i)): x for i, x in replies.items() if answered[i]},
                Spans(doc=ours.doc, start=ours.start_char, end=ours.end_char, name=ours.orth),
                numbers | {theirs: numbers[name] for theirs, name in label_map.items()},
                len(self.labels),
                taken=self.draft.tags == MISSING,
                may_overlap=self.may_overlap,
            )
        return replace(self, units=units, failures=failures, second=second)

    @property
    def places(self) -> list[Place]:
        """Every entity that either model has found."""
        return sorted(self.first.confidence.keys() | self.second.confidence.keys())

    def _chosen(self, weight: float) -> tuple[list[Place], dict[Place, float]]:
        """Choose the entities at this weight. Also returns the score of every proposed one."""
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

    def weighted(self, weight: float) -> "CascadeEntityScores":
        draft, (chosen, score) = self.draft, self._chosen(weight)
        places = [*chosen, *sorted(score.keys() - chosen)]
        scores = np.array([score[place] for place in places])
        span, token, tag = biluo.spread(as_entities(chosen))
        tags, surest_last = np.minimum(draft.tags, 0), np.argsort(scores[span], kind="stable")
        tags[token[surest_last]] = tag[surest_last]
        # Redaction reads the tokens' probabilities, so they average both models at any weight.
        both, probs = self.units.answered[self.sentence], self.first.probs.copy()
        probs[both] = (probs[both] + self.second.probs[both]) / 2
        refined = np.union1d(draft.refined_tokens, np.flatnonzero(both))
        types = list(map(self.labels.index, draft.labels))
        drafted = biluo.relabelled(draft.draft.probs, types, len(self.labels))
        return CascadeEntityScores(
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
            opinions=self,
            chosen_places=chosen,
        )

    def comparison(self, docs: Docs) -> Comparison:
        first, second, places = self.first.confidence, self.second, self.places
        failed = np.flatnonzero(self.units.failed)  # Each counts as one missed entity.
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
class CascadeEntityScores(SpanScores):
    opinions: EntityOpinions
    chosen_places: list[Place]

    def weighted(self, weight: float) -> "CascadeEntityScores":
        return self.opinions.weighted(weight)

    @property
    def unit(self) -> NDArray:
        """Each entity's sentence."""
        return self.opinions.sentence[self.entities.start]

    @property
    def proposed(self) -> biluo.Entities:
        """Every entity that either model found. These do not depend on the models' weights."""
        return self.considered

    def unchecked(self) -> Spans:
        """The sentences on which the strong model failed."""
        units, rows = self.opinions.units, []
        for unit in np.flatnonzero(units.failed).tolist():
            doc, start, end = self.opinions.place_of(unit)
            sentence = doc[start:end]
            rows.append((units.doc[unit], sentence.start_char, sentence.end_char, UNCHECKED))
        return Spans.of(rows)

    def predictions(self, detail: Detail) -> SpanPredictions:
        units, unit = self.opinions.units, self.unit
        return CascadeSpans(
            **vars(super().predictions(detail)),
            sureness=units.sureness[unit],
            answered=units.answered[unit],
            failed=units.failed[unit],
            units=units,
        )

    def _signals(self, inside: NDArray, confidence: NDArray) -> dict[str, NDArray]:
        """Compute the calibrator's inputs. The names are saved, so none may change its meaning."""
        opinions, places = self.opinions, self.chosen_places
        rows = {place: i for i, place in enumerate(opinions.first.confidence)}
        row = np.array([rows.get(place, -1) for place in places], int)
        by_second = np.array([place in opinions.second.confidence for place in places], bool)
        both, drafts = opinions.units.answered[self.unit], opinions.draft.predictions(Detail(True))
        return {
            # Once the strong model has answered, the draft's own signals add only noise.
            **{f"draft_{x}": np.append(own, 0)[row] * ~both for x, own in drafts.signals.items()},
            "both_spoke": both,
            "fast_alone": both & ~by_second,
            "strong_alone": row < 0,
            "fast_support": both * odds(opinions.first.support(places)),
            "strong_support": both * odds(opinions.second.support(places)),
        }

    def _near_misses(self, floor: float) -> SpanPredictions:
        """Join the overruled entities with the near misses of the draft and the blended tags."""
        drafts = self.opinions.draft._near_misses(floor)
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
        return self.opinions.draft._set_by_others()
