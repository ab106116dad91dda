"""Finding the columns of a table of answers, as other programs name them."""

import json
import math
import os
import random
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pyarrow import parquet

from spacy_uq import commands, load_calibration
from spacy_uq.files.rows import DataError
from spacy_uq.tables.file import read_labelled
from spacy_uq.tables.layout import NamedColumns

from ..files.files import saved
from ..files.test_fuzz import damaged

INPUTS = Path(__file__).with_name("inputs")
SAMPLES = {
    "scores-model-in-name.csv": (0.8333, ["prediction_svm", "probability_svm"]),
    "scores-one-class-chance.csv": (0.925, ["y_prob_spam"]),
    "scores-nested-answer.json": (
        0.8917,
        ["intent_prediction.name", "intent_prediction.confidence"],
    ),
    "scores-llm-levels.csv": (0.8333, ["queue", "confidence_numeric"]),
    "scores-footer-row.csv": (0.95, ["raw_yes_logprob", "raw_no_logprob"]),
}


def frame_of(name):
    return pd.read_json(INPUTS / name) if name.endswith("json") else pd.read_csv(INPUTS / name)


def as_csv(frame, folder):
    return saved(folder, frame.to_csv(index=False))


def read(path, scores=(), prediction=None):
    return read_labelled(path, {}, NamedColumns(scores, prediction), {})


def accuracy(file):
    scores, labels = file.table.scores, np.array(file.table.labels)
    answers = labels if file.table.has_one_score else labels[scores.argmax(axis=1)]
    return np.mean(answers == np.array(file.gold)[:, 0])


@pytest.mark.parametrize("form", [None, "to_csv", "to_parquet", "to_excel"])
@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_needs_no_options(name, form, tmp_path):
    path = tmp_path / "saved.xlsx" if form else INPUTS / name
    if form:
        getattr(frame_of(name), form)(path)
    file, (expected, columns) = read(path), SAMPLES[name]
    assert (len(file.rows), list(file.layout.columns)) == (120, columns)
    assert accuracy(file) == pytest.approx(expected, abs=1e-4)


def test_scores_that_contradict_the_answers_are_refused(tmp_path, caplog):
    path = INPUTS / "scores-columns-misnamed.csv"
    message = r"row 2: 'prediction' is 'billing', but .*'p_delivery', 'p_billing', 'p_fault'"
    with pytest.raises(DataError, match=message):
        commands.scores(path, precision=0.2)
    assert accuracy(read(path, prediction="none")) < 0.4

    swap = {"p_delivery": "p_billing", "p_billing": "p_delivery"}
    mended = frame_of(path.name).rename(columns=swap)
    assert accuracy(read(as_csv(mended, tmp_path))) == pytest.approx(0.9583, abs=1e-4)
    with pytest.raises(DataError, match="row 2: 'prediction' is 'billing', but"):
        commands.scores(as_csv(mended, tmp_path), apply=path, output=tmp_path / "out.csv")
    mended.loc[0, "prediction"] = "fault"
    read(as_csv(mended, tmp_path))
    assert "contradict it in 1 of 120 rows" in caplog.text


@pytest.mark.parametrize("name", ["answer", "Output", "y_hat"])
def test_the_answers_are_checked_under_other_names(name, tmp_path):
    frame = frame_of("scores-columns-misnamed.csv").rename(columns={"prediction": name})
    with pytest.raises(DataError, match=f"row 2: '{name}' is 'billing', but"):
        read(as_csv(frame, tmp_path))


def test_true_labels_are_found_under_other_names(tmp_path):
    def read_as(*names):
        frame = frame_of("scores-model-in-name.csv").iloc[:, 2:].set_axis(names, axis=1)
        return read(as_csv(frame, tmp_path))

    for true, answer in [("groundTruth", "predictedLabel"), ("label_true", "label_pred")]:
        assert read_as(true, answer, "score").layout.columns == [answer, "score"]
    with pytest.raises(DataError, match="true label could be in any of"):
        read_as("expected_intent", "actual_intent", "score")  # "Actual" may be the model's.


@pytest.mark.parametrize("threshold", [0.5, 0.3, None])
def test_one_labels_chance_becomes_a_confidence_in_each_answer(threshold, tmp_path):
    frame = frame_of("scores-one-class-chance.csv")
    chance, names = frame["y_prob_spam"], np.array(["ham", "spam"])
    answers = names[(chance > (threshold or 0.5)) * 1]
    frame = frame.assign(y_true=names[frame["y_true"]], y_pred=answers)
    path = as_csv(frame if threshold else frame.drop(columns="y_pred"), tmp_path)
    scores = read(path).table.scores
    expected = np.where(answers == "spam", chance, 1 - chance)
    np.testing.assert_allclose(scores if scores.ndim == 1 else scores.max(axis=1), expected)

    commands.scores(path, save=(fitted := tmp_path / "fitted"))
    commands.scores(calibration=fitted, apply=path, output=tmp_path / "out.json")
    rows = json.loads((tmp_path / "out.json").read_text())
    direct = load_calibration(fitted).apply(scores, answers if scores.ndim == 1 else None)
    assert [row["label"] for row in rows] == list(answers)
    assert [row["confidence"] for row in rows] == [record["confidence"] for record in direct]


def test_a_confidence_in_one_of_two_answers_stays_as_it_is(tmp_path):
    frame = frame_of("scores-one-class-chance.csv")
    confidence = np.maximum(chance := frame.pop("y_prob_spam"), 1 - chance)
    path = as_csv(frame.assign(prob=confidence), tmp_path)
    np.testing.assert_allclose(read(path).table.scores, confidence)


def test_confidences_in_words_keep_their_order(tmp_path):
    frame = frame_of("scores-llm-levels.csv")
    numbers = frame.pop("confidence_numeric").to_numpy()
    frame["confidence_label"] = frame["confidence_label"].str.title()
    scores = read(as_csv(frame, tmp_path)).table.scores
    assert (np.argsort(scores, kind="stable") == np.argsort(numbers, kind="stable")).all()


def test_one_message_lists_every_option_that_is_needed(tmp_path):
    frame = frame_of("scores-model-in-name.csv").iloc[:, 1:]
    with pytest.raises(DataError, match="--label-column.*--score-column.*--prediction-column"):
        read(as_csv(frame.set_axis(["text", "a", "b", "c"], axis=1), tmp_path))
    path = as_csv(frame.assign(prediction_nb="fault", probability_nb=0.5), tmp_path)
    with pytest.raises(DataError, match="probability_nb.*--score-column.*prediction_nb.*--predic"):
        read(path)
    assert read(path, prediction="prediction_nb").layout.columns[1] == "probability_nb"


def test_only_a_summary_is_skipped_at_the_foot(tmp_path, caplog):
    content = (INPUTS / "scores-model-in-name.csv").read_text()
    assert len(read(saved(tmp_path, f"{content}\n,Mean,,,0.8\nTotal,120,120,,96\n")).rows) == 120
    assert "Skipped 2 rows of summary at the foot" in caplog.text
    total = "Total,-,120,-,96\n"
    assert len(read(saved(tmp_path, content + total)).rows) == 120
    assert len(read(saved(tmp_path, content + total * 2)).rows) == 122  # It could be a label.
    with pytest.raises(DataError, match="row 122: 'probability_svm' is empty"):
        read(saved(tmp_path, f"{content}120,cut short,fault,fault\n"))


def test_parquet_keeps_minus_infinity(tmp_path):
    frame = frame_of("scores-footer-row.csv")[:-1].copy()
    frame.loc[0, "raw_no_logprob"] = -math.inf
    frame.to_parquet(path := tmp_path / "in.parquet")
    commands.scores(path, apply=path, output=tmp_path / "out.parquet")
    first = parquet.read_table(tmp_path / "out.parquet").to_pylist()[0]
    assert (first["label"], first["raw_no_logprob"]) == ("Yes", -math.inf)


@pytest.mark.parametrize("name", [*SAMPLES, "scores-columns-misnamed.csv"])
def test_a_damaged_table_gives_rows_or_a_data_error(name, tmp_path):
    rng, frame = random.Random(name), frame_of(name)[-14:]
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 6))):
        content = rng.choice([frame.to_csv(index=False), frame.to_json(orient="records")])
        with suppress(DataError):
            file = read(saved(tmp_path, damaged(content, rng)))
            assert len(file.rows) == len(file.table.scores)


def with_a_rare_label():
    """Probabilities of four labels, and the true labels, none of which is `legal`."""
    rng, names = np.random.default_rng(0), ["refund", "billing", "delivery", "legal"]
    probs = rng.dirichlet([1, 1, 1, 0.02], 200)
    probs[0] = [0, 0.001, 0.001, 0.998]
    return pd.DataFrame(probs, columns=names), rng.choice(names[:3], 200)


@pytest.mark.parametrize("has_rare", [False, True])
@pytest.mark.parametrize(
    ("scale", "summary"),
    [
        (lambda probs: probs, lambda scores: scores.max(axis=1).round(2)),
        (lambda probs: 100 * probs, lambda scores: scores.std(axis=1)),
        (lambda probs: np.log(probs + 1e-9) + 3, lambda scores: scores.max(axis=1).round(2)),
    ],
)
def test_a_summary_of_the_scores_is_not_a_label(scale, summary, has_rare, tmp_path):
    probs, gold = with_a_rare_label()
    probs = probs if has_rare else probs.drop(columns="legal")
    scores = scale(probs.div(probs.sum(axis=1), axis=0))
    frame = scores.assign(pred=summary(scores), max=scores.max(axis=1)).add_suffix("_prob")
    assert read(as_csv(frame.assign(gold=gold), tmp_path)).layout.labels == list(probs)


@pytest.mark.parametrize("same_total", [True, False])
def test_a_rare_labels_votes_are_kept_and_other_counts_are_not(same_total, tmp_path):
    probs, gold = with_a_rare_label()
    rng = np.random.default_rng(0)
    cast = 5 if same_total else rng.integers(3, 8, 200)
    votes = pd.DataFrame(rng.multinomial(cast, probs), columns=list(probs))
    frame = votes.assign(
        gold=gold, id=np.arange(200) + 10**6, votes=cast, urgent=[1, *[0] * 9] * 20
    )
    if not same_total:  # Only the model's answers can then show that `legal` is a label.
        frame["prediction"] = votes.idxmax(axis=1)
    assert read(as_csv(frame, tmp_path)).layout.labels == list(probs)


def test_a_last_row_that_starts_with_a_label_is_answered(tmp_path):
    rows = "good,99,good\naverage,80,average\npoor,60,good\n" * 20
    commands.scores(saved(tmp_path, f"prediction,confidence,gold\n{rows}"), save=tmp_path / "fit")
    new = saved(tmp_path, "prediction,confidence\n" + "good,80\n" * 8 + "average,99\nMean,82\n")
    commands.scores(calibration=tmp_path / "fit", apply=new, output=tmp_path / "out.csv")
    assert list(pd.read_csv(tmp_path / "out.csv")["label"]) == ["good"] * 8 + ["average"]
