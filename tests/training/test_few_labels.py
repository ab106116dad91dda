"""`train` on few rows: the choice of model, out-of-fold promises, picks, and the language."""

import csv
import json
import random
import shutil
from pathlib import Path

import pytest
import spacy
import spacy.cli.train
from spacy.util import load_config

from spacy_uq import commands
from spacy_uq.models.pretrained import hub
from spacy_uq.training import model_choice
from spacy_uq.training.labelled_files import read_training_files
from spacy_uq.training.recipes import few_shot, network

from ..commands.shell import records, run, saved_rows
from ..support import HELD_OUT, ROOT, ROWS, TRAIN
from ..tiny_models import save_tiny

SCRATCH = ("--encoder", "none")


def trained_on(rows):
    return spacy.load("model").pipeline[0][1].trained_on([row["text"] for row in rows])


@pytest.fixture
def tiny_default(monkeypatch, tmp_path):
    """An encoder of random weights, which can add nothing."""
    monkeypatch.setattr(
        model_choice, "ENGLISH_ENCODER", str(save_tiny(tmp_path / "e", "BertModel"))
    )


@pytest.fixture
def small_networks(monkeypatch):
    def few_steps(config, *_):
        config["training"].update(max_steps=2, eval_frequency=2)

    monkeypatch.setattr(network, "fit_length", few_steps)


def test_the_first_example_of_the_readme_ends_in_a_promise_that_is_kept():
    done = run("train", saved_rows(TRAIN), "-o", "model", "--precision", 0.9)
    assert "Chose the pretrained encoder. In cross-validation" in done.stderr
    assert trained_on(TRAIN).all()
    nlp = spacy.load("model")
    (fresh,) = commands.evaluate(nlp, saved_rows(HELD_OUT, "fresh.jsonl"), strict=True).values()
    assert fresh["accuracy"] > 0.75 and fresh["promises"]["precision"]["answered"] > 0.3
    assert [doc._.abstain for doc in nlp.pipe(["", " ", "zebra quark"])] == [None, True, True]
    page = Path("model.report.html").read_text("utf-8")
    assert "Learning curve" in page and "Going from 160 texts to 320" in page


def test_the_faster_model_wins_if_it_is_as_good(tiny_default):
    rows = [
        {"text": f"{word} {i}", "label": word[0]} for i in range(200) for word in ("up", "down")
    ]
    assert (
        "Chose the model trained from scratch" in run("train", saved_rows(rows), "-o", "m").stderr
    )
    assert load_config("m/config.cfg")["paths"]["transformer"] is None


def test_picks_cannot_show_that_the_encoder_is_not_needed(tiny_default):
    rows = [{"text": f"{x} {i}", "label": x, "drawn": "picked"} for i in range(30) for x in "ab"]
    Path("labels.txt").write_text("a: up\nb: down")
    done = run("train", saved_rows(rows), "--labels", "labels.txt", "-o", "m")
    assert "Fewer than 300 random rows" in done.stderr and "cross-validation" not in done.stderr
    assert load_config("m/config.cfg")["paths"]["transformer"] == model_choice.ENGLISH_ENCODER


def test_with_no_network_it_warns_and_trains_from_scratch(monkeypatch):
    monkeypatch.setattr(hub, "_status", lambda name, revision: None)
    monkeypatch.setattr(model_choice, "ENGLISH_ENCODER", "not/cached")
    done = run("train", saved_rows(ROWS[:100]), "-o", "model", "--precision", 0.85)
    assert "hub does not answer" in done.stderr and "Training from scratch" in done.stderr
    assert "more labelled texts, drawn at random, if the model goes on learning" in done.stderr
    assert "more labelled texts" in Path("model.report.html").read_text("utf-8")
    assert spacy.load("model")(ROWS[0]["text"])._.abstain is None
    named = run("train", "rows.jsonl", "-o", "other", "--encoder", "not/cached", status=1)
    assert "hub does not answer" in named.stderr


def test_labels_that_cannot_be_learnt_get_no_promise_however_often_they_are_copied():
    rng = random.Random(0)
    rows = [row | {"label": rng.choice("AB")} for row in ROWS[:150]]
    copies = [row | {"text": row["text"].upper() + " " * i} for row in rows for i in range(2)]
    (figures,) = commands.train(
        saved_rows(rows + copies), "m", encoder="none", precision=0.8
    ).values()
    assert figures["accuracy"] < 0.65 and list(figures["promises"]) == ["coverage"]


def test_a_promise_holds_for_ambiguous_texts_that_recur():
    """Without its copies such a text is strange and abstains, but the saved model knows it."""
    rng = random.Random(0)
    phrases = [" ".join("".join(rng.choices("qwxzjkv", k=6)) for _ in "ab") for _ in range(25)]

    def row():
        if rng.random() < 0.25:
            k = rng.randrange(len(phrases))
            return {
                "text": phrases[k],
                "label": "ABCD"[k % 4 if rng.random() < 0.6 else rng.randrange(4)],
            }
        label, others = (
            rng.choice("ABCD"),
            rng.sample(ROWS[0]["text"].split() + ROWS[1]["text"].split(), 4),
        )
        return {"text": " ".join([label * 4, label * 6, *others]), "label": label}

    commands.train(saved_rows(row() for _ in range(400)), "model", encoder="none")
    fresh = [row() for _ in range(600)]
    docs = spacy.load("model").pipe(row["text"] for row in fresh)
    found = [(doc._.uq["uq_textcat"], row["label"]) for doc, row in zip(docs, fresh, strict=True)]
    right = [record["label"] == true for record, true in found if record["abstain"] is False]
    assert sum(right) >= 0.95 * len(right)  # a refusal, with no answers, is honest too
    assert sum(true in record["label_set"] for record, true in found) >= 0.935 * len(found)


def test_a_label_that_is_never_false_is_pointed_out():
    rows = [{"text": row["text"], "cats": {row["label"]: 1}} for row in ROWS[:40]]
    rows.append({"text": "hello", "cats": {"refund": 0}})
    said = run("train", saved_rows(rows), "-o", "model", *SCRATCH).stderr
    assert "No row says no to ['account', 'billing'" in said and "'refund'" not in said


def test_several_labels_take_the_same_path():
    rows = [
        {"text": r["text"], "labels": [r["label"]] + ["ask"] * ("?" in r["text"])} for r in TRAIN
    ]
    figures = commands.train(saved_rows(rows), "model", encoder="none")["uq_textcat_multilabel"]
    assert figures["texts"] == len(rows) and figures["per_label"]["ask"]["f1"] > 0.7
    assert figures["promises"]["coverage"]["verdict"] != "broken" and trained_on(rows).all()


def test_many_rows_are_split_and_the_encoder_learns_them_all(
    tiny_default, small_networks, monkeypatch
):
    monkeypatch.setattr(few_shot, "MAX_ANCHORS", 50)
    monkeypatch.setattr(few_shot, "_TRIAL_WORDS", 1200)
    done = run("train", saved_rows(ROWS[:200]), "-o", "model")
    assert "Chose the pretrained encoder. On the dev texts, and with the encoder" in done.stderr
    assert trained_on(ROWS[:200]).mean() == pytest.approx(0.7, abs=0.01)


def test_spacy_train_fits_the_config(tmp_path):
    commands.convert(saved_rows(TRAIN[:100]), "train.spacy")
    paths = {"train": "train.spacy", "dev": "train.spacy"}
    paths["transformer"] = str(save_tiny(tmp_path / "encoder", "BertModel"))
    overrides = {f"paths.{key}": value for key, value in paths.items()}
    spacy.cli.train.train(ROOT / "configs/textcat_few_shot.cfg", "out", overrides=overrides)
    assert (
        json.loads(Path("out/model-best/meta.json").read_text())["performance"]["cats_score"] > 0.9
    )


def labelled_queue(name):
    """`review`'s picks, as the tool of that format gives them back, all with a wrong label."""
    inbox = saved_rows({"text": r["text"]} for r in HELD_OUT)
    commands.review("model", inbox, name, top=30, random=0)
    path, text = Path(name), Path(name).read_text("utf-8-sig")
    if path.suffix == ".csv":
        rows = [record | {"label": "other"} for record in csv.DictReader(text.splitlines())]
        with path.open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream).writerows([rows[0], *(row.values() for row in rows)])
    elif path.suffix == ".jsonl":
        tasks = map(json.loads, text.splitlines())
        kept = ({"text": r["text"], "meta": r["meta"]} for r in tasks)
        saved_rows((r | {"accept": ["other"], "answer": "accept"} for r in kept), name)
    else:
        done = [{"result": [{"from_name": "label", "value": {"choices": ["other"]}}]}]
        path.write_text(
            json.dumps([{"data": t["data"], "annotations": done} for t in json.loads(text)])
        )
    return name


def test_picks_train_the_model_but_never_score_it():
    own = [{"note": row["text"], "team": row["label"]} for row in TRAIN[:120]]
    first = saved_rows(own, "first.jsonl")
    columns = {"text_column": "note", "label_column": "team"}
    commands.train(first, "model", encoder="none", **columns)
    for name in ("queue.csv", "queue.jsonl", "queue.json"):
        data = read_training_files([first, labelled_queue(name)], [], columns, None)
        assert (len(data.sampled.rows), len(data.train_only.rows)) == (120, 30)
    done = run("train", first, "queue.csv", "-o", "model", "-f", *SCRATCH)
    assert "Calibrated on 120 examples" in done.stderr and "on 120 texts" in done.stdout
    assert trained_on(HELD_OUT).sum() == 30
    assert (
        "picked by `review`" in run("calibrate", "model", "queue.csv", "-o", "x", status=1).stderr
    )
    again = run("train", saved_rows(HELD_OUT), "queue.csv", "-o", "x", *SCRATCH)
    assert "The review corrects" in again.stderr
    for options in (SCRATCH, ("--steps", 2)):
        alone = run("train", "queue.csv", "--train-only", first, "-o", "model", "-f", *options)
        assert "not calibrated or scored" in alone.stderr and "not been scored" in alone.stdout
        assert not spacy.load("model")("a")._.uq["uq_textcat"]["calibrated"]


def test_review_finds_a_wrong_label_out_of_fold_with_the_saved_encoder():
    rows = [{"text": f"{word} {i}", "label": word} for i in range(20) for word in ("up", "down")]
    rows[7]["label"] = "up"
    commands.train(saved_rows(rows), "model", encoder=str(save_tiny(Path("e"), "BertModel")))
    shutil.rmtree("e")
    assert records(run("review", "model", "rows.jsonl", "--folds", 4))[0]["text"] == "down 3"
    done = run("review", "model", "rows.jsonl")
    assert records(done)[0]["text"] == "down 3" and "Training fold 4 of 4" in done.stderr


def test_a_train_only_copy_of_a_held_out_text_does_not_train():
    files = [saved_rows(TRAIN[:100], "a.jsonl"), saved_rows(TRAIN[100:200], "b.jsonl")]
    extra = saved_rows(ROWS, "c.jsonl")
    (figures,) = commands.train([*files, extra], "model", train_only=extra, steps=40).values()
    assert (figures["texts"], figures["trained_on"]) == (20, 0)
    assert trained_on(ROWS[200:]).all()
    with pytest.raises(ValueError, match="would destroy the input"):
        commands.train(files, "model", train_only=saved_rows(ROWS, "model/c.jsonl"), force=True)
