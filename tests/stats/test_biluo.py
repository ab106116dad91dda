import itertools
import re

import numpy as np
import pytest

from spacy_uq.stats import biluo

NAMES = biluo.tag_names(["x", "y"])


def is_valid(path):
    return re.fullmatch(r"(O|U-.|B-(.)(I-\2)*L-\2)*", "".join(NAMES[tag] for tag in path))


VALID = {
    n: np.array([p for p in itertools.product(range(9), repeat=n) if is_valid(p)])
    for n in range(1, 6)
}


@pytest.mark.parametrize("seed", range(20))
def test_decoding_matches_enumeration(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, 6, size=12)
    sentences = [np.log(rng.dirichlet([0.4] * 9, size=n)) for n in lengths]
    breaks = np.concatenate([np.arange(n) == 0 for n in lengths])
    expected = [
        VALID[len(s)][s[np.arange(len(s)), VALID[len(s)]].sum(axis=1).argmax()] for s in sentences
    ]
    assert (
        biluo.best_valid_path(np.concatenate(sentences), breaks).tolist()
        == np.concatenate(expected).tolist()
    )


def test_a_long_text_with_sure_tokens_decodes_validly():
    rng = np.random.default_rng(0)
    probs = rng.dirichlet([0.1] * 9, size=5000) + 1e-20
    probs[rng.random(5000) < 0.3] = [1] + [1e-9] * 8
    assert is_valid(biluo.best_valid_path(np.log(probs), np.arange(5000) == 0))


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
