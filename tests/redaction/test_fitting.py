"""Fitting the promise to redact, on simulated evidence."""

from dataclasses import replace

import numpy as np

from spacy_uq.core.promises.protocol import Trial
from spacy_uq.redaction.promise import Redaction, _recalls
from spacy_uq.redaction.scoring.mentions import Mentions

from ..core.worlds import Secrets


def share_hidden(promise, evidence):
    answers = promise.apply(evidence.predictions, evidence.predictions.uncalibrated())
    return promise.tally(evidence, answers, None).credit.mean()


def test_the_promise_also_holds_for_the_scores_that_recurring_texts_get():
    evidence = Secrets().sample(np.random.default_rng(0), 100)
    words = evidence.predictions.words
    fainter = replace(words, traits=words.traits - words.traits.max(axis=0) / 6)
    recurring = replace(evidence, predictions=replace(evidence.predictions, words=fainter))
    trial = Trial(evidence, (), 0.1)
    assert share_hidden(Redaction.fit(0.9, trial), recurring) < 0.8
    with_both = Redaction.fit(0.9, replace(trial, recurring=Trial(recurring, (), 0.1)))
    assert share_hidden(with_both, recurring) >= 0.9


def test_names_are_counted_once_within_the_latest_period_and_by_customer():
    evidence = Secrets().sample(np.random.default_rng(0), 100)
    words, latest = evidence.predictions.words, np.arange(100) >= 50
    # Every word of the latest Docs is the same, so they hold two names: one word, and two.
    alike = replace(words, word_hash=np.where(latest[words.doc], 7, words.word_hash))
    docs = replace(evidence.docs, in_period=latest, customer=1 + np.arange(100) // 10)
    evidence = replace(evidence, docs=docs, predictions=replace(evidence.predictions, words=alike))
    rates = _recalls(Mentions.of(evidence, ["L0"]), np.zeros((len(words), 1)))
    assert {each.by_customer for each in rates if round(each.size[-1]) == 2} == {False, True}
