"""Which earlier entities give way to those of our recognisers."""

import warnings

import pytest
import spacy
import srsly

import spacy_uq

from ...support import HELD_OUT, HF_NER, NER, STOCK_NER, calibrated, clone, examples_for, trained

TEXTS = [row["text"] for row in HELD_OUT[:40]]
either = pytest.mark.parametrize("case", [NER, HF_NER], ids=str)


def spans(doc):
    return {(ent.start, ent.end, ent.label_) for ent in doc.ents}


def beside(winners, losers):
    """The winners, and the losers that overlap none of them."""
    return winners | {x for x in losers if all(x[1] <= y[0] or y[1] <= x[0] for y in winners)}


def after_stock_ner(case, **settings):
    nlp = spacy.blank("en")
    nlp.add_pipe("ner", source=clone(trained(STOCK_NER)))
    nlp.add_pipe(case.factory, source=clone(calibrated(case), **settings))
    return nlp


def is_calibrated(nlp):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*withdrawn")
        return all(record["calibrated"] for record in nlp(TEXTS[0])._.uq.values())


@either
def test_a_models_entities_give_way_only_where_they_overlap_ours(case):
    nlp = after_stock_ner(case)
    theirs = [spans(doc) for doc in trained(STOCK_NER).pipe(TEXTS)]
    alone, joined = list(calibrated(case).pipe(TEXTS)), list(nlp.pipe(TEXTS))
    ours = [spans(doc) for doc in alone]
    expected = list(map(beside, ours, theirs))
    assert expected != list(map(beside, theirs, ours)) and expected != ours
    assert [spans(doc) for doc in joined] == expected
    scored = [x._.confidence for doc in joined for x in doc.ents if x._.confidence is not None]
    assert scored == pytest.approx([x._.confidence for doc in alone for x in doc.ents], abs=1e-4)
    assert is_calibrated(nlp)


@pytest.mark.parametrize("shared_vocab", [False, True])
def test_they_give_way_however_and_however_often_ours_is_sourced(shared_vocab):
    expected = [spans(doc) for doc in after_stock_ner(NER).pipe(TEXTS)]
    finder, stock = clone(calibrated(NER)), clone(trained(STOCK_NER))
    for _ in range(6):
        nlp = spacy.blank("en", vocab=finder.vocab if shared_vocab else True)
        nlp.add_pipe("ner", source=stock)
        nlp.add_pipe("uanet_ner", source=finder)
        assert [spans(doc) for doc in nlp.pipe(TEXTS)] == expected


def test_being_sourced_from_changes_nothing_even_if_the_vocab_is_shared():
    nlp = clone(after_stock_ner(NER))
    expected = [spans(doc) for doc in nlp.pipe(TEXTS)]
    other = spacy.blank("en", vocab=nlp.vocab)
    other.add_pipe("uanet_ner", source=nlp)
    assert [spans(doc) for doc in nlp.pipe(TEXTS)] == expected
    other(TEXTS[0])
    assert [spans(nlp(text)) for text in TEXTS] == expected


def test_joining_a_ruler_that_has_the_same_vocab_withdraws_the_calibration():
    finder = clone(calibrated(NER))
    nlp = spacy.blank("en", vocab=finder.vocab)
    nlp.add_pipe("uanet_ner", source=finder)
    assert is_calibrated(nlp)
    nlp.add_pipe("entity_ruler", first=True).add_patterns([{"label": "CO", "pattern": "parcel"}])
    assert not is_calibrated(nlp)


def test_our_entity_does_not_inherit_the_id_of_one_that_it_replaces():
    ours = next(doc.ents[0] for doc in trained(NER).pipe(TEXTS) if doc.ents)
    nlp = clone(trained(NER), overwrite_ents=True)
    pattern = {"label": "CO", "pattern": ours.text, "id": "a-company"}
    nlp.add_pipe("entity_ruler", first=True).add_patterns([pattern])
    doc = nlp(ours.doc.text)
    assert spans(doc) == spans(ours.doc) and not any(token.ent_id for token in doc)


@either
def test_false_keeps_a_models_entities_and_withdraws_the_calibration(case):
    nlp = after_stock_ner(case, overwrite_ents=False)
    assert not is_calibrated(nlp)
    for theirs, doc in zip(trained(STOCK_NER).pipe(TEXTS), nlp.pipe(TEXTS), strict=True):
        assert spans(theirs) <= spans(doc)


@pytest.mark.parametrize("with_ruler", [False, True])
def test_changing_it_after_calibrating_withdraws_the_calibration(with_ruler):
    nlp = after_stock_ner(NER)
    if with_ruler:
        ruler = nlp.add_pipe("entity_ruler", after="ner")
        ruler.add_patterns([{"label": "PRODUCT", "pattern": "parcel"}])
        spacy_uq.calibrate(nlp, examples_for(nlp, HELD_OUT))
    assert is_calibrated(nlp)
    nlp.get_pipe("uanet_ner").overwrite_ents = False
    assert not is_calibrated(nlp) and not is_calibrated(clone(nlp))
    nlp.get_pipe("uanet_ner").overwrite_ents = None
    assert is_calibrated(nlp)


@pytest.mark.parametrize("overwrite", [None, False, True])
def test_a_rulers_entities_stand_unless_it_is_true(overwrite):
    text, ours = next((doc.text, doc.ents[0]) for doc in trained(NER).pipe(TEXTS) if doc.ents)
    label = next(x for x in trained(STOCK_NER).get_pipe("ner").labels if x != ours.label_)
    nlp = after_stock_ner(NER, overwrite_ents=overwrite)
    nlp.add_pipe("entity_ruler", first=True).add_patterns([{"label": label, "pattern": ours.text}])
    assert is_calibrated(nlp) == bool(overwrite)
    assert (ours.start, ours.end, ours.label_ if overwrite else label) in spans(nlp(text))


def test_an_entity_that_the_user_set_stands_though_stock_ner_adopts_its_label():
    ours = next(doc.ents[0] for doc in trained(NER).pipe(TEXTS) if doc.ents)
    nlp = after_stock_ner(NER)
    doc = nlp.make_doc(ours.doc.text)
    doc.ents = [doc.char_span(ours.start_char, ours.end_char, "MINE")]
    assert (ours.start, ours.end, "MINE") in spans(nlp(doc))


@pytest.mark.parametrize(("version", "expected"), [(2, False), (3, None)])
def test_a_pipeline_of_an_earlier_format_keeps_its_answers(version, expected, tmp_path):
    after_stock_ner(NER).to_disk(tmp_path)
    cfg = tmp_path / "uanet_ner" / "cfg"
    srsly.write_json(cfg, srsly.read_json(cfg) | {"format_version": version})
    nlp = spacy.load(tmp_path)
    assert nlp.get_pipe("uanet_ner").overwrite_ents is expected
    assert nlp.config["components"]["uanet_ner"]["overwrite_ents"] is expected
