"""`audit`, `monitor`, repair and `compare`, from Python."""

import functools
import json

import numpy as np
import pytest
import spacy
from spacy.language import Language
from spacy.tokens import Doc, DocBin, Span

import spacy_uq
from spacy_uq import CalibrationError, calibrate, compare, monitor
from spacy_uq.pipeline.annotation.export import results

from ..support import (
    CASCADES,
    HELD_OUT,
    MULTILABEL,
    NER,
    ROWS,
    TAGGER,
    TEXTCAT,
    TRAIN,
    clone,
    examples_for,
    promises,
    trained,
    twin,
)
from ..traffic import classifier, examples, recogniser, sentences, shown, tickets

GOOD, BAD = tickets(1, 1000), tickets(2, 2000, unknown=0.2)


@functools.cache
def _launched(asked):
    nlp = classifier()
    calibrate(nlp, examples(nlp, tickets(0, 800)), **json.loads(asked))
    return nlp


def launched(**asked):
    return twin(_launched(json.dumps({"precision": 0.95, "audit": 0.2} | asked)))


def only(by_component):
    (figures,) = by_component.values()
    return figures


def test_every_worker_draws_the_same_audits_and_each_calibration_others():
    nlp, texts = launched(), [row["text"] for row in GOOD[:300]]
    docs = list(nlp.pipe(texts))
    marks = [doc._.audit for doc in docs]
    assert 25 < sum(marks) < 80 and not any(doc._.audit and doc._.abstain for doc in docs)
    assert [doc._.audit for doc in clone(nlp).pipe(texts[::-1], batch_size=7)] == marks[::-1]
    assert [nlp(text.replace(" ", "  "))._.audit for text in texts] == marks
    saved = DocBin().from_bytes(DocBin(docs=docs, store_user_data=True).to_bytes())
    assert [doc._.audit for doc in saved.get_docs(nlp.vocab)] == marks
    marked = docs[marks.index(True)].to_json(underscore=["audit"])
    assert Doc(nlp.vocab).from_json(marked)._.audit is True
    assert [doc._.audit for doc in launched(precision=0.94).pipe(texts)] != marks
    assert nlp("")._.audit is False and launched(audit=None)(texts[0])._.audit is None
    with pytest.warns(UserWarning, match="no longer marks"):
        calibrate(nlp, examples(nlp, GOOD), precision=0.95)
    with pytest.raises(ValueError, match="audit must lie"):
        launched(audit=5)


@pytest.mark.filterwarnings("error")
def test_the_alarm_stays_where_it_was_as_rows_are_added():
    nlp = launched(coverage=0.95)
    seen = shown(nlp, GOOD + BAD)
    figures = only(monitor(nlp, seen))
    at = figures["broken_at"]
    assert at > len(shown(nlp, GOOD)) and set(figures["promises"]) == {"coverage", "precision"}
    assert only(monitor(nlp, iter(seen[: at + 1])))["broken_at"] == at
    assert not only(monitor(nlp, seen[:at]))["broken"]
    assert figures["low"] < figures["precision"] < figures["high"] < 0.95
    assert figures["promises"]["coverage"]["floor"] < 0.95 and json.dumps(figures)


def test_a_promise_by_label_names_the_label_that_broke():
    nlp = launched(precision={"billing": 0.9, "refund": 0.9})
    rows = [
        x | {"label": "unknown"} if x["label"] == "refund" and i % 2 else x
        for i, x in enumerate(GOOD)
    ]
    figures = only(monitor(nlp, shown(nlp, rows)))
    per_label = figures["promises"]["precision"]["per_label"]
    assert [x for x, own in per_label.items() if own["broken"]] == ["refund"]
    assert figures["broken_at"] == per_label["refund"]["broken_at"]


def test_a_frequent_text_counts_for_its_copies_whether_or_not_it_was_drawn():
    nlp = launched()
    seen, wrong = shown(nlp, GOOD), [x for x in BAD if x["label"] == "unknown"]
    docs = list(zip(wrong, nlp.pipe(x["text"] for x in wrong), strict=True))
    before = only(monitor(nlp, seen))
    for drawn in (True, False):
        mistake = next(x for x, doc in docs if not doc._.abstain and doc._.audit == drawn)
        figures = only(monitor(nlp, seen + examples(nlp, [mistake] * 100)))
        answered = before["audited"] / 0.2
        assert figures["broken"] and figures["audited"] == before["audited"]
        assert figures["precision"] == pytest.approx(
            before["precision"] * answered / (answered + 100)
        )
        if drawn:  # a few copies of one mistake are no broken promise
            assert not only(monitor(nlp, seen + examples(nlp, [mistake] * 4)))["broken"]


@Language.component("names_and_places")
def names_and_places(doc):
    found = [(token.i, "NAME" if token.text[0] == "N" else "PLACE") for token in doc]
    doc.spans["names"] = [Span(doc, i, i + 1, x) for i, x in found if doc[i].text[0] in "NP"]
    doc.spans["names"].attrs["scores"] = [int(x.text[1:]) / 10_000 for x in doc.spans["names"]]
    return doc


@pytest.mark.filterwarnings("ignore:.*probe text")
def test_a_docs_abstain_is_false_only_if_a_promise_covers_all_its_answers():
    nlp = spacy.blank("en")
    nlp.add_pipe("names_and_places")
    nlp.add_pipe("uq_confidence", config={"component": "names_and_places", "reads": "spans:names"})
    calibrate(nlp, examples(nlp, sentences(0, 300)), precision=0.95, audit=1)
    expected = {"N9900": False, "P9900": None, "N9900 P9900": None, "N0100 P9900": True, "a": False}
    assert {text: nlp(text)._.abstain for text in expected} == expected
    rows = results(nlp, list(expected))
    assert {row["text"]: row["abstain"] for row in rows} == expected
    assert only(monitor(nlp, list(expected)))["traffic"]["to_review"] == 1 / 5


def test_one_doc_that_is_all_wrong_raises_no_alarm():
    nlp = recogniser()
    calibrate(nlp, examples(nlp, sentences(0, 300)), precision=0.9, audit=1)
    rows = [{"text": " ".join(["N9900"] * 200), "spans": []}, *sentences(1, 200)]
    assert not only(monitor(nlp, examples(nlp, rows)))["broken"]


def test_rows_that_are_no_fair_sample_get_a_reason():
    nlp = launched()
    seen = shown(nlp, GOOD)
    abstained, audits = ([eg for eg in seen if nlp(eg.text)._.abstain == x] for x in (True, False))
    with pytest.warns(UserWarning, match="no audits"):
        figures = only(monitor(nlp, abstained))
    assert (figures["precision"], figures["audited"], figures["broken"]) == (None, 0, False)
    with pytest.warns(UserWarning, match="out of order"):
        monitor(nlp, abstained + audits)
    before = nlp.to_bytes()
    for rows, reason in (
        (abstained, "Abstained rows alone"),
        (audits, "Audits alone"),
        (shown(launched(precision=0.94), GOOD), "another calibration"),
    ):
        with pytest.raises(CalibrationError, match=reason):
            calibrate(nlp, rows, precision=0.95, reviewed=True)
    assert nlp.to_bytes() == before
    for call in (monitor, lambda *given: calibrate(*given, reviewed=True)):
        with pytest.raises(CalibrationError, match="marks no answers for audit"):
            call(launched(audit=None), seen)


def test_reviewed_rows_are_not_taken_for_a_random_sample():
    nlp = launched()
    seen, before = shown(nlp, GOOD + BAD), nlp.to_bytes()
    with pytest.raises(CalibrationError, match="pass reviewed=True"):
        calibrate(nlp, seen, precision=0.8)
    with pytest.raises(ValueError, match="sent for review"):
        compare(nlp, classifier(), seen)
    assert nlp.to_bytes() == before


def test_a_second_repair_refuses_the_rows_of_the_first():
    nlp = launched()
    first = shown(nlp, GOOD + BAD)
    summary = only(calibrate(nlp, first, reviewed=True))
    assert summary["used"] == pytest.approx(len(first) - len(shown(launched(), GOOD)), abs=40)
    assert (summary["precision"], summary["audit"]) == (0.95, 0.2)
    nlp = clone(nlp)
    second = shown(nlp, tickets(3, 2500, unknown=0.2))
    for rows in (first, first + second, first[-200:] + second):
        with pytest.raises(CalibrationError, match="another calibration"):
            calibrate(nlp, rows, reviewed=True)
    with pytest.warns(UserWarning, match="another calibration"):
        monitor(nlp, first + second)
    assert not only(monitor(nlp, second))["broken"]
    assert only(calibrate(nlp, second, reviewed=True))["reviewed"] == len(second)


def test_two_components_audit_the_same_docs_and_each_is_weighted_fairly():
    nlp = classifier()
    nlp.add_pipe("lookup_names")
    nlp.add_pipe(
        "uq_confidence", "names", config={"component": "lookup_names", "reads": "spans:names"}
    )

    def both(seed, count):
        pairs = zip(sentences(seed, count), tickets(seed, count), strict=True)
        return [
            a
            | b
            | {
                "text": f"{a['text']} {b['text']}",
                "label": "billing" if b["text"].startswith(b["label"]) else "refund",
            }
            for a, b in pairs
        ]

    summaries = calibrate(nlp, examples(nlp, both(0, 600)), precision=0.9, audit=0.3)
    assert len({summary["calibration"] for summary in summaries.values()}) == 1
    rows = both(1, 1500)
    right = {"uq_confidence": [], "names": []}
    for row, doc in zip(rows, nlp.pipe(row["text"] for row in rows), strict=True):
        if not doc._.uq["lookup"]["abstain"]:
            right["uq_confidence"].append(row["label"] == doc._.uq["lookup"]["label"])
        answered = (span for span in doc.spans["names"] if not span._.abstain)
        right["names"] += [[s.start_char, s.end_char, "NAME"] in row["spans"] for s in answered]
    for name, own in monitor(nlp, shown(nlp, rows)).items():
        assert not own["notes"] and own["low"] < sum(right[name]) / len(right[name]) < own["high"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("case", [TEXTCAT, MULTILABEL, NER, TAGGER, *CASCADES], ids=str)
def test_every_kind_of_model_is_monitored_and_repaired(case, monkeypatch):
    # A change is seen by chance now and then, and here it would leave too few rows.
    monkeypatch.setattr("spacy_uq.monitoring.repair.start_of_today", lambda rows: 0)
    nlp = clone(trained(case))
    # These rows are near-copies of the training texts, and stand in for new ones.
    source = type(nlp.pipeline[-1][1])
    monkeypatch.setattr(source, "trained_on", lambda _, texts: np.zeros(len(texts), bool))
    asked = promises(case) | ({"redact": 0.8} if case == NER else {})
    asked |= {"max_novelty": 0.9} if case == TEXTCAT else {}

    def rows(ending):
        return [row | {"text": f"{row['text']} {ending}"} for row in ROWS[:240]]

    calibrate(nlp, examples_for(nlp, rows("Bye")), audit=0.7, **asked)
    tuned = nlp.pipeline[-1][1].calibration.current().tuned
    later = examples_for(nlp, rows("Bye!"))
    pairs = zip(later, nlp.pipe(eg.text for eg in later), strict=True)
    seen = [eg for eg, doc in pairs if doc._.abstain or doc._.audit]
    figures = only(monitor(nlp, seen))
    assert set(figures["promises"]) == asked.keys() - {"max_novelty"}
    assert not figures["broken"], json.dumps(figures)
    assert all(own["measured"] > own["promised"] - 0.1 for own in figures["promises"].values())
    traffic = only(monitor(nlp, [eg.text for eg in seen[:60]]))["traffic"]
    assert traffic["texts"] == 60 and 0 <= traffic["strange"] < 0.5
    summary = only(calibrate(nlp, seen, reviewed=True))
    assert {name: summary[name] for name in asked} == asked
    assert nlp.pipeline[-1][1].calibration.current().tuned == tuned


def test_a_missed_mention_breaks_recall_and_redaction_but_not_precision():
    nlp = recogniser()
    calibrate(
        nlp, examples(nlp, sentences(0, 300)), precision=0.9, recall=0.9, redact=0.9, audit=0.5
    )
    rows = [
        {
            "text": f"{x['text']} and and",
            "spans": [*x["spans"], [len(x["text"]) + 1, len(x["text"]) + 4, "NAME"]],
        }
        for x in sentences(1, 300)
    ]
    found = only(monitor(nlp, shown(nlp, rows)))["promises"]
    assert {name for name, own in found.items() if own["broken"]} == {"recall", "redact"}


@pytest.mark.parametrize("case", [TEXTCAT, MULTILABEL, NER, TAGGER], ids=str)
def test_a_model_is_no_better_than_itself(case):
    nlp = trained(case)
    figures = only(compare(nlp, clone(nlp), examples_for(nlp, HELD_OUT + TRAIN[:30])))
    assert figures["old"] == figures["new"] and figures["low"] < 0 < figures["high"]
    assert (figures["p_value"], figures["trained_on"], figures["only_new_right"]) == (1, 30, [])
    if case == NER:
        assert figures["new"] == pytest.approx(nlp.evaluate(examples_for(nlp, HELD_OUT))["ents_f"])
    with pytest.raises(ValueError, match="trained one of the models"):
        compare(nlp, nlp, examples_for(nlp, TRAIN[:30]))


def test_copies_of_one_text_do_not_decide_a_comparison():
    old, new = trained(CASCADES[0]), trained(TEXTCAT)
    held_out = examples_for(new, HELD_OUT)
    figures = only(compare(old, new, held_out))
    index = (figures["only_new_right"] or figures["only_old_right"])[0]
    copied = only(compare(old, new, [held_out[index]] * 200))
    assert abs(copied["new"] - copied["old"]) == 1 and copied["p_value"] == 1
    with pytest.raises(ValueError, match="task is ner"):
        spacy_uq.compare(trained(NER), new, held_out)


def test_one_customers_texts_do_not_decide_a_comparison():
    old, new = classifier(), classifier()
    old.add_pipe("misreads_odd_texts", after="lookup")
    rows = [row | {"text": row["text"] + " odd" * (i < 20)} for i, row in enumerate(GOOD[:240])]

    def figures(groups):
        return only(compare(old, new, examples(new, rows), groups=groups))

    alone, scattered = figures(None), figures([i % 12 for i in range(240)])
    together = figures([i // 20 for i in range(240)])
    assert alone["low"] > 0 and alone["p_value"] < 0.01 and scattered == alone
    assert together["low"] < 0 and together["p_value"] == 1 and together["new"] == alone["new"]


def test_one_customers_mistakes_widen_the_interval_and_still_raise_the_alarm():
    nlp = launched(audit=1)
    rows = BAD[:600]
    scattered = [i // 50 for i in range(len(rows))]
    together = ["x" if "odd" in row["text"] else i % 20 for i, row in enumerate(rows)]
    alone, scattered, together = (
        only(monitor(nlp, examples(nlp, rows), groups=x)) for x in (None, scattered, together)
    )
    assert scattered == alone and alone["high"] < 0.95 < together["high"]
    assert together["broken"] and together["broken_at"] == alone["broken_at"]
