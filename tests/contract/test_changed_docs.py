"""After an application changes a scored Doc, every value is right or None."""

import copy
import pickle

import pytest
from spacy.tokens import Doc, DocBin, Span

from ..support import (
    HF_NER,
    KINDS,
    NER,
    STOCK_NER,
    TAGGER,
    TEXTS,
    calibrated,
    every_kind,
    snapshot,
    trained,
    twin,
)

pytestmark = pytest.mark.filterwarnings(r"ignore:.*W101")
sequence_models = pytest.mark.parametrize("case", [NER, TAGGER, STOCK_NER, HF_NER], ids=str)
recognisers = pytest.mark.parametrize("case", [NER, STOCK_NER, HF_NER], ids=str)
classifiers = pytest.mark.parametrize("case", [case for case in KINDS if case.classifies], ids=str)


def scored(case):
    return calibrated(case)(" ".join(TEXTS[:8]))


def by_place(doc):
    return {(token.idx, token.text): token._.uncertainty for token in doc}


def confidences(doc):
    return [ent._.confidence for ent in doc.ents]


@every_kind
def test_retokenised_then_saved(case):
    doc = scored(case)
    before, uncertainty = by_place(doc), doc._.uncertainty
    known = {(e.start_char, e.end_char, e.label_): e._.confidence for e in doc.ents}
    long_word = next(token for token in doc[5:] if len(token) > 4 and not token.ent_type)
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[0:2])
        retokenizer.split(long_word, [long_word.text[:2], long_word.text[2:]], [(long_word, 0)] * 2)
    (docbin_doc,) = DocBin(store_user_data=True, docs=[doc]).get_docs(doc.vocab)
    for restored in (doc, docbin_doc, Doc(doc.vocab).from_bytes(doc.to_bytes())):
        after = by_place(restored)
        assert len(after.keys() - before.keys()) == 3
        assert after == {place: before.get(place) for place in after}
        assert restored._.uncertainty == uncertainty
        for ent in restored.ents:
            assert ent._.confidence == known.get((ent.start_char, ent.end_char, ent.label_))


@recognisers
def test_merged_entities_keep_their_confidence(case):
    doc = trained(case)(" ".join(TEXTS))
    assert any(len(ent) > 1 for ent in doc.ents)
    before = confidences(doc)
    assert confidences(trained(case).create_pipe("merge_entities")(doc)) == before


@recognisers
@pytest.mark.parametrize("change", ["label", "bounds", "token"])
def test_a_changed_entity_inherits_nothing(case, change):
    doc = scored(case)
    *others, last = doc.ents
    while last.start == others[-1].end:  # it needs room to grow
        last = others.pop()
    doc.ents = [*others, last]
    assert last._.confidence is not None
    if change == "token":
        for token in last:
            token.ent_type_ = "OTHER"
    else:
        start, label = (last.start, "OTHER") if change == "label" else (last.start - 1, last.label)
        doc.ents = [*others, Span(doc, start, last.end, label)]
    changed = doc.ents[-1]
    assert [changed._.get(name) for name in ("confidence", "uncertainty", "abstain")] == [None] * 3
    assert (changed._.uq, changed[0]._.confidence) == ({}, None)
    assert doc.ents[0]._.confidence is not None


@recognisers
def test_other_spans_and_removed_entities(case):
    doc = scored(case)
    ent = doc.ents[0]
    assert doc[ent.start : ent.end]._.confidence is doc[:]._.confidence is None
    doc.set_ents([], default="missing")
    assert doc[ent.start]._.confidence is None


def test_a_retagged_token_loses_its_confidence():
    doc = scored(TAGGER)
    doc[0].tag_ = "OTHER"
    assert doc[0]._.confidence is None
    assert doc[1]._.confidence is not None


@classifiers
def test_changed_cats_lose_the_confidence(case):
    doc = scored(case)
    record = doc._.uq
    doc.cats["another component's"] = 1.0
    assert None not in (doc._.confidence, doc._.abstain)
    doc.cats[min(doc.cats, key=doc.cats.get)] = 1.0
    for changed in (doc, Doc(doc.vocab).from_bytes(doc.to_bytes())):
        assert (changed._.confidence, changed._.abstain) == (None, None)
        assert changed._.uq == record  # which names its own label
    assert calibrated(case)(doc)._.confidence is not None


@sequence_models
def test_joined_and_sliced_docs(case):
    doc = scored(case)
    joined, tail = Doc.from_docs([doc, doc]), doc[3:].as_doc(copy_user_data=True)
    assert confidences(joined) == confidences(doc) * 2
    whole = [ent._.confidence for ent in doc.ents if ent.start >= 3]
    assert confidences(tail) in (whole, [None, *whole])
    assert set(confidences(doc[3:].as_doc())) <= {None}
    for other in (joined, tail):
        assert {token._.uncertainty for token in other} == {None}
        assert other._.uncertainty is other._.abstain is other._.candidates is None


@recognisers
def test_values_do_not_land_on_another_text(case):
    """A slice carries its whole Doc's values, which joining lays over whatever follows."""
    doc = scored(case)
    ent = doc.ents[-1]
    words = ["x" * len(token) if token in ent else token.text for token in doc[1:]]
    other = Doc(doc.vocab, words, [bool(token.whitespace_) for token in doc[1:]])
    other.ents = [Span(other, ent.start - 1, ent.end - 1, ent.label)]
    joined = Doc.from_docs([doc[:1].as_doc(copy_user_data=True), other], ensure_whitespace=False)
    assert (joined.ents[-1].start_char, joined.ents[-1]._.confidence) == (ent.start_char, None)


@every_kind
def test_copies_are_whole_and_independent(case):
    doc = scored(case)
    before = snapshot(doc)
    shallow = Doc(doc.vocab).from_bytes(doc.to_bytes(exclude=["user_data"]))
    shallow.user_data = dict(doc.user_data)
    for other in (doc.copy(), copy.deepcopy(doc), pickle.loads(pickle.dumps(doc)), shallow):
        assert snapshot(other) == before
    assert snapshot(twin(trained(case))(shallow)) != before
    assert snapshot(doc) == before


@every_kind
def test_without_user_data_everything_is_none(case):
    (doc,) = DocBin(docs=[scored(case)]).get_docs(trained(case).vocab)
    for owner in (doc, *doc.ents, *doc):
        assert (owner._.uq, owner._.confidence, owner._.uncertainty) == ({}, None, None)


@every_kind
def test_changing_a_record_does_not_change_the_doc(case):
    doc = scored(case)
    doc._.uq[case.filed_under]["entropy"] = -1
    assert doc._.uq[case.filed_under]["entropy"] >= 0


@every_kind
def test_uq_alone_is_enough_to_export(case):
    doc = scored(case)
    restored = Doc(doc.vocab).from_json(doc.to_json(["uq"]))
    assert (confidences(restored), restored._.uncertainty) == (confidences(doc), doc._.uncertainty)
