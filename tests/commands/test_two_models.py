"""`cascade` and `distill`, and the other commands on what they make."""

import json
from pathlib import Path

import numpy as np
import pytest
import spacy
import torch
from pyarrow import parquet
from spacy.tokens import DocBin
from spacy.training import Example
from torch.nn import functional as F

from spacy_uq import commands
from spacy_uq.cascades.distillation.teaching import TaughtDataset, doubts_in
from spacy_uq.cascades.replies import Reply
from spacy_uq.files.labelled.docs import to_docbin
from spacy_uq.files.rows import Entity, Row
from spacy_uq.models.nn.heads import TextTargets

from ..remote_models import remote
from ..support import HELD_OUT, MULTILABEL, NER, ROWS, TEXTCAT, TRAIN, blank, train, trained
from .shell import records, run, saved_model, saved_rows

pytestmark = pytest.mark.filterwarnings("ignore:.*(saves little|only the names differ)")


def unlabelled(rows):
    return saved_rows([{"text": row["text"]} for row in rows], "texts.jsonl")


@pytest.mark.parametrize("case", [TEXTCAT, NER], ids=str)
def test_from_two_models_to_a_report(case):
    strong, _, names = remote(entities=case == NER)
    models = saved_model(trained(case), "fast"), saved_model(strong, "strong")
    options = "-o", "chain", "--budget", 0.5, "--label-map", json.dumps(names)
    assert "are sent on" in run("cascade", *models, unlabelled(HELD_OUT), *options).stdout
    page = Path("chain.report.html").read_text("utf-8")
    assert "against the share sent on" in page and "the strong model read" in page
    found = records(run("predict", "chain", "texts.jsonl"))
    assert {result["stage"] for result in found} == {"fast", "strong"}
    run("predict", "chain", "texts.jsonl", "-o", "out.parquet")
    assert parquet.read_table("out.parquet")["ents"].to_pylist() == [x["ents"] for x in found]
    run("evaluate", "chain", saved_rows(HELD_OUT), "--json", "f.json", "--html", "f.html")
    figures, measure = json.loads(Path("f.json").read_text())["uq_cascade"], "f1"
    (alone,) = commands.evaluate("fast", "rows.jsonl").values()
    first, *_, last = figures["cascade"]["curve"]
    assert first == pytest.approx([0, alone[measure]])
    assert last == pytest.approx([figures["cascade"]["sent"], figures[measure]])
    assert figures[measure] > alone[measure]
    assert "against the share sent on" in Path("f.html").read_text("utf-8")


@pytest.mark.filterwarnings("ignore:remote failed")
def test_predict_counts_failures(caplog):
    strong, pipe, names = remote(entities=False)
    texts = unlabelled(HELD_OUT)
    commands.cascade(trained(TEXTCAT), strong, texts, "chain", budget=1, label_map=names)
    nlp = spacy.load("chain")
    pipe = nlp.get_pipe("uq_cascade").strong.nlp.get_pipe("remote")
    pipe.fault_on = lambda text: "raises" if text == HELD_OUT[0]["text"] else None
    assert commands.predict(nlp, texts, "out.jsonl") == len(HELD_OUT)
    assert "failed on 1 text (error: 1)" in caplog.text


def test_an_interrupted_distillation_does_not_pay_twice():
    teacher, pipe, names = remote(entities=False)
    options = {"agreement": 0.9, "label_map": names, "steps": 40}
    pipe.fault_on = lambda _: "interrupts" if len(pipe.calls) == 121 else None
    with pytest.raises(KeyboardInterrupt):
        commands.distill(teacher, unlabelled(ROWS), "model", **options)
    summary = commands.distill(teacher, "texts.jsonl", "model", **options)
    assert len(pipe.calls) <= len(ROWS) + 1 + 60  # A sample of the kept answers is asked again.
    assert ROWS[0]["text"].encode() not in Path("model.answers").read_bytes()
    assert (summary["agreement"], summary["trained_on"]) == (0.9, 0)
    assert summary["curve"][0][1] > 0.4  # the student alone
    docs = list(spacy.load("model").pipe(row["text"] for row in ROWS))
    pairs = zip(docs, ROWS, strict=True)
    assert np.mean([doc._.uq["uq_cascade"]["label"] == row["label"] for doc, row in pairs]) > 0.9


@pytest.mark.parametrize("case", [MULTILABEL, NER], ids=str)
def test_the_student_alone_with_labelled_rows(case):
    gold, teacher = saved_rows(TRAIN[:30]), saved_model(trained(case), "teacher")
    dev = saved_rows(HELD_OUT[:30], "dev.jsonl")
    options = "-o", "model", "--labelled", gold, "--dev", dev, "--steps", 8
    assert "30 of them labelled" in run("distill", teacher, unlabelled(ROWS), *options).stderr
    student = spacy.load("model").get_pipe(case.factory)
    assert student.trained_on([row["text"] for row in TRAIN[:30]]).any()
    assert not student.trained_on([row["text"] for row in HELD_OUT[:30]]).any()
    assert set(student.labels) <= set(trained(case).get_pipe(case.factory).labels)


def test_a_recogniser_learns_its_teachers_doubts():
    """But not those about a ruler's entity, or about a token that it does not have."""
    row = Row(
        "", "Ask Jordan in Paris today", entities=[Entity(4, 10, "PER"), Entity(14, 19, "LOC")]
    )
    probs = np.zeros((3, 9))
    probs[:, [4, 8]] = 0.3, 0.7  # U-place and U-PER
    found = [(4, 10, "PER", 0.7), (14, 19, "place", 1.0)]
    reply = Reply(["place", "PER"], probs, np.array([[4, 10], [14, 19], [20, 22]]), found)
    doubts = {id(row): doubts_in(reply, {"place": "LOC"})}
    data, nlp = TaughtDataset("", "ner", [row], ["LOC", "PER"], doubts), blank(NER, refiner=None)
    saved = DocBin().from_bytes(to_docbin(data.references(nlp), user_data=True))
    example = Example(nlp.make_doc(row.text), next(saved.get_docs(nlp.vocab)))
    train(nlp, [example] * 24, epochs=80)
    (scores,) = nlp.get_pipe("uanet_ner").predict([nlp.make_doc(row.text)])
    assert scores.probs[1, [4, 8]] == pytest.approx([0.3, 0.7], abs=0.1)
    assert scores.probs[3, 4] > 0.95 and scores.probs[4, 0] > 0.95


@pytest.mark.filterwarnings("ignore:remote failed")
def test_a_teacher_that_is_down_stops_the_run():
    teacher, pipe, _ = remote(entities=False)
    pipe.fault_on = lambda _: "raises"
    with pytest.raises(ValueError, match="50 texts in a row.*texts.jsonl.*TimeoutError"):
        commands.distill(teacher, unlabelled(ROWS), "model")
    assert len(pipe.calls) < 100


def test_too_few_texts_are_refused_before_the_teacher_is_paid():
    teacher, pipe, _ = remote(entities=False)
    with pytest.raises(ValueError, match="takes 230 different texts"):
        commands.distill(teacher, unlabelled(ROWS[:100]), "model", agreement=0.99)
    assert not pipe.calls


def test_the_loss_on_probabilities_is_cross_entropy():
    logits, known = torch.randn(5, 1, 3), torch.ones(5, 3, dtype=torch.bool)
    values = torch.randn(5, 3).softmax(dim=1)
    expected = F.cross_entropy(logits[:, 0], values).item()
    assert TextTargets(values, known, True).nll(logits).item() == pytest.approx(expected, abs=1e-5)
    expected = 3 * F.binary_cross_entropy_with_logits(logits[:, 0], values).item()
    assert TextTargets(values, known, False).nll(logits).item() == pytest.approx(expected, abs=1e-5)
