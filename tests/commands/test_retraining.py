"""`evaluate`, `train` and `compare` on reviewed files."""

import json
from pathlib import Path

import pytest
import spacy

import spacy_uq
from spacy_uq.training.labelled_files import read_training_files

from ..traffic import tickets
from .routed import BAD, GOOD, LONG, TRUTH, launched, reviewed, saved_table, table
from .shell import run, saved_model, saved_rows


@pytest.fixture
def model():
    return saved_model(launched())


def test_evaluate_leaves_out_what_review_picked(model):
    run("review", model, saved_rows([{"text": x["text"]} for x in GOOD[:600]]), "-o", "queue.csv")
    picks = [x | {"label": TRUTH[x["text"]]} for x in table("queue.csv")]
    assert "picked by `review`" in run("evaluate", model, saved_table(picks), status=1).stderr
    sample = [dict.fromkeys(picks[0], "") | x for x in GOOD[600:900]]
    figures = spacy_uq.commands.evaluate(model, saved_table(picks + sample))["lookup"]
    right = [x["text"].startswith(x["label"]) for x in sample]
    assert figures["accuracy"] == pytest.approx(sum(right) / len(right))


def test_evaluate_takes_a_fair_sample_of_reviewed_rows(model):
    rows = reviewed(stream=LONG)
    accuracy = sum(row["label"] == TRUTH[row["text"]] for row in rows) / len(rows)
    figures = spacy_uq.commands.evaluate(model, saved_table(rows))["lookup"]
    assert figures["accuracy"] == pytest.approx(accuracy, abs=0.03)
    everything = saved_table(reviewed(lambda row: True), "all.csv")
    assert "repairing" not in run("calibrate", model, everything, "-o", "plain").stderr


def test_train_learns_a_new_label_from_the_reviewed_file_and_compare_shows_it(model):
    rows = saved_table(reviewed(stream=LONG)[1500:3000])
    result = run("train", rows, "-o", "new", "--encoder", "none", "--audit", "0.1")
    assert "only train the model" in result.stderr
    nlp = spacy.load("new")
    summary = nlp.get_pipe("uq_textcat").calibration.current().summary
    assert "unknown" in nlp.get_pipe("uq_textcat").labels and summary["audit"] == 0.1
    assert summary["examples"] == pytest.approx(300, abs=45)
    fresh = saved_rows(BAD[1400:2000], "fresh.jsonl")
    result = run("compare", model, "new", fresh, "--json", "both.json")
    figures = json.loads(Path("both.json").read_text())["uq_textcat"]
    assert "The new model is better" in result.stdout and "trained one of the" in result.stderr
    assert 0 < figures["low"] < figures["new"] - figures["old"] < figures["high"]
    assert ["unknown"] in [row["true"] for row in figures["only_new_right"]]
    sure = [float(row["text"].split()[1][1:]) > 0.8 for row in BAD[1400:2000]]
    assert figures["answered"]["old"] == pytest.approx(sum(sure) / len(sure), abs=0.06)
    assert min(figures["words_a_second"].values()) > 0


def test_older_files_only_train_beside_the_reviewed_traffic():
    older, routed = saved_rows(tickets(5, 200), "older.jsonl"), saved_table(reviewed())
    alone, both = (read_training_files(x, [], {}, None) for x in ([routed], [older, routed]))
    assert [x.place for x in both.sampled.rows] == [x.place for x in alone.sampled.rows]
    assert len(both.train_only.rows) == len(alone.train_only.rows) + 200


def test_a_review_corrects_the_row_that_it_was_shown():
    rows = [{"text": text, "label": "billing"} for text in ("late", "thanks", "thanks", "paid")]
    picks = [
        {"text": text, "label": "refund", "suggestion": "refund", "place": f"a.jsonl, line {line}"}
        for text, line in (("late", 1), ("thanks", 3))
    ]
    data = read_training_files([saved_rows(rows, "a.jsonl"), saved_table(picks)], [], {}, None)
    assert [x.labels[0] for x in data.sampled.rows] == ["refund", "billing", "refund", "billing"]
