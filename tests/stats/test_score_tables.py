"""Reading other models' scores."""

import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from spacy_uq.stats.calibrators import bent, fit_bend, tempered
from spacy_uq.stats.guarantees import thresholds_between
from spacy_uq.stats.score_curve import fit_curve
from spacy_uq.stats.score_scales import Scale, as_distributions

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


@pytest.mark.parametrize("placeholder", [-9999.0, -100, -1e30])
def test_a_placeholder_for_no_score_is_read_as_minus_infinity(placeholder):
    kept = np.where(PROBS > 0.1, PROBS, 0)
    scores = np.where(kept > 0, np.log(PROBS), placeholder)
    normalised = scores - np.log(kept.sum(axis=1, keepdims=True))
    for table in (scores, normalised)[: 1 if placeholder == -100 else 2]:
        scale = Scale.of(table)
        # With no absolute tolerance, the zeros must be exact, since calibration takes their logs.
        np.testing.assert_allclose(scale.probabilities(table), kept / kept.sum(axis=1)[:, None])
    assert scale.probabilities(np.full((1, 2), placeholder)).tolist() == [[0.5, 0.5]]


def test_what_a_row_lacks_goes_to_its_zeros_and_changes_no_answer():
    rows = np.array([[0.9, 0, 0], [0.2, 0, 0], [0, 1, 0], [0, 0, 0], [0.2, 0.2, 0.4]])
    expected = [[0.9, 0.05, 0.05], [0.5, 0.25, 0.25], [0, 1, 0], [1 / 3] * 3, [0.25, 0.25, 0.5]]
    np.testing.assert_allclose(as_distributions(rows), expected)


@pytest.mark.parametrize(
    "rates",
    [(0.5, 0.7, 0.9, 0.97), (0.5, 0.9, 0.7, 0.97), (0.6, 0.8, 0.97, 0.8), (0.9, 0.8, 0.6, 0.3)],
)
def test_the_curve_finds_each_levels_accuracy(rates):
    rng, levels = np.random.default_rng(0), np.array([70, 80, 90, 95])
    level = rng.integers(4, size=4000)
    curve = fit_curve(levels[level], rng.random(4000) < np.array(rates)[level])
    np.testing.assert_allclose(curve(levels), rates, atol=0.04)


def test_coarse_levels_that_are_alike_can_each_be_tested():
    rng = np.random.default_rng(0)
    curve = fit_curve(rng.integers(10, size=1000), rng.random(1000) < 0.9)
    assert len(thresholds_between(curve.chances)) == 10


def test_the_labels_do_not_choose_which_scores_are_tested():
    rng = np.random.default_rng(0)
    scores, tested = np.linspace(0, 1, 300), set()
    for _ in range(10):
        confidence = fit_curve(scores, rng.random(300) < 0.8)(scores)
        tested.add(tuple((confidence >= thresholds_between(confidence)[:, None]).sum(axis=1)))
    assert tested == {tuple(range(1, 301))}


def test_noise_does_not_reorder_the_scores():
    rng = np.random.default_rng(0)
    scores = np.log(rng.random(300))
    curves = [fit_curve(scores, rng.random(300) < 0.8) for _ in range(40)]
    assert sum((np.diff(curve.chances) > 0).all() for curve in curves) >= 38


@pytest.mark.parametrize("power", [1, 2])
def test_a_bend_recovers_chances_from_logits_that_level_off(power):
    truth = np.random.default_rng(1).multinomial(1, PROBS) > 0
    shown = softmax(-3 * (LOGITS.max(axis=1, keepdims=True) - LOGITS) ** (1 / power), axis=1)
    found, temperature = fit_bend(shown, truth)
    assert found == pytest.approx(power, rel=0.1)
    np.testing.assert_allclose(tempered(bent(shown, found), temperature), PROBS, atol=0.05)
