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
from spacy_uq.models.folded import sequence
from spacy_uq.models.folded.classifier import FoldedClassifier

from ..support import (
    FACTORIES,
    NER,
    ROWS,
    TEXTCAT,
    TEXTS,
    Case,
    assert_same,
    blank,
    clone,
    train,
    trained,
)

ODD_WORDS = ["a", "I.B.M.", "x1" * 60, "ﬁn", "Straße", "日本語", "٣4", "a\0b\0", "><", " \n", "²"]
LONG = " ".join(row["text"] for row in ROWS[:40])


def assert_as_the_modules(nlp, monkeypatch):
    texts, pipe = [*TEXTS, LONG, " ".join(ODD_WORDS), "a"], nlp.pipeline[-1][1]
    assert task.folded(
        pipe.model, FoldedClassifier if hasattr(pipe, "mode") else sequence.FoldedLabeller
    )
    monkeypatch.setattr(sequence, "_TOKENS_A_PASS", 70)
    together, alone = list(nlp.pipe(texts)), [nlp(text) for text in texts]
    monkeypatch.setattr(LazyModuleShim, "folded", lambda *_: None)
    expected = list(clone(nlp).pipe(texts))
    assert_same(together, expected)
    assert_same(alone, expected)


@pytest.mark.parametrize("n_samples", [0, 3])
@pytest.mark.parametrize("case", [*FACTORIES, Case("uq_textcat", "aleatoric")], ids=str)
def test_the_same_results(case, n_samples, monkeypatch):
    settings = {"n_samples": n_samples} | ({} if case.classifies else {"threshold": 0.01})
    assert_as_the_modules(clone(trained(case), **settings), monkeypatch)


@pytest.mark.filterwarnings("ignore:.*max_length")
@pytest.mark.parametrize(
    "case, model",
    [
        (NER, {"window": 9}),
        (NER, {"crf": True, "refiner": None}),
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
    assert_as_the_modules(train(nlp, epochs=1), monkeypatch)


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


@pytest.mark.parametrize("some", [ODD_WORDS, ODD_WORDS + LONG.split()], ids=["few", "many"])
def test_spelling(some):
    got = words.spell(some, ["subwords", "characters", "shape"])
    rows = zip(*(values.tolist() for values in got.values()), strict=True)
    assert list(map(list, rows)) == list(map(spelt_plainly, some))


def test_the_cache_is_bounded_and_right_on_any_thread():
    cache, computed = WordCache(50), []

    def compute(new):
        computed.extend(new)
        return [np.array(new, "f")[:, None] + 1]

    def look_up(keys, stamp=0):
        keys = (keys % 2 * 2**17 + keys // 2 + 1).astype(np.uint64)  # pairs share their low bits
        (table,), rows = cache.rows(keys, stamp, compute)
        assert table[rows, 0].tolist() == (keys + 1).tolist()
        return len(table)

    look_up(np.array([3, 4, 3]))
    look_up(np.array([4, 5]))
    look_up(np.array([4]), stamp=1)
    assert len(computed) == 4
    assert look_up(np.arange(200)) == 201
    batches = np.random.default_rng(0).integers(120, size=(300, 20))
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(look_up, batches)) == {51}
    assert len(pickle.loads(pickle.dumps(cache))) == 0 < len(cache)
