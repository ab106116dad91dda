"""Reading other models' scores."""

import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from spacy_uq.stats.calibrators import fit_temperature
from spacy_uq.stats.score_curve import fit_curve
from spacy_uq.stats.score_scales import Scale

LOGITS = np.random.default_rng(0).normal(0, 2, (2000, 4))
PROBS = softmax(LOGITS, axis=1)


@pytest.mark.parametrize(
    ("kind", "scores"),
    [
        ("probabilities", PROBS),
        ("probabilities", PROBS * 0.7),
        ("shares", PROBS * 100),
        ("logits", LOGITS),
        ("logits", LOGITS + 12),
        ("log-probabilities", log_softmax(LOGITS, axis=1)),
    ],
)
def test_every_scale_gives_the_same_probabilities(kind, scores):
    scale = Scale.of(scores)
    assert scale.kind == kind
    np.testing.assert_allclose(scale.probabilities(scores), PROBS)
    assert not scale.misfits(scores).any()
    assert scale.misfits(LOGITS if kind == "probabilities" else PROBS).mean() > 0.9


def test_rounding_to_zero_does_not_wreck_the_temperature():
    truth = np.random.default_rng(1).multinomial(1, PROBS) > 0
    assert fit_temperature(PROBS.round(1), truth) > 2
    read = Scale.of(PROBS.round(1)).probabilities(PROBS.round(1))
    assert fit_temperature(read, truth) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    "rates",
    [(0.5, 0.7, 0.9, 0.97), (0.5, 0.9, 0.7, 0.97), (0.6, 0.8, 0.97, 0.8), (0.9, 0.8, 0.6, 0.3)],
)
def test_the_curve_finds_each_levels_accuracy(rates):
    rng, levels = np.random.default_rng(0), np.array([70, 80, 90, 95])
    level = rng.integers(4, size=4000)
    curve = fit_curve(levels[level], rng.random(4000) < np.array(rates)[level])
    np.testing.assert_allclose(curve(levels), rates, atol=0.04)


def test_noise_does_not_reorder_the_scores():
    rng = np.random.default_rng(0)
    scores = np.log(rng.random(300))
    curves = [fit_curve(scores, rng.random(300) < 0.8) for _ in range(40)]
    assert sum((np.diff(curve.chances) > 0).all() for curve in curves) >= 38
