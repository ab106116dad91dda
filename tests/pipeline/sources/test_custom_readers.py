"""`uq_confidence` behind stock `tagger` and `spancat`, and behind components of a user's own."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
import spacy
from scipy.special import softmax
from spacy.language import Language
from spacy.tokens import DocBin, Span
from spacy.training import Example

import spacy_uq
from spacy_uq.core.predictions import Detail
from spacy_uq.pipeline.sources.readers import custom

from ...support import (
    CUSTOM_CATS,
    HELD_OUT,
    SINGLELABEL,
    SPANCAT,
    STOCK_TAGGER,
    TEXTS,
    calibrated,
    clone,
    examples_for,
    trained,
)


@pytest.mark.parametrize("case", [STOCK_TAGGER, SPANCAT], ids=str)
def test_the_stock_model_runs_once_and_predicts_the_same(case, monkeypatch):
    nlp, calls = clone(trained(case)), []
    alone = spacy.util.load_model_from_config(nlp.config, exclude=["uq_confidence"])
    alone.from_bytes(nlp.to_bytes())
    pipe = nlp.get_pipe(case.scores)
    monkeypatch.setattr(pipe, "predict", lambda d, own=pipe.predict: calls.append(1) or own(d))
    for ours, theirs in zip(nlp.pipe(TEXTS), alone.pipe(TEXTS), strict=True):
        assert ours.to_json() == theirs.to_json() and ours._.uncertainty is not None
    assert calls == [1]


def test_a_tags_confidence_is_the_taggers_probability():
    nlp = clone(trained(STOCK_TAGGER))
    doc = nlp.make_doc(TEXTS[0])
    doc[0].tag_ = "MINE"
    (logits,) = nlp.get_pipe("tagger").model.predict([doc.copy()])
    first, *rest = (token._.confidence for token in nlp(doc))
    assert first is None
    np.testing.assert_allclose(rest, softmax(logits, axis=1).max(axis=1)[1:], atol=1e-5)


@pytest.mark.parametrize("case", [SPANCAT, SINGLELABEL], ids=str)
def test_spans_and_near_misses_have_spancats_scores(case):
    nlp = clone(trained(case))
    doc = nlp(" ".join(TEXTS))
    group, spancat = doc.spans["sc"], nlp.get_pipe(case.scores)
    assert len(group) > 3
    assert [span._.confidence for span in group] == group.attrs["scores"].ravel().tolist()
    group.append(Span(doc, 0, 5, spancat.labels[0]))  # as a ruler might, after the model has run
    (scores,) = nlp.get_pipe("uq_confidence").predict([doc])
    spans = scores.predictions(Detail(tokens=True, tag_probs=True, near_misses_from=0.01))
    every = spancat.predict([doc])[1][:, : len(spancat.labels)]
    found = np.sort([*spans.confidence, *spans.near_misses.confidence])
    np.testing.assert_allclose(found, np.sort(every[every >= 0.01]), 1e-5)
    assert spans.set_by_others.end.tolist() == [doc[0:5].end_char]
    outside = np.maximum(1 - every.sum(axis=1), 0)  # each suggested span is one token
    np.testing.assert_allclose(spans.tokens.probs[:, 0], outside, atol=1e-4)


def test_another_threshold_withdraws_spancats_calibration():
    nlp = clone(calibrated(SPANCAT))
    nlp.get_pipe("spancat").cfg["threshold"] = 0.5
    with pytest.warns(UserWarning, match="threshold was 0.1 and is 0.5"):
        assert nlp(TEXTS[0])._.abstain is None


def behind(function, reads, **settings):
    nlp = spacy.blank("en")
    Language.component(name := f"function_{id(function)}", func=lambda doc: function(doc) or doc)
    nlp.add_pipe(name, "mine")
    nlp.add_pipe("uq_confidence", config={"component": "mine", "reads": reads, **settings})
    return nlp


@pytest.fixture
def score_attribute():
    """As GLiNER's wrapper registers it."""
    Span.set_extension("score", default=0)
    yield
    Span.remove_extension("score")


def nested(doc):
    """Each title-case word as two labels, and with the next word as one named after the first."""
    starts = [token.i for token in doc[:-1] if token.is_title]
    spans = [(i, i + 1, label, p) for i in starts for label, p in (("A", 0.9), ("B", 0.3))]
    spans += [(i, i + 2, doc[i].text, 0.6) for i in starts]
    doc.spans["found"] = [Span(doc, *span[:3]) for span in spans]
    doc.spans["found"].attrs["scores"] = [span[3] for span in spans]


def nested_examples(nlp, names):
    for i, name in enumerate(names):
        reference = nlp.make_doc(f"to {name} Street {i}")
        reference.spans["found"] = [Span(reference, 1, 2, "A"), Span(reference, 1, 3, name)]
        yield Example(nlp.make_doc(reference.text), reference)


def test_overlapping_spans_each_keep_their_own_record():
    nlp = behind(nested, "spans:found")
    doc = nlp(nlp("to High street"))
    (saved,) = DocBin(store_user_data=True, docs=[doc]).get_docs(nlp.vocab)
    for each in (doc, saved):
        found = [(s.label_, s._.confidence, list(s._.uq)) for s in each.spans["found"]]
        assert found == [("A", 0.9, ["mine"]), ("B", 0.3, ["mine"]), ("High", 0.6, ["mine"])]


def test_labels_may_first_appear_late_in_calibration_or_after_it():
    nlp = behind(nested, "spans:found")
    examples = nested_examples(nlp, ["High"] * 1000 + ["Low"] * 60)  # two batches
    (summary,) = spacy_uq.calibrate(nlp, examples, precision=0.9, recall=0.9).values()
    assert summary["uncalibrated_labels"] == ["B", "Street"]
    assert summary["accuracy"] == pytest.approx(2 / 3)
    doc = nlp("to Low Main road")
    abstains = {(span.text, span.label_): span._.abstain for span in doc.spans["found"]}
    assert (abstains["Low Main", "Low"], abstains["Main road", "Main"]) == (False, None)
    assert len(doc._.candidates) == len(abstains)


def test_a_models_own_spans_are_no_labels():
    nlp = behind(nested, "spans:found")
    examples = [Example(eg.x, nlp(eg.text)) for eg in nested_examples(nlp, ["High"] * 20)]
    with pytest.raises(spacy_uq.CalibrationError, match="own prediction"):
        spacy_uq.calibrate(nlp, examples)


def test_entities_with_a_score_attribute(score_attribute):
    def recognise(doc):
        doc.ents = [Span(doc, 0, 2, "PER"), Span(doc, 2, 3, "RULED")]
        doc.ents[0]._.score = 0.4

    doc = behind(recognise, "ents")("Ann Lee left")
    assert [ent._.confidence for ent in doc.ents] == [0.4, None]
    assert [token._.confidence for token in doc] == [pytest.approx(0.4)] * 2 + [None]


def test_answers_of_one_or_zero_get_their_accuracy_as_confidence():
    """As spacy-llm writes them. The canned model also fails on the probe text."""
    answers = {row["text"]: row["label"] if i % 5 else "other" for i, row in enumerate(HELD_OUT)}
    labels = sorted(set(answers.values()))
    nlp = behind(lambda d: d.cats.update({x: float(x == answers[d.text]) for x in labels}), "cats")
    with pytest.warns(UserWarning, match=r"fails on the probe text \(KeyError\)"):
        (summary,) = spacy_uq.calibrate(nlp, examples_for(nlp, HELD_OUT), precision=0.7).values()
        doc = nlp(TEXTS[1])
    assert doc._.confidence == pytest.approx(summary["accuracy"], abs=0.02)
    assert (doc._.abstain, max(doc.cats.values())) == (False, 1)


@pytest.mark.parametrize("package", ["spacy-llm", "spacy-setfit"])
def test_what_a_real_wrapper_wrote(package):
    """`scripts/record_wrappers.py` made the records, with the packages themselves."""
    record = json.loads((Path(__file__).parent / f"recorded/{package}.json").read_text())
    rows, names = record["rows"], record["label_map"] or {}
    cats = {row["text"]: dict(row["cats"]) for row in rows}
    to_the_probe = rows[0]["cats"]
    nlp = behind(lambda doc: doc.cats.update(cats.get(doc.text, to_the_probe)), "cats")
    examples = [Example.from_dict(nlp.make_doc(x["text"]), {"cats": {x["label"]: 1}}) for x in rows]
    (summary,) = spacy_uq.calibrate(nlp, examples, label_map=record["label_map"]).values()
    best = [str(max(scores, key=scores.get)) for scores in cats.values()]
    right = np.mean([names.get(x, x) == row["label"] for x, row in zip(best, rows, strict=True)])
    assert summary["accuracy"] == pytest.approx(right) == record["accuracy"]
    docs = list(nlp.pipe(cats))
    assert [doc.cats for doc in docs] == list(cats.values())
    assert np.mean([doc._.confidence for doc in docs]) == pytest.approx(right, abs=0.1)


def test_only_the_best_label_or_independent_ones():
    best = behind(lambda doc: doc.cats.update({doc[0].text: 0.8}), "cats", labels=["a", "Maria"])
    assert best("a").cats == {"a": 0.8} and best("a")._.confidence == pytest.approx(0.8)
    several = behind(lambda doc: doc.cats.update({0: 0.8, 1: 0.9, 2: 0.0}), "multilabel")
    assert several("a")._.uq["mine"]["labels"] == ["0", "1"]


def test_a_slow_model_is_probed_seldom_and_a_changed_one_after_loading(monkeypatch):
    monkeypatch.setattr(custom, "_QUICK_SECONDS", 0)
    monkeypatch.setattr(custom, "_WAIT_PER_SECOND", 1e9)
    nlp = clone(calibrated(CUSTOM_CATS))
    assert nlp(TEXTS[0])._.abstain is not None
    nlp.get_pipe("custom_textcat").model[-1].intercept_[0] += 0.1
    assert nlp(TEXTS[0])._.abstain is not None
    with pytest.warns(UserWarning, match="answer to the fixed probe text changed"):
        assert clone(nlp)(TEXTS[0])._.abstain is None


def test_a_model_that_answers_at_random_is_not_probed_again():
    rng, seen = random.Random(0), []

    def guess(doc):
        seen.append(doc.text)
        doc.cats = {"refund": rng.random(), "other": rng.random()}

    nlp = behind(guess, "cats")
    with pytest.warns(UserWarning, match="different answers, so uq_confidence cannot tell"):
        spacy_uq.calibrate(nlp, examples_for(nlp, HELD_OUT))
    assert nlp("a")._.uq["mine"]["calibrated"] and len(seen) == len(HELD_OUT) + 3
    seen.clear()
    behind(guess, "cats", probe=False)("a")
    assert seen == ["a"]


def test_a_model_that_finds_nothing_in_the_probe_is_warned_of():
    nlp = behind(lambda doc: doc.spans.update(found=[]), "spans:found")
    with pytest.warns(UserWarning, match="finds nothing in the probe text"):
        nlp.get_pipe("uq_confidence").fingerprint()


def unscored(doc):
    doc.spans["found"] = [Span(doc, 0, 1, "A")]


@pytest.mark.filterwarnings("ignore:.*probe text")
@pytest.mark.parametrize(
    ("function", "reads", "message"),
    [
        (lambda doc: None, "cats", "mine wrote no cats for 'some text'"),
        (lambda doc: None, "spans:found", r"mine wrote no doc.spans\['found'\]"),
        (lambda doc: doc.cats.update(a=float("nan"), b=0), "cats", "gave 'a' the score nan"),
        (lambda doc: doc.cats.update(a=3.2, b=-1), "cats", "the score 3.2 .* from 0 to 1"),
        (lambda doc: doc.cats.update(a=0.5), "cats", "only the label 'a'.*multilabel"),
        (lambda doc: doc.cats.update({"a": 0.5, doc[0].text: 0.5}), "cats", "List all of its"),
        (
            lambda doc: doc.cats.update(a=0.1, b=0.2, **{"c": 0.7} if len(doc) < 3 else {}),
            "cats",
            "List all",
        ),
        (unscored, "spans:found", "gives its spans no scores"),
        (lambda doc: None, None, 'mine is not a stock .* set reads to "cats"'),
        (lambda doc: None, "spans:", "reads must be"),
    ],
)
def test_what_cannot_be_read_says_why(function, reads, message):
    with pytest.raises(ValueError, match=message):
        behind(function, reads)("some text")
