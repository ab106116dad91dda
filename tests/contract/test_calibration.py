"""What calibration does for every component."""

import json
import pickle
import shutil
import warnings

import pytest
import spacy
import torch
from spacy.tokens import DocBin
from spacy.training import Example

from spacy_uq import CalibrationError, calibrate, check_drift
from spacy_uq.models.pretrained.checkpoint import Checkpoint
from spacy_uq.models.pretrained.classifier import CheckpointClassifier

from ..support import (
    CNN,
    ENTITY_TYPES,
    HELD_OUT,
    KINDS,
    LISTENER,
    NER,
    STOCK,
    STOCK_NER,
    TAGGER,
    TEXTCAT,
    TEXTS,
    TRAIN,
    assert_same,
    blank,
    calibrated,
    clone,
    every_factory,
    every_kind,
    examples_for,
    fit_custom,
    promises,
    snapshot,
    train,
    trained,
    twin,
)

pytestmark = pytest.mark.filterwarnings("error:.*promises are withdrawn")
withdrawal = "promises are withdrawn"


def records(case, doc):
    owners = [doc] if case.classifies else list(doc) if case.kind == "tagger" else case.found(doc)
    return [owner._.uq[case.filed_under] for owner in owners]


def predictions(case, doc):
    labels = [record["label"] for record in records(case, doc)]
    return (
        labels,
        [(t.ent_iob_, t.ent_type_, t.tag_) for t in doc],
        doc.cats if case.scores else None,
    )


@every_kind
def test_scores_change_and_predictions_do_not(case):
    for before, after in zip(trained(case).pipe(TEXTS), calibrated(case).pipe(TEXTS), strict=True):
        assert predictions(case, after) == predictions(case, before)
        for old, new in zip(records(case, before), records(case, after), strict=True):
            assert new["calibrated"] and 0 <= new["confidence"] <= 1
            assert new["confidence"] != old["confidence"] or old["confidence"] > 0.9999


@every_kind
def test_the_summary_describes_what_happens(case):
    nlp = twin(trained(case))
    examples = examples_for(nlp, HELD_OUT)
    empty = Example(nlp.make_doc("no annotation"), nlp.make_doc("no annotation"))
    (summary,) = calibrate(nlp, iter([*examples, empty]), **promises(case)).values()
    assert (summary["examples"], summary["skipped"]) == (len(examples), 1)
    assert f"answers {summary['answered']:.1%}" in str(summary)
    assert json.loads(json.dumps(summary)) == summary
    docs = list(nlp.pipe(row["text"] for row in HELD_OUT))
    found = [record for doc in docs for record in records(case, doc)]
    assert len(found) == summary["predictions"]
    assert all(r["abstain"] == (r["confidence"] < summary["threshold"]) for r in found)
    assert sum(not r["abstain"] for r in found) / len(found) == pytest.approx(
        summary["answered"], abs=0.15
    )
    assert all(doc._.abstain == any(r["abstain"] for r in records(case, doc)) for doc in docs)


@every_kind
def test_a_calibration_is_saved_and_holds_in_any_batch(case, tmp_path):
    nlp, texts = calibrated(case), ["", " ", *TEXTS[:12]]
    nlp.to_disk(tmp_path)
    alone = [nlp(text) for text in texts]
    for loaded in (spacy.load(tmp_path), clone(nlp), pickle.loads(pickle.dumps(nlp))):
        assert_same(loaded.pipe(texts), alone)
    restored = DocBin(store_user_data=True, docs=alone).get_docs(nlp.vocab)
    assert [snapshot(doc) for doc in restored] == [snapshot(doc) for doc in alone]
    json.dumps([doc.to_json(["uq", "candidates", "abstain"]) for doc in alone], allow_nan=False)
    assert TEXTS[0].encode() not in nlp.to_bytes(exclude=["vocab"])


@every_kind
def test_calibrating_twice_replaces_the_first_fit(case):
    twice, once = twin(calibrated(case)), twin(trained(case))
    scored_before = list(twice.pipe(TEXTS[:12]))
    for nlp in (twice, once):
        calibrate(nlp, examples_for(nlp, HELD_OUT[:60]))
    assert_same(twice.pipe(scored_before), once.pipe(TEXTS[:12]))
    assert twice(TEXTS[0])._.abstain is None


TOO_FEW_ROWS = {"precision": 0.9995}, r"needs at least 4605 \w+, and there are \d+"
TOO_MANY_MISTAKES = {"precision": 0.97, "risk": 0.9}, "No threshold"


@pytest.mark.parametrize(
    ("case", "asked", "message"),
    [pytest.param(case, *TOO_FEW_ROWS, id=f"few-{case}") for case in (TEXTCAT, NER, TAGGER)]
    + [pytest.param(case, *TOO_MANY_MISTAKES, id=f"wrong-{case}") for case in KINDS],
)
def test_a_promise_that_cannot_be_kept_changes_nothing(case, asked, message):
    nlp = twin(calibrated(case))
    examples, before = examples_for(nlp, HELD_OUT), nlp.to_bytes(exclude=["vocab"])
    for example in examples:  # rotate the truth, so that the model is nearly always wrong
        doc = example.reference
        values = list(doc.cats.values())
        doc.cats = dict(zip(doc.cats, values[1:7] + values[:1] + values[7:], strict=True))
        doc.ents = [
            spacy.tokens.Span(doc, e.start, e.end, ENTITY_TYPES[ENTITY_TYPES.index(e.label_) - 1])
            for e in doc.ents
        ]
        doc.spans.clear()
        for token in doc:
            token.tag_ = "STOP" if token.tag_ == "WORD" else "WORD"
    with pytest.raises(CalibrationError, match=f"Cannot calibrate {case.factory}.*{message}"):
        calibrate(nlp, examples, **asked)
    assert nlp.to_bytes(exclude=["vocab"]) == before


def test_one_failure_leaves_every_component_as_it_was():
    nlp = spacy.blank("en")
    for case in (TAGGER, TEXTCAT):
        nlp.add_pipe(case.factory, source=twin(trained(case)))
    with pytest.raises(CalibrationError, match="uq_textcat.*coverage=0.999 needs at least 999"):
        calibrate(nlp, examples_for(nlp, HELD_OUT), coverage=0.999)
    assert not nlp(TEXTS[0])._.uq["uanet_tagger"]["calibrated"]
    assert list(calibrate(nlp, examples_for(nlp, HELD_OUT), components=["uanet_tagger"])) == [
        "uanet_tagger"
    ]
    assert [record["calibrated"] for record in nlp(TEXTS[0])._.uq.values()] == [True, False]


def assert_withdrawn(nlp, case):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        docs = [nlp(text) for text in TEXTS[:8]]
    assert sum(withdrawal in str(warning.message) for warning in caught) == 1
    for doc in docs:
        assert doc._.abstain is doc._.candidates is None
        for record in records(case, doc):
            assert (record["calibrated"], record["abstain"], record.get("label_set")) == (
                False,
                None,
                None,
            )


@every_kind
def test_more_training_withdraws_it(case, tmp_path):
    nlp = twin(calibrated(case))
    assert nlp(TEXTS[0])._.abstain is not None
    if case.few_shot:
        nlp.get_pipe(case.factory).fit_closed_form(examples_for(nlp, TRAIN[8:]))
    elif case.spacy_trains_it:
        train(nlp, examples_for(nlp, TRAIN[:8]), epochs=1, rate=1e-4, initialize=False)
    elif case.head:
        pipe = nlp.get_pipe(case.factory)
        folder = shutil.copytree(pipe.model_name, tmp_path / "tuned")
        model = Checkpoint.read(folder, classifier=True).model
        model(torch.tensor([[2, 9, 3]])).logits.sum().backward()
        torch.optim.SGD(model.parameters(), 1e-4).step()
        model.save_pretrained(folder)
        pipe.use(CheckpointClassifier(Checkpoint.load(folder, classifier=True)))
    else:
        fit_custom(nlp, TRAIN[8:])
    assert_withdrawn(nlp, case)
    assert_withdrawn(twin(nlp), case)


@pytest.mark.parametrize("case", STOCK[:2], ids=str)
def test_another_stock_model_withdraws_it(case):
    nlp = twin(calibrated(case))
    assert nlp(TEXTS[0])._.abstain is not None
    nlp.remove_pipe(case.scores)
    nlp.add_pipe(case.scores, source=train(blank(case), epochs=1), first=True)
    assert_withdrawn(nlp, case)


@every_factory
def test_an_override_withdraws_it(case):
    assert_withdrawn(twin(calibrated(case), n_samples=2), case)
    if not case.classifies:
        assert_withdrawn(twin(calibrated(case), threshold=0.9), case)
        assert twin(calibrated(case), threshold=0.15)(TEXTS[0])._.abstain is not None


@pytest.mark.parametrize("case", [TEXTCAT, NER], ids=str)
def test_it_follows_a_shared_encoder(case, tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("tok2vec", config={"model": CNN})
    nlp.add_pipe(case.factory, config=case.config(tok2vec=LISTENER))
    (summary,) = calibrate(train(nlp, epochs=8), examples_for(nlp, HELD_OUT)).values()
    scores = nlp.evaluate(examples_for(nlp, HELD_OUT))
    assert summary["accuracy"] == pytest.approx(
        scores["cats_micro_f" if case.classifies else "ents_p"]
    )
    nlp.to_disk(tmp_path)
    enabled_later = spacy.load(tmp_path, disable=[case.factory])
    enabled_later.enable_pipe(case.factory)
    assert_same(enabled_later.pipe(TEXTS), nlp.pipe(TEXTS))
    moved = clone(nlp)
    moved.replace_listeners("tok2vec", case.factory, ["model.tok2vec"])
    assert_same(moved.pipe(TEXTS), nlp.pipe(TEXTS))
    for node in nlp.get_pipe("tok2vec").model.walk():
        for name in node.param_names:
            node.set_param(name, node.get_param(name) + 0.001)
    assert_withdrawn(nlp, case)


@every_kind
def test_drift(case):
    nlp = calibrated(case)
    (alike,) = check_drift(nlp, (row["text"] for row in HELD_OUT[::2])).values()
    (other,) = check_drift(
        nlp, [f"Zq{i} " + " ".join(text.split()[::-1]).upper() * 3 for i, text in enumerate(TEXTS)]
    ).values()
    assert (alike["drifted"], other["drifted"]) == (False, True)
    assert other["p_value"] < 0.01 < alike["p_value"]
    with pytest.raises(ValueError, match="at least 20 non-empty texts"):
        check_drift(nlp, TEXTS[:3])
    with pytest.raises(ValueError, match="No component .* is calibrated"):
        check_drift(trained(case), TEXTS)


@pytest.mark.parametrize("case", [NER, STOCK_NER], ids=str)
def test_examples_whose_predicted_docs_are_annotated(case):
    nlp = twin(trained(case))
    calibrate(
        nlp,
        [Example(eg.reference, eg.reference) for eg in examples_for(nlp, HELD_OUT)],
        **promises(case),
    )
    assert_same(nlp.pipe(TEXTS), calibrated(case).pipe(TEXTS))


@pytest.mark.parametrize(
    ("case", "arguments", "message"),
    [
        (TEXTCAT, {"precision": 97}, "precision must lie between 0 and 1"),
        (TEXTCAT, {"recall": 0.9}, "recall is a promise of entity recognisers"),
        (NER, {"coverage": 0.9}, "coverage is a promise of classifiers"),
        (NER, {"label_map": {"PER": "PERSON"}}, r"\['PER'\], which are not among the model's"),
        (NER, {"components": ["ner"]}, r"must name some of \['uanet_ner'\]"),
        (TEXTCAT, {"coverage": {"refund": 0.9}}, "needs a level for each of"),
    ],
)
def test_bad_requests(case, arguments, message):
    nlp = twin(trained(case))
    with pytest.raises(ValueError, match=message):
        calibrate(nlp, examples_for(nlp, HELD_OUT), **arguments)
