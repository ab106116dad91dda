"""Promises on samples that are not independent draws: stock phrases, customers and time."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from spacy_uq.core.calibration.fitting import fit_calibration
from spacy_uq.core.calibration.periods import worse_end
from spacy_uq.core.calibration.request import Request
from spacy_uq.core.calibration.summary import Summary
from spacy_uq.core.evidence import Docs

from .worlds import text_evidence

RISK, LABELS = 0.1, 20


def evidence_of(rng, confidence, chance_right, true=None, **columns):
    count = len(confidence)
    true = rng.integers(LABELS, size=count) if true is None else true
    predicted = np.where(rng.random(count) < chance_right, true, (true + 1) % LABELS)
    probs = np.repeat((1 - confidence[:, None]) / (LABELS - 1), LABELS, axis=1)
    probs[np.arange(count), predicted] = confidence
    return text_evidence(probs.astype("f"), true, replace(Docs.distinct(count), **columns))


def delivered(sample, traffic, level):
    """The precision on the traffic and the share of it that is answered, or None if refused."""
    calibration = fit_calibration(sample, Request.of(RISK, precision=level))
    if not calibration.promises:
        return None
    answered = ~calibration.apply(traffic.predictions).abstain
    return traffic.right[answered].mean(), answered.mean()


def broken_share(results, level):
    return np.mean([result is not None and result[0] < level for result in results])


def at_most_the_risk(share, repeats):
    return share <= RISK + 2 * np.sqrt(RISK * (1 - RISK) / repeats)


def test_a_promise_holds_on_traffic_with_stock_phrases_that_trained_the_model():
    rng = np.random.default_rng(0)

    def traffic(count):
        is_stock, confidence = rng.random(count) < 0.15, rng.beta(8, 1, count)
        phrase = rng.integers(5, size=count)
        confidence[is_stock] = 0.9 + phrase[is_stock] / 100
        group = np.where(is_stock, -1 - phrase, np.arange(count))
        chance = np.where(is_stock, 0.6, confidence**0.6)
        return evidence_of(rng, confidence, chance, trained_on=is_stock, group=group)

    fresh, samples = traffic(25_000), [traffic(1500) for _ in range(30)]
    results = [delivered(sample, fresh, 0.95) for sample in samples]
    assert at_most_the_risk(broken_share(results, 0.95), 30)
    assert np.mean([result[1] if result else 0 for result in results]) > 0.2
    dropped = [delivered(x.of_docs(~x.docs.trained_on), fresh, 0.95) for x in samples[:5]]
    assert broken_share(dropped, 0.95) == 1


def test_a_promise_allows_for_mistakes_that_cluster_by_customer():
    rng, customer, repeats = np.random.default_rng(0), 1 + np.arange(20).repeat(25), 120

    def is_promised(sample):
        return bool(fit_calibration(sample, Request.of(RISK, precision=0.9)).promises)

    # All answers are equally sure and 89.9% right, so every promise of 90% is false.
    chances = (rng.beta(0.899 * 8, 0.101 * 8, 21)[customer] for _ in range(repeats))
    samples = [evidence_of(rng, np.full(500, 0.9), x, customer=customer) for x in chances]
    assert at_most_the_risk(np.mean(list(map(is_promised, samples))), repeats)
    # An exact binomial test, which takes the rows for independent, is fooled far more often.
    fooled = stats.binom.sf([sample.right.sum() - 1 for sample in samples], 500, 0.9) <= RISK
    assert not at_most_the_risk(fooled.mean(), repeats)


@pytest.mark.parametrize("accounts", [3, 12])
def test_a_few_large_groups_whose_mistakes_do_not_cluster_cost_little(accounts):
    rng, shares = np.random.default_rng(0), []
    for _ in range(30):
        confidence = rng.beta(8, 1, 600)
        sample = evidence_of(rng, confidence, confidence)
        docs = replace(sample.docs, customer=1 + rng.integers(accounts, size=600))
        both = (delivered(x, sample, 0.9) for x in (sample, replace(sample, docs=docs)))
        shares.append([result[1] if result else 0 for result in both])
    plain, grouped = np.mean(shares, axis=0)
    assert grouped > 0.9 * plain > 0.5


@pytest.mark.parametrize("newest_first", [False, True])
def test_a_promise_holds_on_the_later_rows_where_they_differ(newest_first):
    rng = np.random.default_rng(0)

    def rows(is_later):
        confidence = rng.beta(8, 1, len(is_later))
        return evidence_of(rng, confidence, confidence ** np.where(is_later, 1.6, 0.3))

    is_later = (np.arange(1500) >= 1050)[:: -1 if newest_first else 1]
    what_comes_next, samples = rows(np.ones(25_000, bool)), [rows(is_later) for _ in range(25)]
    results = [delivered(sample, what_comes_next, 0.9) for sample in samples]
    assert at_most_the_risk(broken_share(results, 0.9), 25)
    assert np.mean([result[1] if result else 0 for result in results]) > 0.3
    summary = Summary(fit_calibration(samples[0], Request.of(RISK, precision=0.9)).summary)
    assert summary["period"]["share"] == pytest.approx(0.3, abs=0.06)
    assert f"The {'first' if newest_first else 'last'} " in repr(summary)


def test_other_orders_are_no_change():
    rng, count = np.random.default_rng(0), 1000
    by_label, confidence = np.arange(count) * LABELS // count, rng.beta(8, 1, count)
    later_labels_are_harder = 1 - by_label / 40
    assert not worse_end(evidence_of(rng, confidence, later_labels_are_harder, by_label)).any()
    assert worse_end(evidence_of(rng, confidence, later_labels_are_harder)).any()
    by_confidence = np.sort(confidence)[::-1]
    assert not worse_end(evidence_of(rng, by_confidence, by_confidence)).any()
    shuffled = (evidence_of(rng, x, x) for x in rng.beta(8, 1, (200, 300)))
    assert np.mean([worse_end(sample).any() for sample in shuffled]) < 0.05
