"""What holds for any Unicode, in any batches."""

import functools
import math
from itertools import pairwise

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from spacy.tokens import Doc, DocBin

from ..support import TEXTS, assert_same, calibrated, clone, every_kind, snapshot

pieces = st.text(st.characters(exclude_categories=["Cs"]), max_size=12) | st.sampled_from(
    [*TEXTS[:6], *" ".join(TEXTS).split()[:60], "\n\n", " ", "\u202e", "\0", "é" * 100]
)
texts = st.lists(st.builds(str.join, st.sampled_from(["", " "]), st.lists(pieces, max_size=8)))
batches = texts.map(lambda some: [*some[:6], TEXTS[0]])
quickly = settings(
    max_examples=8, derandomize=True, deadline=None, database=None, phases=[Phase.generate]
)


@functools.cache
def reloaded(case):
    return clone(calibrated(case))


def assert_in_range(record, most):
    assert 0 <= record["entropy"] <= most + 1e-5
    assert record["confidence"] is None or 0 <= record["confidence"] <= 1
    if record["aleatoric"] is not None:
        assert min(record["aleatoric"], record["epistemic"]) >= 0
        total = record["aleatoric"] + record["epistemic"]
        assert total == pytest.approx(record["entropy"], abs=1e-5)


def assert_valid_entities(doc, name):
    for ent in doc.ents:
        assert ent._.confidence is not None
        assert not ent[0].is_space
        assert not any(token.is_sent_start for token in ent[1:])
        tags = [token._.uq[name]["label"] for token in ent]
        parts = "U" if len(ent) == 1 else f"B{'I' * (len(ent) - 2)}L"
        assert tags == [f"{part}-{ent.label_}" for part in parts]
    assert all(a.end <= b.start for a, b in pairwise(doc.ents))
    assert all(bool(t.ent_type) == (t._.uq[name]["label"] != "O") for t in doc)
    spans = [(c["start_char"], c["end_char"], c["label"]) for c in doc._.candidates]
    assert {(e.start_char, e.end_char, e.label_) for e in doc.ents} <= set(spans)
    assert all(doc.char_span(start, end) for start, end, _ in spans)


@every_kind
@quickly
@given(batches, st.integers(0, 5))
def test_scores_are_in_range_and_entities_valid(case, some, sentence_length):
    nlp, name = calibrated(case), case.filed_under
    n_labels, docs = len(nlp.get_pipe(case.factory).labels), list(map(nlp.make_doc, some))
    for token in (token for doc in docs for token in doc[1:] if sentence_length):
        token.is_sent_start = token.i % (sentence_length + 2) == 0
    for doc in filter(len, nlp.pipe(docs)):
        if case.kind == "textcat":
            assert sum(doc.cats.values()) == pytest.approx(1, abs=1e-5)
            most = math.log(n_labels)
        elif case.classifies:
            most = n_labels * math.log(2)
        else:
            most = math.log(n_labels if case.kind == "tagger" else 4 * n_labels + 1)
        assert all(0 <= p <= 1 for p in doc.cats.values())
        for owner in [doc] if case.classifies else [doc, *case.found(doc), *doc]:
            assert_in_range(owner._.uq[name], most)
        if case.kind == "ner":
            assert_valid_entities(doc, name)


@every_kind
@quickly
@given(batches, st.integers(1, 7), st.data())
def test_batching_and_saving_change_nothing(case, some, batch_size, data):
    some = data.draw(st.permutations(some))
    docs = list(reloaded(case).pipe(some, batch_size=batch_size))
    assert_same(docs, map(calibrated(case), some))
    vocab = docs[0].vocab
    docbin = DocBin().from_bytes(DocBin(store_user_data=True, docs=docs).to_bytes())
    for doc, stored in zip(docs, docbin.get_docs(vocab), strict=True):
        assert snapshot(stored) == snapshot(Doc(vocab).from_bytes(doc.to_bytes())) == snapshot(doc)
