"""`train`, `calibrate` and `convert`."""

from itertools import count
from pathlib import Path

import pytest
import spacy
from spacy.tokens import DocBin
from spacy.util import load_config

from spacy_uq import commands
from spacy_uq.files.labelled.dataset import Dataset
from spacy_uq.files.rows import Row
from spacy_uq.training.config import FACTORIES, ModelOptions
from spacy_uq.training.labelled_files import TrainingData
from spacy_uq.training.model_choice import choose_recipe

from ..files.files import table
from ..support import HELD_OUT, INTENTS, ROOT, ROWS, STOCK_NER, TEXTCAT, clone, trained
from .shell import run, saved_model, saved_rows, small_ner_config


def spreadsheet(rows):
    Path("t.csv").write_text(
        table([("Message", "Team"), *((r["text"], r["label"]) for r in rows)], ";"), "utf-8"
    )
    return "t.csv"


def test_from_a_spreadsheet_to_a_calibrated_pipeline():
    done = run(
        "train",
        spreadsheet(ROWS),
        "-o",
        "model",
        "--steps",
        64,
        "--precision",
        0.4,
        "--mode",
        "aleatoric",
        "--seed",
        3,
    )
    assert "text from 'Message', labels from 'Team'" in done.stderr
    assert "Answers right (40.0% promised)" in done.stdout
    nlp = spacy.load("model")
    doc = nlp("Please refund my order, I want my money back.")
    assert max(doc.cats, key=doc.cats.get) == "refund"
    assert doc._.abstain is False and doc._.uq["uq_textcat"]["label_set"]
    config = load_config("model/config.cfg")
    assert (config["components"]["uq_textcat"]["mode"], config["system"]["seed"]) == (
        "aleatoric",
        3,
    )
    assert config["paths"]["train"] is None
    seen = nlp.get_pipe("uq_textcat").trained_on([row["text"] for row in ROWS])
    assert seen.mean() == pytest.approx(0.7, abs=0.01)
    page = Path("model.report.html").read_text("utf-8")
    assert "<h1>The model answers" in page and "drift" not in page.lower()
    assert "Pass --force" in run("train", "t.csv", "-o", "model", status=1).stderr


def test_a_hundred_rows_give_a_model_and_say_what_they_cannot_promise():
    done = run("train", spreadsheet(ROWS[:100]), "-o", "model", "--steps", 8)
    for promise in ("precision", "coverage"):
        assert f"cannot support a promise of 0.95 {promise}" in done.stderr
    doc = spacy.load("model")("Where is it?")
    assert doc._.uq["uq_textcat"]["calibrated"] and doc._.abstain is None


def test_it_trains_for_the_steps_that_were_asked_and_can_keep_the_last(monkeypatch):
    scores = count()
    monkeypatch.setattr(
        "spacy.training.loop.create_evaluation_callback",
        lambda *_: lambda: (score := next(scores), {"cats_score": score}),
    )
    done = run("train", spreadsheet(ROWS[:100]), "-o", "model", "--steps", 9)
    assert "for up to 9 steps" in done.stderr
    # Steps 0, 2, 4, 6, 8 and 9 are scored, and each does better than the one before.
    assert spacy.load("model").meta["performance"]["cats_score"] == 5


def test_a_misspelt_task_is_refused_when_there_are_only_label_names():
    Path("labels.txt").write_text("refund\ndelivery\n", "utf-8")
    with pytest.raises(ValueError, match="task must be one of"):
        commands.train(None, "model", labels="labels.txt", task="typo", encoder="none")


def test_entities_with_a_config_of_ones_own():
    options = ("--task", "ner", "--config", small_ner_config(), "--steps", 120, "--recall", 0.5)
    run("train", saved_rows(ROWS), "-o", "model", *options)
    doc = spacy.load("model")("Order ORD-12345 cost $49 on Friday.")
    assert doc.ents and doc._.candidates
    assert "draft " in Path("model.report.html").read_text("utf-8")


@pytest.mark.parametrize("task", FACTORIES)
def test_each_task_has_a_config_with_and_without_an_encoder(task):
    data = TrainingData.only_to_train_on(Dataset("rows", task, [Row("row 1", "Hallo")], []))
    plain = choose_recipe(data, ModelOptions(lang="de", steps=10)).config
    assert plain["nlp"]["pipeline"] == [FACTORIES[task]]
    options = ModelOptions(lang="de", steps=10, encoder="some/model")
    config = choose_recipe(data, options).config.interpolate()
    assert config["components"][FACTORIES[task]]["factory"] == FACTORIES[task]
    assert config["components"]["transformer"]["model"]["name"] == "some/model"
    assert config["nlp"]["lang"] == "de"


def test_the_configs_can_be_written_out():
    run("configs", "-o", "mine")

    def texts(folder):
        return {path.relative_to(folder): path.read_text("utf-8") for path in folder.rglob("*.cfg")}

    assert texts(Path("mine")) == texts(ROOT / "configs")


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (ROWS[:5], (), "needs 20 different labelled texts or more, and there are 5"),
        (
            [row | {"label": "x"} for row in ROWS],
            ("--label-column", "team"),
            "every row has the label 'x'",
        ),
        (ROWS, ("--precision", 97), "precision must lie between 0 and 1"),
        (ROWS, ("--recall", 0.9), "recall is a promise of entity recognisers"),
        (ROWS, ("--lang", "qq"), "no language 'qq'"),
        (ROWS, ("--gpu", 99), "GPU 99 was asked for"),
        (ROWS, ("--config", "nothing"), "is not a file, nor one of"),
        (ROWS, ("--task", "ner"), "found no entities"),
    ],
)
def test_a_refusal_is_one_message_and_leaves_nothing(rows, options, message):
    assert message in run("train", spreadsheet(rows), "-o", "model", *options, status=1).stderr
    assert [path.name for path in Path().iterdir()] == ["t.csv"]


def test_a_stock_pipeline_gets_confidence_and_keeps_its_label_map():
    stock = clone(trained(STOCK_NER))
    stock.remove_pipe("uq_confidence")
    rows = [
        row | {"spans": [s | {"label": s["label"].replace("DATE", "WHEN")} for s in row["spans"]]}
        for row in HELD_OUT
    ]
    arguments = (
        "calibrate",
        saved_model(stock),
        saved_rows(rows),
        "-o",
        "out",
        "--label-map",
        "DATE=WHEN",
    )
    assert (
        "precision=0.999 at risk=0.1 needs"
        in run(*arguments, "--precision", 0.999, status=1).stderr
    )
    assert not Path("out").exists()
    assert "ner: Calibrated on 97 examples" in run(*arguments, "--precision", 0.6).stdout
    (ent,) = spacy.load("out")("I paid on Friday.").ents
    assert ent.label_ == "DATE" and ent._.abstain is not None
    table = run("evaluate", "out", "rows.jsonl").stdout
    assert "WHEN" in table and "DATE" not in table


def test_calibrating_on_the_training_data_is_pointed_out():
    done = run("calibrate", saved_model(trained(TEXTCAT)), saved_rows(ROWS), "-o", "out")
    assert "was trained on 320 of these 417 texts" in done.stderr


def test_convert_keeps_every_row_and_annotation():
    run("convert", saved_rows([*ROWS, {"text": "bare"}]), "-o", "out.spacy")
    *docs, bare = DocBin().from_disk("out.spacy").get_docs(spacy.blank("en").vocab)
    for doc, row in zip(docs, ROWS, strict=True):
        assert doc.cats == {intent: intent == row["label"] for intent in INTENTS}
        assert [
            {"start": e.start_char, "end": e.end_char, "label": e.label_} for e in doc.ents
        ] == row["spans"]
    assert (bare.text, bare.cats, bare.has_annotation("ENT_IOB")) == ("bare", {}, False)
