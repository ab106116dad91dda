"""Distances to known vectors."""

import tracemalloc

import numpy as np
from scipy.spatial.distance import cdist

from spacy_uq.stats.neighbours import Neighbours, unit


def test_many_distances_are_scipys_and_copy_few_features():
    rng = np.random.default_rng(0)
    features = rng.standard_normal((50_000, 128), np.float32).astype(np.float16)
    known = Neighbours(unit(features[:20]), None)
    tracemalloc.start()
    found = known.distance(features, skip_copies=True)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    expected = cdist(features, features[:20], "cosine")
    np.fill_diagonal(expected, 2)
    np.testing.assert_allclose(found, expected.min(axis=1), atol=1e-5)
    assert peak < features.nbytes
