"""What every component does with any text."""

import json
import math
import time

import pytest
import spacy
import torch
from spacy.tokens import Doc, DocBin, Span, Token

from ..support import (
    FACTORIES,
    HELD_OUT,
    KINDS,
    NER,
    STOCK,
    TAGGER,
    TEXTCAT,
    TEXTS,
    assert_same,
    blank,
    every_case,
    every_class,
    every_factory,
    every_scorer,
    every_trained_kind,
    examples_for,
    leaves,
    snapshot,
    train,
    trained,
    twin,
)

TINY = ["", " ", "\n\n", "a"]


@every_case
def test_training_learns(case):
    nlp = trained(case)
    scores = nlp.evaluate(examples_for(nlp, HELD_OUT))
    key, floor, worst_ece, least_auroc = {
        "uq_textcat": ("cats_score", 0.5, 0.2, 0.68),  # chance is 0.14
        "uq_textcat_multilabel": ("cats_score", 0.8, 0.28, 0.75),  # an AUC
        "uanet_ner": ("ents_f", 0.5, 0.25, 0.7),  # most held-out entities are new words
        "uanet_tagger": ("tag_acc", 0.88, 0.07, 0.88),
    }[case.factory]
    prefix = key.split("_")[0]
    assert scores[key] > floor
    assert 0 < scores[f"{prefix}_ece"] < worst_ece
    assert least_auroc < scores[f"{prefix}_error_auroc"] <= 1


@every_scorer
def test_tiny_input(case):
    nlp = trained(case)
    docs = list(nlp.pipe([*TINY, TEXTS[0], ""]))
    assert_same(docs, [nlp(doc.text) for doc in docs])
    json.dumps([snapshot(doc) for doc in docs], allow_nan=False)
    for doc in docs:
        assert (doc._.uncertainty is None) == (len(doc) == 0)
    assert set(docs[0]._.uq[case.filed_under].values()) == {None, False}
    assert [len(doc) for doc in nlp.pipe(["", ""])] == [0, 0]


@every_scorer
def test_tiny_input_in_training(case):
    nlp = twin(trained(case))
    tiny = examples_for(nlp, [{"text": text, "label": "other", "spans": []} for text in TINY])
    for batch in [*([example] for example in tiny), tiny + examples_for(nlp, HELD_OUT[:2])]:
        if case.few_shot:  # It learns only from the examples that it is fitted on.
            nlp.get_pipe(case.factory).fit_closed_form(batch)
        assert math.isfinite(nlp.update(batch).get(case.filed_under, 0))
    assert math.isfinite(nlp(TEXTS[0])._.uncertainty)


@every_scorer
def test_same_text_same_answer(case):
    nlp = trained(case)
    texts = [*TEXTS[:14], " ".join(TEXTS)]
    alone = [nlp(text) for text in texts]
    fresh = twin(nlp)  # with an empty cache, so that its words are embedded in other company
    generator = torch.get_rng_state()
    for batch_size in (64, 5):
        assert_same(list(fresh.pipe(texts[::-1], batch_size=batch_size))[::-1], alone)
        assert_same(nlp.pipe(texts, batch_size=batch_size), alone)
    assert torch.equal(torch.get_rng_state(), generator)


@every_scorer
def test_running_again_changes_nothing(case):
    nlp = trained(case)
    assert_same([nlp(nlp(text)) for text in TEXTS[:12]], nlp.pipe(TEXTS[:12]))


@every_factory
def test_running_again_after_training_rescores(case):
    nlp = twin(trained(case))
    docs = list(nlp.pipe(TEXTS))
    before = [doc._.uncertainty for doc in docs]
    train(nlp, examples_for(nlp, HELD_OUT[:48]), epochs=1, initialize=False)
    again = list(nlp.pipe(docs))
    assert [doc._.uncertainty for doc in again] != before
    assert_same(again, twin(nlp).pipe(TEXTS))
    assert [len(doc.user_data) for doc in again] == [len(doc.user_data) for doc in nlp.pipe(TEXTS)]


@every_scorer
def test_extensions_serialise(case):
    nlp = trained(case)
    docs = list(nlp.pipe(TEXTS[:12]))
    vocab = spacy.vocab.Vocab()
    docbin = DocBin().from_bytes(DocBin(store_user_data=True, docs=docs).to_bytes())
    for restored in (docbin.get_docs(vocab), [Doc(vocab).from_bytes(d.to_bytes()) for d in docs]):
        assert [snapshot(doc) for doc in restored] == [snapshot(doc) for doc in docs]
    for doc in docs:
        exported = json.dumps(
            doc.to_json(["uq", "uncertainty", "confidence", "abstain"]), allow_nan=False
        )
        got, wanted = snapshot(Doc(vocab).from_json(json.loads(exported))), snapshot(doc)
        assert (got["doc"], got["ents"]) == (wanted["doc"], wanted["ents"])


@every_scorer
def test_records_hold_plain_values_in_range(case):
    for doc in trained(case).pipe(TEXTS):
        assert {type(value) for _, value in leaves(snapshot(doc))} <= {
            float,
            int,
            str,
            bool,
            type(None),
        }
        for owner in [doc] if case.classifies else [*doc, *case.found(doc)]:
            record = owner._.uq[case.filed_under]
            assert (owner._.uncertainty, owner._.confidence) == (
                record["entropy"],
                record["confidence"],
            )
            assert 0 <= record["confidence"] <= 1
            assert (record["calibrated"], record["abstain"]) == (False, None)
            if case.mode == "plain" or case.scores or case.head:
                assert record["aleatoric"] is record["epistemic"] is None
            else:
                assert min(record["aleatoric"], record["epistemic"]) >= 0
                assert record["aleatoric"] + record["epistemic"] == pytest.approx(
                    record["entropy"], abs=1e-5
                )


@every_trained_kind
def test_used_untrained(case):
    with pytest.raises(ValueError, match="[Tt]rain .*initialize"):
        blank(case).get_pipe(case.factory)(trained(case).make_doc("x"))


@pytest.mark.parametrize(
    ("case", "sentences"),
    [(case, False) for case in KINDS] + [(case, True) for case in KINDS if not case.classifies],
    ids=str,
)
def test_long_document(case, sentences):
    nlp = trained(case)
    paragraph, seconds = " ".join(TEXTS) + " ", []
    # Others' models are slower, and it is our part that is on trial.
    for characters in (18_000, 180_000) if case in (*FACTORIES, *STOCK) else (3_600, 36_000):
        doc = nlp.make_doc(paragraph * (characters // len(paragraph) + 1))
        if sentences:
            doc = nlp.create_pipe("sentencizer")(doc)
        started = time.process_time()
        doc = nlp(doc)
        seconds.append(time.process_time() - started)
    assert math.isfinite(doc._.uncertainty)
    if not case.classifies:
        assert all(token._.uncertainty is not None for token in doc)
    assert seconds[1] < 50 * seconds[0] + 0.25  # tells linear (10) from quadratic (100), no more


def test_a_classifier_reads_to_the_end():
    nlp, filler = trained(TEXTCAT), "hello " * 20_000
    assert nlp(filler).cats["refund"] < nlp(filler + "I want a refund for this").cats["refund"]


@every_factory
def test_two_instances_keep_their_records(case):
    nlp = spacy.blank("en")
    nlp.add_pipe(case.factory, "first", source=twin(trained(case)))
    nlp.add_pipe(case.factory, "second", source=twin(trained(case), n_samples=0))
    doc, alone = nlp(TEXTS[0]), trained(case)(TEXTS[0])
    assert list(doc._.uq) == ["first", "second"]
    assert doc._.uq["first"] == alone._.uq[case.filed_under]
    assert doc._.uq["second"]["epistemic"] is None
    assert doc._.uncertainty == doc._.uq["second"]["entropy"]


@pytest.mark.parametrize("case", STOCK, ids=str)
def test_two_stock_components_keep_their_records(case):
    nlp = twin(trained(case))
    nlp.add_pipe(case.scores, "second", source=twin(trained(case)))
    nlp.add_pipe("uq_confidence", "second_confidence", config={"component": "second"})
    record = trained(case)(TEXTS[0])._.uq[case.scores]
    assert nlp(TEXTS[0])._.uq == {case.scores: record, "second": record}


@pytest.mark.parametrize("order", [(TEXTCAT, NER, TAGGER), (NER, TAGGER, TEXTCAT)])
def test_a_classifier_wins_the_doc(order):
    nlp = spacy.blank("en")
    for case in order:
        nlp.add_pipe(case.factory, source=twin(trained(case)))
    doc = nlp(TEXTS[0])
    assert doc._.uncertainty == doc._.uq["uq_textcat"]["entropy"]
    assert doc._.confidence == max(doc.cats.values())
    assert doc._.uq["uanet_ner"]["entropy"] == max(t._.uq["uanet_ner"]["entropy"] for t in doc)
    assert doc[0]._.confidence == doc[0]._.uq["uanet_tagger"]["confidence"]


@every_class
def test_another_plugins_attribute_is_left_alone(case):
    nlp = trained(case)
    try:
        for kind in (Doc, Span, Token):
            kind.set_extension("confidence", default="theirs", force=True)
        doc = twin(nlp)(" ".join(TEXTS[:5]))
        assert {owner._.confidence for owner in (doc, *doc, *case.found(doc))} == {"theirs"}
        assert doc._.uncertainty == doc._.uq[case.filed_under]["entropy"]
    finally:
        for kind in (Doc, Span, Token):
            kind.remove_extension("confidence")
        nlp("")  # registers ours again
