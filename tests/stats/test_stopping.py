"""A test that is repeated after every label."""

import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import binom

from spacy_uq.stats.guarantees import precision_threshold, precisions, thresholds_between
from spacy_uq.stats.rates import Sampling
from spacy_uq.stats.stopping import risk_of_each_look

LEVEL = 0.9
FRESH_RANKS = (np.arange(2000) + 0.5) / 2000
# The correlation between a row's luck under one model, and under one with twice the labels.
STEADINESS = 0.9


def chance_of_ever_passing(risk, level, looks=3000):
    """Follow the exact distribution of the mistakes, among the samples that have not passed."""
    fewest_failing = binom.ppf(risk, np.arange(1, looks + 1), 1 - level).astype(int)
    waiting, passed = np.eye(1, fewest_failing[-1] + 1)[0], 0.0
    for count in fewest_failing:
        waiting = level * waiting + (1 - level) * np.append(0, waiting[:-1])
        passed += waiting[:count].sum()
        waiting[:count] = 0
    return passed


@pytest.mark.parametrize("risk", [0.2, 0.1, 0.01, 0.001])
@pytest.mark.parametrize("level", [0.5, 0.9, 0.98])
def test_the_risks_of_all_the_looks_stay_under_the_one_asked_for(risk, level):
    assert 0.1 * risk < chance_of_ever_passing(risk_of_each_look(risk), level) <= 0.6 * risk


def chance_of_right(rank):
    """Each answer has a rank from 0 (least sure) to 1. In all, 86% of them are right."""
    return np.interp(rank, (0, 0.2, 0.5, 1), (0.3, 0.75, 0.95, 0.995))


def samples(rng, looks):
    """Yield the ranks of the rows so far, and whether each is right, as the model changes."""
    luck = rng.normal(size=(2, looks[-1]))
    for before, count in zip([looks[0], *looks], looks, strict=False):
        same = STEADINESS ** np.log2(count / before)
        luck = same * luck + np.sqrt(1 - same**2) * rng.normal(size=luck.shape)
        rank, draw = ndtr(luck[:, :count])
        yield rank, draw < chance_of_right(rank)


def sittings(risks, count, looks):
    """The share that each promise answers, as (risks, sittings, looks). A false one is negative."""
    rng, shares = np.random.default_rng(1), np.zeros((len(risks), count, len(looks)))
    for sitting in range(count):
        for look, (rank, right) in enumerate(samples(rng, looks)):
            row, thresholds = np.arange(len(rank)), thresholds_between(rank)
            sampling = Sampling(row, row, np.ones(len(rank)), pooled=False)
            rates = precisions(rank, right, sampling, thresholds)
            least = rates[0].p_values(LEVEL).min()
            for way, risk in enumerate(risks):
                if least > risk:  # No threshold can pass, which saves the search.
                    continue
                lowest = precision_threshold(rates, LEVEL, risk, thresholds=thresholds)
                if lowest is not None:
                    is_true = chance_of_right(FRESH_RANKS[lowest <= FRESH_RANKS]).mean() >= LEVEL
                    shares[way, sitting, look] = (1 - lowest) * (1 if is_true else -1)
    return shares


def test_stopping_at_the_luckiest_moment_breaks_only_the_usual_promise():
    looks = np.geomspace(50, 400, 10).astype(int)
    shares = sittings([0.1, risk_of_each_look(0.1)], 25, looks)
    usual, watched = (shares < 0).any(axis=2).mean(axis=1)
    assert watched <= 0.1 < usual and shares[1, :, -1].mean() > 0.5
