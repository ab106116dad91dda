"""`calibrate_scores`."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_softmax, softmax

import spacy_uq
from spacy_uq import CalibrationError, calibrate_scores, commands, load_calibration
from spacy_uq.stats.metrics import calibration_error

from ..support import CUSTOM_CATS, HELD_OUT, INTENTS, TEXTS, calibrated, leaves, promises

LABELS = ["a", "b", "c", "d"]
LEVELS = np.array([70, 80, 90, 95])


def logits_and_gold(rows, seed=0):
    """The model is twice as sure as it should be."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, 3, (rows, 4))
    true = rng.multinomial(1, softmax(logits, axis=1)).argmax(axis=1)
    return 2 * logits, np.array(LABELS)[true]


def self_reported(rng, rows, rates):
    level = rng.integers(len(rates), size=rows)
    return LEVELS[level], np.where(rng.random(rows) < np.array(rates)[level], "a", "b")


def assert_close(records, expected):
    assert dict(leaves(records)) == pytest.approx(dict(leaves(expected)), abs=1e-6)


LOGITS, GOLD = logits_and_gold(2000)
PROBS = softmax(LOGITS, axis=1)


@pytest.fixture(scope="module")
def fitted():
    return calibrate_scores(PROBS, GOLD, LABELS, precision=0.9, coverage=0.9)


def test_a_table_gets_what_the_component_gets():
    nlp, texts = calibrated(CUSTOM_CATS), [row["text"] for row in HELD_OUT]
    cats, gold = [doc.cats for doc in nlp.pipe(texts)], [row["label"] for row in HELD_OUT]
    table = calibrate_scores(cats, gold, INTENTS, texts=texts, **promises(CUSTOM_CATS))
    expected = [doc._.uq["custom_textcat"] | {"novelty": None} for doc in nlp.pipe(TEXTS)]
    assert_close(table.apply(cats[: len(TEXTS)]), expected)


def test_confidence_is_the_true_chance(fitted):
    logits, _ = logits_and_gold(300, seed=1)
    found = [record["confidence"] for record in fitted.apply(softmax(logits, axis=1))]
    np.testing.assert_allclose(found, softmax(logits / 2, axis=1).max(axis=1), atol=0.03)


@pytest.mark.parametrize("scores", [LOGITS, log_softmax(LOGITS, axis=1), 100 * PROBS])
def test_the_scale_changes_nothing(fitted, scores):
    other = calibrate_scores(scores, GOLD, LABELS, precision=0.9, coverage=0.9)
    assert_close(other.apply(scores[:50]), fitted.apply(PROBS[:50]))
    for calibration, wrong in ((other, PROBS), (fitted, scores)):
        with pytest.raises(ValueError, match="Row 0: .* on another scale"):
            calibration.apply(wrong[:50])


def test_a_frame_of_true_labels_with_a_misnamed_column_is_not_matched_by_position():
    marks = pd.DataFrame({label: label == GOLD for label in LABELS[::-1]})
    by_name = calibrate_scores(PROBS, marks, LABELS)
    assert by_name.summary == calibrate_scores(PROBS, GOLD, LABELS).summary
    with pytest.raises(ValueError, match="Name them alike"):
        calibrate_scores(PROBS, marks.rename(columns={"a": "A"}), LABELS)


def test_columns_are_matched_by_name(fitted):
    expected, frame = fitted.apply(PROBS[:9]), pd.DataFrame(PROBS[:9, ::-1], columns=LABELS[::-1])
    assert fitted.apply(frame.assign(id=1)) == fitted.apply(frame.to_dict("records")) == expected
    assert fitted.apply(PROBS[:9, ::-1], LABELS[::-1]) == expected
    assert fitted.apply([]) == []


def test_label_sets_are_mapies(fitted):
    from benchmarks.results.peers import mapie_label_sets

    def tempered(probs):
        return softmax(np.log(probs) / fitted.calibration.calibrator.temperature, axis=1)

    new = softmax(logits_and_gold(500, seed=1)[0], axis=1)
    theirs = mapie_label_sets(tempered(PROBS), np.searchsorted(LABELS, GOLD), tempered(new), 0.9)
    ours = [[label in record["label_set"] for label in LABELS] for record in fitted.apply(new)]
    assert (ours == theirs).mean() > 0.998


def test_it_is_saved_whole(fitted, tmp_path):
    fitted.to_disk(path := tmp_path / "calibration")
    loaded = load_calibration(path)
    assert (loaded.apply(PROBS[:20]), loaded.summary) == (fitted.apply(PROBS[:20]), fitted.summary)
    json.dumps([loaded.apply(PROBS[:20]), loaded.summary], allow_nan=False)
    path.write_bytes(path.read_bytes()[:-99])
    with pytest.raises(ValueError, match=f"{path}.*cut off"):
        load_calibration(path)


def test_drift(fitted):
    logits, _ = logits_and_gold(300, seed=1)
    tests = [fitted.check_drift(softmax(logits * factor, axis=1)) for factor in (1, 0.5)]
    assert [test["drifted"] for test in tests] == [False, True]


def test_copies_count_once():
    rows = np.flatnonzero(np.array(LABELS)[PROBS.argmax(axis=1)] == GOLD)[:12].repeat(20)
    assert calibrate_scores(PROBS[rows], GOLD[rows], LABELS, precision=0.95).summary["promises"]
    with pytest.raises(CalibrationError, match="there are 12. Copies of a text count once"):
        calibrate_scores(PROBS[rows], GOLD[rows], LABELS, precision=0.95, texts=rows)


def test_several_labels_a_row():
    truth = np.random.default_rng(0).random(LOGITS.shape) < expit(LOGITS)
    gold = [[label for label, true in zip(LABELS, row, strict=True) if true] for row in truth]
    (record,) = calibrate_scores(LOGITS, gold, LABELS, precision=0.9).apply([[9, -9, 9, -9]])
    assert (record["labels"], record["abstain"]) == (["a", "c"], False)
    assert calibrate_scores(LOGITS, truth * 1, LABELS, precision=0.9).apply([[9, -9, 9, -9]]) == [
        record
    ]


def test_probabilities_are_refused_where_log_probabilities_were_calibrated():
    best, answers = PROBS.max(axis=1), np.array(LABELS)[PROBS.argmax(axis=1)]
    with pytest.raises(ValueError, match="not on this scale"):
        calibrate_scores(np.log(best), GOLD, answers).apply([0.3], ["a"])


def test_a_level_that_breaks_the_order_is_left_out():
    scores, gold = self_reported(np.random.default_rng(0), 3000, (0.6, 0.97, 0.7, 0.98))
    fitted = calibrate_scores(scores, gold, ["a"] * 3000, precision=0.95)
    records = fitted.apply([*LEVELS, 5, 95], ["a"] * 5 + ["Sorry, I cannot"])
    assert [record["abstain"] for record in records] == [True, False, True, False, True, None]
    assert (
        records[0].keys() == spacy_uq.calibrate_scores(PROBS, GOLD, LABELS).apply(PROBS)[0].keys()
    )
    with pytest.raises(ValueError, match="Row 1: .* from 70 to 95, not on this scale: 0.9"):
        fitted.apply([90, 0.9], ["a", "a"])


def test_the_calibration_error_is_that_of_new_rows():
    scores, gold = self_reported(np.random.default_rng(0), 200, (0.5, 0.7, 0.8, 0.9))
    fitted = calibrate_scores(scores, gold, ["a"] * 200)
    own = [record["confidence"] for record in fitted.apply(scores, ["a"] * 200)]
    assert fitted.summary["ece"] > calibration_error(own, gold == "a")


def test_a_precision_for_one_label_says_nothing_of_the_others():
    scores, gold = self_reported(np.random.default_rng(0), 1000, (0.5, 0.5, 0.5, 0.99))
    fitted = calibrate_scores(scores, gold, ["a"] * 1000, precision={"a": 0.9})
    records = fitted.apply([95, 70, 95, 95], ["a", "a", "b", "never seen"])
    assert [record["abstain"] for record in records] == [False, True, None, None]


@pytest.mark.parametrize(
    ("rates", "least_made"),
    [((0.89, 0.89, 0.89, 0.89), 0), ((0.8, 0.86, 0.89, 0.895), 0), ((0.7, 0.85, 0.8, 0.98), 75)],
)
def test_a_promise_on_coarse_scores_holds(rates, least_made):
    """The first two are a hair short at every level, so any promise there is false."""
    rng, delivered = np.random.default_rng(0), []
    for _ in range(100):
        scores, gold = self_reported(rng, 400, rates)
        try:
            fitted = calibrate_scores(scores, gold, ["a"] * 400, precision=0.9)
        except CalibrationError:
            continue
        answered = [not record["abstain"] for record in fitted.apply(LEVELS, ["a"] * 4)]
        delivered.append(np.array(rates)[answered].mean())
    assert len(delivered) >= least_made and sum(rate < 0.9 for rate in delivered) <= 16


def test_an_answer_that_is_spelt_otherwise_is_pointed_out():
    with pytest.warns(UserWarning, match="'A.' and 'a' count as different"):
        calibrate_scores(PROBS[:, 0], GOLD, ["A.", *GOLD[1:]])


def changed(array, row, value):
    rows = array.tolist()
    rows[row] = value
    return rows


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((changed(PROBS, 3, [np.nan, 0, 0, 1]), GOLD, LABELS), "Row 3: a score is NaN"),
        ((changed(LOGITS, 3, [np.inf, 0, 0, 1]), GOLD, LABELS), "Row 3: a score is infinite"),
        ((changed(PROBS, 5, [0.5, 0.5]), GOLD, LABELS), "Row 5 has 2 scores, and row 0 has 4"),
        ((changed(PROBS, 5, ["high", 0, 0, 0]), GOLD, LABELS), "Row 5: a score is not a number"),
        ((PROBS, changed(GOLD, 7, "A"), LABELS), "Row 7: the true label 'A' matches no column"),
        ((PROBS, changed(GOLD, 7, None), LABELS), "gold has no label at position 7"),
        ((PROBS, GOLD[1:], LABELS), "gold has 1999 rows, and scores has 2000"),
        ((PROBS, GOLD, LABELS[1:]), "a name for each column: it has 3"),
        ((PROBS, GOLD, ["a", "a", "b", "c"]), r"\['a'\] each have more than one column"),
        ((PROBS[:, 0], GOLD, LABELS), "each row's predicted label: it has 4"),
        ((PROBS[:, 0], GOLD, GOLD), "coverage needs a score for each label"),
        ((PROBS[:5], GOLD[:5], LABELS), "at least 10 labelled rows"),
    ],
    ids=range(12),
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        calibrate_scores(*arguments, coverage=0.9)


def test_free_text_answers_are_not_saved(tmp_path, caplog):
    scores, marks = self_reported(np.random.default_rng(0), 600, (0.5, 0.7, 0.96, 0.99))
    answers = [f"Dana {i}" for i in range(600)]
    gold = [x if mark == "a" else f"{x} Smith" for x, mark in zip(answers, marks, strict=True)]
    table, path = tmp_path / "table.csv", tmp_path / "fitted"
    pd.DataFrame({"prediction": answers, "score": scores, "gold": gold}).to_csv(table, index=False)
    commands.scores(table, precision=0.9, save=path)
    assert b"Dana" not in path.read_bytes()

    fitted = load_calibration(path)
    found = [(x["label"], x["abstain"]) for x in fitted.apply([95, 70], ["Lee", "Dana 1"])]
    assert found == [("Lee", False), ("Dana 1", True)]
    assert not fitted.check_drift(scores, ["Lee"] * 600)["drifted"]
    assert fitted.check_drift([70] * 600, answers)["drifted"]
    commands.scores(table, calibration=path)
    assert "calibrated on these very texts" in caplog.text


def test_a_promise_for_one_answer_among_free_text_still_applies():
    answers = ["none"] * 100 + [f"Dana {i}" for i in range(100)]
    fitted = calibrate_scores([80, 90] * 100, answers, answers, precision={"none": 0.9})
    assert [x["abstain"] for x in fitted.apply([90, 90], ["Lee", "none"])] == [None, False]
