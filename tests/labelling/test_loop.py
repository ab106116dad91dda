"""Rounds of `review` and `train`, through their files."""

import csv
import json
import random
from pathlib import Path

import numpy as np
import pytest
import spacy

from spacy_uq import commands
from spacy_uq.models.few_shot import architecture
from spacy_uq.models.few_shot.for_picks import probabilities_and_views
from spacy_uq.training.labelled_files import read_training_files

from ..commands.shell import run, saved_rows
from ..tiny_models import save_tiny
from ..training.test_unlabelled import TOPICS, WORDS, accuracy, bare, listed, made_up

INBOX = random.Random(0).sample(made_up(600, 1), 600)
TRUTH = {row["text"]: row["label"] for row in INBOX}


def train(files, **options):
    options = {"encoder": "none", "precision": 0.8, "force": True} | options
    (figures,) = commands.train(files or None, "model", labels=listed(TOPICS), **options).values()
    return figures


def reviewed(name, top, **options):
    commands.review("model", saved_rows(bare(INBOX), "inbox.jsonl"), name, top=top, **options)
    return list(csv.DictReader(Path(name).read_text("utf-8-sig").splitlines()))


def filled_in(name, rows, blank=()):
    with Path(name).open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        for i, row in enumerate(rows):
            writer.writerow(row | {"label": "" if i in blank else TRUTH[row["text"]]})
    return name


def test_from_names_alone_to_a_promise(caplog):
    files, labelled = [], []
    train(files, unlabelled=saved_rows(bare(INBOX), "inbox.jsonl"))
    for name, share in {"one.csv": 0, "two.csv": 0.5, "three.csv": None}.items():
        rows = reviewed(name, 40, random=share)
        assert all(row["shortlist"].split(" | ")[0] == row["suggestion"] for row in rows)
        labelled += rows[:30]
        files.append(filled_in(name, rows, blank=range(30, 40)))
        caplog.clear()
        figures = train(files, unlabelled="inbox.jsonl")
        assert share != 0 or "needs more random rows for a promise" in caplog.text
    n_random = sum(row["drawn"] == "random" for row in labelled)
    assert 20 <= n_random < 60 and {row["drawn"] for row in labelled[:30]} == {"picked"}
    summary = spacy.load("model").pipeline[0][1].calibration.current().summary
    assert (summary["examples"], summary["precision"]) == (n_random, 0.8)
    assert figures["accuracy"] == pytest.approx(accuracy(made_up(200, 2)), abs=0.1)


def test_review_aims_at_the_level_that_was_refused():
    counts = []
    for level in (0.6, 0.99):
        train([], precision=level)
        counts.append(sum(row["drawn"] == "random" for row in reviewed(f"{level}.csv", 200)))
    assert counts[0] < counts[1] < 200


def test_skipped_random_rows_count_as_mistakes_and_are_offered_again(caplog):
    train([saved_rows(made_up(240, 5), "known.jsonl")])
    rows, blank = reviewed("queue.csv", 100, random=1), range(2, 100, 4)
    whole = train([filled_in("queue.csv", rows)], train_only="known.jsonl", precision=0.9)
    assert whole["accuracy"] > 0.9 and "precision" in whole["promises"]
    figures = train([filled_in("queue.csv", rows, blank)], train_only="known.jsonl", precision=0.9)
    assert figures["accuracy"] <= 0.75 and "precision" not in figures["promises"]
    assert "Counted 25 random rows with no label as wrong" in caplog.text
    assert spacy.load("model").pipeline[0][1].labels == tuple(TOPICS)
    again = reviewed("again.csv", 25, random=1)
    assert [row["text"] for row in again] == [rows[i]["text"] for i in blank]
    train(["queue.csv"], steps=2)
    assert spacy.load("model").pipeline[0][1].calibration.current().summary["examples"] > 12


def test_calibrate_takes_the_random_rows_up_to_a_gap():
    train([saved_rows(made_up(60, 5))])
    rows = reviewed("queue.csv", 100, random=0.5)
    drawn = [row for row in rows if row["drawn"] == "random"]
    rows.remove(drawn[30])
    done = run("calibrate", "model", filled_in("queue.csv", rows), "-o", "calibrated")
    assert "Calibrated on 30 examples" in done.output and "31 is missing" in done.stderr


@pytest.mark.parametrize("tool", ["prodigy", "label studio", "a few columns"])
def test_the_marks_come_back_from_each_tool(tool):
    train([])
    commands.review("model", saved_rows(bare(INBOX)), "queue.json", top=30, random=0.4)
    tasks = []
    for task in json.loads(Path("queue.json").read_bytes()):
        text, label = task["text"], TRUTH[task["text"]]
        answer = [{"result": [{"from_name": "label", "value": {"choices": [label]}}]}]
        forms = {
            "prodigy": {"text": text, "meta": task["meta"], "accept": [label], "answer": "accept"},
            "label studio": {"data": task["data"], "annotations": answer},
            "a few columns": {"text": text, "label": label, "drawn": task["drawn"]},
        }
        tasks.append(forms[tool])
    data = read_training_files([saved_rows(tasks, "done.jsonl")], [], {}, None)
    assert (len(data.sampled.rows), len(data.train_only.rows)) == (12, 18)


def test_hard_cases_from_predict_are_no_random_sample():
    train([saved_rows(made_up(30, 5))])
    commands.predict("model", saved_rows(bare(INBOX[:200])), "all.jsonl")
    answers = [json.loads(line) for line in Path("all.jsonl").read_text().splitlines()]
    hard = saved_rows(sorted(answers, key=lambda row: row["confidence"])[:100], "hard.jsonl")
    for name, kinds in {"all.jsonl": {"picked", "random"}, hard: {"picked"}}.items():
        lines = run("review", "model", name, "--top", 20).stdout.splitlines()
        assert {json.loads(line)["drawn"] for line in lines} == kinds


@pytest.mark.parametrize("n_weak", [0, 80])
def test_picks_do_not_depend_on_the_labels_of_random_rows(n_weak, monkeypatch):
    monkeypatch.setattr("spacy_uq.models.few_shot.fitting._WEAK_ANCHORS", 20)
    monkeypatch.setattr("spacy_uq.models.few_shot.fitting._ROWS_TO_SEARCH", 1000)
    picks, rows, found = saved_rows(made_up(30, 5), "picks.jsonl"), made_up(60, 6), []
    weak = saved_rows(made_up(n_weak, 7), "weak.jsonl") if n_weak else None
    texts = INBOX[:300]
    for shift in (0, 1):  # Each label stays as common as it was.
        sample = [row | {"label": rows[i - shift]["label"]} for i, row in enumerate(rows)]
        train([saved_rows(sample)], train_only=picks, weak=weak, unlabelled=saved_rows(texts, "x"))
        nlp = spacy.load("model")
        docs = [nlp.make_doc(row["text"]) for row in INBOX[:200]]
        found.append((probabilities_and_views(nlp.pipeline[0][1].model, docs)[0], accuracy(texts)))
    assert np.allclose(found[0][0], found[1][0], atol=1e-4) and found[0][1] > found[1][1] + 0.2
    right = np.array(list(TOPICS))[found[0][0].argmax(axis=1)] == [x["label"] for x in INBOX[:200]]
    assert right.mean() > 0.8


def test_vectors_are_kept_between_rounds_for_one_encoder(monkeypatch, caplog):
    read, mean_states = [], architecture._mean_states
    monkeypatch.setattr(
        architecture, "_mean_states", lambda model, x: read.extend(x) or mean_states(model, x)
    )

    def round_of(cache):
        read.clear()
        monkeypatch.setenv("SPACY_UQ_CACHE", cache)
        train([], encoder="encoder", unlabelled=inbox)
        commands.review("model", inbox, "queue.jsonl", top=10, force=True)
        return len(set(read) & TRUTH.keys()), Path("queue.jsonl").read_text()

    inbox = saved_rows(bare(INBOX[:80]))
    save_tiny("encoder", "BertModel", words=WORDS)
    count, queue = round_of("cache")
    assert count == 80 and round_of("cache") == (0, queue)
    (file,) = Path("cache").iterdir()
    assert file.stat().st_mode & 0o077 == 0
    assert not any(row["text"][:6].encode() in file.read_bytes() for row in INBOX[:80])
    save_tiny("encoder", "BertModel", words=WORDS[::-1])
    assert round_of("cache")[0] == 80
    assert round_of("off")[0] == 80 and not Path("off").exists()
    file.write_bytes(b"damaged" * 100)
    assert round_of("cache")[0] == 80 and "Cannot keep the texts' vectors" in caplog.text


@pytest.mark.parametrize("options", [{"random": 1.5}, {"random": 0.5, "folds": 2}])
def test_a_share_that_makes_no_sense_is_refused(options):
    with pytest.raises(ValueError, match="random is"):
        commands.review("model", "inbox.csv", **options)
