"""This share of true mentions is hidden whole, with as few other words as can be."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ...redaction.mentions import Mentions
from ...redaction.word_model import WordFitter, WordModel, spread_names
from ...stats.calibrators import sigmoid
from ...stats.guarantees import recall_threshold, recalls
from ..evidence import SpanEvidence
from ..predictions import Answers, Detail, Predictions, SpanPredictions
from ..saving import saved_as
from ..word_table import HiddenWords, Surroundings, Words
from ..words import chance, share, shares
from .by_label import check_each, require_known, threshold_of_each
from .protocol import Check, Level, Tally, Trial
from .thresholds import RateAtRisk

_FOLDS = 5
_MOST_OF_THE_TEXT = 0.5
_BELOW_ANY_WORD = -1e6  # log-odds


def _threshold(mentions: Mentions, odds: NDArray, trial: Trial, level: float, risk: float) -> float:
    """In log-odds, and safe under each column of `odds`. A mention goes with its lowest word."""
    sampling = trial.evidence.sampling(mentions.doc)
    rates = [r for some in odds.T for r in recalls(sigmoid(mentions.lowest(some)), sampling)]
    seen = f"the misses among these {len(mentions.doc)} mentions cluster in too few Docs"
    rate = RateAtRisk(Redaction.name, "true mentions", recall_threshold, rates, sampling)
    lowest = rate.threshold(level, risk, trial, seen)
    return float(np.log(lowest / (1 - lowest))) if lowest else _BELOW_ANY_WORD


@lru_cache(maxsize=8)  # it is asked at every batch, and a ruler may list a million names
def _count_lost(then: frozenset[int], now: tuple[frozenset[int], ...]) -> int:
    return len(then.difference(*now))


def cost_in_words(figures: Mapping[str, Any]) -> str:
    """From a summary, or from the figures of a check. Empty if they have no such cost."""
    if figures.get("innocent_hidden") is None:
        return ""
    return (
        f"On the labelled texts, that hid {figures['innocent_hidden']:.1%} of the other words too, "
        f"and left {figures['docs_without_leak']:.1%} of Docs with no leak."
        + " Most of the text goes: ask for less, or use a model that finds these mentions better."
        * (figures["innocent_hidden"] > _MOST_OF_THE_TEXT)
    )


@saved_as("redact")
@dataclass(frozen=True)
class Redaction:
    name: ClassVar[str] = "redact"
    title: ClassVar[str] = "Mentions hidden"
    serves: ClassVar[tuple[type[Predictions], ...]] = (SpanPredictions,)
    served_by: ClassVar[str] = "entity recognisers"
    needs_shared_labels: ClassVar[bool] = False
    detail_to_fit: ClassVar[Detail] = Detail(words=True)

    level: Level
    labels: Sequence[str]  # the data's, that it is promised for
    # Its first scores are log-odds, one for each threshold. Then comes a score for each label.
    model: WordModel
    thresholds: NDArray  # one for all labels, or one for each
    patterns: Sequence[int]  # these two are as in `Surroundings`
    vectors: int
    cost: Mapping[str, float | None]  # on words that the model had not seen

    @property
    def floor(self) -> Level:
        return self.level

    @property
    def detail(self) -> Detail:
        return Detail(words=True)

    @classmethod
    def fit(cls, level: Level, trial: Trial) -> "Redaction":
        evidence = trial.evidence
        assert isinstance(evidence, SpanEvidence)
        words, labels = evidence.predictions.words, sorted(evidence.in_data)
        assert words is not None
        if isinstance(level, Mapping):
            require_known(cls.name, level, labels)
            labels = list(level)
        fitter = WordFitter(words, evidence.docs.weight[words.doc])
        fold, fits, unseen = evidence.docs.folds(_FOLDS)[words.doc], [], []

        def learn(of_labels: Sequence[str], level: float, risk: float) -> float:
            mentions = Mentions.of(evidence, of_labels)
            _threshold(mentions, np.zeros((len(words), 1)), trial, level, risk)  # to refuse early
            fit, odds = fitter.cross_fit(mentions.judged, mentions.inside, fold)
            fits.append(fit)
            # Under the saved fit too: folds split up ties that in use are hidden, or not, together.
            odds = spread_names(odds, words)
            unseen.append(odds[:, 0])
            return _threshold(mentions, odds, trial, level, risk)

        if isinstance(level, Mapping):
            by_label = threshold_of_each(level, trial.risk, lambda label, *at: learn([label], *at))
            thresholds, level = np.array(list(by_label.values())), dict(level)
        else:
            thresholds = np.array([learn(labels, level, trial.risk)])
        of_each = np.column_stack([Mentions.of(evidence, [label]).inside for label in labels])
        model = fitter.model(np.hstack([*fits, fitter.fit_labels(of_each)]))
        hidden = (np.column_stack(unseen) - thresholds).max(axis=1) >= 0
        cost = Mentions.of(evidence, labels).cost(hidden)
        if (cost["innocent_hidden"] or 0) > _MOST_OF_THE_TEXT:
            warnings.warn(f"redact={level} has a high cost. {cost_in_words(cost)}", stacklevel=2)
        patterns, vectors = words.surroundings
        return cls(level, labels, model, thresholds, sorted(set().union(*patterns)), vectors, cost)

    @cached_property
    def _patterns(self) -> frozenset[int]:
        return frozenset(self.patterns)

    def changed_since(self, now: Surroundings) -> str | None:
        """What voids the promise, beside a change of the source itself."""
        if lost := _count_lost(self._patterns, now.patterns):
            return f"its rulers lack {lost} of the patterns that it was made with"
        return None if now.vectors == self.vectors else "its static vectors have changed"

    def _names(self, scores: NDArray, words: Words) -> NDArray:
        """A word has one label throughout its Doc, so that its stand-ins agree."""
        totals = np.zeros_like(scores)
        np.add.at(totals, words.same_word, scores)
        return np.array(self.labels, object)[totals[words.same_word].argmax(axis=1)]

    def apply(self, predictions: SpanPredictions, answers: Answers) -> Answers:
        words = predictions.words
        assert words is not None
        if change := self.changed_since(words.surroundings):
            warnings.warn(
                f"The promise to redact is withdrawn: {change}. Call spacy_uq.calibrate again.",
                stacklevel=2,
            )
            return answers
        odds, of_label = np.split(self.model.scores(words), [len(self.thresholds)], axis=1)
        weight = sigmoid(odds.max(axis=1, keepdims=True))
        odds = spread_names(odds, words)
        hidden = HiddenWords(
            doc=words.doc,
            margin=(odds - self.thresholds).max(axis=1),
            confidence=np.minimum(sigmoid(odds).sum(axis=1), 1),
            name=self._names(of_label * weight, words),
        )
        return replace(answers, words=hidden)

    def tally(self, evidence: SpanEvidence, answers: Answers, label: str | None) -> Tally:
        if answers.words is None:  # it is withdrawn
            return Tally(np.zeros(0, int), np.zeros(0, bool))
        mentions = Mentions.of(evidence, self.labels if label is None else [label])
        return Tally(mentions.doc, mentions.lowest(answers.words.hidden) > 0)

    def check(self, evidence: SpanEvidence, answers: Answers) -> Check:
        if answers.words is None:
            return Check(self.level, None, "withdrawn", dict.fromkeys(self.cost))

        def measure(label: str | None, error: float = 0.05) -> Any:
            return self.tally(evidence, answers, label).estimate(evidence, error)

        cost, overall = Mentions.of(evidence, self.labels).cost(answers.words.hidden), measure(None)
        if isinstance(self.level, Mapping):
            return check_each(self.level, overall, measure, **cost)
        return Check.of(self.level, overall, **cost)

    def figures(self, trial: Trial) -> dict[str, Any]:
        return {"risk": trial.risk, "redacted_labels": list(self.labels), **self.cost}

    @classmethod
    def describe(cls, summary: Mapping[str, Any]) -> str:
        level, labels = summary["redact"], ", ".join(summary["redacted_labels"])
        what = (
            f"true mentions are hidden whole as often as asked ({shares(level)})"
            if isinstance(level, Mapping)
            else f"at least {share(level)} of true mentions ({labels}) are hidden whole"
        )
        return (
            f"Over many texts together, {what}, {chance(summary['risk'])}. {cost_in_words(summary)}"
        )
