"""After an application changes a scored Doc, every value is right or None."""

import pytest
from spacy.tokens import Doc, DocBin, Span

from ..support import NER, TAGGER, TEXTS, every_factory, every_kind, trained

sequence_models = pytest.mark.parametrize("case", [NER, TAGGER], ids=str)


def scored(case):
    return trained(case)(" ".join(TEXTS[:8]))


def by_place(doc):
    return {(token.idx, token.text): token._.uncertainty for token in doc}


@every_kind
def test_retokenised_then_saved(case):
    doc = scored(case)
    before, uncertainty = by_place(doc), doc._.uncertainty
    confidences = {(e.start_char, e.end_char, e.label_): e._.confidence for e in doc.ents}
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
            assert ent._.confidence == confidences.get((ent.start_char, ent.end_char, ent.label_))


def test_merged_entities_keep_their_confidence():
    doc = trained(NER)(" ".join(TEXTS))
    assert any(len(ent) > 1 for ent in doc.ents)
    before = [ent._.confidence for ent in doc.ents]
    doc = trained(NER).create_pipe("merge_entities")(doc)
    assert [ent._.confidence for ent in doc.ents] == before


def test_a_relabelled_entity_inherits_nothing():
    doc = scored(NER)
    first, *others = doc.ents
    assert first._.confidence is not None
    doc.ents = [Span(doc, first.start, first.end, "OTHER"), *others]
    replaced = doc.ents[0]
    assert (replaced._.confidence, replaced._.uncertainty, replaced._.uq) == (None, None, {})
    assert replaced[0]._.confidence is None
    assert doc.ents[1]._.confidence is not None


def test_a_retagged_token_loses_its_confidence():
    doc = scored(TAGGER)
    doc[0].tag_ = "OTHER"
    assert doc[0]._.confidence is None
    assert doc[1]._.confidence is not None


@sequence_models
@pytest.mark.filterwarnings(r"ignore:.*W101")
def test_joined_and_sliced_docs(case):
    doc = scored(case)
    confidences = [ent._.confidence for ent in doc.ents]
    joined = Doc.from_docs([doc, doc])
    assert [ent._.confidence for ent in joined.ents] == confidences * 2
    for other in (joined, doc[3:].as_doc(copy_user_data=True)):
        assert {token._.uncertainty for token in other} == {None}


@every_factory
def test_changing_a_record_does_not_change_the_doc(case):
    doc = scored(case)
    doc._.uq[case.factory]["entropy"] = -1
    assert doc._.uq[case.factory]["entropy"] >= 0
