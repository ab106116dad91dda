"""`train`, `calibrate` and `scores` on files with replies, stock phrases, customers and time."""

import random
from pathlib import Path

import numpy as np
import pytest
import spacy

import spacy_uq
from spacy_uq import commands
from spacy_uq.cascades.distillation.student import divide_texts
from spacy_uq.cascades.routing import RoutingRequest
from spacy_uq.cascades.text_file import read_texts
from spacy_uq.files.labelled.dataset import LabelledFile
from spacy_uq.files.rows import DataError
from spacy_uq.training.labelled_files import read_training_files
from spacy_uq.training.parts import divide

from ..files.files import table
from ..support import HELD_OUT, INTENTS, ROWS, TEXTCAT, TRAIN, clone, examples_for, trained
from ..traffic import classifier, examples, tickets
from .shell import run, saved_rows

STOCK = ["Please see below", "Any update on this", "Thanks for nothing"]


def plain(rows):
    return [{"text": row["text"], "label": row["label"]} for row in rows]


def left_out_figures(rows, **options):
    file = saved_rows(rows)
    (figures,) = commands.train(file, "model", encoder="none", force=True, **options).values()
    return figures


def test_replies_do_not_flatter_the_model():
    rows = plain(TRAIN[:200])
    replies = [row | {"text": f"Re: {row['text']}"} for row in rows]
    alone, with_replies = (left_out_figures(x)["accuracy"] for x in (rows, rows + replies))
    assert alone < 0.85 and with_replies == pytest.approx(alone, abs=0.04)
    pipe, text = spacy.load("model").pipeline[0][1], rows[0]["text"]
    asked = [f"Fwd: {text}", f"Any news?\n> {text}", HELD_OUT[0]["text"]]
    assert pipe.trained_on(asked).tolist() == [True, True, False]


def test_a_customers_other_texts_do_not_flatter_the_model():
    """Each customer has one label and a word of their own, and nothing else tells the label."""
    rng, rows = random.Random(0), []
    for customer in range(40):
        word = "".join(rng.choices("bcdfgklmnprstvz", k=12))
        for row in rng.sample(ROWS, 5):
            text = f"{word} {row['text']} {word}"
            rows.append({"text": text, "label": "ab"[customer % 2], "customer_id": customer})
    assert left_out_figures(rows)["accuracy"] < 0.6
    assert left_out_figures(rows, group_column="none")["accuracy"] > 0.75


def parts_of(rows):
    return divide(read_training_files([saved_rows(rows)], [], {}, None), seed=0)


def test_a_split_keeps_near_copies_together_and_calibrates_on_stock_phrases_too():
    rng, rows = random.Random(0), plain(ROWS[:400])
    replies = [row | {"text": f"Re: {row['text']}"} for row in rows[:100]]
    stock = [{"text": rng.choice(STOCK), "label": rng.choice(INTENTS)} for _ in range(90)]
    parts = parts_of(rows + replies + stock)
    training, dev, calibration, test = (
        [row.text.removeprefix("Re: ") for row in part.rows] for part in parts
    )
    assert sum(len(part.rows) for part in parts) == 590
    assert set(training).isdisjoint(dev + test) and set(STOCK) <= set(training)
    assert np.isin(calibration, STOCK).mean() == pytest.approx(90 / 590, abs=0.04)


@pytest.mark.parametrize(("customers", "are_held_out"), [(60, True), (5, False)])
def test_a_split_holds_whole_customers_out_if_there_are_enough(customers, are_held_out):
    rows = [row | {"user": i % customers} for i, row in enumerate(plain(ROWS[:400]))]
    training, _, calibration, _ = ({row.customer for row in x.rows} for x in parts_of(rows))
    assert len(calibration) >= 5 and training.isdisjoint(calibration) == are_held_out


def customers_of(columns, **reading):
    rows = [
        row | {name: values[i] for name, values in columns.items()}
        for i, row in enumerate(plain(TRAIN[:6]))
    ]
    return [row.customer for row in LabelledFile(saved_rows(rows), reading).rows]


@pytest.mark.parametrize("name", ["customer", "Customer ID", "threadId", "from", "account_no"])
def test_the_column_is_found_by_its_name_and_a_blank_is_its_own_group(name, caplog):
    caplog.set_level("INFO", "spacy_uq")
    found = customers_of({name: ["A", "a ", "", None, "b", "N/A"]})
    assert found == ["a", "a", None, None, "b", None] and repr(name) in caplog.text


def test_other_columns_group_nothing_unless_they_are_named():
    recurring, distinct = list("aabbcc"), list("abcdef")
    columns = {"customer_type": recurring, "ticket_id": distinct, "account": ["x"] * 6}
    assert customers_of(columns) == [None] * 6
    assert customers_of(columns, group_column="Customer type") == recurring
    assert customers_of({"meta": [{"user_id": x} for x in recurring]}) == recurring
    assert customers_of({"fields": [{"reporter": {"name": x}} for x in recurring]}) == recurring
    assert (
        customers_of({"客户ID": recurring}) == customers_of({"Opened by": recurring}) == recurring
    )
    assert customers_of({"customer": recurring}, group_column="none") == [None] * 6
    with pytest.raises(DataError, match="rows.jsonl: there is no column 'client'.*customer_type"):
        customers_of(columns, group_column="client")


def test_calibrate_and_scores_take_the_groups():
    rows = [row | {"thread": i // 4} for i, row in enumerate(plain(HELD_OUT))]
    nlp, threads = clone(trained(TEXTCAT)), rows[-1]["thread"] + 1
    (from_file,) = commands.calibrate(nlp, saved_rows(rows), "out").values()
    groups = [row["thread"] for row in rows]
    (in_python,) = spacy_uq.calibrate(nlp, examples_for(nlp, HELD_OUT), groups=groups).values()
    assert from_file["groups"] == in_python["groups"] == threads
    with pytest.raises(ValueError, match=f"groups has 2 items, for {len(rows)} examples"):
        spacy_uq.calibrate(nlp, examples_for(nlp, HELD_OUT), groups=[1, 2])

    # Every mistake is one customer's, so these 200 rows prove little about the next customer.
    cells = [[i % 10, "a", 0.9, "b" if i % 10 == 0 and i < 100 else "a"] for i in range(200)]
    random.Random(0).shuffle(cells)
    Path("t.csv").write_text(table([["customer", "prediction", "score", "label"], *cells]))
    refused = run("scores", "t.csv", "--precision", 0.9, status=1)
    assert "the column 'customer'" in refused.stderr
    run("scores", "t.csv", "--precision", 0.9, "--group-column", "none")


@pytest.mark.parametrize("network", [{}, {"mode": "plain", "steps": 60}])
def test_train_finds_that_the_last_rows_differ(network, caplog):
    caplog.set_level("INFO", "spacy_uq")
    rng = random.Random(0)

    def row(is_later):
        label = rng.choice("abcd")
        words = ["".join(rng.choices("klmnoprst", k=5)) for _ in range(3)]
        true = rng.choice("abcd") if is_later else label
        return {"text": " ".join([label * 4, *words]), "label": true}

    left_out_figures([row(i >= 700) for i in range(1000)], precision=0.7, **network)
    assert "Refused: the data cannot support a promise of 0.7 precision" in caplog.text
    assert "% of the examples differ from the rest" in caplog.text


def test_a_cascade_allows_for_one_customer_on_whom_the_models_differ():
    fast, strong = classifier(), classifier()
    strong.add_pipe("misreads_odd_texts", after="lookup")
    texts = [row["text"] + " odd" * (i < 20) for i, row in enumerate(tickets(0, 400))]
    file = saved_rows([{"text": text, "user": i // 20} for i, text in enumerate(texts)])
    with pytest.raises(spacy_uq.CalibrationError, match="differ most on a few customers"):
        commands.cascade(fast, strong, file, "out", agreement=0.9)
    assert not commands.cascade(fast, strong, file, "out", agreement=0.9, group_column="none")[
        "sent"
    ]
    accounts = [i % 12 for i in range(401)]
    nlp = spacy_uq.cascade(fast, strong, [" ", *texts], agreement=0.9, groups=accounts)
    assert not nlp.get_pipe("uq_cascade").summary["sent"]


def test_distill_compares_the_models_on_customers_that_the_student_has_not_seen():
    file = saved_rows([{"text": x["text"], "user": i % 50} for i, x in enumerate(tickets(0, 500))])
    teacher, request = classifier().get_pipe("uq_confidence"), RoutingRequest.of(0.9, None, 0.1)
    parts = divide_texts(read_texts(file, {}), [], teacher, request, seed=0)
    training, held_out = ({row.customer for row in part} for part in parts)
    assert len(held_out) >= 10 and len(training & held_out) <= 1


def test_monitor_finds_the_column_too():
    nlp = classifier()
    spacy_uq.calibrate(nlp, examples(nlp, tickets(0, 400)), precision=0.9, audit=1)
    rows = tickets(1, 300, unknown=0.1)
    file = saved_rows([x | {"user": "odd" in x["text"] or i % 20} for i, x in enumerate(rows)])
    (grouped,), (alone,) = (
        commands.monitor(nlp, file, **x).values() for x in ({}, {"group_column": "none"})
    )
    assert grouped["low"] < alone["low"] - 0.1 and grouped["precision"] == alone["precision"]


def test_compare_finds_the_column_too():
    old, new = classifier(), classifier()
    old.add_pipe("misreads_odd_texts", after="lookup")
    rows = [
        row | {"text": row["text"] + " odd" * (i < 20), "user": i // 20}
        for i, row in enumerate(tickets(1, 240))
    ]
    (grouped,), (alone,) = (
        commands.compare(old, new, saved_rows(rows), **x).values()
        for x in ({}, {"group_column": "none"})
    )
    assert grouped["low"] < 0 < alone["low"]
