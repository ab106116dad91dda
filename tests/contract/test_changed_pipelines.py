"""What spaCy lets an application do to a pipeline."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import spacy

import spacy_uq

from ..support import (
    CNN,
    FACTORIES,
    HELD_OUT,
    LISTENER,
    NER,
    READS,
    STOCK,
    STOCK_NER,
    STOCK_NER_MODEL,
    TEXTCAT,
    TEXTS,
    TRAIN,
    assert_same,
    blank,
    calibrated,
    clone,
    every_class,
    every_factory,
    every_kind,
    every_trained_kind,
    examples_for,
    snapshot,
    train,
    trained,
    twin,
)

every_stock = pytest.mark.parametrize("case", STOCK, ids=str)


@every_kind
def test_copied_and_sourced(case):
    nlp, sourced = calibrated(case), spacy.blank("en")
    source = twin(nlp)
    for name in nlp.pipe_names:
        sourced.add_pipe(name, source=source)
    for other in (copy.deepcopy(nlp), sourced, clone(sourced)):
        assert_same(other.pipe(TEXTS[:6]), nlp.pipe(TEXTS[:6]))


@every_kind
def test_switched_off(case):
    nlp = twin(calibrated(case))
    for name in nlp.pipe_names:
        with nlp.select_pipes(disable=name):
            assert nlp(TEXTS[0])._.uq == {}
        if name in READS:  # which cannot be told from one that writes nothing
            with pytest.raises(ValueError, match=f"{name} wrote no"):
                nlp(TEXTS[0], disable=[name])
        else:
            assert nlp(TEXTS[0], disable=[name])._.uq == {}


@every_class
def test_excluded_or_disabled_on_loading(case, tmp_path):
    nlp = calibrated(case)
    nlp.to_disk(tmp_path)
    assert spacy.load(tmp_path, exclude=[case.factory])(TEXTS[0])._.uq == {}
    later = spacy.load(tmp_path, disable=[case.factory])
    later.enable_pipe(case.factory)
    assert_same(later.pipe(TEXTS[:6]), nlp.pipe(TEXTS[:6]))


@every_factory
def test_renamed(case):
    nlp = twin(calibrated(case))
    nlp.rename_pipe(case.factory, "mine")
    expected = calibrated(case)(TEXTS[0])._.uq[case.factory]
    assert nlp(TEXTS[0])._.uq == clone(nlp)(TEXTS[0])._.uq == {"mine": expected}


@every_stock
@pytest.mark.parametrize("change", ["rename", "remove"])
def test_a_lost_stock_component_is_named(case, change):
    nlp = twin(calibrated(case))
    nlp.rename_pipe(case.scores, "mine") if change == "rename" else nlp.remove_pipe(case.scores)
    with pytest.raises(ValueError, match=f"after a component named '{case.scores}'"):
        nlp(TEXTS[0])


@every_stock
def test_annotation_from_elsewhere_is_not_scored_for_a_disabled_component(case):
    nlp = twin(calibrated(case))
    doc = nlp(TEXTS[0], disable=["uq_confidence"])
    with nlp.select_pipes(disable=case.scores):
        assert nlp(doc)._.uq == {}


@every_kind
def test_threads_share_a_pipeline(case):
    nlp = twin(calibrated(case))
    with ThreadPoolExecutor(4) as threads:
        docs = list(threads.map(nlp, map(nlp.make_doc, TEXTS[:12] * 3)))
    assert_same(docs, list(calibrated(case).pipe(TEXTS[:12])) * 3)


@every_kind
def test_memory_zones_and_contexts(case):
    nlp, texts = clone(calibrated(case)), [f"{text} Zq{i}x" for i, text in enumerate(TEXTS[:6])]
    expected, strings = list(calibrated(case).pipe(texts)), len(nlp.vocab.strings)
    for _ in range(2):
        with nlp.memory_zone():
            pairs = nlp.pipe(zip(texts, range(6), strict=True), as_tuples=True)
            assert_same([doc for doc, _ in pairs], expected)
        assert len(nlp.vocab.strings) == strings


@every_kind
def test_an_error_handler_gets_the_error(case, monkeypatch):
    nlp, errors = twin(trained(case)), []
    nlp.get_pipe(case.factory).set_error_handler(
        lambda name, pipe, docs, error: errors.append((name, type(error)))
    )
    monkeypatch.setattr(nlp.get_pipe(case.factory), "predict", lambda *_: 1 / 0)
    assert list(nlp.pipe(TEXTS)) == []
    assert errors == [(case.factory, ZeroDivisionError)]


@every_kind
def test_analysis_resuming_and_evaluation_change_nothing(case):
    nlp = twin(calibrated(case))
    assert not any(nlp.analyze_pipes()["problems"].values())
    examples = examples_for(nlp, HELD_OUT[:8])
    nlp.evaluate(examples)
    trainable = [case.scores, *(ours.factory for ours in FACTORIES)]  # those learn by rehearsing
    nlp.rehearse(examples, sgd=nlp.resume_training(), exclude=trainable)
    assert_same(nlp.pipe(TEXTS[:6]), calibrated(case).pipe(TEXTS[:6]))


@every_trained_kind
def test_other_weights_loaded_in_place_are_used(case):
    nlp, other = clone(calibrated(case)), blank(case)
    train(other, examples_for(other, TRAIN[:72]), epochs=1)
    before = snapshot(nlp(TEXTS[0]))
    nlp.from_bytes(other.to_bytes())
    assert snapshot(nlp(TEXTS[0])) != before
    assert_same(nlp.pipe(TEXTS[:6]), other.pipe(TEXTS[:6]))


@pytest.mark.parametrize("case", [TEXTCAT, NER, STOCK_NER], ids=str)
def test_other_static_vectors_are_used_and_withdraw_a_calibration(case):
    nlp, rng = blank(case), np.random.default_rng(0)
    if case.scores:
        model = STOCK_NER_MODEL | {"tok2vec": CNN | {"pretrained_vectors": True}}
        nlp.replace_pipe("ner", "ner", config={"model": model})
    for word in sorted(set(" ".join(TEXTS).split())):
        nlp.vocab.set_vector(word, rng.normal(size=4).astype("f"))
    spacy_uq.calibrate(train(nlp, epochs=4), examples_for(nlp, HELD_OUT))
    assert clone(nlp)(TEXTS[0])._.uq[case.filed_under]["calibrated"]
    nlp("unheardof")
    nlp.vocab.set_vector("unheardof", rng.normal(size=4).astype("f"))
    with pytest.warns(UserWarning, match="other weights, vectors or settings"):
        assert not nlp("unheardof")._.uq[case.filed_under]["calibrated"]
        assert_same([nlp("unheardof")], [clone(nlp)("unheardof")])


def test_sourcing_among_other_vectors_withdraws_a_calibration():
    nlp, other = blank(TEXTCAT), spacy.blank("en")
    for pipeline, value in ((nlp, 1), (other, -1)):
        pipeline.vocab.set_vector("refund", np.full(4, value, "f"))
    spacy_uq.calibrate(train(nlp, epochs=1), examples_for(nlp, HELD_OUT))
    assert nlp("refund")._.uq["uq_textcat"]["calibrated"]
    with pytest.warns(UserWarning) as caught:
        other.add_pipe("uq_textcat", source=nlp)
        assert not other("refund")._.uq["uq_textcat"]["calibrated"]
    assert "other weights, vectors" in str(caught[-1].message)


def test_a_confidence_sourced_behind_another_classifier_is_refused():
    other = train(blank(STOCK[1]), epochs=1)
    other.remove_pipe("uq_confidence")
    other.add_pipe("uq_confidence", source=clone(calibrated(STOCK[1])))
    with pytest.raises(ValueError, match="made for another pipeline's textcat"):
        other(TEXTS[0])


@pytest.mark.parametrize("case", [TEXTCAT, STOCK_NER], ids=str)
def test_a_shared_encoder_that_is_off_or_replaced(case):
    nlp = spacy.blank("en")
    nlp.add_pipe("tok2vec", config={"model": CNN})
    if case.scores:
        nlp.add_pipe("ner", config={"model": STOCK_NER_MODEL | {"tok2vec": LISTENER}})
    nlp.add_pipe(case.factory, config={} if case.scores else case.config(tok2vec=LISTENER))
    spacy_uq.calibrate(train(nlp, epochs=2), examples_for(nlp, HELD_OUT))
    assert nlp(TEXTS[0])._.uq[case.filed_under]["calibrated"]
    other, source = spacy.blank("en"), clone(nlp)
    other.add_pipe("tok2vec", config={"model": CNN}).model.initialize()
    for name in nlp.pipe_names[1:]:
        other.add_pipe(name, source=source)
    with pytest.warns(UserWarning, match="other weights"):
        assert not other(TEXTS[0])._.uq[case.filed_under]["calibrated"]
    if case.scores:
        assert nlp(TEXTS[0], disable=["tok2vec"])._.uq == {}
    else:
        with pytest.raises(ValueError, match="tok2vec or transformer component that has not run"):
            nlp(TEXTS[0], disable=["tok2vec"])
    with pytest.warns(UserWarning, match="other weights"):
        nlp.replace_pipe("tok2vec", "tok2vec", config={"model": CNN}).model.initialize()
        assert not nlp(TEXTS[0])._.uq[case.filed_under]["calibrated"]


def test_a_setting_made_by_attribute_is_saved():
    nlp = twin(trained(NER))
    pipe = nlp.get_pipe("uanet_ner")
    pipe.n_samples, pipe.threshold = 3, float("inf")
    spacy_uq.calibrate(nlp, examples_for(nlp, HELD_OUT))
    assert_same(clone(nlp).pipe(TEXTS[:6]), nlp.pipe(TEXTS[:6]))


@every_factory
def test_docs_of_several_vocabularies(case):
    nlp, texts = clone(calibrated(case)), [f"{text} zzqy{i}" for i, text in enumerate(TEXTS[:4])]
    docs = [(spacy.blank("en") if i % 2 else nlp).make_doc(text) for i, text in enumerate(texts)]
    assert_same(nlp.pipe(docs), calibrated(case).pipe(texts))
