"""Other tagging schemes as BILUO, against brute force."""

from itertools import product

import numpy as np
import pytest

from spacy_uq.stats import biluo
from spacy_uq.stats.iob import TaggerLabels, as_biluo

SCHEMES = [
    ["O", "B-X", "I-X", "B-Y", "I-Y"],
    ["Y", "O", "X"],
    ["O", "S-X", "B-X", "I-X", "E-X", "U-Y"],
]


def read_as_conll(path, breaks):
    entity, numbers, types, previous = 0, [], [], "O"
    for tag, breaks_here in zip(path, breaks, strict=True):
        tag = f"I-{tag}" if tag in "XY" else tag
        entity += breaks_here or tag[0] in "BSU" or previous[0] in "ESU" or tag[1:] != previous[1:]
        numbers.append(0 if tag == "O" else entity)
        types.append(tag.endswith("Y"))
        previous = tag
    return biluo.encode(np.array(numbers), np.array(types))


@pytest.mark.parametrize("labels", SCHEMES)
def test_the_chances_are_those_of_all_paths(labels):
    probs = np.random.default_rng(0).dirichlet(np.ones(len(labels)), 4)
    breaks, none, words = np.array([True, False, False, True]), np.zeros(4, bool), np.arange(4)
    expected = np.zeros((4, 9))
    for path in product(range(len(labels)), repeat=4):
        tags = read_as_conll([labels[i] for i in path], breaks)
        expected[words, tags] += probs[words, path].prod()
    found = as_biluo(TaggerLabels.of(labels).letters(probs), breaks, none, none)
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("_ B-X _ I-X _ O _", "O B-X I-X L-X O O O"),
        ("B-X = B-X", "B-X L-X U-X"),
        ("B-X = _ I-X", "B-X I-X I-X L-X"),
        ("_ _", "O O"),
    ],
)
def test_white_space_and_words_of_one_piece(given, expected):
    labels, marks = SCHEMES[0], np.array(given.split())
    tags = [labels.index({"_": "O", "=": "B-X"}.get(mark, mark)) for mark in marks]
    letters = TaggerLabels.of(labels).letters(np.eye(5)[tags])
    probs = as_biluo(letters, np.arange(len(marks)) == 0, marks == "=", marks == "_")
    names = biluo.tag_names("XY")
    assert np.array_equal(probs, np.eye(9)[[names.index(tag) for tag in expected.split()]])


def test_parts_of_speech_are_no_entities():
    assert TaggerLabels.of(["NOUN", "VERB"]) is None
