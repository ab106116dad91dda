"""Ways in which a promise or a figure could be false, each through the user's own steps."""

import gc
import json
from pathlib import Path

import numpy as np
import pytest
import spacy
from scipy import stats
from spacy.tokens import Doc, DocBin, Span
from spacy.training import Example

import spacy_uq
from spacy_uq import CalibrationError, commands
from spacy_uq.pipeline.components.training_texts import forget_all
from spacy_uq.pipeline.judging.scorers import honesty

from ..files.files import table
from ..support import (
    HELD_OUT,
    INTENTS,
    MULTILABEL,
    NER,
    ROWS,
    TAGGER,
    TEXTCAT,
    TEXTS,
    TRAIN,
    calibrated,
    clone,
    examples_for,
    train,
    trained,
)
from .shell import records, run, saved_model, saved_rows, small_ner_config


def only(by_component):
    (value,) = by_component.values()
    return value


def accuracy(nlp, rows):
    docs = nlp.pipe(row["text"] for row in rows)
    return np.mean(
        [max(d.cats, key=d.cats.get) == r["label"] for d, r in zip(docs, rows, strict=True)]
    )


def test_predicting_a_label_that_the_rows_lack_is_a_mistake():
    nlp, rows = clone(trained(TEXTCAT)), [r for r in HELD_OUT if r["label"] in INTENTS[:3]]
    summary = only(commands.calibrate(nlp, saved_rows(rows), "out", coverage=0.8))
    assert (summary["predictions"], summary["accuracy"]) == (len(rows), accuracy(nlp, rows))
    assert all(doc._.uq["uq_textcat"]["label_set"] is not None for doc in nlp.pipe(TEXTS))


def test_so_is_a_tag_that_they_lack():
    nlp = clone(trained(TAGGER))
    examples = examples_for(nlp, HELD_OUT)
    for token in (token for example in examples for token in example.reference):
        token.tag_ = token.tag_.replace("STOP", "WORD")
    summary = only(spacy_uq.calibrate(nlp, examples))
    assert summary["accuracy"] == pytest.approx(nlp.evaluate(examples)["tag_acc"])
    assert summary["accuracy"] < 0.7


def test_copies_are_recognised_whatever_their_case_and_spacing():
    nlp = clone(trained(TEXTCAT))
    right = [row for row in HELD_OUT if accuracy(nlp, [row])][:10]
    rows = [
        r | {"text": r["text"].upper() if i % 2 else r["text"] + " " * i}
        for r in right
        for i in range(30)
    ]
    with pytest.raises(CalibrationError, match="230 texts, and there are 10. Copies"):
        commands.calibrate(nlp, saved_rows(rows), "out", precision=0.99)


@pytest.mark.parametrize("name", ["routed.csv", "routed.jsonl", "routed.json", "routed.parquet"])
@pytest.mark.parametrize("case", [TEXTCAT, MULTILABEL, NER], ids=str)
def test_our_own_output_is_never_gold(case, name):
    nlp = clone(trained(case))
    commands.predict(nlp, saved_rows({"text": row["text"]} for row in HELD_OUT), name)
    for command in (commands.calibrate, lambda _, *files: commands.train(*files)):
        with pytest.raises(commands.DataError, match="output of `spacy-uq predict`"):
            command(nlp, name, "out")
    # The labels that came with the texts are still there, and are the ones that count.
    commands.predict(nlp, labelled := saved_rows(HELD_OUT), name, force=True)
    assert commands.evaluate(nlp, name) == commands.evaluate(nlp, labelled)


def test_our_output_is_known_with_columns_deleted_or_added():
    nlp = clone(trained(TEXTCAT))
    rows = [(r["text"], "refund", 0.9, "false", r["label"]) for r in HELD_OUT]
    Path("t.csv").write_text(table([("text", "label", "confidence", "abstain", "checked"), *rows]))
    assert only(commands.calibrate(nlp, "t.csv", "out"))["accuracy"] == accuracy(nlp, HELD_OUT)
    with pytest.raises(commands.DataError, match="no column is named 'label'"):
        commands.evaluate(nlp, "t.csv", label_column="label")


@pytest.mark.parametrize("case", [TEXTCAT, NER, TAGGER], ids=str)
def test_nor_are_docs_that_the_model_annotated(case):
    nlp = clone(trained(case))
    docs = list(nlp.pipe(row["text"] for row in HELD_OUT))
    with pytest.raises(CalibrationError, match="own prediction"):
        spacy_uq.calibrate(nlp, [Example(nlp.make_doc(doc.text), doc) for doc in docs])
    DocBin(docs=docs, store_user_data=True).to_disk("docs.spacy")
    with pytest.raises(commands.DataError, match="own prediction"):
        commands.evaluate(nlp, "docs.spacy")
    for doc, example in zip(docs, examples_for(nlp, HELD_OUT), strict=True):  # a person corrects
        doc.cats = example.reference.cats
        doc.ents = [Span(doc, e.start, e.end, e.label_) for e in example.reference.ents]
        for token, true in zip(doc, example.reference, strict=True):
            token.tag_ = true.tag_
    summary = only(spacy_uq.calibrate(nlp, [Example(nlp.make_doc(d.text), d) for d in docs]))
    assert summary == only(spacy_uq.calibrate(nlp, examples_for(nlp, HELD_OUT)))


@pytest.mark.parametrize("kind", [TEXTCAT, NER])
def test_evaluating_on_the_calibration_file_is_called_no_test(kind):
    nlp, half = clone(trained(kind)), len(HELD_OUT) // 2
    used, other = HELD_OUT[:half], HELD_OUT[half : 2 * half]
    commands.calibrate(nlp, saved_rows(used), "out")
    for rows, warned in ((used[::-1], True), (TRAIN[:9] + used, True), (other, False)):
        said = run("evaluate", "out", saved_rows(rows)).stderr
        assert ("calibrated on these very texts" in said) == warned
    commands.calibrate(nlp, saved_rows(HELD_OUT), "promised", precision=0.4)
    said = run("evaluate", "promised", "rows.jsonl", "--strict", status=1).stderr
    assert "strict cannot pass on the texts" in said


def test_only_a_model_that_can_abstain_has_columns_for_its_answers():
    nlp, rows = clone(trained(TEXTCAT)), saved_rows(HELD_OUT)
    commands.calibrate(nlp, rows, "without")
    commands.calibrate(nlp, rows, "with", precision=0.4)
    assert "Right when answered" in run("evaluate", "with", rows).stdout
    assert "Right when answered" not in run("evaluate", "without", rows).stdout


def test_training_rows_are_left_out_and_counted():
    nlp = clone(trained(TEXTCAT))
    mixed = only(commands.calibrate(nlp, saved_rows(ROWS), "out", precision=0.4))
    fresh = only(spacy_uq.calibrate(nlp, examples_for(nlp, HELD_OUT), precision=0.4))
    for key in ("examples", "accuracy", "threshold"):
        assert mixed[key] == pytest.approx(fresh[key])
    assert "Left out 320 of the examples for having trained the model" in repr(mixed)
    with pytest.raises(CalibrationError, match="trained on 320 of these 325 texts.*leaves 5"):
        spacy_uq.calibrate(nlp, examples_for(nlp, TRAIN + HELD_OUT[:5]), precision=0.4)
    on_all, on_fresh = (only(commands.evaluate(nlp, saved_rows(r))) for r in (ROWS, HELD_OUT))
    assert on_all["promises"] == on_fresh["promises"] and on_all["trained_on"] == 320
    assert (
        only(commands.evaluate(nlp, saved_rows(TRAIN)))["promises"]["precision"]["verdict"] is None
    )


def test_texts_count_as_trained_on_when_they_change_the_weights():
    nlp = clone(trained(TEXTCAT))
    examples, texts = examples_for(nlp, HELD_OUT), [row["text"] for row in HELD_OUT]
    nlp.initialize(lambda: examples)
    train(nlp, examples[:7], epochs=1, initialize=False)
    seen = clone(nlp).get_pipe("uq_textcat").trained_on([*texts, TRAIN[0]["text"]])
    assert np.flatnonzero(seen).tolist() == list(range(7))


def test_calibrating_again_names_what_ends_and_keeps_the_known_texts():
    nlp = clone(trained(TEXTCAT))
    examples, known = examples_for(nlp, HELD_OUT), [row["text"] for row in TRAIN]

    def novelty():
        return [doc._.uq["uq_textcat"]["novelty"] for doc in nlp.pipe(known[:20])]

    spacy_uq.calibrate(nlp, examples, precision=0.4, reference=known)
    before = novelty()
    done = run("calibrate", saved_model(nlp), saved_rows(HELD_OUT), "-o", "out", "--coverage", 0.9)
    assert "no longer promises precision=0.4" in done.stderr
    assert "Ended: a promise of 0.4 precision" in done.stdout
    nlp = spacy.load("out")
    assert novelty() == pytest.approx(before, abs=1e-4)
    spacy_uq.calibrate(nlp, examples, coverage=0.9, reference=known[20:])
    assert np.mean(novelty()) > 1.5 * np.mean(before)


def test_entities_inside_one_gold_token_are_matched_by_offset():
    nlp = clone(trained(NER))
    text = "I paid $49 and $49"
    found = [(e.text, e.label_) for e in nlp(text).ents]
    gold = Doc(nlp.vocab, ["I", "paid", "$49 and $49"], [True, True, False])
    gold.ents = [Span(gold, 2, 3, "MONEY")]
    assert found == [("$49", "MONEY")] * 2
    DocBin(docs=[gold]).to_disk("gold.spacy")
    figures = only(commands.evaluate(nlp, "gold.spacy"))
    assert (figures["recall"], figures["precision"]) == (0, 0)
    scores = nlp.evaluate([Example(nlp.make_doc(text), gold)])
    assert scores["ents_ece"] == pytest.approx(figures["ece"])


def test_soft_labels_are_judged_alike_by_the_scorer_and_by_calibrate():
    nlp = clone(trained(TEXTCAT))
    examples, docs = examples_for(nlp, HELD_OUT), list(nlp.pipe(r["text"] for r in HELD_OUT))
    for example, doc in zip(examples, docs, strict=True):
        *_, second, first = sorted(doc.cats, key=doc.cats.get)
        example.reference.cats = {first: 0.1, second: 0.9}
    scored = [Example(doc, example.reference) for doc, example in zip(docs, examples, strict=True)]
    all_wrong = np.mean([doc._.confidence for doc in docs])
    assert honesty(scored, "uq_textcat", "textcat", INTENTS)["cats_ece"] == pytest.approx(all_wrong)
    assert only(spacy_uq.calibrate(nlp, examples))["accuracy"] == 0


def test_recall_is_judged_on_the_labels_that_were_promised():
    def marked(labels):
        rename = {"MONEY": "SUM"}
        spans = (
            [s | {"label": rename.get(s["label"], s["label"])} for s in r["spans"]] for r in ROWS
        )
        rows = (
            r | {"spans": [s for s in some if s["label"] in labels]}
            for r, some in zip(ROWS, spans, strict=True)
        )
        return saved_rows(rows)

    nlp = clone(trained(NER))
    forget_all(nlp.get_pipe("uanet_ner").model)  # The held-out rows alone have too few sums.
    commands.calibrate(nlp, marked({"SUM"}), "out", label_map={"MONEY": "SUM"}, recall=0.9)
    alone, among_others = (
        only(commands.evaluate("out", marked(labels)))["promises"]["recall"]
        for labels in ({"SUM"}, {"SUM", "DATE", "PERSON", "PRODUCT"})
    )
    assert alone == among_others and alone["verdict"] == "kept"


@pytest.fixture(scope="module")
def two_classifiers():
    nlp = clone(trained(TEXTCAT))
    second = spacy.blank("en")
    second.add_pipe("uq_textcat", config=TEXTCAT.config())
    examples = examples_for(second, TRAIN)
    for example in examples:
        example.reference.cats = {"asks": "?" in example.text, "tells": "?" not in example.text}
    nlp.add_pipe("uq_textcat", "mood", source=train(second, examples, epochs=2))
    return nlp


def test_with_two_classifiers_no_result_is_lost(two_classifiers):
    model, texts = saved_model(two_classifiers), saved_rows({"text": text} for text in TEXTS)
    for options, first in (((), "mood"), (("--component", "uq_textcat"), "uq_textcat")):
        results = records(run("predict", model, texts, *options))
        for result, doc in zip(results, two_classifiers.pipe(TEXTS), strict=True):
            expected = {name: record["label"] for name, record in doc._.uq.items()}
            assert {c["component"]: c["label"] for c in result["components"]} == expected
            assert result["label"] == expected[first]
    assert "must name some of" in run("predict", model, texts, "--component", "x", status=1).stderr
    assert commands.predict(two_classifiers, texts, "results.parquet") == len(TEXTS)


def test_with_two_classifiers_review_and_evaluate_keep_to_one(two_classifiers):
    texts = saved_rows(({"text": row["text"]} for row in HELD_OUT), "texts.jsonl")

    def queue(nlp, **options):
        commands.review(nlp, texts, "queue.jsonl", top=8, force=True, **options)
        return [json.loads(line) for line in Path("queue.jsonl").read_text("utf-8").splitlines()]

    assert queue(two_classifiers, component="uq_textcat") == queue(trained(TEXTCAT))
    assert {row["suggestion"] for row in queue(two_classifiers)} <= {"asks", "tells"}
    assert list(commands.evaluate(two_classifiers, saved_rows(HELD_OUT))) == ["uq_textcat"]


def test_evaluate_gives_an_interval_and_a_verdict_and_strict_acts_on_it():
    nlp = calibrated(TEXTCAT)
    answered = [row for row in HELD_OUT if not nlp(row["text"])._.abstain]
    right, wrong = ([row for row in answered if accuracy(nlp, [row]) == x] for x in (1, 0))
    model = saved_model(nlp)
    for n_right, verdict, status in ((20, "kept", 0), (10, "within noise", 0), (1, "broken", 3)):
        rows = saved_rows(right[:n_right] + wrong[:20])
        done = run("evaluate", model, rows, "--strict", "--json", "-", status=status)
        promise = json.loads(done.stdout)["uq_textcat"]["promises"]["precision"]
        exact = stats.binomtest(n_right, n_right + 20).proportion_ci()
        assert (promise["low"], promise["high"]) == pytest.approx(exact)
        assert promise["verdict"] == verdict
    printed = run("evaluate", model, rows).stdout
    assert "Broken: it falls short" in printed and "Error AUROC is the chance that" in printed
    uncalibrated = saved_model(trained(TEXTCAT), "bare")
    assert "nothing to check" in run("evaluate", uncalibrated, rows, "--strict", status=1).stderr


@pytest.mark.parametrize("command", ["calibrate", "evaluate"])
def test_docs_are_dropped_once_judged(command, monkeypatch):
    nlp, alive = clone(trained(TEXTCAT)), []
    pipe = nlp.get_pipe("uq_textcat")
    predict = pipe.predict

    def counting(docs):
        alive.append(sum(type(x) is Doc and x.vocab is nlp.vocab for x in gc.get_objects()))
        return predict(docs)

    monkeypatch.setattr(pipe, "predict", counting)
    monkeypatch.setattr("spacy_uq.pipeline.judging.collect._DOCS_A_BATCH", 10)
    getattr(commands, command)(nlp, saved_rows(HELD_OUT), *["out"] * (command == "calibrate"))
    assert len(alive) == 10 and max(alive) <= 60


def test_sentences_of_articles_that_trained_the_model_carry_no_promise():
    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    sentences = [nlp(example.reference) for example in examples_for(nlp, ROWS)]
    articles = [Doc.from_docs(sentences[i::30]) for i in range(30)]
    for article in articles:
        article.cats = {}
    DocBin(docs=articles).to_disk("articles.spacy")
    options = ("--task", "ner", "--config", small_ner_config(), "--steps", 30, "--recall", 0.3)
    done = run("train", "articles.spacy", "-o", "model", *options)
    assert "takes 50 Docs that the model has seen no part of" in done.stderr
    assert spacy.load("model")("I paid $49")._.candidates is None
