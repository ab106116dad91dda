"""The CPU's prediction path against the torch modules that define the networks."""

import pickle
import re
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from zlib import crc32

import numpy as np
import pytest
from spacy.lang.lex_attrs import word_shape

from spacy_uq.models import task, words
from spacy_uq.models.border import LazyModuleShim
from spacy_uq.models.cache import WordCache
from spacy_uq.models.compiled import refiner, sequence
from spacy_uq.models.compiled.classifier import compile_classifier

from ..support import (
    FACTORIES,
    NER,
    ROWS,
    SEQUENCE_MODEL,
    TEXTCAT,
    TEXTS,
    TRAIN,
    Case,
    assert_same,
    blank,
    clone,
    examples_for,
    train,
    trained,
)

ODD_WORDS = ["a", "I.B.M.", "x1" * 60, "ﬁn", "Straße", "日本語", "٣4", "a\0b\0", "><", " \n", "²"]
LONG = " ".join(row["text"] for row in ROWS[:40])


def assert_as_the_modules(nlp, monkeypatch):
    texts, pipe = [*TEXTS, LONG, " ".join(ODD_WORDS), "a"], nlp.pipeline[-1][1]
    compiler = compile_classifier if hasattr(pipe, "mode") else sequence.compile_labeller
    assert task.compiled(pipe.model, compiler)
    monkeypatch.setattr(sequence, "_SCORES_A_CALL", 700)
    monkeypatch.setattr(refiner, "_QUERIES_A_CALL", 30)
    together, alone = list(nlp.pipe(texts)), [nlp(text) for text in texts]
    monkeypatch.setattr(LazyModuleShim, "compiled", lambda *_: None)
    expected = list(clone(nlp).pipe(texts))
    assert_same(together, expected)
    assert_same(alone, expected)


@pytest.mark.parametrize("n_samples", [0, 3])
@pytest.mark.parametrize(
    "case", [*FACTORIES, Case("uq_textcat", "aleatoric"), Case("uq_textcat", "plain")], ids=str
)
def test_the_same_results(case, n_samples, monkeypatch):
    settings = {"n_samples": n_samples} | ({} if case.classifies else {"threshold": 0.01})
    assert_as_the_modules(clone(trained(case), **settings), monkeypatch)


@pytest.mark.filterwarnings("ignore:.*max_length")
@pytest.mark.parametrize(
    "case, model",
    [
        (NER, {"window": 9}),
        (NER, {"crf": True, "refiner": None}),
        (NER, {"refiner": SEQUENCE_MODEL["refiner"] | {"memory_size": 0, "read_labels": False}}),
        (TEXTCAT, {"max_length": 7}),
        (
            TEXTCAT,
            {
                "encoder": {
                    "@architectures": "spacy-uq.TextCNN.v1",
                    "sizes": [1, 2, 5],
                    "channels": 8,
                    "with_mean": False,
                }
            },
        ),
    ],
)
def test_other_settings_and_static_vectors(case, model, monkeypatch):
    nlp, rng = blank(case, **model), np.random.default_rng(0)
    for word in sorted(set(LONG.split()))[::2]:
        nlp.vocab.set_vector(word, rng.normal(size=5).astype("f"))
    assert_as_the_modules(train(nlp, examples_for(nlp, TRAIN[:96]), epochs=1), monkeypatch)


def ends(text, length):
    return text if len(text) <= length else text[: length // 2] + text[-length // 2 :]


def spelt_plainly(word):
    word = ends(word, 64)
    lower = unicodedata.normalize("NFKC", word).casefold()
    marked = "<" + re.sub(r"\d", "0", lower) + ">"
    grams = [marked[i : i + n] for n in (4, 3) for i in range(len(marked) - n + 1)]
    if len(grams) > 15:
        grams = [grams[i * (len(grams) - 1) // 14] for i in range(15)]
    subwords = [crc32(part.encode()) + 1 for part in (" " + lower, *grams)]
    characters = [ord(c) + 1 for c in ends(re.sub(r"\d", "0", word), 16)]
    padded = [(row + [0] * 16)[:16] for row in (subwords, characters)]
    return [*padded, crc32(word_shape(word).encode()) + 1]


def test_spelling():
    some = ODD_WORDS + LONG.split()
    got = words.spell(some, ["subwords", "characters", "shape"])
    rows = zip(*(values.tolist() for values in got.values()), strict=True)
    assert list(map(list, rows)) == list(map(spelt_plainly, some))


class CountingCache:
    def __init__(self):
        self.cache, self.computed = WordCache(50), []

    def compute(self, new):
        self.computed += new
        return [np.array(new, "f")[:, None] + 1]

    def lease(self, keys, stamp=0):
        return self.cache.look_up(np.array(keys, np.uint64), stamp, self.compute)

    def table(self, keys, stamp=0):
        with self.lease(keys, stamp) as ((table,), rows):
            assert table[rows, 0].tolist() == [key + 1 for key in keys]
        return table


def test_the_cache_computes_a_word_once_for_each_stamp():
    words = CountingCache()
    words.table([3, 0, 3])
    words.computed.clear()
    words.table([0, 5, 3, 5])
    assert words.computed == [5]
    words.table([3], stamp=1)
    assert 3 in words.computed
    assert len(pickle.dumps(words.cache)) < 200


def test_a_full_cache_reuses_its_memory_unless_that_is_being_read():
    words = CountingCache()
    first = words.table(range(40))
    assert len(words.table(range(200))) == 200
    assert words.table(range(100, 140)) is first
    with words.lease([100]) as ((table,), rows):
        assert words.table(range(40)) is not first
        assert table[rows, 0] == 101


def test_the_cache_is_bounded_and_right_on_any_thread():
    batches = np.random.default_rng(0).integers(120, size=(300, 20)).tolist()
    with ThreadPoolExecutor(4) as threads:
        assert set(map(len, threads.map(CountingCache().table, batches))) == {50}


def test_the_cache_keeps_no_word_that_failed():
    words = CountingCache()
    words.table([1])
    with pytest.raises(ZeroDivisionError):
        words.cache.look_up(np.array([1, 2], np.uint64), 0, lambda new: 1 / 0)
    words.table([3, 2, 1])
