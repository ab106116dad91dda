"""`calibrate` with no data makes the promises that `train` would have made."""

import re
import shlex
from pathlib import Path

import pytest
import spacy

from spacy_uq import commands
from spacy_uq.core.calibration import saved_evidence
from spacy_uq.core.promises.refusal import CalibrationError

from ..support import HELD_OUT, ROWS, TEXTS, assert_close, snapshot
from .shell import run, saved_rows, small_ner_config


def tickets(count=300):
    """Rows with wrong labels, customers and copies, so that no level is free."""
    rows = [
        {
            "text": row["text"],
            "label": ROWS[i - 1 if i % 9 == 0 else i]["label"],
            "customer": i // 3,
        }
        for i, row in enumerate(ROWS[:count])
    ]
    return saved_rows(rows + rows[:40:2])


def source_of(folder):
    return spacy.load(folder).pipeline[-1][1]


def assert_same_calibration(folder, other):
    summaries = [dict(source_of(each).calibration.current().summary) for each in (folder, other)]
    for summary in summaries:
        summary.pop("skipped", None)
    assert_close(*summaries)
    assert_close(*([snapshot(doc) for doc in spacy.load(x).pipe(TEXTS)] for x in (folder, other)))


@pytest.mark.parametrize("model", [{"encoder": "none"}, {"steps": 32}], ids=["few-shot", "network"])
def test_a_classifier_gets_the_calibration_that_training_would_give(model):
    options = {"coverage": 0.8, "max_novelty": 0.9, **model}
    commands.train(tickets(), "strict", precision=0.999, **options)
    refused = source_of("strict").calibration.current().summary["refused"]
    level = refused["precision"]["attainable"]
    commands.train(tickets(), "wanted", precision=level, **options)
    (summary,) = commands.calibrate("strict", None, "looser", precision=level).values()
    assert summary["promises"] == ["coverage", "precision"] and summary["groups"]
    assert_same_calibration("looser", "wanted")
    assert source_of("strict").calibration.asked == {"precision": 0.999, "coverage": 0.8}
    assert source_of("looser").calibration.asked == {"precision": level, "coverage": 0.8}


def test_a_recogniser_gets_the_calibration_that_training_would_give():
    options = {"task": "ner", "config": small_ner_config(), "steps": 200}
    commands.train(saved_rows(ROWS), "strict", precision=0.9999, recall=0.9999, **options)
    refused = source_of("strict").calibration.current().summary["refused"]
    levels = {"precision": refused["precision"]["attainable"], "recall": 0.3}
    commands.train(saved_rows(ROWS), "wanted", **levels, **options)
    (summary,) = commands.calibrate("strict", None, "looser", **levels).values()
    assert summary["promises"] == ["precision", "recall"]
    assert_same_calibration("looser", "wanted")
    with pytest.raises(CalibrationError, match="cannot support a promise of redact"):
        commands.calibrate("strict", None, "hider", redact=0.9)


def test_a_refusal_prints_a_command_that_works():
    options = ("--encoder", "none", "--precision", 0.99, "--risk", 0.05, "--audit", 0.1)
    said = run("train", tickets(), "-o", "my model", *options).stderr
    others = "--coverage 0.7 --max-novelty 0.8 --audit 0.3"
    again = run("calibrate", "my model", "--precision", 0.98, *others.split(), "-o", "x", status=1)
    command = re.search("`spacy-uq (calibrate .*)`", said)[1]
    assert re.search(rf"`spacy-uq calibrate 'my model' --precision 0.\d+ {others} -o", again.stderr)
    assert not Path("x").exists()
    assert "spacy-uq calibrate" in Path("my model.report.html").read_text("utf-8")
    run(*shlex.split(command))
    calibration = source_of("my model-looser").calibration.current()
    refused = source_of("my model").calibration.current().summary["refused"]
    assert calibration.summary["precision"] == refused["precision"]["attainable"]
    assert (calibration.summary["risk"], calibration.audit.rate) == (0.05, 0.1)
    with pytest.warns(UserWarning, match="had a risk of 0.05"):
        commands.calibrate("my model-looser", output="loosest", precision=0.3)

    saved = Path("my model/uq_textcat/calibration").read_bytes()
    assert not [row for row in ROWS[:300] if row["text"][:20].encode() in saved]
    assert calibration.saved_evidence.evidence.predictions.features.size == 0


def test_evidence_is_used_only_while_it_describes_the_model(monkeypatch):
    commands.train(tickets(100), "model", encoder="none")
    assert "say what to change" in run("calibrate", "model", "-o", "x", status=1).stderr
    commands.calibrate("model", saved_rows(HELD_OUT, "later.jsonl"), "later")
    changed = spacy.load("model")
    changed.add_pipe("merge_entities", first=True)
    monkeypatch.setattr(saved_evidence, "MAX_BYTES", 1000)
    commands.train(tickets(100), "large", encoder="none")
    for model in ("later", changed, "large"):
        with pytest.raises(CalibrationError, match="no saved evidence"):
            commands.calibrate(model, None, "x", precision=0.5)


def test_a_model_with_no_calibration_keeps_the_level_that_was_asked():
    Path("labels.txt").write_text("refund\ndelivery\n", "utf-8")
    commands.train(output="model", labels="labels.txt", encoder="none", precision=0.85)
    slot = source_of("model").calibration
    assert slot.current() is None and slot.asked["precision"] == 0.85
