"""Made-up models and truths, from which any amount of fresh evidence can be drawn."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from spacy_uq.core.evidence import Docs
from spacy_uq.core.judge import GoldLabels, GoldSpans, judge
from spacy_uq.core.predictions import LabelSetPredictions, SpanPredictions, TextPredictions
from spacy_uq.core.spans import Spans
from spacy_uq.core.word_table import SHAPE_WIDTH, PipelineSurroundings, WordTable


def names(count):
    return tuple(f"L{i}" for i in range(count))


def text_evidence(probs, true, docs=None, features=None):
    """`true` is each text's label, as a number that may be beyond the model's."""
    each = np.arange(len(true))
    name = np.array(names(true.max() + 1), object)[true]
    gold = GoldLabels(doc=each, name=name, value=np.ones(len(true)))
    predictions = TextPredictions.of(names(probs.shape[1]), probs, features)
    return judge(predictions, gold, docs or Docs.distinct(len(true)))


@dataclass(frozen=True)
class Texts:
    """A classifier that is too sure of itself."""

    labels: int = 5
    skill: float = 4.0  # how far the true label's score stands out
    tail: float = 0.0  # the exponent of Zipf's law
    unknown: float = 0.0  # the share of texts with a label that the model lacks
    rounding: float = 0.0  # scores are multiples of this
    copies: int = 1  # of each text, in a sample and not in use
    seen_when_unsure: float = 1.0  # how many times as likely to be in a sample

    def _texts(self, rng, n):
        prior = np.arange(1.0, self.labels + 1) ** -self.tail
        true = rng.choice(self.labels, n, p=prior / prior.sum())
        scores = rng.normal(size=(n, self.labels))
        scores[np.arange(n), true] += self.skill
        if self.rounding:
            scores = (scores / self.rounding).round() * self.rounding
        true[rng.random(n) < self.unknown] = self.labels
        return special.softmax(1.5 * self.skill * scores, axis=1).astype("f"), true

    def fresh(self, rng, n):
        return text_evidence(*self._texts(rng, n))

    def sample(self, rng, n):
        probs, true = self._texts(rng, n)
        weight = np.where(probs.max(axis=1) < 0.99, 1, self.seen_when_unsure)
        text = np.flatnonzero(rng.random(n) * weight < 1).repeat(self.copies)
        docs = replace(Docs.distinct(len(text)), group=text, weight=weight[text])
        return text_evidence(probs[text], true[text], docs)


@dataclass(frozen=True)
class StrangeTexts(Texts):
    """The model is always right on the texts that look strange, so the rest are the harder."""

    def sample(self, rng, n):
        probs, true = self._texts(rng, n)
        strange = rng.random(n) < 0.2
        true[strange] = probs[strange].argmax(axis=1)
        features = 1 + rng.normal(size=(n, 6)) * np.where(strange, 3, 0.1)[:, None]
        return text_evidence(probs, true, features=features)

    fresh = sample


@dataclass(frozen=True)
class LabelSets:
    labels: int = 3

    def sample(self, rng, n):
        truth = rng.random((n, self.labels)) < 0.4
        probs = special.expit(5 * (rng.normal(size=truth.shape) + 3.2 * (truth - 0.5)))
        doc, label = np.indices(truth.shape).reshape(2, -1)
        name = np.array(names(self.labels), object)[label]
        gold = GoldLabels(doc=doc, name=name, value=truth.ravel().astype(float))
        return judge(LabelSetPredictions.of(names(self.labels), probs), gold, Docs.distinct(n))

    fresh = sample


@dataclass(frozen=True)
class Emotions:
    """Many labels, most of them rare, which the model tells apart poorly."""

    labels: int = 12
    alike: int = 1  # Each label has this many names, which are right or wrong together.

    def sample(self, rng, n):
        prior = 0.35 / np.arange(1, self.labels // self.alike + 1)
        truth = rng.random((n, len(prior))) < prior
        odds = 1.6 * (rng.normal(size=truth.shape) + 1.6 * (truth - 0.5)) + special.logit(prior)
        truth, odds = (x.repeat(self.alike, axis=1) for x in (truth, odds))
        doc, label = np.indices(truth.shape).reshape(2, -1)
        name = np.array(names(self.labels), object)[label]
        gold = GoldLabels(doc=doc, name=name, value=truth.ravel().astype(float))
        predictions = LabelSetPredictions.of(names(self.labels), special.expit(2 * odds))
        return judge(predictions, gold, Docs.distinct(n))

    fresh = sample


@dataclass(frozen=True)
class Entities:
    """Each true entity is predicted, or a wrong span is and the true one may be a near miss."""

    per_doc: int = 11
    errors: float = 0.1
    very_bad: float = 0.0  # the share of Docs where most are wrong, and nothing shows it
    one_entity: bool = False  # a Doc's mentions are right or wrong together
    telling: float = 2.0  # how well confidence tells right from wrong
    rounding: float = 0.0

    def sample(self, rng, n):
        doc = np.arange(n).repeat(self.per_doc)
        draw = doc if self.one_entity else np.arange(len(doc))
        slips = (rng.random(len(doc)) < self.errors)[draw]
        lost = (rng.random(n) < self.very_bad)[doc] & (rng.random(len(doc)) < 0.7)
        odds = (3 + rng.normal(size=len(doc)))[draw] - self.telling * slips
        if self.rounding:
            odds = (odds / self.rounding).round() * self.rounding
        start, label = np.arange(len(doc)) % self.per_doc * 10, np.zeros(len(doc), int)
        true = SpanPredictions(
            doc=doc,
            labels=("L0",),
            label=label,
            confidence=special.expit(rng.normal(-3, 2, len(doc)))[draw],
            start=start,
            end=start + 5,
        )
        predictions = replace(
            true,
            confidence=special.expit(odds),
            end=true.end + (slips | lost),
            near_misses=true.take(slips & ~lost & bool(self.telling)),
        )
        gold = GoldSpans(doc=doc, start=start, end=true.end, name=np.full(len(doc), "L0", object))
        return judge(predictions, gold, Docs.distinct(n))

    fresh = sample


@dataclass(frozen=True)
class Secrets:
    """Docs of 40 words. A mention is one or two of them, and each has one telling feature."""

    noise_width: int = 6  # features that tell nothing, for the word model to overfit
    hard_docs: float = 0.1  # the share where mentions stand out far less

    def sample(self, rng, n):
        length, size = 40, n * 40
        doc, place = np.divmod(np.arange(size), length)
        opens = np.flatnonzero((place % 4 == 0) & (rng.random(size) < 0.6))
        extra = rng.integers(2, size=len(opens))
        standing_out = np.where(rng.random(n) < self.hard_docs, 2.0, 3.5)[doc[opens]]
        telling = rng.normal(size=size)
        telling[opens] += standing_out
        telling[opens + 1] += standing_out * extra
        no = np.zeros(size, bool)
        words = WordTable(
            doc=doc,
            start=place * 2,
            end=place * 2 + 1,
            is_word=~no,
            first_use=no.astype(int),
            **dict.fromkeys(("is_common", "is_lower", "hyphenated", "in_phrase", "caseless"), no),
            in_capitals=no,
            looks_like_name=no,
            state_width=0,
            word_hash=rng.integers(2**62, size=size),
            entities=Spans.of([]),
            by_label=np.zeros((size, 0)),
            traits=np.pad(telling[:, None], [(0, 0), (SHAPE_WIDTH, 0)]),
            vectors=rng.normal(size=(size, self.noise_width)),
            rules=Spans.of([]),
            lexical=np.zeros((size, 0)),
            surroundings=PipelineSurroundings((), 0),
        )
        none = dict.fromkeys(("doc", "label", "confidence", "start", "end"), np.zeros(0, int))
        gold = GoldSpans(
            doc=doc[opens],
            start=words.start[opens],
            end=words.end[opens + extra],
            name=np.full(len(opens), "L0", object),
        )
        return judge(SpanPredictions(labels=("X",), words=words, **none), gold, Docs.distinct(n))

    fresh = sample
