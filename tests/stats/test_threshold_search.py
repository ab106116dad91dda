"""The search for a precision threshold keeps its risk, and does not refuse needlessly."""

import numpy as np
import pytest
from scipy import stats

from spacy_uq.stats.guarantees import precision_threshold, precisions, thresholds_between
from spacy_uq.stats.power import prospects
from spacy_uq.stats.rates import Sampling
from spacy_uq.stats.score_curve import fit_curve

RISK = 0.1


def rates_of(confidence, right, thresholds):
    row = np.arange(len(right))
    return precisions(confidence, right, Sampling(row, row, np.ones(len(row)), False), thresholds)


def search(confidence, right, level):
    thresholds = thresholds_between(confidence)
    rates = rates_of(confidence, right, thresholds)
    return precision_threshold(rates, level, RISK, thresholds=thresholds)


@pytest.mark.parametrize(
    ("wrong", "rows", "level"), [(1, 200, 0.95), (2, 1000, 0.99), (4, 64, 0.8)]
)
def test_a_model_that_is_clearly_good_enough_answers_everything_in_any_order(wrong, rows, level):
    rng, confidence = np.random.default_rng(0), np.linspace(0.999, 0.5, rows)
    runs = [np.arange(wrong) + first for first in (0, 9, rows // 3, rows - wrong)]
    for places in runs + [rng.choice(rows, wrong, replace=False) for _ in range(30)]:
        assert search(confidence, ~np.isin(np.arange(rows), places), level) == 0


@pytest.mark.parametrize(
    ("bands", "level", "rows", "samples"),
    [([0.799], 0.8, 300, 400), ([0.5, 0.899], 0.9, 500, 150), ([0.5, 0.799] * 3, 0.8, 1000, 150)],
)
def test_promises_on_one_continuous_score_are_false_no_more_often_than_the_risk(
    bands, level, rows, samples
):
    """`bands` has the true precision in equal ranges of the score, from the lowest."""

    def chance(score):
        return np.array(bands)[(score * len(bands)).astype(int)]

    rng, fresh, false = np.random.default_rng(0), (np.arange(2000) + 0.5) / 2000, 0
    for _ in range(samples):
        score = rng.random(rows)
        right = rng.random(rows) < chance(score)
        calibrated = fit_curve(score, right)
        if (lowest := search(calibrated(score), right, level)) is not None:
            false += chance(fresh[calibrated(fresh) >= lowest]).mean() < level
    assert false <= stats.binom.ppf(0.975, samples, RISK)


def test_a_small_sample_is_tested_where_it_can_show_the_most():
    """The surest 60% are 98% right. A third of the rows is too few to show 90% in most samples."""
    rng, confidence, answered = np.random.default_rng(0), np.linspace(0.999, 0.5, 100), []
    for _ in range(100):
        right = rng.random(100) < np.where(np.arange(100) < 60, 0.98, 0.55)
        lowest = search(confidence, right, 0.9)
        answered.append(0 if lowest is None else (confidence >= lowest).mean())
    assert np.mean(answered) > 0.42


def test_a_lucky_design_effect_does_not_attract_the_test():
    confidence = np.linspace(0.999, 0.5, 1000)
    (rates,) = rates_of(confidence, np.arange(1000) % 10 > 0, thresholds_between(confidence))
    even = np.full(len(rates.size), 3.0)
    lucky = np.where(np.arange(len(even)) == 100, 1, even)
    forecasts = [prospects(rates._replace(design_effect=x), 0.9, RISK, 1) for x in (even, lucky)]
    np.testing.assert_array_equal(*forecasts)


def test_a_few_sure_answers_are_found_in_a_large_sample():
    rng, confidence = np.random.default_rng(0), np.linspace(0.999, 0.5, 20_000)
    right = rng.random(20_000) < np.where(np.arange(20_000) < 1500, 0.99, 0.7)
    assert 1500 <= (confidence >= search(confidence, right, 0.95)).sum() <= 1800


def test_confidences_that_differ_only_by_rounding_are_answered_together():
    noise = np.random.default_rng(0).normal(0, 1e-7, 300)
    thresholds = thresholds_between(np.repeat([0.9, 0.8, 0.7], 100) + noise)
    np.testing.assert_allclose(thresholds, [0.857, 0.753, 0], atol=0.001)


def test_a_shared_threshold_meets_each_level():
    confidence = np.linspace(0.999, 0.5, 1000)
    thresholds = thresholds_between(confidence)
    rates = [rates_of(confidence, np.arange(1000) < right, thresholds)[0] for right in (600, 500)]
    for levels, most in (([0.95, 0.7], 600 / 0.95), ([0.7, 0.95], 500 / 0.95)):
        lowest = precision_threshold(rates, levels, RISK, thresholds=thresholds)
        assert 0.97 * most < (confidence >= lowest).sum() < most
