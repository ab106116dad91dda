"""A test that is repeated after every label."""

import numpy as np
import pytest
from scipy.stats import binom

from benchmarks.stopping import WORLDS, sittings
from spacy_uq.stats.stopping import risk_of_each_look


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


def test_stopping_at_the_luckiest_moment_breaks_only_the_usual_promise():
    looks = np.geomspace(50, 400, 10).astype(int)
    shares = sittings(WORLDS[3], [0.1, risk_of_each_look(0.1)], 25, looks)
    usual, watched = (shares < 0).any(axis=2).mean(axis=1)
    assert watched <= 0.1 < usual and shares[1, :, -1].mean() > 0.5
