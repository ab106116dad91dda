"""A multi-label classifier from the command line: its labels, their scores and their promise."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from pyarrow import parquet
from sklearn.metrics import f1_score

from spacy_uq import calibrate_scores, commands

from ..core.worlds import Emotions
from .shell import records, run, saved_rows

CUES = {"joy": "glad", "anger": "furious", "fear": "scared", "pride": "proud", "grief": "mourning"}
FILLER = ["the", "train", "house", "was", "today", "very", "my", "friend", "about", "long", "road"]


def moods(seed, count):
    """Texts in which a label's cue comes up to three times. Each use makes the label likelier."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(count):
        uses = dict(zip(CUES, rng.choice(4, len(CUES), p=[0.7, 0.1, 0.1, 0.1]), strict=True))
        words = [f"{CUES[x]}{end}" for x, n in uses.items() for end in ("", "ly", "ness")[:n]]
        text = " ".join(rng.permutation([*words, *rng.choice(FILLER, 6)]))
        labels = [x for x, n in uses.items() if rng.random() < (0.02, 0.45, 0.7, 0.95)[n]]
        rows.append({"text": text, "labels": labels})
    return rows


def marks(rows):
    return np.array([[label in row["labels"] for label in CUES] for row in rows])


def test_from_training_to_monitoring():
    fresh = moods(1, 800)
    saved_rows(fresh, "fresh.jsonl")
    said = run("train", saved_rows(moods(0, 500)), "-o", "model", "--encoder", "none")
    level = float(re.search(r"Made: a promise of (\S+) label precision", said.stderr)[1])
    assert "A higher --label-precision gives fewer" in said.stderr
    results = records(run("predict", "model", "fresh.jsonl"))
    announced = float(re.search(r"^F1 +([\d.]+)%", said.stdout, re.MULTILINE)[1]) / 100
    assert f1_score(marks(fresh), marks(results), average="micro") == pytest.approx(
        announced, abs=0.04
    )
    assert marks(fresh)[marks(results)].mean() >= level >= 0.6
    scores = np.array([[row["label_scores"][x] for x in CUES] for row in results])
    assert scores[marks(results)].min() > scores[~marks(results)].max()

    run("calibrate", "model", "--label-precision", 0.85, "--audit", 0.5, "-o", "sure")
    (figures,) = commands.evaluate("sure", "fresh.jsonl", html_path="page.html").values()
    check = figures["promises"]["label_precision"]
    assert check["verdict"] == "kept" and check["label_recall"] > 0.3 and figures["ece"] < 0.07
    assert check["measured"] == pytest.approx(figures["precision"])
    assert "Labels right (85.0% promised)" in Path("page.html").read_text("utf-8")

    run("predict", "sure", "fresh.jsonl", "-o", "routed.csv")
    with open("routed.csv", encoding="utf-8-sig", newline="") as file:
        routed = list(csv.DictReader(file))
    for truths, status in ((fresh, 0), (fresh[::-1], 3)):
        for row, true in zip(routed, truths, strict=True):
            is_due = "true" in (row["audit"], row["abstain"])
            row["corrected"] = json.dumps(true["labels"]) if is_due else ""
        with open("reviewed.csv", "w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(routed[0]))
            writer.writeheader()
            writer.writerows(routed)
        assert "Labels right: " in run("monitor", "sure", "reviewed.csv", status=status).stdout

    run("predict", "model", saved_rows(fresh[:3]), "-o", "few.parquet")
    first = dict(parquet.read_table("few.parquet")["label_scores"].to_pylist()[0])
    assert first == pytest.approx(results[0]["label_scores"], abs=1e-4)


def test_a_table_of_scores():
    rng, world = np.random.default_rng(0), Emotions(labels=6)
    known, fresh = world.sample(rng, 1500), world.fresh(rng, 3000)
    probs, names = known.predictions.probs, known.names
    fitted = calibrate_scores(probs, known.truth.astype(int), names, label_precision=0.8)
    given = np.array(
        [[x in r["labels"] for x in names] for r in fitted.apply(fresh.predictions.probs)]
    )
    assert fresh.truth[given].mean() >= 0.8 and given[fresh.truth].mean() > 0.2
    with pytest.raises(ValueError, match="label_precision is a promise of multi-label"):
        one_label = probs / probs.sum(axis=1, keepdims=True)
        calibrate_scores(one_label, [names[0], names[1]] * 750, names, label_precision=0.8)
