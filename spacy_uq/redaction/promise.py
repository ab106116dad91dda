"""The promise to hide a given share of true mentions whole, and as few other words as it can."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.evidence import SpanEvidence
from ..core.predictions import Answers, Detail, SpanPredictions
from ..core.promises.by_label import require_known, threshold_of_each
from ..core.promises.protocol import Check, Level, Promise, Tally, Trial
from ..core.promises.thresholds import RateAtRisk
from ..core.saving import saved_as
from ..core.word_table import HiddenWords, PipelineSurroundings
from ..core.words import chance, share, shares
from ..stats.calibrators import sigmoid
from ..stats.guarantees import recall_threshold, recalls
from ..stats.rates import Rates
from .scoring.context_model import ContextModel
from .scoring.mentions import Mentions, in_lower_case
from .scoring.whole_names import PEOPLE
from .scoring.word_model import WordModel
from .scoring.word_rule import RuleFitter, WordRule

_MOST_OF_THE_TEXT = 0.5
_BELOW_ANY_WORD = -1e6  # log-odds


def _recalls(mentions: Mentions, odds: NDArray) -> list[Rates]:
    """The share of mentions hidden at each threshold, under each column of `odds`.

    A mention scores as its lowest word does. A name that recurs tends to be missed every time or
    never, so the mentions are also counted with each name once.
    """
    by_doc = mentions.evidence.sampling(mentions.doc)
    each = np.arange(len(mentions.doc))
    by_name = by_doc._replace(doc=each, group=mentions.spelling)
    scores = [sigmoid(mentions.lowest(column)) for column in odds.T]
    return [rates for some in scores for way in (by_doc, by_name) for rates in recalls(some, way)]


def _threshold(
    mentions: Mentions, rates: Sequence[Rates], trial: Trial, level: float, risk: float
) -> float:
    """The highest threshold, in log-odds, that keeps the promise under all of `rates`."""
    sampling = trial.evidence.sampling(mentions.doc)
    seen = f"the misses among these {len(mentions.doc)} mentions cluster in too few Docs or names"
    recur = len(np.unique(mentions.spelling)) < len(mentions.doc)
    unit = "true mentions of different words" if recur else "true mentions"
    rate = RateAtRisk(Redaction.name, unit, recall_threshold, rates, sampling)
    lowest = rate.threshold(level, risk, trial, seen)
    # Even if the promise does not need it, a word that is likelier private than not is hidden.
    return min(float(np.log(lowest / (1 - lowest))), 0.0) if lowest else _BELOW_ANY_WORD


def _fit_rule(
    evidence: SpanEvidence,
    recurring: SpanEvidence | None,
    level: Level,
    labels: Sequence[str],
    trial: Trial,
) -> tuple[WordRule, NDArray]:
    """Fit the rule. Also mark the words that it hides when it is fitted without their fold.

    `recurring` is the evidence of `Trial.recurring`, in the same spelling as `evidence`.
    """
    words = evidence.predictions.words
    assert words is not None
    fitter, unseen = RuleFitter(evidence), []

    def learn(of_labels: Sequence[str], level: float, risk: float) -> float:
        mentions = Mentions.of(evidence, of_labels)
        # Too few mentions are refused before the time is spent on fitting.
        _threshold(mentions, _recalls(mentions, np.zeros((len(words), 1))), trial, level, risk)
        odds = fitter.learn(mentions, of_labels)
        unseen.append(odds[:, 0])
        # The saved fit is tested too. Words that tie under it are hidden or missed together, and
        # the folds' fits would score them apart.
        rates = _recalls(mentions, odds)
        if recurring is not None:
            with_repeats = Mentions.of(recurring, of_labels)
            rates += _recalls(with_repeats, fitter.saved_odds(with_repeats.words))
        return _threshold(mentions, rates, trial, level, risk)

    if isinstance(level, Mapping):
        by_label = threshold_of_each(level, trial.risk, lambda label, *at: learn([label], *at))
        thresholds = np.array(list(by_label.values()))
    else:
        thresholds = np.array([learn(labels, level, trial.risk)])
    hidden = (np.column_stack(unseen) >= thresholds).any(axis=1)
    hidden |= fitter.hidden_as_names(words) | words.by_pattern
    return fitter.rule(thresholds, labels), hidden


def _either(usual: HiddenWords, caseless: HiddenWords, rows: NDArray) -> HiddenWords:
    """Combine the two rules. At `rows`, a word is hidden if either rule hides it."""
    return HiddenWords(
        doc=usual.doc,
        margin=np.where(rows, np.maximum(usual.margin, caseless.margin), usual.margin),
        confidence=np.where(rows, caseless.confidence, usual.confidence),
        name=np.where(rows, caseless.name, usual.name),
        is_name=usual.is_name | (rows & caseless.is_name),
    )


@lru_cache(maxsize=8)  # This runs at every batch, and a ruler may list a million names.
def _count_lost(then: frozenset[int], now: tuple[frozenset[int], ...]) -> int:
    return len(then.difference(*now))


def cost_in_words(figures: Mapping[str, Any]) -> str:
    """Describe the cost that a summary or a check states. Empty if it states none."""
    if figures.get("innocent_hidden") is None:
        return ""
    sentences = [
        f"On the labelled texts, that hid {figures['innocent_hidden']:.1%} of the other words too, "
        f"and left {figures['docs_without_leak']:.1%} of Docs with no leak."
    ]
    if (caseless := figures.get("innocent_hidden_caseless")) is not None:
        sentences.append(
            f"In text with no capitals, or all capitals, it hides {caseless:.1%} of the other "
            "words."
        )
    if figures["innocent_hidden"] > _MOST_OF_THE_TEXT:
        sentences.append(
            "Most of the text goes, and not only the mentions. Ask for a lower level, or use a "
            "model that finds these mentions better."
        )
    return " ".join(sentences)


@saved_as("redact")
@dataclass(frozen=True)
class Redaction(Promise):
    name = "redact"
    title = "Mentions hidden"
    serves = (SpanPredictions,)
    served_by = "entity recognisers"
    needs_shared_labels = False
    detail_to_fit = Detail(words=True, respelt=True, recased=True)

    level: Level
    labels: Sequence[str]  # the data's labels that the promise covers
    model: WordModel  # this, `thresholds`, `always_hidden` and `context` are as in `WordRule`
    thresholds: NDArray
    patterns: Sequence[int]  # these two are as in `PipelineSurroundings`
    vectors: int
    cost: Mapping[str, float | None]  # on words that the model had not seen
    # A redactor that was saved in format 2 lacks the rest.
    always_hidden: Sequence[Sequence[str]] | None = None
    context: ContextModel | None = None
    caseless: WordRule | None = None  # hides more in a text that has no capitalised word
    dictionary: int | None = None  # as in `PipelineSurroundings`

    @property
    def detail(self) -> Detail:
        return Detail(words=True, respelt=self.caseless is not None)

    @classmethod
    def fit(cls, level: Level, trial: Trial) -> "Redaction":
        evidence = trial.evidence
        assert isinstance(evidence, SpanEvidence)
        words, labels = evidence.predictions.words, sorted(evidence.in_data)
        assert words is not None
        if isinstance(level, Mapping):
            require_known(cls.name, level, labels)
            labels, level = list(level), dict(level)
        recurring = None if trial.recurring is None else trial.recurring.evidence
        assert recurring is None or isinstance(recurring, SpanEvidence)
        rule, hidden = _fit_rule(evidence, recurring, level, labels, trial)
        caseless, caseless_cost = None, None
        if (lowered := in_lower_case(evidence)) is not None:
            recurring = None if recurring is None else in_lower_case(recurring)
            caseless, hidden_in_copy = _fit_rule(lowered, recurring, level, labels, trial)
            copies = Mentions.of(lowered, labels)
            caseless_cost = copies.cost(hidden_in_copy)["innocent_hidden"]
            # A caseless text is its own lower-case copy, so it has the same rows in both tables.
            own_rows = np.isin(copies.words.doc, words.doc[words.caseless])
            hidden[words.caseless] |= hidden_in_copy[own_rows]
        cost = Mentions.of(evidence, labels).cost(hidden)
        if (cost["innocent_hidden"] or 0) > _MOST_OF_THE_TEXT:
            warnings.warn(f"redact={level} has a high cost. {cost_in_words(cost)}", stacklevel=2)
        patterns, vectors, dictionary = words.surroundings
        return cls(
            level=level,
            labels=labels,
            model=rule.model,
            thresholds=rule.thresholds,
            patterns=sorted(set().union(*patterns)),
            vectors=vectors,
            cost=cost | {"innocent_hidden_caseless": caseless_cost},
            always_hidden=rule.always_hidden,
            context=rule.context,
            caseless=caseless,
            dictionary=dictionary,
        )

    @cached_property
    def _rule(self) -> WordRule:
        always_hidden = self.always_hidden
        if always_hidden is None:  # An old redactor of people hides each person that is found.
            each = [{label} for label in self.labels]
            promised = each if len(self.thresholds) > 1 else [set(self.labels)]
            always_hidden = [() if labels.isdisjoint(PEOPLE) else PEOPLE for labels in promised]
        return WordRule(self.model, self.thresholds, always_hidden, self.context)

    @cached_property
    def _patterns(self) -> frozenset[int]:
        return frozenset(self.patterns)

    def changed_since(self, now: PipelineSurroundings) -> str | None:
        """Say what has changed around the source that voids the promise, or return None."""
        if lost := _count_lost(self._patterns, now.patterns):
            return f"its rulers lack {lost} of the patterns that it was made with"
        if self.dictionary not in (None, now.dictionary):
            return "its lemmatizer, whose dictionary it reads, has changed or been excluded"
        return None if now.vectors == self.vectors else "its static vectors have changed"

    def apply(self, predictions: SpanPredictions, answers: Answers) -> Answers:
        words = predictions.words
        assert words is not None
        if change := self.changed_since(words.surroundings):
            warnings.warn(
                f"The promise to redact is withdrawn: {change}. Call spacy_uq.calibrate again.",
                stacklevel=2,
            )
            return answers
        hidden = self._rule.apply(words, self.labels)
        if self.caseless is not None and words.caseless.any():
            hidden = _either(hidden, self.caseless.apply(words, self.labels), words.caseless)
        return replace(answers, words=hidden)

    def tally(self, evidence: SpanEvidence, answers: Answers, label: str | None) -> Tally:
        if answers.words is None:  # The promise is withdrawn.
            return Tally(np.zeros(0, int), np.zeros(0, bool))
        mentions = Mentions.of(evidence, self.labels if label is None else [label])
        return Tally(mentions.doc, mentions.lowest(answers.words.hidden) > 0)

    def check(self, evidence: SpanEvidence, answers: Answers) -> Check:
        if answers.words is None:
            no_cost = dict.fromkeys(("innocent_hidden", "docs_without_leak"))
            return Check(self.level, None, "withdrawn", no_cost)

        return super().check(evidence, answers)

    def _details(self, evidence: SpanEvidence, answers: Answers) -> dict[str, Any]:
        assert answers.words is not None
        return Mentions.of(evidence, self.labels).cost(answers.words.hidden)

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
