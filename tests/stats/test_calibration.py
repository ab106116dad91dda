from dataclasses import replace

import numpy as np
import pytest
import torch
from mapie.classification import SplitConformalClassifier
from mapie.risk_control import MultiLabelClassificationController
from scipy import special, stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from spacy_uq.core.calibration.novelty import BANK_SIZE, Bank, Novelty
from spacy_uq.core.predictions import TextPredictions
from spacy_uq.stats import calibrators, conformal
from spacy_uq.stats.drift import drift_test


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def honest(rng, n, labels=5):
    """Probabilities, and labels drawn from them."""
    probs = special.softmax(rng.normal(size=(n, labels)) * 2, axis=1)
    return probs, rng.multinomial(1, probs).astype(bool)


def test_temperature_minimises_torchs_cross_entropy(rng):
    probs, truth = honest(rng, 4000)
    logits = torch.tensor(np.log(probs) * 3)
    grid = np.arange(2, 4, 0.01)
    losses = [
        torch.nn.functional.cross_entropy(logits / t, torch.tensor(truth.argmax(1))) for t in grid
    ]
    temperature = calibrators.fit_temperature(logits.softmax(1).numpy(), truth)
    assert temperature == pytest.approx(grid[np.argmin(losses)], abs=0.02)
    np.testing.assert_allclose(calibrators.tempered(logits.softmax(1).numpy(), 3), probs, atol=1e-6)


def test_logistic_fit_matches_sklearn(rng):
    signals = rng.normal(size=(20_000, 3)) * [4, 1, 0.5] + 1
    correct = rng.random(20_000) < special.expit(signals @ [0.4, -1, 2] - 1)
    expected = LogisticRegression(C=1e6).fit(signals, correct).predict_proba(signals)[:, 1]
    fitted = calibrators.logistic(signals, calibrators.fit_logistic(signals, correct))
    np.testing.assert_allclose(fitted, expected, atol=0.005)


def test_a_fit_on_no_mistakes_keeps_the_order(rng):
    odds = np.sort(rng.normal(size=(12, 1)) * 2 + 3, axis=0)
    fitted = calibrators.logistic(odds, calibrators.fit_logistic(odds, np.ones(12, dtype=bool)))
    assert (np.diff(fitted) > 0).all() and fitted.max() < 1


def test_the_decision_threshold_has_the_best_f1(rng):
    probs = rng.random(200).round(1)
    truth = rng.random(200) < probs**2
    best = max(f1_score(truth, probs >= t) for t in np.unique(probs))
    assert f1_score(truth, probs >= calibrators.best_f1_threshold(probs, truth)) == best


class Given(ClassifierMixin, BaseEstimator):
    """For MAPIE: a classifier whose input is its probabilities."""

    def fit(self, X, y):
        self.classes_ = np.arange(X.shape[1])
        return self

    def predict_proba(self, X):
        return X

    def predict(self, X):
        return X.argmax(axis=1)


@pytest.mark.parametrize(("n", "coverage"), [(99, 0.9), (199, 0.95), (500, 0.8), (1234, 0.97)])
def test_conformal_sets_match_mapie(rng, n, coverage):
    (probs, truth), (new, _) = honest(rng, n), honest(rng, 2000)
    mapie = SplitConformalClassifier(Given().fit(probs, None), coverage, "lac", prefit=True)
    theirs = mapie.conformalize(probs, truth.argmax(1)).predict_set(new)[1][:, :, 0]
    threshold = conformal.conformal_threshold(probs[truth], coverage)
    # MAPIE rounds its quantile up, which can cost it one more calibration score than needed.
    next_lower = np.max(probs[truth][probs[truth] < threshold])
    assert any(np.array_equal(theirs, new >= t) for t in (threshold, next_lower))


@pytest.mark.parametrize("coverage", [0.8, 0.9, 0.95])
def test_conformal_coverage_is_tight_over_all_orders(coverage):
    """Each of n + 1 exchangeable scores is as likely as another to be the new one."""
    needed = conformal.needed_for_coverage(coverage)
    assert conformal.conformal_threshold(np.arange(needed - 1), coverage) == -np.inf
    for n in (needed, 50, 99):
        scores = np.arange(n + 1.0)
        thresholds = [
            conformal.conformal_threshold(np.delete(scores, i), coverage) for i in range(n + 1)
        ]
        assert np.isfinite(thresholds).all()
        assert coverage <= (scores >= thresholds).mean() < coverage + 1 / (n + 1)


def test_risk_control_matches_mapie(rng):
    probs = rng.random((250, 4))
    truth = rng.random((250, 4)) < probs
    probs, truth = probs[truth.any(axis=1)], truth[truth.any(axis=1)]
    mapie = MultiLabelClassificationController(
        lambda X: X, "recall", "crc", 0.9, predict_params=np.arange(0, 1, 0.004)
    )
    mapie.calibrate(probs, truth.astype(int))
    share = truth / truth.sum(axis=1, keepdims=True)
    ours = conformal.conformal_threshold(probs[truth], 0.9, share[truth])
    assert ours == pytest.approx(mapie.best_predict_param[0], abs=0.004)


def test_the_coverage_of_an_unlucky_sample(rng):
    delivered = [1 - conformal.conformal_threshold(rng.random(100), 0.9) for _ in range(2000)]
    assert conformal.unlucky_coverage(100, 0.9, 0.1) == pytest.approx(
        np.quantile(delivered, 0.1), abs=0.003
    )


def seen_as(features, entropy, label=0):
    probs = np.eye(2)[np.broadcast_to(label, len(features))]
    return TextPredictions.of(("a", "b"), probs, features, np.broadcast_to(entropy, len(features)))


@pytest.mark.parametrize("n_reference", [0, 300, BANK_SIZE + 200])
def test_novelty_is_a_share_of_the_calibration_texts(rng, n_reference):
    def texts(n):
        return (rng.normal(size=(n, 8)) * ([1] * 4 + [0.05] * 4)).astype("f"), rng.random(n)

    bank = Bank.of_reference(texts(n_reference)[0]) if n_reference else None
    fit, _, baseline = Novelty.fit(seen_as(*texts(1500)), bank)
    assert len(fit.bank.vectors) <= BANK_SIZE
    fresh = texts(1500)
    assert stats.kstest(fit.score(seen_as(*fresh)), "uniform").statistic < 0.06
    assert stats.ks_2samp(baseline, fit.bank.drift_distance(fresh[0])).pvalue > 0.001
    assert fit.score(seen_as(np.eye(8)[4:], 0.01)).min() > 0.95  # however sure the model is


@pytest.mark.parametrize("count", [800, BANK_SIZE + 200])
def test_left_out_texts_are_not_their_own_neighbours(rng, count):
    known, fresh = (seen_as(rng.normal(size=(n, 8)).astype("f"), 0.5) for n in (count, 1500))
    twins = np.arange(count) ^ 1  # Texts 0 and 1 are near-copies, and so on.
    known.features[::2] = known.features[1::2] + 0.01
    bank, to_others, to_strangers = Bank.of_left_out(known.features, twins[:, None])
    assert np.median(to_others) < 0.001 < np.quantile(to_strangers, 0.01)
    fit, _, _ = Novelty.fit(replace(known, distance=to_strangers), bank)
    assert stats.kstest(fit.score(fresh), "uniform").statistic < 0.06
    assert np.median(fit.score(known)) < 0.01


def test_a_label_whose_texts_vary_is_not_strange_for_that(rng):
    def texts(n):
        label = rng.integers(2, size=n)
        features = np.eye(8)[label] + rng.normal(size=(n, 8)) * np.where(label, 0.3, 0.1)[:, None]
        return seen_as(features, rng.random(n), label)

    fresh = texts(2000)
    novelty = Novelty.fit(texts(600), None)[0].score(fresh)
    assert [novelty[fresh.label == i].mean() for i in (0, 1)] == pytest.approx([0.5] * 2, abs=0.06)


def test_a_few_strange_texts_are_drift(rng):
    def p_value(strange):
        new = np.append(rng.random(500 - strange), rng.uniform(0.93, 1, strange))
        return drift_test({"novelty": rng.random(600)}, {"novelty": new})[0]

    assert np.mean([p_value(0) < 0.05 for _ in range(300)]) <= 0.07
    assert np.mean([p_value(50) < 0.01 for _ in range(50)]) >= 0.9


@pytest.mark.parametrize(("n_before", "n_after"), [(300, 20), (12, 300)])
def test_the_test_of_high_values_errs_as_seldom_as_it_says(rng, n_before, n_after):
    samples = rng.random((500, n_before + n_after))
    p_values = [
        drift_test({"novelty": x[:n_before]}, {"novelty": x[n_before:]})[0] for x in samples
    ]
    assert np.mean(np.less(p_values, 0.02)) <= 0.033


def test_few_texts_with_many_features_raise_few_false_alarms(rng):
    alarms = 0
    for _ in range(100):
        fit, _, baseline = Novelty.fit(seen_as(rng.normal(size=(30, 256)), rng.random(30)), None)
        new = fit.bank.drift_distance(rng.normal(size=(100, 256)))
        alarms += drift_test({"distance": baseline}, {"distance": new})[0] < 0.01
    assert alarms <= 3


def test_drift_fires_on_a_shift_and_seldom_otherwise(rng):
    def sample(shift=0.0, labels=40):
        return {"x": rng.normal(shift, size=300), "label": rng.integers(labels, size=300)}

    assert np.mean([drift_test(sample(), sample())[0] < 0.05 for _ in range(200)]) <= 0.07
    for other, expected in ((sample(shift=0.6), "x"), (sample(labels=20), "label")):
        p_value, signal = drift_test(sample(), other)
        assert p_value < 0.001 and signal == expected


def test_a_full_bank_keeps_its_main_axes_and_its_distances(rng):
    def texts(n):
        return (rng.normal(size=(n, 40)) * 0.8 ** np.arange(40)).astype("f"), rng.random(n)

    known, fresh = texts(BANK_SIZE), texts(1500)
    fit, _, baseline = Novelty.fit(seen_as(*known), None)
    assert fit.bank.vectors.shape[1] < 12
    assert stats.kstest(fit.score(seen_as(*fresh)), "uniform").statistic < 0.06
    assert stats.ks_2samp(baseline, fit.bank.drift_distance(fresh[0])).pvalue > 0.001
    assert fit.score(seen_as(np.eye(40, dtype="f")[20:], 0.95)).min() > 0.95
