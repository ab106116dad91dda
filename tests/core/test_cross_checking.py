"""Checking promises on rows that made them, or that trained the model."""

import numpy as np
import pytest

from spacy_uq.core.calibration.cross_checking import cross_checked, under_saved_thresholds
from spacy_uq.core.calibration.fitting import fit_calibration
from spacy_uq.core.calibration.novelty import Bank
from spacy_uq.core.calibration.request import Request
from spacy_uq.core.promises.precision import share_answered

from .worlds import LabelSets, StrangeTexts, Texts, text_evidence


def test_a_row_has_no_part_in_the_rule_that_judges_it():
    # The set must reach down to the faintest true label, but only while that row is looking.
    faint = np.append(0.01, np.full(39, 0.9))
    evidence = text_evidence(np.column_stack([faint, 1 - faint]), np.zeros(40, int))
    calibration = fit_calibration(evidence, Request({"coverage": 0.97}))
    assert calibration.apply(evidence.predictions).label_set[:, 0].all()
    assert cross_checked(calibration, evidence, 0.1).label_set[:, 0].tolist() == [0] + [1] * 39


def test_a_promise_that_was_only_just_made_is_still_checked_on_every_row():
    evidence = text_evidence(np.tile([0.9, 0.1], (45, 1)), np.zeros(45, int))
    calibration = fit_calibration(evidence, Request({"precision": 0.95}))
    check = calibration.check(evidence, cross_checked(calibration, evidence, 0.1))["precision"]
    assert (check.verdict, check.details["answered"]) == ("kept", 1)


@pytest.mark.parametrize("world", [Texts(skill=2), LabelSets()], ids=["one label", "several"])
def test_it_foretells_what_fresh_rows_give(world):
    rng = np.random.default_rng(0)
    evidence, fresh = world.sample(rng, 1500), world.fresh(rng, 10_000)
    calibration = fit_calibration(evidence, Request({"precision": 0.9, "coverage": 0.9}))
    told = calibration.check(evidence, cross_checked(calibration, evidence, 0.1))
    for name, check in calibration.check(fresh, calibration.apply(fresh.predictions)).items():
        assert told[name].measured.value == pytest.approx(check.measured.value, abs=0.025)


@pytest.mark.parametrize(
    ("wrong", "verdict", "measured"), [(0, "kept", 0.96), (50, "broken", 0.73)]
)
def test_training_texts_can_break_a_promise_but_cannot_flatter_it(wrong, verdict, measured):
    probs = np.tile([0.9, 0.1], (200, 1))
    calibration = fit_calibration(
        text_evidence(probs, np.zeros(200, int)), Request({"precision": 0.95})
    )
    row = np.arange(200)
    evidence = text_evidence(probs, ((row < wrong) | (row >= 196)).astype(int))
    evidence.docs.trained_on[:100] = True
    check = calibration.check(evidence, calibration.apply(evidence.predictions))["precision"]
    assert (check.verdict, check.measured.value) == (verdict, pytest.approx(measured))


@pytest.mark.parametrize("has_bank", [True, False])
def test_the_share_answered_is_the_one_that_the_calibration_saved(has_bank):
    rng, world = np.random.default_rng(0), StrangeTexts(labels=20)
    bank = Bank.of_reference(world.sample(rng, 100).predictions.features) if has_bank else None
    evidence = world.sample(rng, 300)
    calibration = fit_calibration(evidence, Request({"precision": 0.8}, max_novelty=0.7), bank)
    answers = under_saved_thresholds(calibration, evidence)
    assert share_answered(evidence, answers) == calibration.summary["answered"] > 0.5
    assert sorted(answers.novelty) == sorted(calibration.drift.signals["novelty"])
