import numpy as np
import pytest
from scipy import stats

from spacy_uq.stats.entropy import measure
from spacy_uq.stats.metrics import calibration_error, error_auroc


def test_the_parts_of_the_entropy_match_scipy():
    samples = np.random.default_rng(0).dirichlet([0.3] * 4, size=(20, 6))
    samples[0] = [1, 0, 0, 0]
    measures, mean = measure(samples), samples.mean(axis=1)
    np.testing.assert_allclose(measures.entropy, stats.entropy(mean, axis=1), atol=1e-9)
    np.testing.assert_allclose(
        measures.aleatoric, stats.entropy(samples, axis=2).mean(axis=1), atol=1e-9
    )
    information = stats.entropy(samples, mean[:, None], axis=2).mean(axis=1)  # as a mean KL
    np.testing.assert_allclose(measures.epistemic, information, atol=1e-9)


def test_independent_labels_sum_their_entropies():
    samples = np.random.default_rng(0).random((5, 3, 4))
    measures = measure(samples, exclusive=False)
    np.testing.assert_allclose(
        measures.entropy, stats.bernoulli.entropy(samples.mean(axis=1)).sum(axis=1)
    )
    np.testing.assert_allclose(
        measures.aleatoric, stats.bernoulli.entropy(samples).sum(axis=2).mean(axis=1)
    )


def test_calibration_error_matches_binned_means():
    rng = np.random.default_rng(0)
    confidence = np.append(rng.random(999), 1)
    correct = rng.random(1000) < confidence**2

    def binned(values, statistic):
        return stats.binned_statistic(confidence, values, statistic, bins=15, range=(0, 1))[0]

    gaps = np.abs(binned(confidence, "mean") - binned(correct * 1.0, "mean"))
    assert calibration_error(confidence, correct) == pytest.approx(
        gaps @ binned(confidence, "count") / 1000
    )


def test_error_auroc_counts_pairs():
    rng = np.random.default_rng(0)
    doubt, correct = rng.integers(5, size=60), rng.random(60) < 0.7
    pairs = [(w > r) + (w == r) / 2 for w in doubt[~correct] for r in doubt[correct]]
    assert error_auroc(doubt, correct) == pytest.approx(np.mean(pairs))


def test_metrics_say_none_or_refuse():
    assert calibration_error([], []) is error_auroc([0.1, 0.2], [True, True]) is None
    with pytest.raises(ValueError, match="2 scores for 1 outcomes"):
        calibration_error([0.1, 0.2], [True])
    with pytest.raises(ValueError, match="NaN"):
        error_auroc([np.nan], [True])
