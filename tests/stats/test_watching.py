"""Bets, change points and paired tests, against independent answers and by simulation."""

import numpy as np
import pytest
from mapie.exchangeability_testing.bounds import conjugate_mixture_empirical_bernstein_bound
from scipy import stats

from spacy_uq.stats.betting import FRACTIONS, Stakes, Wealth, intervals, log_gains
from spacy_uq.stats.calibrators import fit_logistic, fit_temperature, sigmoid, tempered
from spacy_uq.stats.change import Series, last_change
from spacy_uq.stats.metrics import most_answered
from spacy_uq.stats.paired import paired_difference


def audits(rng, *stretches):
    rate = np.concatenate([np.full(count, right) for count, right in stretches])
    return Stakes((rng.random(len(rate)) > rate).astype(float), np.ones(len(rate)))


def test_a_bet_on_right_and_wrong_is_a_likelihood_ratio():
    stakes = audits(np.random.default_rng(0), (60, 0.8))
    wrong = stakes.wrong.sum()
    ratio = stats.binom.logpmf(wrong, 60, 0.05 + 0.95 * FRACTIONS) - stats.binom.logpmf(
        wrong, 60, 0.05
    )
    assert log_gains(stakes, 0.05).sum(axis=0) == pytest.approx(ratio)


def test_the_wealth_is_fair_over_every_possible_run():
    """Its mean is exactly 1, though Docs differ in size and later stakes depend on them."""
    kinds, chances = np.array([[0, 0.2], [0, 1], [0.5, 0.5]]), np.array([0.5, 0.3, 0.2])
    allowed = chances @ kinds[:, 0] / (chances @ kinds[:, 1])
    runs = np.indices([3] * 5).reshape(5, -1).T
    wealth = [np.exp(Wealth.of(Stakes(*kinds[run].T), allowed).log_total[-1]) for run in runs]
    assert chances[runs].prod(axis=1) @ wealth == pytest.approx(1)


def test_looking_after_every_audit_raises_few_false_alarms_and_keeps_the_interval():
    rng, alarms, missed = np.random.default_rng(1), 0, 0
    for _ in range(150):
        stakes = audits(rng, (600, 0.95))
        alarms += Wealth.of(stakes, 0.05).alarm(0.1) is not None
        low, high = intervals(stakes, np.arange(10, 601, 10), 0.1)
        missed += ((low > 0.95) | (high < 0.95)).any()
    assert 0 < alarms <= 15 and 0 < missed <= 15


def test_a_fall_after_a_long_good_run_is_found_and_placed():
    rng = np.random.default_rng(2)
    runs = [Wealth.of(audits(rng, (1000, 0.97), (400, 0.8)), 0.05) for _ in range(40)]
    assert 1000 < np.median([run.alarm(0.05) for run in runs]) < 1120
    assert np.median([abs(run.onset(run.alarm(0.05)) - 1000) for run in runs]) < 20


def test_the_interval_is_as_tight_as_mapies_and_the_alarm_no_later():
    stakes = audits(np.random.default_rng(3), (300, 0.8))
    theirs = conjugate_mixture_empirical_bernstein_bound(stakes.wrong, 1, 0.05, "lower", False)
    (low,), (high,) = intervals(stakes, np.array([300]), 0.05)
    exact = stats.binomtest(300 - int(stakes.wrong.sum()), 300).proportion_ci()
    assert exact.high < high <= 1 - theirs[-1] and exact.low - 0.05 < low < exact.low
    assert Wealth.of(stakes, 0.05).alarm(0.05) <= (theirs > 0.05).argmax()


def test_the_last_change_is_found_and_a_steady_rate_is_seldom_cut():
    rng = np.random.default_rng(4)

    def cut(*stretches, only_rises=True):
        return last_change([Series(audits(rng, *stretches), only_rises)], 0.02)

    assert sum(cut((300, 0.9)) > 0 for _ in range(60)) <= 4
    assert cut((300, 0.98), (300, 0.8), (300, 0.5)) == pytest.approx(600, abs=30)
    assert cut((300, 0.6), (300, 0.98)) == 0
    assert cut((300, 0.6), (300, 0.98), only_rises=False) == pytest.approx(300, abs=30)


@pytest.mark.parametrize(("old_alone", "new_alone"), [(0, 0), (0, 5), (0, 7), (8, 20), (30, 25)])
def test_with_a_point_a_text_the_paired_test_is_mcnemars(old_alone, new_alone):
    counts = [old_alone, new_alone, 150, 20]
    old, new = (
        np.repeat([[x, 1] for x in own], counts, axis=0) for own in ([1, 0, 1, 0], [0, 1, 1, 0])
    )
    found = paired_difference(old, new)
    exact = stats.binomtest(old_alone, old_alone + new_alone).pvalue if new_alone else 1
    assert found.p_value == pytest.approx(exact, abs=0.02)
    assert (found.low > 0) == (exact < 0.05) and found.low < found.new - found.old < found.high


def test_equal_models_are_seldom_told_apart_though_docs_go_wrong_whole():
    rng, significant, missed = np.random.default_rng(5), 0, 0
    for _ in range(200):
        size = rng.choice([1, 4, 30], 60)
        found = paired_difference(*(np.c_[size * (rng.random(60) < 0.85), size] for _ in "ab"))
        significant += found.p_value < 0.05
        missed += not found.low <= 0 <= found.high
    assert significant <= 14 and missed <= 14


def test_weights_undo_a_biased_sample_in_a_calibrator():
    rng = np.random.default_rng(6)
    odds = rng.normal(1, 2, 20_000)
    right = rng.random(len(odds)) < sigmoid(odds / 2)
    weight = np.where(right, 5.0, 1.0)
    seen = rng.random(len(odds)) * weight < 1
    odds, right, weight = odds[seen], right[seen], weight[seen]
    assert fit_logistic(odds[:, None], right, weight) == pytest.approx([0.5, 0], abs=0.08)
    probs = tempered(np.c_[sigmoid(odds), sigmoid(-odds)], 1)
    assert fit_temperature(probs, np.c_[right, ~right], weight) == pytest.approx(2, abs=0.2)


def test_the_most_that_can_be_answered_splits_no_tie():
    confidence, correct = [0.9, 0.8, 0.8, 0.7, 0.1], [1, 1, 0, 1, 0]
    assert most_answered(confidence, correct, precision=0.9) == 0.2
    assert most_answered(confidence, correct, precision=0.75) == 0.8
