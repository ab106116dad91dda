"""Two models in one pipeline. `tests/contract/` has what it shares with every component."""

import warnings

import numpy as np
import pytest
import spacy
from spacy.language import Language
from spacy.tokens import Doc

import spacy_uq
from spacy_uq.cascades.replies import Question
from spacy_uq.cascades.strong_stage import StrongStage
from spacy_uq.files.secrecy import keeping_data_secret
from spacy_uq.integrations.workers import _is_installed
from spacy_uq.pipeline.annotation.export import results

from ..remote_models import FAULTS, remote
from ..support import (
    CASCADES,
    CUSTOM_CATS,
    CUSTOM_SPANS,
    HELD_OUT,
    HF_NER,
    MULTILABEL,
    NER,
    STOCK,
    STOCK_NER,
    TAGGER,
    TEXTCAT,
    TEXTS,
    TRAIN,
    assert_same,
    calibrated,
    clone,
    examples_for,
    train,
    trained,
)

NEW = [row["text"] for row in HELD_OUT]
both_tasks = pytest.mark.parametrize("case", [TEXTCAT, NER], ids=str)
pytestmark = pytest.mark.filterwarnings("ignore:.*saves little")


def chain(case, **asked):
    """With the component that knows the right answers, whose calls so far are forgotten."""
    strong, pipe, names = remote(entities=not case.classifies)
    nlp = spacy_uq.cascade(trained(case), strong, NEW, label_map=names, **asked)
    pipe.while_fitting, pipe.calls = pipe.calls, []
    return nlp, pipe


def record(owner):
    return owner._.uq["uq_cascade"]


def answer(doc):
    if doc.cats:
        return max(doc.cats, key=doc.cats.get)
    return [(ent.start_char, ent.end_char, ent.label_) for ent in doc.ents]


def test_only_unsure_texts_are_sent_on_in_order():
    nlp, pipe = chain(TEXTCAT, budget=0.3)
    assert len(pipe.while_fitting) == len(NEW)
    docs, drafts = list(nlp.pipe(NEW)), list(trained(TEXTCAT).pipe(NEW))
    sent = np.array([record(doc)["stage"] == "strong" for doc in docs])
    sureness = np.array([draft._.confidence for draft in drafts])
    assert sent.mean() == pytest.approx(0.3, abs=0.01)
    assert sureness[sent].max() < sureness[~sent].min()
    assert pipe.calls == [[t.text for t in doc] for doc, x in zip(docs, sent, strict=True) if x]
    expected = zip(sent, HELD_OUT, drafts, strict=True)
    assert list(map(answer, docs)) == [row["label"] if x else answer(d) for x, row, d in expected]
    right = np.mean([answer(doc) == row["label"] for doc, row in zip(docs, HELD_OUT, strict=True)])
    assert nlp.get_pipe("uq_cascade").summary["measured"] == pytest.approx(right)


def test_only_unsure_sentences_are_sent_on():
    nlp, pipe = chain(NER, budget=0.3)
    assert sum(map(len, pipe.while_fitting)) == sum(len(nlp.make_doc(text)) for text in NEW)
    text = " ".join(f"{text.rstrip('.?!')}." for text in NEW[:30])
    doc, drafts = nlp(text), {(e.start, e.end, e.label_): e for e in trained(NER)(text).ents}
    assert 0.05 < sum(map(len, pipe.calls)) / len(doc) < 0.7
    assert not doc.has_annotation("SENT_START")
    assert {record(ent)["stage"] for ent in doc.ents} == {"fast", "strong"}
    for ent in doc.ents:
        draft = drafts.get((ent.start, ent.end, ent.label_))
        expected = 0.9 if record(ent)["stage"] == "strong" else draft._.confidence
        assert ent._.confidence == pytest.approx(expected, abs=1e-4)


def test_the_agreement_reported_for_entities_is_their_f1():
    nlp, _ = chain(NER, budget=0.2)
    ours, theirs = (
        {(i, *ent) for i, doc in enumerate(each.pipe(NEW)) for ent in answer(doc)}
        for each in (nlp, chain(NER, budget=1)[0])
    )
    f1 = 2 * len(ours & theirs) / (len(ours) + len(theirs))
    assert nlp.get_pipe("uq_cascade").summary["measured"] == pytest.approx(f1)
    assert f1 < 1


def test_each_has_its_own_tokenizer_and_given_tokens_are_kept():
    nlp, pipe = chain(NER, budget=1)
    nlp.get_pipe("uq_cascade").strong.nlp.tokenizer.add_special_case(
        "Leeds", [{"ORTH": "Le"}, {"ORTH": "eds"}]
    )
    doc = nlp("Send it to Leeds!")
    assert pipe.calls == [["Send", "it", "to", "Le", "eds", "!"]]
    assert [[token.text for token in ent] for ent in doc.ents] == [["Leeds"]]
    words = ["Send it", "to", "Leeds"]
    assert [token.text for token in nlp(Doc(nlp.vocab, words))] == words == pipe.calls[-1]


@pytest.mark.filterwarnings("ignore:.*only the names differ")
@pytest.mark.parametrize(
    ("fast", "strong"),
    [(STOCK_NER, HF_NER), (CUSTOM_SPANS, NER), (CUSTOM_CATS, TEXTCAT), (STOCK[2], MULTILABEL)],
    ids=str,
)
def test_any_two_sources_from_the_draft_alone_to_the_strong_model_alone(fast, strong):
    def found(doc, case):
        if case.kind == "multilabel":
            return doc._.uq.popitem()[1]["labels"]
        if case.classifies:
            return answer(doc)
        # A cascade has only its fast model's labels.
        return {(x.text, x.label_) for x in case.found(doc) if x.label_ in chained.labels}

    texts = [text for text in TEXTS if not any(mark in text[:-1] for mark in ".?!")]
    for budget, case in ((0, fast), (1, strong)):
        alone = calibrated(case)
        nlp = spacy_uq.cascade(calibrated(fast), calibrated(strong), NEW[:40], budget=budget)
        chained = nlp.get_pipe("uq_cascade")
        expected = [found(doc, case) for doc in alone.pipe(texts)]
        assert [found(doc, fast) for doc in nlp.pipe(texts)] == expected
    spacy_uq.calibrate(nlp, examples_for(nlp, HELD_OUT))
    assert_same(clone(nlp).pipe(texts), nlp.pipe(texts))


def test_the_fast_pipelines_other_components_still_run():
    fast, (strong, _, names) = clone(trained(NER)), remote(entities=True)
    fast.add_pipe("entity_ruler", first=True).add_patterns([{"label": "TOWN", "pattern": "Leeds"}])
    fast.add_pipe("sentencizer")
    doc = spacy_uq.cascade(fast, strong, NEW, budget=1, label_map=names)("Send it to Leeds. Now.")
    assert [(ent.label_, ent._.confidence) for ent in doc.ents] == [("TOWN", None)]
    assert len(list(doc.sents)) == 2


@both_tasks
@pytest.mark.parametrize("fault", FAULTS)
def test_a_failure_keeps_the_draft_and_abstains(case, fault):
    nlp, pipe = chain(case, budget=1)
    if fault in FAULTS[:2]:
        spacy_uq.calibrate(nlp, examples_for(nlp, HELD_OUT), precision=0.6)
    texts = [text for text in NEW if not any(mark in text[:-1] for mark in ".?!")][:12]
    expected, drafts = list(nlp.pipe(texts)), list(trained(case).pipe(texts))
    bad = next(i for i, draft in enumerate(drafts) if answer(draft))
    pipe.calls, pipe.fault_on = [], lambda text: fault if text == texts[bad] else None
    with pytest.warns(UserWarning, match="remote failed on a text"):
        docs = list(nlp.pipe(texts))
    assert len(pipe.calls) == len(texts)
    doc = docs.pop(bad)
    assert answer(doc) == answer(drafts[bad])
    for owner in (doc, *doc.ents):
        assert (owner._.abstain, record(owner)["stage"]) == (True, "fast")
        assert record(owner)["failure"] in ("error", "no answer", "unknown label")
    assert nlp.get_pipe("uq_cascade").failures == {record(doc)["failure"]: 1}
    assert_same(docs, expected[:bad] + expected[bad + 1 :])


@pytest.mark.filterwarnings("ignore:remote failed")
def test_one_bad_text_does_not_fail_its_batch(monkeypatch):
    nlp, pipe = chain(TEXTCAT, budget=1)
    pipe.fault_on = lambda text: "raises" if text == NEW[2] else None
    pipe.pipe = lambda docs, batch_size: iter([pipe(doc) for doc in docs])
    assert [doc._.abstain for doc in nlp.pipe(NEW[:4])] == [None, None, True, None]


@pytest.mark.filterwarnings("ignore:remote failed")
def test_redaction_hides_what_was_not_checked_and_what_a_ruler_found():
    fast, (strong, pipe, names) = clone(trained(NER)), remote(entities=True)
    fast.add_pipe("span_ruler").add_patterns([{"label": "SECRET", "pattern": "the"}])
    nlp = spacy_uq.cascade(fast, strong, NEW, budget=1, label_map=names)
    spacy_uq.calibrate(nlp, examples_for(nlp, HELD_OUT), redact=0.8, recall=0.8)
    pipe.fault_on = lambda text: "raises" if "Zed" in text else None
    assert spacy_uq.redact(nlp("Thanks for the help. Ask Zed.")) == (
        "Thanks for [SECRET] help. [UNCHECKED]"
    )


def test_a_strong_models_error_does_not_quote_secret_data():
    nlp, pipe = chain(TEXTCAT, budget=1)

    def fail(text):
        raise ValueError(f"cannot read {text}")

    pipe.fault_on = fail
    with pytest.warns(UserWarning, match="ValueError") as caught, keeping_data_secret():
        nlp("Ask Zed Quillfeather.")
    assert not any("Quillfeather" in str(warning.message) for warning in caught)


@pytest.mark.filterwarnings("ignore:remote failed")
def test_failures_while_fitting_count_against_the_agreement():
    strong, pipe, names = remote(entities=False)
    pipe.fault_on = lambda text: "raises" if text in NEW[:5] else None
    nlp = spacy_uq.cascade(trained(TEXTCAT), strong, NEW, agreement=0.9, label_map=names)
    assert "failed on 5 texts" in repr(nlp.get_pipe("uq_cascade").summary)
    with_failures = nlp.get_pipe("uq_cascade").summary["curve"][0][1]
    drafts = zip(trained(TEXTCAT).pipe(NEW[5:]), HELD_OUT[5:], strict=True)
    assert with_failures == pytest.approx(
        sum(answer(d) == x["label"] for d, x in drafts) / len(NEW)
    )
    pipe.fault_on = lambda text: "raises"
    with pytest.raises(spacy_uq.CalibrationError, match="TimeoutError: no reply"):
        spacy_uq.cascade(trained(TEXTCAT), strong, NEW, agreement=0.9, label_map=names)


@pytest.mark.filterwarnings("ignore:remote failed")
def test_no_promise_is_made_while_the_strong_model_is_down():
    nlp, pipe = chain(TEXTCAT, budget=0.4)
    pipe.fault_on = lambda text: "raises" if len(pipe.calls) % 5 == 0 else None
    with pytest.raises(spacy_uq.CalibrationError, match="failed on 7 of 38 calls"):
        spacy_uq.calibrate(nlp, examples_for(nlp, HELD_OUT), precision=0.7)


def test_answers_that_come_back_out_of_order_reach_their_own_texts():
    nlp, pipe = chain(TEXTCAT, budget=1)
    pipe.pipe = lambda docs, batch_size: map(pipe, reversed(list(docs)))
    assert list(map(answer, nlp.pipe(NEW))) == [row["label"] for row in HELD_OUT]
    assert len(pipe.calls) == len(NEW)


def test_the_strong_pipelines_rules_and_settings_are_part_of_the_model():
    strong = clone(trained(NER))
    ruler = strong.add_pipe("entity_ruler", first=True)
    ruler.add_patterns([{"label": "TOPIC", "pattern": "refund"}])
    options = {"budget": 1, "label_map": {"TOPIC": "PERSON"}}
    nlp = spacy_uq.cascade(trained(STOCK_NER), strong, NEW, **options)
    assert answer(nlp("refund")) == [(0, 6, "PERSON")]
    other, _ = chain(TEXTCAT, budget=0.5)
    before = [each.get_pipe("uq_cascade").fingerprint() for each in (nlp, other)]
    ruler.add_patterns([{"label": "TOPIC", "pattern": "parcel"}])
    other.get_pipe("uq_cascade").strong.nlp.get_pipe_config("remote")["model"] = "newer"
    for earlier, each in zip(before, (nlp, other), strict=True):
        assert earlier.differences(each.get_pipe("uq_cascade").fingerprint())


def test_calibrating_keeps_the_agreement_while_the_strong_model_is_best():
    nlp, pipe = chain(TEXTCAT, agreement=0.9)
    before = list(map(answer, nlp.pipe(NEW)))
    sent, pipe.calls = len(pipe.calls), []
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        (summary,) = spacy_uq.calibrate(nlp, examples_for(nlp, HELD_OUT), precision=0.9).values()
    assert len(pipe.calls) == sent
    assert (summary["strong_weight"], nlp.get_pipe("uq_cascade").agreement) == (1, 0.9)
    assert list(map(answer, nlp.pipe(NEW))) == before


def test_a_blend_that_is_better_withdraws_the_agreement():
    """The labels here are the drafts, so it pays to listen to the fast model."""
    nlp, _ = chain(TEXTCAT, agreement=0.97)
    drafts, cascade = list(map(answer, trained(TEXTCAT).pipe(NEW))), nlp.get_pipe("uq_cascade")
    rows = [row | {"label": label} for row, label in zip(HELD_OUT, drafts, strict=True)]
    before = np.mean(np.array(list(map(answer, nlp.pipe(NEW)))) == drafts)
    with pytest.raises(spacy_uq.CalibrationError):
        spacy_uq.calibrate(nlp, examples_for(nlp, rows), precision=0.9999)
    assert cascade.agreement == 0.97
    with pytest.warns(UserWarning, match="withdraws its promise of agreement=0.97"):
        (summary,) = spacy_uq.calibrate(nlp, examples_for(nlp, rows)).values()
    assert summary["strong_weight"] < 1
    assert cascade.agreement is clone(nlp).get_pipe("uq_cascade").agreement is None
    assert np.mean(np.array(list(map(answer, nlp.pipe(NEW)))) == drafts) > before


def test_calibrating_a_multilabel_cascade_says_why_the_agreement_ends():
    model = trained(MULTILABEL)
    nlp = spacy_uq.cascade(model, clone(model), NEW, agreement=0.9)
    with pytest.warns(UserWarning, match="agreement=0.9: calibrating a multi-label classifier"):
        (summary,) = spacy_uq.calibrate(nlp, examples_for(nlp, HELD_OUT)).values()
    assert (summary["strong_weight"], nlp.get_pipe("uq_cascade").agreement) == (1, None)


@pytest.mark.parametrize("whose", ["fast", "strong"])
def test_a_promise_that_does_not_carry_over_is_pointed_out(whose):
    models = {"fast": clone(trained(TEXTCAT)), "strong": clone(trained(TEXTCAT))}
    spacy_uq.calibrate(models[whose], examples_for(models[whose], HELD_OUT), coverage=0.9)
    with pytest.warns(UserWarning, match=f"the {whose} model promises of coverage does not carry"):
        nlp = spacy_uq.cascade(**models, texts=NEW, budget=0.5)
    assert record(nlp(NEW[0])).get("label_set") is None


def test_the_summary_estimates_the_speed_of_the_whole():
    summary = chain(TEXTCAT, budget=0.5)[0].get_pipe("uq_cascade").summary
    summary.update(sent=0.15, words_a_second={"fast": 1000, "strong": 100})
    assert "about 4.0 times as fast" in str(summary)


def test_changing_either_model_withdraws_the_agreement():
    for changed in range(2):
        models = clone(trained(TEXTCAT)), clone(trained(STOCK[1]))
        nlp = spacy_uq.cascade(*models, NEW, agreement=0.8)
        train(models[changed], examples_for(nlp, TRAIN[:8]), epochs=1, initialize=False)
        with pytest.warns(UserWarning, match="agreement is withdrawn"):
            nlp(NEW[0])
        assert nlp.get_pipe("uq_cascade").agreement is None


def test_drift_is_tested_without_the_strong_model():
    nlp, pipe = chain(TEXTCAT, agreement=0.9)
    assert not spacy_uq.check_drift(nlp, NEW)["uq_cascade"]["drifted"]
    assert spacy_uq.check_drift(nlp, [text * 5 for text in NEW])["uq_cascade"]["drifted"]
    assert not pipe.calls


def test_what_cannot_be_joined_says_why():
    fast, (strong, pipe, names) = trained(TEXTCAT), remote(entities=False)
    for other, options, message in (
        (strong, {}, "None of the strong model's labels.*label_map"),
        (strong, {"label_map": {ours: theirs for theirs, ours in names.items()}}, "strong model's"),
        (trained(NER), {}, "two classifiers of one kind"),
        (trained(TAGGER), {}, "two classifiers of one kind"),
    ):
        with pytest.raises(ValueError, match=message):
            spacy_uq.cascade(fast, other, NEW, **options)
    with pytest.raises(spacy_uq.CalibrationError, match="trained on 320 more"):
        spacy_uq.cascade(fast, strong, [row["text"] for row in TRAIN], label_map=names)
    assert not pipe.calls
    with pytest.raises(ValueError, match="Make one with spacy_uq.cascade"):
        spacy.blank("en").add_pipe("uq_cascade")(fast.make_doc("Hello"))


def test_a_cascade_can_be_the_strong_model():
    inner, pipe = chain(TEXTCAT, budget=1)
    nlp = clone(spacy_uq.cascade(trained(STOCK[1]), inner, NEW, budget=1))
    assert [result["label"] for result in results(nlp, NEW)] == [row["label"] for row in HELD_OUT]


def test_an_unknown_label_beside_a_known_one_is_a_failure():
    @Language.component("two_labels")
    def two_labels(doc):
        doc.cats = {"question": 1.0, "nonsense": float("odd" in doc.text)}
        return doc

    strong = spacy.blank("en")
    strong.add_pipe("two_labels")
    settings = {"component": "two_labels", "reads": "multilabel", "labels": ["question"]}
    strong.add_pipe("uq_confidence", config=settings)
    with pytest.warns(UserWarning, match="unknown label"):
        replies = StrongStage(strong, "uq_confidence", ["question"]).ask([Question("odd")])
    assert replies[0].cause == "'nonsense'"


def test_the_strong_pipeline_saves_no_word_that_it_was_sent(tmp_path):
    nlp, _ = chain(TEXTCAT, budget=1)
    nlp("Zanzibar")
    nlp.to_disk(tmp_path)
    assert "Zanzibar" not in (tmp_path / "uq_cascade/strong/vocab/strings.json").read_text()
    assert b"Zanzibar" not in nlp.get_pipe("uq_cascade").to_bytes()
    assert not _is_installed(nlp)  # so Ray's workers get the user's component pickled
    assert _is_installed(trained(CASCADES[1]))


@both_tasks
@pytest.mark.filterwarnings("ignore:remote failed")
def test_the_audit_code_and_the_docs_agree_on_what_abstains_after_a_failure(case):
    nlp, pipe = chain(case, budget=1)
    spacy_uq.calibrate(nlp, examples_for(nlp, HELD_OUT), precision=0.6)
    texts = [*NEW[:10], "ok"]  # A recogniser finds no entity in the last text.
    pipe.fault_on = lambda text: "raises" if text in texts[0] or text == "ok" else None
    shown = [doc._.abstain for doc in nlp.pipe(texts)]
    assert shown[0] is shown[-1] is True and False in shown
    cascade = nlp.get_pipe("uq_cascade")
    calibration = cascade.calibration.current()
    (scores,) = cascade.predict([nlp.make_doc(text) for text in texts])
    answers = calibration.apply(scores.predictions(calibration.detail))
    assert answers.doc_abstentions(len(texts)).tolist() == shown
    later = np.arange(len(texts)) > 0
    assert answers.of_docs(later).doc_abstentions(len(texts) - 1).tolist() == shown[1:]
