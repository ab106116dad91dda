"""Rounds of `review` and `train` for entities and tags, and weak labels for them."""

import csv
import json
from pathlib import Path

import pytest
import spacy

from spacy_uq import commands
from spacy_uq.files.rows import Row
from spacy_uq.files.write.review_file import Item, review_records
from spacy_uq.labelling.learners import learner_for
from spacy_uq.models.few_shot import encodings
from spacy_uq.models.few_shot_tagger import reading
from spacy_uq.training.all_files import TrainingFiles, read_all_files
from spacy_uq.training.config import ModelOptions
from spacy_uq.training.model_choice import choose_recipe
from spacy_uq.training.recipes import FewShotTaggerRecipe

from ..commands.shell import saved_rows
from ..support import HELD_OUT, TRAIN, tag_of
from ..training.test_few_entities import _as_the_default, encoder, entities  # noqa: F401
from ..training.test_unlabelled import listed

INBOX = [{"text": row["text"]} for row in TRAIN]
SPANS = {row["text"]: row["spans"] for row in TRAIN}
TYPES = sorted({span["label"] for row in TRAIN for span in row["spans"]})


def train(files, names=TYPES, task="ner", **options):
    return commands.train(files, "model", labels=listed(names), task=task, force=True, **options)


def reviewed(name, top, **options):
    commands.review("model", saved_rows(INBOX, "inbox.jsonl"), name, top=top, **options)
    return list(csv.DictReader(Path(name).read_text("utf-8-sig").splitlines()))


def filled_in(name, rows, column, cell_of):
    with Path(name).open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | {column: json.dumps(cell_of(row))} for row in rows)
    return name


def names_in(row):
    text, found = row["text"], {}
    for span in SPANS[text]:
        found.setdefault(span["label"], []).append(text[span["start"] : span["end"]])
    return found or []


def test_from_the_names_of_the_types_to_a_promise():
    train(None, unlabelled=saved_rows(INBOX, "inbox.jsonl"))
    picks = reviewed("one.csv", 20, random=0)
    assert {(row["drawn"], row["suggestion"]) for row in picks} == {("picked", "[]")}
    assert sum(bool(SPANS[row["text"]]) for row in picks) >= 15
    train([filled_in("one.csv", picks, "spans", names_in)])
    more = reviewed("two.csv", 110, random=0.9)
    assert any(json.loads(row["suggestion"]) == names_in(row) != [] for row in more)
    assert not {row["text"] for row in picks} & {x["text"] for x in more if x["drawn"] == "picked"}
    files = ["one.csv", filled_in("two.csv", more, "spans", names_in)]
    (told,) = train(files, precision=0.7).values()
    summary = spacy.load("model").get_pipe("uanet_ner").calibration.current().summary
    assert (summary["examples"], summary["precision"]) == (99, 0.7)
    (fresh,) = commands.evaluate("model", entities(HELD_OUT, "fresh.jsonl"), strict=True).values()
    assert fresh["f1"] > 0.55 and told["f1"] == pytest.approx(fresh["f1"], abs=0.1)


def test_a_queue_in_which_nothing_was_found_still_counts():
    train(None)
    rows = reviewed("one.csv", 25, random=1)
    train([filled_in("one.csv", rows, "spans", lambda row: [])])
    assert reviewed("two.csv", 1, random=1)[0]["draw"].endswith("-26")


def test_a_taggers_queue_is_read_back():
    make_doc = spacy.blank("en").make_doc
    tags = sorted({tag_of(token) for row in TRAIN for token in make_doc(row["text"])})
    train(None, tags, "tagger")
    rows = reviewed("queue.csv", 40, random=0.5)
    with pytest.raises(ValueError, match="found no tags"):
        train("queue.csv", tags, "tagger")
    filled_in("queue.csv", rows, "tags", lambda row: list(map(tag_of, make_doc(row["text"]))))
    data = read_all_files(TrainingFiles(["queue.csv"]), {}, None, model="model", seed=0)
    assert (data.task, len(data.sampled.rows), len(data.train_only.rows)) == ("tagger", 20, 20)
    assert {row.text for row in data.whole.rows} == {row["text"] for row in rows}


def test_a_suggestion_keeps_its_offsets_if_its_names_would_mark_more():
    row = Row("row 1", "Paris wrote from Paris")
    items = [Item.of_entities(row, 0, spans) for spans in ([(6, 11, "X")], [(0, 5, "PER")])]
    by_name, by_offset = (record["suggestion"] for record in review_records(items, "ner", "csv"))
    assert by_name == {"X": ["wrote"]} and by_offset[0]["end"] == 5


def fitted(true, weak):
    files = TrainingFiles(
        [entities(true, "true.jsonl")] if true else [],
        weak=[entities(weak, "weak.jsonl")],
    )
    data = read_all_files(files, {}, None, model="model", seed=0)
    options = ModelOptions(lang="en", encoder=FewShotTaggerRecipe.english_encoder)
    return choose_recipe(data, options).fit(data)


def relabelled(rows, name_of):
    return [x | {"spans": [s | {"label": name_of(s["label"])} for s in x["spans"]]} for x in rows]


def test_weak_entities_weigh_what_the_true_ones_show_them_to_be_worth():
    true, others = TRAIN[:30], TRAIN[:150]
    good = fitted(true, relabelled(others, str.lower))
    bad = fitted(true, relabelled(others, lambda label: TYPES[TYPES.index(label) - 1]))
    assert good.left_out.fit.weak_weight == 1 and bad.left_out.fit.weak_weight <= 0.1
    fit = bad.left_out.fit
    weak = [doc.text for doc, flag in zip(fit.data.docs, fit.data.is_weak, strict=True) if flag]
    assert len(weak) > 50 and not {row["text"] for row in true}.intersection(weak)
    assert learner_for(bad.nlp, bad.source).has_label([true[0]["text"], weak[0]]).tolist() == [1, 0]
    assert bad.source.trained_on(weak).all()
    assert max(fold.predicted[:30].sum() for fold in fit.folds) <= 5


def test_weak_entities_alone_make_a_model_that_promises_nothing():
    weak = relabelled(TRAIN[:150], lambda label: "made up" if label == TYPES[0] else label)
    (told,) = train(None, TYPES, None, weak=entities(weak)).values()
    pipe = (nlp := spacy.load("model")).get_pipe("uanet_ner")
    assert not told["promises"] and pipe.calibration.current() is None
    assert pipe.labels == tuple(TYPES)
    found = {ent.label_ for doc in nlp.pipe(row["text"] for row in HELD_OUT) for ent in doc.ents}
    assert found == set(TYPES[1:])


def test_a_customers_weak_rows_are_left_out_with_their_true_ones():
    rows = [row | {"customer": f"c{i % 20}"} for i, row in enumerate(TRAIN[:120])]
    fit, of_text = fitted(rows[:40], rows[40:]).left_out.fit, {x["text"]: x for x in rows[::-1]}
    customers = [of_text[doc.text]["customer"] for doc in fit.data.docs]
    for fold in fit.folds:
        tested = {customers[i] for i in range(40) if fold.predicted[i]}
        assert tested and all(fold.unseen[i] for i, x in enumerate(customers) if x in tested)


def test_a_caller_that_fits_many_times_encodes_each_text_once(monkeypatch):
    read, encode = [], reading.encode
    monkeypatch.setattr(reading, "encode", lambda model, x: read.extend(x) or encode(model, x))
    with encodings.reusing({}):
        first = fitted(None, TRAIN[:10])
        count = len(read)
        learner_for(first.nlp, first.source).doubt_and_features([x["text"] for x in TRAIN[:10]])
        fitted(None, TRAIN[:10])
    assert len(read) == count >= 10


def test_the_command_that_train_prints_makes_a_student(caplog):
    caplog.set_level("INFO", "spacy_uq")
    inbox = saved_rows(INBOX[40:], "inbox.jsonl")
    train(None, unlabelled=inbox)
    assert "distill" not in caplog.text
    train(entities(TRAIN[:40]), unlabelled=inbox)
    command = "distill model inbox.jsonl -o model-fast --config ner_fast --vectors en_core_web_lg"
    assert f"`spacy-uq {command}`" in caplog.text
    for options, cause in ({"config": "ner_few_shot"}, "network"), ({"vectors": "no"}, "download"):
        with pytest.raises((ValueError, OSError), match=cause):
            commands.distill("model", inbox, "model-fast", **options)
    assert not Path("model-fast.answers").exists()
    commands.distill("model", inbox, "model-fast", config="ner_fast", steps=1)
    student = spacy.load("model-fast").get_pipe("uanet_ner")
    assert student.n_samples == 4  # As in that config.
    # The teacher's own rows would flatter the student, so they cannot calibrate it.
    assert student.trained_on([row["text"] for row in TRAIN[:40]]).all()
    assert not student.trained_on([row["text"] for row in HELD_OUT]).any()
