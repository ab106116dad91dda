"""The files that reviewers fill in: what `predict` writes, and how it is read back."""

import functools
import json
import random
from pathlib import Path

import openpyxl
import pytest

import spacy_uq
from spacy_uq.training.labelled_files import read_training_files

from ..traffic import classifier, examples, recogniser, sentences
from .routed import (
    GOOD,
    LONG,
    SHORT,
    TRUTH,
    flooded,
    is_due,
    launched,
    monitored,
    predicted,
    reviewed,
    saved_table,
    table,
)
from .shell import records, run, saved_model, saved_rows


@pytest.fixture
def model():
    return saved_model(launched())


def test_predict_marks_audits_and_leaves_a_cell_for_the_reviewer():
    rows = predicted(LONG)
    answered = [row["audit"] == "true" for row in rows if row["abstain"] == "false"]
    assert sum(answered) / len(answered) == pytest.approx(0.2, abs=0.025)
    assert not any(row["audit"] == row["abstain"] == "true" for row in rows)
    name = launched().get_pipe("uq_confidence").calibration.current().summary["calibration"]
    assert {(row["calibration"], row["corrected"]) for row in rows} == {(name, "")}


@functools.cache
def figures_of_the_clean_file():
    return monitored(saved_model(launched()), saved_table(reviewed(), "clean.csv"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: sorted(rows, key=lambda row: row["corrected"]), "out of order"),
        (lambda rows: rows + rows[-200:], "repeated rows"),
        (lambda rows: [row for row in rows if row["corrected"]], None),
        (lambda rows: [x | {"abstain": x["abstain"].upper()} for x in rows], None),
        (
            lambda rows: [rows[0] | {"calibration": f"c{'0' * 12}-0.2"}, *rows],
            "another calibration",
        ),
        (
            lambda rows: reviewed(lambda x: is_due(x) or x["label"] != TRUTH[x["text"]]),
            "not a random",
        ),
        (lambda rows: [{k: v for k, v in x.items() if k != "row"} for x in rows], "oldest first"),
    ],
)
def test_a_handled_file_gives_the_same_figures_and_says_what_was_done(model, change, message):
    expected = figures_of_the_clean_file()
    figures = monitored(model, saved_table(change(reviewed())))
    assert all(figures[key] == expected[key] for key in ("precision", "low", "broken_at"))
    assert [message in note for note in figures["notes"]] == [True] * bool(message)


def test_joined_runs_are_taken_in_order_unless_they_were_shuffled(model):
    rows = [row | {"row": i % 200 + 1} for i, row in enumerate(reviewed())]
    assert "4 runs" in monitored(model, saved_table(rows))["notes"][0]
    random.Random(0).shuffle(rows)
    assert "out of order" in run("monitor", model, saved_table(rows), status=1).stderr


def test_a_file_a_day_is_read_in_order_of_time_or_refused(model):
    rows, days = reviewed(), [(9, 9), (9, 10), (10, 1), (10, 2)]
    for folder, name in (("logs", "2026-{0}-{1}.csv"), ("unclear", "{1}-{0}-2026.csv")):
        Path(folder).mkdir()
        for i, day in enumerate(days):
            saved_table(rows[200 * i : 200 * (i + 1)], f"{folder}/{name.format(*day)}")
    assert monitored(model, "logs")["broken_at"] == figures_of_the_clean_file()["broken_at"]
    assert "year first" in run("calibrate", model, "unclear", "-o", "a", status=1).stderr


def test_a_tick_is_not_taken_for_a_label(model):
    rows = [x | {"corrected": x["corrected"].replace("OK", "TRUE")} for x in reviewed()]
    assert "Write ok to confirm" in run("monitor", model, saved_table(rows), status=1).stderr


def test_ordinary_words_and_other_cases_give_the_same_figures(model):
    words = ["yes", "Ok.", "correct", "✓", "Looks good!"]
    rows = [
        x | {"corrected": words[i % 5] if x["corrected"] == "OK" else x["corrected"].title()}
        for i, x in enumerate(reviewed())
    ]
    figures, expected = monitored(model, saved_table(rows)), figures_of_the_clean_file()
    assert all(figures[key] == expected[key] for key in ("precision", "audited", "broken_at"))
    rows[7]["corrected"] = "refnud"
    error = run("monitor", model, saved_table(rows), status=1).stderr
    assert " 9: 'refnud' is close to the label 'refund'" in error


def test_predict_always_marks_its_rows_and_the_mark_alone_keeps_answers_from_counting():
    texts = saved_rows([{"text": x["text"], "audit": "later"} for x in GOOD[:50]])
    nlp = classifier()
    for name in ("out.jsonl", "out.csv"):
        spacy_uq.commands.predict(nlp, texts, name)
    lines = [json.loads(line) for line in Path("out.jsonl").read_text("utf-8").splitlines()]
    assert [(x["row"], x["calibration"]) for x in lines] == [(i + 1, "no-audit") for i in range(50)]
    bare = [{key: x[key] for key in ("text", "label", "calibration")} for x in table("out.csv")]
    with pytest.raises(spacy_uq.commands.DataError, match="output of `spacy-uq predict`"):
        spacy_uq.commands.evaluate(nlp, saved_table(bare))
    checked = [
        x | {"corrected": TRUTH[x["text"]].replace(x["label"], "ok")} for x in table("out.csv")
    ]
    figures = spacy_uq.commands.evaluate(nlp, saved_table(checked))["lookup"]
    assert figures["accuracy"] == sum(x["corrected"] == "ok" for x in checked) / 50


def test_reviews_of_one_model_do_not_confirm_the_answers_of_the_next():
    rows = [{k: v for k, v in x.items() if k not in ("desk", "tier")} for x in reviewed()[:300]]
    spacy_uq.commands.predict(classifier(), saved_table(rows), "again.csv")
    with pytest.raises(spacy_uq.commands.DataError, match="output of `spacy-uq predict`"):
        spacy_uq.commands.evaluate(classifier(), "again.csv")


@pytest.mark.parametrize("tool", ["prodigy", "label studio", "spreadsheet"])
def test_the_audits_go_through_an_annotation_tool(model, tool):
    expected, routed = figures_of_the_clean_file(), saved_table(predicted(SHORT), "p.csv")
    if tool == "prodigy":
        tasks = records(run("review", model, routed))
        done = saved_rows([x | {"accept": [TRUTH[x["text"]]], "answer": "accept"} for x in tasks])
    elif tool == "spreadsheet":
        run("review", model, routed, "-o", "queue.csv")
        done = saved_table(
            [
                x | {"label": TRUTH[x["text"]].replace(x["suggestion"], "Ok.")}
                for x in table("queue.csv")
            ],
            "done.csv",
        )
    else:
        run("review", model, routed, "-o", "queue.json")
        tasks = [
            {
                "id": i,
                "data": x["data"],
                "annotations": [{"result": [{"value": {"choices": [TRUTH[x["text"]]]}}]}],
            }
            for i, x in enumerate(json.loads(Path("queue.json").read_text("utf-8")))
        ]
        Path(done := "export.json").write_text(json.dumps(tasks[::-1]))
    figures = monitored(model, done)
    assert all(figures[key] == expected[key] for key in ("precision", "audited", "broken_at"))
    assert (
        "repair uses the last"
        in run("calibrate", model, done, "-o", "repaired", "--precision", 0.8).stdout
    )


@pytest.mark.parametrize("column", ["corrected", "label"])
def test_the_audits_are_reviewed_in_a_workbook(model, column):
    some = saved_rows([{"text": text} for text in SHORT[:250]])
    run("predict", model, some, "-o", "routed.xlsx")
    if column == "label":
        run("review", model, "routed.xlsx", "-o", "queue.xlsx")
    book = openpyxl.load_workbook("queue.xlsx" if column == "label" else "routed.xlsx")
    names, *rows = book.active.rows
    for row in rows:
        cells = {name.value: cell for name, cell in zip(names, row, strict=True)}
        if column == "label" or cells["abstain"].value or cells["audit"].value:
            cells[column].value = TRUTH[cells["text"].value]
    book.save("done.xlsx")
    expected = monitored(model, saved_table(reviewed()[:250]), status=0)
    figures = monitored(model, "done.xlsx", status=0)
    assert figures["audited"] == expected["audited"] > 0
    assert figures["precision"] == expected["precision"]


def test_entities_are_confirmed_or_corrected_in_the_same_cell():
    nlp = recogniser()
    spacy_uq.calibrate(nlp, examples(nlp, sentences(0, 400)), precision=0.9, audit=0.5)
    model, rows = saved_model(nlp), sentences(1, 300) + sentences(2, 900, unknown=0.25)
    run("predict", model, saved_rows([{"text": row["text"]} for row in rows]), "-o", "routed.csv")
    routed = table("routed.csv")
    for row, true in zip(routed, rows, strict=True):
        found = [[x["start_char"], x["end_char"], x["label"]] for x in json.loads(row["ents"])]
        row["corrected"] = ("ok" if found == true["spans"] else json.dumps(true["spans"])) * is_due(
            row
        )
    figures = monitored(model, saved_table(routed))
    with pytest.warns(UserWarning, match="neither abstains"):
        (expected,) = spacy_uq.monitor(nlp, examples(nlp, rows)).values()
    assert figures["precision"] == expected["precision"] < 0.9
    assert "Made: a promise of 0.9" in run("calibrate", model, "reviewed.csv", "-o", "new").stdout
    routed[0]["corrected"] = "Paris"
    assert "not a list of entities" in run("monitor", model, saved_table(routed), status=1).stderr


def sample_for_training(*files):
    return read_training_files(files, (), {}, None).sampled.rows


@pytest.mark.parametrize("column", ["desk", "category"])
def test_a_day_that_nobody_has_reviewed_adds_no_labels_from_the_input(model, column):
    rows = [{k: v for k, v in x.items() if k not in ("desk", "tier")} for x in reviewed()]
    values = {"desk": ["a", "b"], "category": ["billing", "refund"]}[column]
    rows = [row | {column: values[i % 2]} for i, row in enumerate(rows)]
    Path("logs").mkdir()
    saved_table([row | {"corrected": ""} for row in rows[:200]], "logs/2026-01-01.csv")
    saved_table(rows[200:], "logs/2026-01-02.csv")
    sample = sample_for_training("logs")
    assert sample and all(row.labels == [TRUTH[row.text]] for row in sample)
    expected = monitored(model, "logs/2026-01-02.csv")
    assert monitored(model, "logs")["audited"] == expected["audited"]
    with pytest.raises(spacy_uq.commands.DataError, match="output of `spacy-uq predict`"):
        sample_for_training("logs/2026-01-01.csv")


def test_audits_alone_are_no_random_sample(model):
    audits = saved_table([row for row in reviewed() if row["audit"] == "true"])
    assert not sample_for_training(audits)
    assert "audits alone" in run("evaluate", model, audits, status=1).stderr


def test_sorting_a_file_with_a_backlog_leaves_its_random_sample_as_it_was():
    rows = reviewed(lambda row: is_due(row) and int(row["row"]) < 700)
    by_kind = sorted(rows, key=lambda row: (row["audit"] != "true", row["abstain"] != "true"))
    expected, found = (sample_for_training(saved_table(each)) for each in (rows, by_kind))
    assert expected and {row.text for row in found} == {row.text for row in expected}


def test_frequent_texts_have_their_share_of_the_sample_that_train_draws():
    rows, _ = flooded(lambda kind, _: f"billing s0.9{kind} automatic")
    is_automatic = ["automatic" in row["text"] for row in rows]
    pairs = list(zip(rows, is_automatic, strict=True))
    unreviewed = [row | {"corrected": ""} if automatic else row for row, automatic in pairs]
    with pytest.raises(spacy_uq.commands.DataError, match="one copy"):
        sample_for_training(saved_table(unreviewed))
    done = [row | {"corrected": "refund"} if automatic else row for row, automatic in pairs]
    sample = sample_for_training(saved_table(done))
    share = sum("automatic" in row.text for row in sample) / len(sample)
    assert share == pytest.approx(sum(is_automatic) / len(rows), abs=0.04)
