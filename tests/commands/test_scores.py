"""`spacy-uq scores`, and the commands on models that are not ours."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from spacy.tokens import DocBin

from spacy_uq import calibrate_scores, commands, load_calibration

from ..files.files import lines, saved, table, workbook
from ..pipeline.sources.test_custom_readers import behind, nested
from ..support import (
    CUSTOM_CATS,
    HELD_OUT,
    HF_NER,
    ROOT,
    STOCK_TAGGER,
    TEXTCAT,
    TEXTS,
    blank,
    clone,
    trained,
)
from ..tables.test_score_tables import GOLD, LABELS, LOGITS, PROBS, assert_close, self_reported
from .shell import records, run, saved_model, saved_rows

N = 300
ROWS = [
    [i, *probs, true]
    for i, (probs, true) in enumerate(zip(PROBS[:N].tolist(), GOLD.tolist(), strict=False))
]
HEADER = ["id", *LABELS, "label"]


def file_of(content, name="labelled"):
    return saved(Path(), content, name)


def read_csv(path):
    with open(path, encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


@pytest.mark.parametrize(
    "content",
    [
        table([HEADER, *ROWS]),
        table([map(str.upper, HEADER), *ROWS], "\t"),
        table([["Export"], [], HEADER, *ROWS], ";", "\r\n").replace(".", ",").encode("utf-16"),
        table([["", *(f"logit_{x}" for x in LABELS), "max_prob", "truth"]])
        + table([i, *LOGITS[i], PROBS[i].max(), GOLD[i]] for i in range(N)),
        table([["what it is", *LABELS[::-1]], *(row[:0:-1] for row in ROWS)]),
        lines({"gold": row[-1], "cats": dict(zip(LABELS, row[1:], strict=False))} for row in ROWS),
        workbook(Sheet=[HEADER, *ROWS]),
    ],
    ids=range(7),
)
def test_a_table_in_any_shape_gives_what_its_arrays_give(content):
    path = file_of(content)
    found = records(run("scores", path, "--precision", 0.85, "--coverage", 0.9, "--apply", path))
    fitted = calibrate_scores(PROBS[:N], GOLD[:N], LABELS, precision=0.85, coverage=0.9)
    keys = ("label", "confidence", "abstain", "label_set")
    wanted = fitted.apply(PROBS[:N])
    assert_close(*([[row[key] for key in keys] for row in side] for side in (found, wanted)))


def test_a_label_that_is_never_true_is_told_from_an_id_or_asked_about():
    kept = [i for i in range(N) if GOLD[i] != "d"]
    commands.scores(file_of(table([HEADER, *(ROWS[i] for i in kept)])), save="fitted")
    assert load_calibration("fitted").calibration.labels == LABELS
    logits = file_of(table([HEADER, *([i, *LOGITS[i], GOLD[i]] for i in kept)]))
    assert "['d'], so those may or may not" in run("scores", logits, status=1).stderr
    assert "as logits" in run("scores", logits, "--score-column", "a..d").stderr


def test_answers_with_one_score_from_fitting_to_a_broken_promise():
    def answers(name, rates, seed):
        scores, gold = self_reported(np.random.default_rng(seed), 800, rates)
        rows = ([f"={i}<b>", "a", f"{scores[i]}%", gold[i]] for i in range(800))
        return file_of(table([["text", "label", "confidence", "gold"], *rows]), name)

    labelled = answers("labelled", (0.5, 0.7, 0.96, 0.99), 0)
    outputs = ["--save", "fitted", "--html", "page", "--json", "json", "--review", "queue.jsonl"]
    assert "Made: a promise of 0.9" in run("scores", labelled, "--precision", 0.9, *outputs).stdout
    promise = json.loads(Path("json").read_text())["scores"]["promises"]["precision"]
    assert promise["verdict"] == "kept" and 0.45 < promise["answered"] < 0.6
    assert "&lt;b&gt;" in Path("page").read_text("utf-8")
    first = json.loads(Path("queue.jsonl").read_text().splitlines()[0])
    assert (first["label"], first["suggestion"], first["score"] > 0.9) == ("b", "a", True)

    new = file_of(table([["label", "confidence"], *[["=b", 95]] * 30, ["a", 95], ["a", 70]]), "new")
    result = run("scores", "--calibration", "fitted", "--apply", new, "-o", "out.csv")
    assert "Drift: these" in result.stderr
    *_, unknown, sure, unsure = read_csv("out.csv")
    assert (unknown["label"], unknown["input.confidence"], unknown["abstain"]) == ("'=b", "95", "")
    assert (sure["abstain"], unsure["abstain"]) == ("false", "true")
    assert (sure["reason"], unsure["reason"]) == ("", "low confidence")

    same = run("scores", labelled, "--calibration", "fitted", "--strict", status=1)
    assert "calibrated on these very texts" in same.stderr
    unchecked = run("scores", labelled, "--calibration", "fitted").stdout
    assert "That is no test" in unchecked and "Kept" not in unchecked
    run(
        "scores", answers("alike", (0.5, 0.7, 0.96, 0.99), 2), "--calibration", "fitted", "--strict"
    )
    worse = answers("worse", (0.5, 0.7, 0.7, 0.7), 1)
    assert "Broken" in run("scores", worse, "--calibration", "fitted", "--strict", status=3).stdout


def answers_that_are_right(count, name):
    rows = (["a", 90 + i % 9, "b" if i == 0 else "a"] for i in range(count))
    return file_of(table([["label", "confidence", "gold"], *rows]), name)


def test_a_promise_is_plainly_kept_only_if_the_rows_are_enough_to_show_it():
    commands.scores(answers_that_are_right(200, "labelled"), precision=0.9, save="fitted")
    few, many = (
        run("scores", answers_that_are_right(count, "new"), "--calibration", "fitted").stdout
        for count in (12, 300)
    )
    assert "too few to rule out a shortfall" in few and "Kept." not in few
    assert "Kept." in many


def with_row(cells):
    return table([HEADER, *ROWS[:40], cells, *ROWS[40:]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_row([1, "NaN", 0, 0, 1, "a"]), "row 42: 'a' is 'NaN', which is not a number"),
        (with_row([1, 0.5, 0.5, "a"]), "row 42: 'c' is 'a', which is not a number"),
        (with_row([1, 0.5, 0.5]), "row 42: 'c' is empty or missing"),
        (with_row([1, 0, 0, 0, 0, 1, "a"]), "row 42: 7 cells, but the table has 6 columns"),
        (with_row([1, 0, 0, 0, 1, "e"]), "row 42: the true label 'e' matches no column"),
        (table([["id", "p", "q", "r", "s", "label"], *ROWS]), "['a', 'b', 'c', 'd'] match no col"),
        (table([HEADER[:-1], *(row[:-1] for row in ROWS)]), "Name it with --label-column"),
        (table([HEADER]), "no rows of data"),
        (
            table([[*HEADER, "target"], *([*row, "a"] for row in ROWS)]),
            "any of ['label', 'target']",
        ),
        (table([HEADER, *([*r[:-1], LABELS[np.argmax(r[1:5])]] for r in ROWS)]), "not the truth"),
    ],
    ids=range(10),
)
def test_a_bad_table_is_named_and_nothing_is_written(content, message):
    assert message in run("scores", file_of(content), "--save", "fitted", status=1).stderr
    assert not Path("fitted").exists()


def test_a_refusal_names_what_is_attainable():
    result = run("scores", file_of(table([HEADER, *ROWS])), "--precision", 0.999, status=1)
    assert "These examples can support 9" in result.stderr


def test_a_hugging_face_model_goes_through_the_commands():
    model = f"hf:{blank(HF_NER).get_pipe('uq_huggingface').model_name}"
    run("calibrate", model, saved_rows(HELD_OUT), "-o", "out", "--precision", 0.2)
    ents = [ent for row in records(run("predict", "out", "rows.jsonl")) for ent in row["ents"]]
    assert {type(ent["abstain"]) for ent in ents} == {bool}
    assert records(run("review", model, "rows.jsonl"))[0]["suggestion"]


@pytest.mark.parametrize("form", ["jsonl", "spacy"])
def test_true_spans_may_overlap_for_a_model_whose_spans_do(form):
    nlp, spans = behind(nested, "spans:found"), [[3, 7, "A"], [3, 12, "High"], [8, 12, "A"]]
    path = saved_rows({"text": f"to High road {i}", "spans": spans} for i in range(9))
    if form == "spacy":
        docs = [nlp.make_doc(f"to High road {i}") for i in range(9)]
        for doc in docs:
            doc.spans["found"] = [doc.char_span(*span) for span in spans]
        DocBin(docs=docs).to_disk(path := "docs.spacy")
    figures = commands.evaluate(nlp, path, html_path="page")["mine"]
    assert (figures["precision"], figures["recall"]) == pytest.approx((1, 2 / 3))
    assert "High road<small" in Path("page").read_text("utf-8")


def test_a_tagger_is_scored_if_named_or_alone():
    nlp = clone(trained(STOCK_TAGGER))
    nlp.remove_pipe("uq_confidence")
    assert "tags" in records(run("predict", saved_model(nlp), "-", stdin=TEXTS[0]))[0]
    nlp.add_pipe("uq_textcat", source=clone(trained(TEXTCAT)))
    for option in ([], ["--component", "tagger"]):
        (result,) = records(run("predict", saved_model(nlp), "-", *option, stdin=TEXTS[0]))
        assert ("tags" in result) == bool(option)


def test_code_defines_a_component():
    saved_model(trained(CUSTOM_CATS))
    config, code = Path("model/config.cfg"), (ROOT / "tests/custom_components.py").read_text()
    config.write_text(config.read_text().replace('factory = "custom_', 'factory = "imported_'))
    Path("mine.py").write_text(code.replace('"custom_', '"imported_'))
    assert "imported_textcat" in run("predict", "model", "-", stdin="a", status=1).stderr
    assert records(run("predict", "model", "-", "--code", "mine.py", stdin="a"))[0]["confidence"]


def test_label_names_give_numbered_true_labels_their_names():
    numbered = [[*row[:-1], list(LABELS).index(row[-1])] for row in ROWS]
    by_name = commands.scores(file_of(table([HEADER, *ROWS])))
    by_number = commands.scores(
        file_of(table([HEADER, *numbered]), "numbered"), label_names=",".join(LABELS)
    )
    assert by_number["summary"] == by_name["summary"]
