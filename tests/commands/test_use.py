"""`predict`, `evaluate`, `review` and the report, on small trained pipelines."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from selenium import webdriver
from sklearn.metrics import f1_score

import spacy_uq
from spacy_uq import commands
from spacy_uq.files.labelled.dataset import LabelledFile
from spacy_uq.files.labelled.docs import to_docbin
from spacy_uq.report.page import trade_off

from .. import traffic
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
    every_kind,
    examples_for,
)
from .shell import records, run, saved_model, saved_rows

MARKUP = "<img src=x onerror=\"document.title='ran'\"></script><b id=ours>"


def docbin(nlp, rows):
    Path("rows").write_bytes(to_docbin(eg.y for eg in examples_for(nlp, rows)))
    return "rows"


@every_kind
def test_predict_gives_what_the_pipeline_gives(case, capsys):
    nlp, texts = calibrated(case), ["", *TEXTS]
    commands.predict(nlp, saved_rows({"id": i, "text": text} for i, text in enumerate(texts)))
    results = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    for i, (result, doc) in enumerate(zip(results, nlp.pipe(texts), strict=True)):
        assert (result["text"], result["input"]) == (doc.text, {"id": i})
        for key in ("uncertainty", "confidence", "abstain"):
            assert result[key] == pytest.approx(doc._.get(key), abs=1e-4)
        record = doc._.uq[case.filed_under]
        assert result.get("labels", result.get("label")) == record.get("labels", record["label"])
        in_order = sorted(case.found(doc), key=lambda span: (span.start, span.end, span.label_))
        for found, ent in zip(result["ents"], in_order, strict=True):
            expected = [
                ent.text,
                ent.start_char,
                ent.end_char,
                ent.label_,
                ent._.confidence,
                ent._.abstain,
            ]
            assert list(found.values()) == pytest.approx(expected, abs=1e-4)


def test_predict_keeps_no_words(monkeypatch):
    nlp = calibrated(NER)
    monkeypatch.setattr("spacy_uq.pipeline.annotation.export._KEPT_WORDS", 10)
    before = len(nlp.vocab.strings)
    commands.predict(nlp, saved_rows({"text": f"a new w{i}rd"} for i in range(600)), "out.csv")
    assert len(nlp.vocab.strings) == before


def test_a_closed_pipe_is_quiet():
    Path("texts").write_text("Où est mon colis ?\n" * 5000, "utf-8")
    command = [
        sys.executable,
        "-m",
        "spacy_uq",
        "predict",
        saved_model(calibrated(TEXTCAT)),
        "texts",
    ]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment
    ) as process:
        assert json.loads(process.stdout.readline())["text"] == "Où est mon colis ?"
        process.stdout.close()
        assert process.stderr.read() == b"texts: plain text, a text a line.\n"
    assert process.returncode == 0


def test_help_and_version():
    assert run("--version").stdout == f"spacy-uq {spacy_uq.__version__}\n"
    for command in ("train", "calibrate", "predict", "evaluate", "review", "convert"):
        assert f"Example: spacy-uq {command} " in run(command, "--help").stdout
    assert "not a pipeline's folder" in run("predict", "nowhere", "-", status=1).stderr


@every_kind
def test_evaluate_agrees_with_the_scorers(case):
    nlp = calibrated(case)
    figures = commands.evaluate(nlp, docbin(nlp, HELD_OUT), html_path="page", json_path="json")
    assert json.loads(Path("json").read_text()) == figures
    figures, examples = figures[case.filed_under], examples_for(nlp, HELD_OUT)
    scores = nlp.evaluate(examples)
    if case.classifies:
        docs, labels = list(nlp.pipe(eg.text for eg in examples)), list(examples[0].y.cats)
        chosen = [r.get("labels", [r["label"]]) for r in (d._.uq[case.filed_under] for d in docs)]
        truth = [[eg.y.cats[x] for x in labels] for eg in examples]
        expected = f1_score(
            truth, [[x in some for x in labels] for some in chosen], average="macro"
        )
        assert figures["macro_f1"] == pytest.approx(expected)
    elif case.kind == "tagger":
        assert figures["accuracy"] == pytest.approx(scores["tag_acc"])
    elif case.group:
        true, found = (
            {(i, s.start, s.end, s.label_) for i, some in enumerate(side) for s in some}
            for side in (
                [eg.y.ents for eg in examples],
                [case.found(nlp(x.text)) for x in examples],
            )
        )
        assert figures["f1"] == pytest.approx(2 * len(true & found) / (len(true) + len(found)))
    else:
        assert figures["f1"] == pytest.approx(scores["ents_f"])
    assert figures["ece"] == pytest.approx(next(v for k, v in scores.items() if k.endswith("_ece")))
    assert len(figures["promises"]) == (1 if case.kind == "tagger" else 2)
    for promise in figures["promises"].values():  # on the calibration data itself
        assert promise["measured"] >= promise["promised"] - 0.02
    assert not figures["drift"]["drifted"]


def test_evaluate_reports_drift():
    rows = [row | {"text": f"{row['text'][::-1]} " * 5} for row in HELD_OUT]
    assert (
        "Drift: these texts"
        in run("evaluate", saved_model(calibrated(TEXTCAT)), saved_rows(rows)).stdout
    )


def test_the_trade_off_curve_against_counting():
    rng = np.random.default_rng(0)
    confidence, correct = rng.random(900).round(2), rng.random(900) < 0.8
    curve = trade_off(confidence, correct, 0.505)
    assert 0.505 in [point[0] for point in curve]
    for threshold, answered, right in curve:
        assert (answered, right) == (
            (confidence >= threshold).sum(),
            correct[confidence >= threshold].sum(),
        )


@pytest.mark.parametrize("case", [TEXTCAT, NER], ids=str)
def test_the_report_in_a_browser(case, browser):
    rows = [row | {"text": f"{row['text']} {MARKUP}{'x' * 90}"} for row in HELD_OUT]
    rows[0]["label"] = MARKUP
    commands.evaluate(calibrated(case), saved_rows(rows), html_path="report.html")
    phone = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    browser.get(Path("report.html").resolve().as_uri())
    shown = browser.find_element("tag name", "body").text
    assert "<img src" in shown or "<b id=ours>" in shown  # an entity has only its neighbours shown
    assert browser.title != "ran" and not browser.find_elements("css selector", "img, #ours")
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
    slider, output = (browser.find_element("tag name", name) for name in ("input", "output"))
    slider.send_keys(webdriver.Keys.HOME)
    assert "answers 100.0%" in output.text
    slider.send_keys(webdriver.Keys.END)
    assert "answers 100.0%" not in output.text
    assert browser.get_log("browser") == []


def test_the_slider_starts_at_what_the_model_does_with_strange_texts(browser):
    nlp = traffic.classifier()
    known = traffic.examples(nlp, traffic.tickets(0, 800))
    spacy_uq.calibrate(nlp, known, precision=0.8, max_novelty=0.8)
    rows = traffic.tickets(1, 300, unknown=0.1)
    commands.evaluate(nlp, saved_rows(rows), html_path="report.html")
    browser.get(Path("report.html").resolve().as_uri())
    left = sum(doc._.abstain for doc in nlp.pipe(row["text"] for row in rows))
    assert left > 30
    assert f"and {left} left for a person" in browser.find_element("tag name", "output").text


def test_the_report_marks_the_cheapest_threshold(browser):
    nlp, rows = traffic.classifier(), traffic.tickets(1, 300)
    spacy_uq.calibrate(nlp, traffic.examples(nlp, traffic.tickets(0, 300)), precision=0.9)
    commands.evaluate(nlp, saved_rows(rows), html_path="report.html")
    browser.get(Path("report.html").resolve().as_uri())
    confidence = np.array([doc._.confidence for doc in nlp.pipe(row["text"] for row in rows)])
    is_wrong = np.array([not row["text"].startswith(row["label"]) for row in rows])
    field, output, button, mark, dot = (
        browser.find_element("css selector", name)
        for name in ("[name=wrong]", ".costs output", "button", ".cheapest line", ".marker")
    )
    for wrong in (0.5, 7):
        field.clear()
        field.send_keys(str(wrong))
        costs = [np.where(confidence >= at, wrong * is_wrong, 1).mean() for at in confidence]
        assert f"That costs {100 * min(costs):.3g} for every 100 texts" in output.text
    button.click()
    assert mark.rect["x"] == pytest.approx(dot.rect["x"] + dot.rect["width"] / 2, abs=2)
    field.send_keys("-")
    assert "Give two costs" in output.text and not button.is_enabled()
    assert browser.get_log("browser") == []


def test_render_shows_confidence_and_both_stages():
    nlp = clone(calibrated(NER), threshold=0.0)
    with pytest.warns(UserWarning, match="uncalibrated"):
        doc = nlp("I paid $49 on Friday <script>")
    html = spacy_uq.render(doc)._repr_html_()
    ent = doc.ents[0]
    record = ent[0]._.uq["uanet_ner"]
    assert f"draft {record['draft']}, refined {record['refined']}" in html
    assert (
        f"<b>{ent.label_}</b> {min(ent._.confidence, 0.99):.0%}" in html and "<script" not in html
    )


def test_a_queue_holds_uncertain_texts_once():
    nlp = calibrated(TEXTCAT)
    texts = [row["text"] for row in HELD_OUT * 2 + TRAIN[:5]]
    done = run("review", saved_model(nlp), "-", "-n", 10, stdin="\n".join(texts))
    chosen = [record["text"] for record in records(done)]
    assert len(set(chosen)) == 10 and {row["text"] for row in TRAIN[:5]}.isdisjoint(chosen)
    confidence = {text: nlp(text)._.confidence for text in texts}
    assert np.mean([confidence[text] for text in chosen]) < np.quantile([*confidence.values()], 0.3)


@pytest.mark.parametrize("case", [TEXTCAT, NER], ids=str)
def test_rows_that_only_look_labelled_are_queued(case):
    rows = [{"text": text, "category": "web", "spans": []} for text in TEXTS]
    rows[0]["spans"] = [(0, 1, "DATE")]
    commands.review(calibrated(case), saved_rows(rows), "queue", top=5)
    assert (
        LabelledFile("queue", {}).tasks == [] and len(Path("queue").read_bytes().splitlines()) == 5
    )


def test_a_misspelt_label_comes_first():
    rows = [*HELD_OUT[:9], HELD_OUT[9] | {"label": "refnud"}]
    first, *_ = records(run("review", saved_model(calibrated(TEXTCAT)), saved_rows(rows)))
    assert first["label"] == first["meta"]["labelled"] == "refnud"


@pytest.mark.parametrize("name", ["q.jsonl", "q.json", "q.csv"])
@pytest.mark.parametrize("case", [TEXTCAT, MULTILABEL, NER], ids=str)
def test_a_suggestion_is_read_back_only_once_it_is_accepted(case, name):
    texts = [f"={text}" for text in TEXTS]
    commands.review(calibrated(case), saved_rows({"text": text} for text in texts), name)
    assert LabelledFile(name, {}).tasks == []
    content = Path(name).read_text("utf-8-sig")
    if name == "q.csv":  # a person copies the suggestion across
        header, *rows = csv.reader(content.splitlines())
        assert all(row[1].startswith("'=") for row in rows)
        content = table([header, *([*row[:2], row[3], *row[3:]] for row in rows)])
    elif name == "q.json":  # as Label Studio exports accepted predictions
        tasks = json.loads(content)
        content = json.dumps([{"data": t["data"], "annotations": t["predictions"]} for t in tasks])
    else:  # as Prodigy saves an accepted task
        tasks = [json.loads(line) | {"answer": "accept"} for line in content.splitlines()]
        for task in tasks if case.classifies else ():
            task["accept"] = [task["suggestion"]] if case == TEXTCAT else task["suggestion"]
        content = json.dumps(tasks)
    Path("done").write_text(content, "utf-8")
    rows = LabelledFile.for_task(
        "done", {}, "textcat_multilabel" if case == MULTILABEL else None
    ).rows
    assert sorted(row.text for row in rows) == sorted(texts)
    for row in rows:
        doc = calibrated(case)(row.text)
        record = doc._.uq[case.factory]
        assert (row.labels or []) == (
            record.get("labels", [record["label"]]) if case.classifies else []
        )
        assert (row.entities or []) == [(e.start_char, e.end_char, e.label_) for e in doc.ents]


def spoilt(rows):
    """Every tenth row gets another label, and loses its entities."""
    wrong = {label: INTENTS[i - 1] for i, label in enumerate(INTENTS)}
    return [
        row | {"label": wrong[row["label"]], "spans": []} if i % 10 == 0 else row
        for i, row in enumerate(rows)
    ]


@pytest.mark.parametrize("case", [TEXTCAT, MULTILABEL, NER], ids=str)
def test_wrong_labels_come_first(case):
    nlp, rows = calibrated(case), spoilt(TRAIN)
    done = run("review", saved_model(nlp), docbin(nlp, rows), "-n", 10)
    changed = {row["text"] for row, before in zip(rows, TRAIN, strict=True) if row != before}
    assert sum(record["text"] in changed for record in records(done)) >= 7
    assert "trained on 320 of these 320 rows" in done.stderr and "--folds 5" in done.stderr


def test_a_wrong_tag_comes_first():
    nlp = calibrated(TAGGER)
    docs = [example.reference for example in examples_for(nlp, TRAIN[:20])]
    doc = next(doc for doc in docs if doc[-1].text == ".")
    doc[-1].tag_ = "STOP"
    Path("rows").write_bytes(to_docbin(docs))
    (first,) = records(run("review", saved_model(nlp), "rows", "-n", 1))
    assert (first["text"], first["suggestion"][0]) == (doc.text, "./PUNCT")


def test_out_of_fold_scoring_finds_what_the_model_learnt_by_heart():
    # Each text names its intent, so that half of these few rows are enough to learn from.
    named = [row | {"text": f"{row['label']}: {row['text']}"} for row in ROWS]
    nlp, rows = clone(calibrated(TEXTCAT)), spoilt(named)
    nlp.config["training"].update(
        max_steps=48, batcher={"@batchers": "spacy.batch_by_sequence.v1", "size": 32}
    )
    nlp.config["training"]["optimizer"]["learn_rate"] = 0.02
    done = run("review", saved_model(nlp), saved_rows(rows), "--folds", 2, "-n", 20)
    true = {row["text"]: row["label"] for row in named}
    # One row in ten is wrong, so two of these would be by chance.
    assert sum(r["label"] != true[r["text"]] == r["suggestion"] for r in records(done)) >= 14
