"""`calibrate` on reviewed files, and the files that it refuses."""

from pathlib import Path

import pytest
import spacy

import spacy_uq

from ..traffic import tickets
from .routed import LONG, TRUTH, flooded, is_due, launched, monitored, reviewed, saved_table
from .shell import run, saved_model, saved_rows


@pytest.fixture
def model():
    return saved_model(launched())


def test_repair_uses_the_rows_after_the_change_and_keeps_the_promise(model):
    result = run("calibrate", model, saved_table(reviewed(stream=LONG)), "-o", "repaired")
    assert (
        "show a change at reviewed.csv" in result.stdout and "repair uses the last" in result.stdout
    )
    fresh = saved_rows(tickets(3, 2000, unknown=0.2), "fresh.jsonl")
    run("evaluate", model, fresh, "--strict", status=3)
    promise = spacy_uq.commands.evaluate("repaired", fresh)["lookup"]["promises"]["precision"]
    assert promise["measured"] >= 0.95 and promise["answered"] > 0.5
    assert not monitored(
        "repaired", saved_rows([{"text": x["text"]} for x in tickets(4, 500, unknown=0.2)]), 0
    )["traffic"]["drift"]["drifted"]
    for command in (["monitor"], ["calibrate", "-o", "again"], ["review"]):
        assert "another calibration" in run(*command, "repaired", "reviewed.csv", status=1).stderr


def test_a_repair_sets_its_threshold_above_frequent_mistakes(model):
    rows, _ = flooded(lambda kind, _: f"billing s0.7{kind} automatic")
    for row in {x["text"]: x for x in rows if "automatic" in x["text"]}.values():
        assert row["abstain"] == "false"
        row["corrected"] = "refund"
    run("calibrate", model, saved_table(rows), "-o", "repaired", "--precision", "0.85")
    docs = spacy.load("repaired").pipe(row["text"] for row in rows[500:])
    right = [x.text.startswith(TRUTH.get(x.text, "refund")) for x in docs if not x._.abstain]
    assert sum(right) / len(right) >= 0.85 and len(right) > 400


def test_half_a_sample_is_refused_or_warned_of(model):
    abstained = saved_table(reviewed(lambda row: row["abstain"] == "true"), "abstained.csv")
    assert "no audits" in run("monitor", model, abstained, status=1).stderr
    assert "Abstained rows alone" in run("calibrate", model, abstained, "-o", "a", status=1).stderr
    assert "abstained rows alone" in run("evaluate", model, abstained, status=1).stderr
    audits = saved_table(reviewed(lambda row: row["audit"] == "true"), "audits.csv")
    assert "Audits alone" in run("calibrate", model, audits, "-o", "a", status=1).stderr
    half = saved_table(reviewed(lambda row: is_due(row) and int(row["row"]) % 2))
    assert all("biased" in note for note in monitored(model, half)["notes"][:2])
    assert monitored(model, half)["notes"] and not Path("a").exists()


def test_corrections_of_a_model_with_no_audits_are_not_calibrated_on(model):
    rows = reviewed(lambda row: row["abstain"] == "true")
    ours = ("audit", "corrected")
    plain = [
        {k: v for k, v in row.items() if k not in ours}
        | {"calibration": "no-audit"}
        | {"truth": row["corrected"] and TRUTH[row["text"]]}
        for row in rows
    ]
    arguments = model, saved_table(plain), "--label-column", "truth"
    assert "--audit" in run("calibrate", *arguments, "-o", "a", status=1).stderr
    assert "Abstained rows alone" in run("evaluate", *arguments, status=1).stderr
