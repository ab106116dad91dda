"""Recognising the very texts that a calibration was made on."""

import numpy as np
import pytest

from spacy_uq.core.calibration.drift import DriftBaseline


@pytest.mark.parametrize("n_texts", [100, 8000])
def test_a_baseline_knows_its_own_texts_however_many_they_were(n_texts):
    rng = np.random.default_rng(0)
    own, other = ({x: rng.random(n_texts) for x in ("confidence", "length")} for _ in range(2))
    baseline = DriftBaseline.of(own)
    assert baseline.is_of(own) and not baseline.is_of(other)
    assert baseline.is_of({signal: values[::-1] for signal, values in own.items()})
