import itertools
import re

import numpy as np
import pytest

from spacy_uq.kernels.decoding import best_valid_path
from spacy_uq.stats import biluo

NAMES = biluo.tag_names(["x", "y"])


def is_valid(path):
    return re.fullmatch(r"(O|U-.|B-(.)(I-\2)*L-\2)*", "".join(NAMES[tag] for tag in path))


VALID = {
    n: np.array([p for p in itertools.product(range(9), repeat=n) if is_valid(p)])
    for n in range(1, 6)
}


def best_by_enumeration(probs, is_space, barred):
    paths = VALID[len(probs)]
    at_edge = (paths > 0) & ((paths - 1) % 4 != biluo.INSIDE)
    paths = paths[~((at_edge & is_space) | ((paths > 0) & barred)).any(axis=1)]
    return paths[np.log(probs)[np.arange(len(probs)), paths].sum(axis=1).argmax()]


@pytest.mark.parametrize("seed", range(20))
def test_decoding_matches_enumeration(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, 6, size=12)
    probs = rng.dirichlet([0.4] * 9, size=lengths.sum()).astype("f")
    breaks = np.concatenate([np.arange(n) == 0 for n in lengths])
    is_space, barred = rng.random((2, len(probs))) < seed % 2 / 5
    sentences = (np.split(x, lengths.cumsum()[:-1]) for x in (probs, is_space, barred))
    expected = np.concatenate(list(map(best_by_enumeration, *sentences)))
    assert best_valid_path(probs, breaks, is_space, barred).tolist() == expected.tolist()


def test_a_long_text_with_sure_tokens_decodes_validly():
    rng, none = np.random.default_rng(0), np.zeros(5000, bool)
    probs = rng.dirichlet([0.1] * 9, size=5000).astype("f")
    probs[rng.random(5000) < 0.3] = [1] + [1e-9] * 8
    assert is_valid(best_valid_path(probs, np.arange(5000) == 0, none, none))


def test_entities_round_trip():
    tags = biluo.encode(np.array([1, 0, 2, 2, 2, 3, 3]), np.array([1, -1, 0, 0, 0, 0, 0]))
    assert [NAMES[tag] for tag in tags] == ["U-y", "O", "B-x", "I-x", "L-x", "B-x", "L-x"]
    assert np.transpose(biluo.entities(tags)).tolist() == [[0, 1, 1], [2, 5, 0], [5, 7, 0]]


def test_likely_spans_match_enumeration():
    probs, breaks = np.random.default_rng(0).dirichlet([0.5] * 9, size=12), np.arange(12) % 7 == 0
    expected = {}
    for start, end, kind in itertools.product(range(12), range(1, 13), range(2)):
        if start < end and not breaks[start + 1 : end].any():
            tags = biluo.encode(np.ones(end - start), np.full(end - start, kind))
            if (product := probs[np.arange(start, end), tags].prod()) >= 1e-3:
                expected[start, end, kind] = product

    def continuation(_, at, kind):
        return probs[at, 1 + 4 * kind + biluo.INSIDE], probs[at, 1 + 4 * kind + biluo.LAST]

    spans, products = biluo.likely_spans(probs, continuation, breaks, 1e-3)
    assert dict(zip(zip(*spans, strict=True), products, strict=True)) == pytest.approx(expected)
