"""The few-shot classifier's spelling, against sets of strings."""

import itertools
import re

from spacy_uq.models.few_shot.spelling import code_points, hashes, letters, pieces_as_text

from ..support import TEXTS
from ..tiny_models import tiny_tokenizer


def hashed(text):
    return set(hashes(code_points(letters(text))).tolist())


def features(text):
    words = re.findall(r"[^\W_]+|\S", text.lower())
    marked = [re.sub(r"\d", "0", f" {word} ") for word in words]
    grams = {x[i : i + n] for x in marked for n in (3, 4) for i in range(len(x) - n + 1)}
    return grams | {(word,) for word in words}


def test_two_texts_share_as_many_hashes_as_words_and_n_grams():
    texts = [*TEXTS[:8], "", " ", "a", "error 404", "error 500", "form", "from"]
    for first, second in itertools.combinations_with_replacement(texts, 2):
        assert len(hashed(first) & hashed(second)) == len(features(first) & features(second))


def test_case_and_composed_accents_do_not_matter_and_chinese_has_no_long_words():
    assert hashed("ZOË \n paid") == hashed("zoe\u0308 paid")
    assert hashed("退款") == hashed("退") | hashed("款")


def test_word_pieces_spell_their_text():
    tokenizer = tiny_tokenizer(["parcel"]).backend_tokenizer
    ids = tokenizer.encode("My parcels, late?", add_special_tokens=False).ids
    assert hashed("".join(pieces_as_text(tokenizer, ids))) == hashed("My parcels, late?")
