"""`train` with unlabelled texts, a list of labels, and another model's labels."""

import random
from pathlib import Path

import numpy as np
import pytest
import spacy
from spacy.util import load_config

from spacy_uq import commands
from spacy_uq.files.rows import DataError, Row
from spacy_uq.models.few_shot import encodings, fitting
from spacy_uq.models.few_shot.architecture import head_of, views
from spacy_uq.models.pretrained.frozen import FrozenEncoder
from spacy_uq.pipeline.annotation.export import results
from spacy_uq.training.all_files import TrainingFiles, read_all_files
from spacy_uq.training.random_rows import MOST_AUC, separability

from .. import support
from ..commands.shell import run, saved_model, saved_rows
from ..support import HELD_OUT, INTENTS, ROOT, ROWS, TRAIN, assert_same
from ..tiny_models import save_tiny

RNG = random.Random(0)
WORDS = ["".join(RNG.choices("bcdfghklmnprstvz", k=6)) for _ in range(900)]
TOPICS = {f"topic_{letter}": WORDS[i * 60 : i * 60 + 60] for i, letter in enumerate("abcdef")}
OTHER_WORDS = WORDS[360:]


def made_up(count, seed, topics=tuple(TOPICS)):
    """Texts of a few words of one topic. Two of a topic often share no word."""
    rng = random.Random(seed)
    labels = [topics[i % len(topics)] for i in range(count)]
    return [{"text": " ".join(rng.sample(TOPICS[x], 4)), "label": x} for x in labels]


def bare(rows):
    return [{key: value for key, value in row.items() if key != "label"} for row in rows]


def listed(labels):
    Path("labels.txt").write_text("\n".join(labels))
    return "labels.txt"


def trained(rows, **options):
    """The figures of a model with no encoder. Lists of rows among the options become files."""
    files = {k: saved_rows(v, f"{k}.jsonl") for k, v in options.items() if isinstance(v, list)}
    data = rows and saved_rows(rows)
    options = {"encoder": "none", "force": True} | options | files
    (figures,) = commands.train(data, "model", **options).values()
    return figures


def accuracy(rows):
    docs = spacy.load("model").pipe(row["text"] for row in rows)
    found = (max(doc.cats, key=doc.cats.get) for doc in docs)
    return np.mean([label == row["label"] for label, row in zip(found, rows, strict=True)])


def network():
    return head_of(spacy.load("model").pipeline[0][1].model).module


def test_unlabelled_texts_help_and_the_model_holds_none_of_them():
    few, fresh, inbox = made_up(24, 1), made_up(300, 2), bare(made_up(600, 3))
    trained(few)
    alone = accuracy(fresh)
    trained(few, unlabelled=inbox)
    assert accuracy(fresh) > max(alone + 0.1, 0.95)
    saved = b"".join(path.read_bytes() for path in Path("model").rglob("*") if path.is_file())
    assert not any(word.encode() in saved for words in TOPICS.values() for word in words)
    nlp, texts = spacy.load("model"), ["", " ", *(row["text"] for row in fresh[:20] + inbox[:20])]
    assert_same(list(nlp.pipe(texts[::-1]))[::-1], [nlp(text) for text in texts])


def test_rows_with_an_empty_label_are_unlabelled_texts():
    rows = made_up(30, 1) + [row | {"label": ""} for row in made_up(200, 2)]
    done = run("train", saved_rows(rows), "-o", "model", "--encoder", "none")
    assert "200 rows are unlabelled texts" in done.stderr and "Skipped" not in done.stderr
    assert network().space.n_unlabelled == 200


def test_they_are_dropped_if_enough_random_rows_show_that_they_hurt(caplog):
    def with_a_mood(rows):  # The label is one word, and has nothing to do with the topic.
        moods = random.Random(len(rows)).choices(["glad", "sour"], k=len(rows))
        return [{"text": f"{r['text']} {m}", "label": m} for r, m in zip(rows, moods, strict=True)]

    rows, inbox = with_a_mood(made_up(90, 1)), bare(with_a_mood(made_up(600, 2)))
    caplog.set_level("INFO", "spacy_uq")
    assert trained(rows, unlabelled=inbox) == trained(rows)
    assert "they do not help" in caplog.text
    trained(rows[:30], train_only=rows[30:], unlabelled=inbox)
    assert network().space.n_unlabelled == 600


def test_no_copy_of_a_labelled_text_is_a_neighbour_or_has_a_weak_label():
    rows, others = TRAIN[:30], TRAIN[30:90]
    replies = [row | {"text": f"Re: {row['text'].upper()}", "label": INTENTS[0]} for row in rows]
    files = TrainingFiles(
        [saved_rows(rows)],
        unlabelled=[saved_rows(bare(replies + others * 2), "inbox.jsonl")],
        weak=[saved_rows(replies + others[:20], "weak.jsonl")],
    )
    data = read_all_files(files, {}, "textcat", model="model", seed=0)
    for found, expected in ((data.weak, others[:20]), (data.unlabelled, others[20:])):
        assert sorted(row.text for row in found) == sorted(row["text"] for row in expected)


def customers(n_rows, seed):
    """Forty customers, whose words say who they are and nothing about their one label."""
    rng, rows = random.Random(seed), []
    for number in list(range(40)) * n_rows:
        words = rng.sample(OTHER_WORDS[number * 8 : number * 8 + 8], 5)
        rows.append({"text": " ".join(words), "label": "ab"[number % 2], "customer": number})
    return rows


@pytest.mark.parametrize("weak_anchors", [1500, 10])
def test_weak_labels_of_a_customer_do_not_flatter_that_customer(monkeypatch, weak_anchors):
    monkeypatch.setattr(fitting, "_WEAK_ANCHORS", weak_anchors)
    options = {"weak": customers(5, 2), "unlabelled": bare(customers(5, 3))}
    assert trained(customers(2, 1), **options)["accuracy"] < 0.7
    assert trained(customers(2, 1), **options, group_column="none")["accuracy"] > 0.9


def test_a_customers_unlabelled_texts_do_not_flatter_that_customer():
    def with_topics(rows):
        """A customer writes on one topic, but only half of the texts say which."""
        rng = random.Random(len(rows))
        for row in rng.sample(rows, len(rows) // 2):
            row["text"] += " " + " ".join(rng.sample(TOPICS[f"topic_{row['label']}"][:4], 3))
        return rows

    rows, inbox = with_topics(customers(1, 1)), bare(with_topics(customers(10, 2)))
    apart = trained(rows, unlabelled=inbox, group_column="customer")["accuracy"]
    assert apart < 0.85 < trained(rows, unlabelled=inbox, group_column="none")["accuracy"]


def test_names_alone_make_a_model_that_promises_nothing():
    inbox = saved_rows(bare(TRAIN[:100]), "inbox.jsonl")
    done = run("train", "--labels", listed(INTENTS), "--unlabelled", inbox, "-o", "model")
    assert "promises nothing" in done.stderr and "%" not in done.stdout
    assert accuracy(HELD_OUT) > 0.5
    assert spacy.load("model")("hello")._.uq["uq_textcat"]["calibrated"] is False


def test_a_description_stands_in_for_a_name_and_for_examples():
    labels = listed(f"{i}: {' '.join(words)}" for i, words in enumerate(TOPICS.values()))
    number = {name: str(i) for i, name in enumerate(TOPICS)}
    fresh = [row | {"label": number[row["label"]]} for row in made_up(60, 1)]
    assert trained(None, labels=labels)["accuracy"] is None
    assert accuracy(fresh) > 0.95
    trained([row for row in fresh[:30] if row["label"] != "5"], labels=labels)
    scores = [doc.cats["5"] for doc in spacy.load("model").pipe(r["text"] for r in fresh[30:])]
    assert np.mean(scores[5::6]) > 2 * np.mean(scores[::6])


def test_what_names_cannot_do_is_refused():
    with pytest.raises(DataError, match=r"\['7'\] have no example"):
        trained(None, labels=listed(["refund", "7"]))
    with pytest.raises(DataError, match="only the label 'refund'"):
        trained(None, labels=listed(["refund"]))
    with pytest.raises(DataError, match="does not list the labels"):
        trained(made_up(30, 1), labels=listed(INTENTS))
    with pytest.raises(ValueError, match="A network cannot learn"):
        trained(None, labels=listed(INTENTS), steps=5)
    with pytest.raises(ValueError, match="A network cannot learn"):
        trained(None, labels=listed(["PERSON"]), task="ner", encoder="none")
    with pytest.raises(ValueError, match="or else --labels or --weak"):
        trained(None, unlabelled=bare(TRAIN))
    assert not Path("model").exists()


@pytest.mark.parametrize("weak_anchors", [1500, 20])
def test_weak_labels_weigh_what_the_true_ones_show_them_to_be_worth(monkeypatch, weak_anchors):
    monkeypatch.setattr(fitting, "_WEAK_ANCHORS", weak_anchors)
    monkeypatch.setattr(fitting, "FEWEST_UNLABELLED", 10**6)  # So that only their labels help.
    rows, weak, fresh = made_up(30, 1), made_up(300, 2), made_up(300, 3)
    trained(rows)
    alone = accuracy(fresh)
    assert trained(rows, weak=weak)["texts"] == 30
    assert accuracy(fresh) > alone + 0.08
    shifted = [row | {"label": weak[i - 1]["label"]} for i, row in enumerate(weak)]
    trained(rows, weak=shifted)
    assert accuracy(fresh) > alone - 0.04


def test_weak_texts_neither_calibrate_nor_score_but_can_be_reviewed():
    weak = made_up(120, 2)
    assert trained(None, weak=weak)["accuracy"] is None
    assert accuracy(made_up(60, 3)) > 0.9
    (figures,) = commands.evaluate("model", "weak.jsonl").values()
    assert figures["trained_on"] == 120
    run("review", "model", saved_rows(bare(weak)), "--top", 5, "-o", "queue.csv")
    assert len(Path("queue.csv").read_text("utf-8-sig").splitlines()) == 6


def config_with(**settings):
    config = load_config(ROOT / "configs/textcat_few_shot.cfg")
    model = config["components"]["uq_textcat"]["model"] | settings
    config["components"]["uq_textcat"]["model"] = {k: v for k, v in model.items() if v is not None}
    config.to_disk("own.cfg")
    return "own.cfg"


def test_true_labels_past_the_anchors_are_split_as_if_there_were_no_weak_ones():
    rows, config = made_up(150, 1), config_with(max_anchors=40)
    alone = trained(rows, config=config)
    both = trained(rows, config=config, weak=made_up(300, 2), unlabelled=bare(made_up(99, 3)))
    assert both["texts"] == alone["texts"] and both["calibrated"]
    assert len(network().process.anchors) == 40 and accuracy(made_up(120, 4)) > 0.95


def test_the_first_version_of_the_architecture_keeps_no_unlabelled_text(caplog):
    first = {"@architectures": "spacy-uq.FewShotClassifier.v1", "max_unlabelled": None}
    caplog.set_level("INFO", "spacy_uq")
    trained(made_up(24, 1), config=config_with(**first), unlabelled=bare(made_up(99, 2)))
    assert network().space.neighbourhood is None and "FewShotClassifier.v2" in caplog.text


def test_texts_with_several_labels_learn_from_weak_ones():
    def pairs(count, seed):
        first, second = made_up(count, seed), made_up(count, seed + 1)
        random.Random(seed).shuffle(second)
        return [
            {"text": f"{a['text']} {b['text']}", "labels": sorted({a["label"], b["label"]})}
            for a, b in zip(first, second, strict=True)
        ]

    alone = trained(pairs(40, 1))["f1"]
    assert trained(pairs(40, 1), weak=pairs(300, 3), labels=listed(TOPICS))["f1"] > alone + 0.1


def test_a_weak_label_that_was_made_up_is_not_learnt(caplog):
    weak = made_up(60, 2)
    weak[0]["label"], weak[1]["label"] = "I cannot say", "Topic B"
    files = TrainingFiles(weak=[saved_rows(weak)], labels=listed(TOPICS))
    data = read_all_files(files, {}, None, model="model", seed=0)
    assert data.whole.labels == list(TOPICS) and "I cannot say" in caplog.text
    assert [row.text for row in data.unlabelled] == [weak[0]["text"]]
    assert [row.labels for row in data.weak if row.text == weak[1]["text"]] == [["topic_b"]]


def test_weak_labels_alone_take_their_commonest_spelling(caplog):
    weak = made_up(60, 2)
    weak[0]["label"], weak[1]["label"] = "TOPIC_A", "Topic B"
    data = read_all_files(TrainingFiles(weak=[saved_rows(weak)]), {}, None, model="model", seed=0)
    assert data.whole.labels == list(TOPICS) and "kept apart" not in caplog.text


@pytest.mark.parametrize("task", ["textcat", "textcat_multilabel", "ner"])
def test_weak_labels_that_are_joined_are_not_said_to_be_kept_apart(task, caplog):
    def rows(name, seed, *labels):
        found = []
        for row, label in zip(made_up(len(labels), seed), labels, strict=True):
            marked = {"label": "Product", "spans": [[0, 6, label]]}
            found.append(row | (marked if task == "ner" else {"label": label}))
        return saved_rows(found, name)

    weak = [rows("a.jsonl", 2, "product", "Loc", "ORG"), rows("b.jsonl", 3, "org", "PRODUCT")]
    files = TrainingFiles([rows("true.jsonl", 1, "PRODUCT", "LOC")], weak=weak)
    data = read_all_files(files, {}, task, model="model", seed=0)
    assert data.whole.labels == ["LOC", "ORG", "PRODUCT"] and len(data.weak) == 5
    assert "kept apart" not in caplog.text


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
@pytest.mark.parametrize("case", [support.TEXTCAT, support.MULTILABEL, support.NER], ids=str)
def test_what_predict_wrote_gives_weak_labels_and_never_true_ones(case, name):
    nlp, texts = support.trained(case), support.TEXTS
    inbox = saved_rows([{"text": x} for x in texts])
    commands.predict(saved_model(nlp), inbox, name)
    data = read_all_files(TrainingFiles(weak=[name]), {}, None, model="new", seed=0)
    assert data.weak and not data.whole.rows
    assert (data.task == "ner") == (case is support.NER)
    answers = {x["text"]: x for x in results(nlp, texts)}
    for row in data.weak:
        answer = answers[row.text]
        assert row.labels == ([answer["label"]] if "label" in answer else answer.get("labels"))
        assert row.entities == [
            (x["start_char"], x["end_char"], x["label"]) for x in answer["ents"]
        ]
    for files in (
        TrainingFiles([name], weak=[name]),
        TrainingFiles(train_only=[name], weak=[name]),
    ):
        with pytest.raises(DataError, match="never count as true"):
            read_all_files(files, {}, None, model="new", seed=0)


def test_a_weak_prediction_beats_the_inputs_label_and_loses_to_a_correction():
    rows = made_up(2, 1)
    answer = {"label": "topic_a", "confidence": 0.9, "abstain": False, "calibration": "no-audit"}
    weak = [row | answer | {"input": {"label": "old", "user": "ann"}} for row in made_up(2, 2)]
    weak[1]["corrected"] = "topic_b"
    true = saved_rows([{"body": row["text"], "team": row["label"]} for row in rows])
    files = TrainingFiles([true], weak=[saved_rows(weak, "weak.jsonl")])
    reading = {"text_column": "body", "label_column": "team"}
    data = read_all_files(files, reading, None, model="model", seed=0)
    found = {row.text: row.labels for row in data.weak}
    assert [found[row["text"]] for row in weak] == [["topic_a"], ["topic_b"]]
    assert all(row.other["user"] == "ann" for row in data.weak)


def test_rows_that_were_not_drawn_at_random_get_no_promise():
    inbox = saved_rows(bare(made_up(300, 2)), "my inbox.jsonl")
    some = saved_rows(made_up(100, 1, ("topic_a", "topic_b")))
    done = run("train", some, "--unlabelled", inbox, "-o", "model", "--encoder", "none")
    assert "spacy-uq review model 'my inbox.jsonl' --random 1" in " ".join(done.stderr.split())
    assert spacy.load("model")("hello")._.uq["uq_textcat"]["calibrated"] is False
    assert "not drawn at random" in Path("model.report.html").read_text("utf-8")


def test_random_rows_cure_a_file_whose_blank_rows_are_of_other_kinds():
    rows, blank = made_up(480, 1), ("topic_e", "topic_f")
    file = saved_rows([row | {"label": ""} if row["label"] in blank else row for row in rows])
    drawn = [row | {"drawn": "random"} for row in random.Random(0).sample(rows, 120)]
    files = TrainingFiles([file, saved_rows(drawn, "random.jsonl")])
    data = read_all_files(files, {}, None, model="model", seed=0)
    assert (len(data.sampled.rows), len(data.train_only.rows)) == (120, 320)
    (warning,) = data.warnings
    assert "not drawn at random" in warning and "--random 1" not in warning


def test_random_rows_pass_the_check_even_with_stock_phrases_and_customers():
    def rows(texts):
        return [Row("", row["text"], customer=row.get("customer")) for row in texts]

    traffic = ROWS + [{"text": "any update?"}, {"text": "thanks"}] * 200
    for seed in range(3):
        drawn = rows(random.Random(seed).sample(traffic, len(traffic)))
        assert separability(drawn[:80], drawn[80:]) < MOST_AUC
    by_customer = sorted(rows(customers(4, 1)), key=lambda row: row.customer)
    assert separability(by_customer[:80], by_customer[80:]) < MOST_AUC
    by_length = sorted(rows(ROWS), key=lambda row: len(row.text))
    assert separability(by_length[:80], rows(ROWS)) > MOST_AUC
    assert separability(by_length[:19], rows(ROWS)) is None


def test_kept_encodings_spare_the_encoder_on_a_refit(monkeypatch, tmp_path):
    encoder = str(save_tiny(tmp_path / "encoder", "BertModel"))
    options = {"encoder": encoder, "unlabelled": bare(TRAIN[30:100]), "weak": TRAIN[100:120]}
    with encodings.reusing({}):
        first = trained(TRAIN[:30], **options, task="textcat")
        monkeypatch.setattr(FrozenEncoder, "states", lambda *_: pytest.fail("It encoded."))
        assert trained(TRAIN[:30], **options, task="textcat") == first
        nlp = spacy.load("model")
        vectors = views(nlp.pipeline[0][1].model, [nlp.make_doc(r["text"]) for r in TRAIN[:9]])
    assert vectors.norm(dim=1).numpy() == pytest.approx(np.ones(9), abs=1e-5)
