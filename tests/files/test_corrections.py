"""What reviewers write beside a model's answer."""

import pytest

from spacy_uq.files.read.corrections import Correction, true_answers
from spacy_uq.files.rows import DataError

LABELS = ["billing", "refund", "late_parcel", "Food, drink", "7"]


def read(pairs, labels=LABELS):
    return true_answers([Correction(f"row {i}", *x) for i, x in enumerate(pairs, 1)], labels)


@pytest.mark.parametrize(
    ("cell", "truth"),
    [
        *[(word, "billing") for word in ("yes", "Ok.", " O.K. ", "Y", "correct!", "✔️", "All good")],
        *[(word, "billing") for word in ("Richtig", "d’accord", "да", "正确", "👍🏽")],
        ("Refund", "refund"),
        ("REFUND.", "refund"),
        ("Late parcel", "late_parcel"),
        ("food, drink", "Food, drink"),
        ("7.0", "7"),
        ("Refund | Billing", "refund|billing"),
        ('["Refund", "billing"]', ["refund", "billing"]),
        ("[]", []),
        ("warranty", "warranty"),
        ("label: refunds", "refunds"),
        ("", None),
    ],
)
def test_a_cell_is_understood(cell, truth):
    assert read([(cell, "billing")]) == [truth]


@pytest.mark.parametrize(
    "cell",
    [
        *["no", "Wrong.", "not ok", "x", "?", True, "FALSE", "corect", "ok thanks", "yes, refund"],
        *["same", "Done.", "n/a", "+", "falsch", "🙂"],
        *["refunds", "biling", "refund|biling", '["refnud"]', "ok|refund", "no, refund"],
    ],
)
def test_an_unclear_cell_is_an_error_that_names_its_row(cell):
    with pytest.raises(DataError, match="^row 2: "):
        read([("ok", "billing"), (cell, "billing")])


def test_entities_are_confirmed_and_their_labels_may_be_in_another_case():
    found = [{"start_char": 0, "end_char": 3, "label": "PER"}]
    pairs = [("Yes", found), ("ok", []), ('[[0, 3, "per"]]', [])]
    assert read(pairs, []) == [found, [], [[0, 3, "PER"]]]


def test_labels_that_are_words_of_approval_stay_labels():
    pairs = [("yes", "no"), ("no", "yes"), ("no", "no"), ("Yes", "yes"), ("ok", "no")]
    assert read(pairs, ["yes", "no"]) == ["yes", "no", "no", "yes", "no"]
    assert read([("label: ok", "spam"), ("yes", "spam")], ["ok", "spam"]) == ["ok", "spam"]


@pytest.mark.parametrize(
    "pairs",
    [
        [("ok", "refund"), ("Yes.", "refund")],
        [("yes", "yes"), ("yes", "refund"), ("yes", "billing")],
        [("ok", "refund"), ("yes", "refund"), ("ok", "billing")] * 10,
    ],
    ids=["in another case", "nothing else confirms", "one reviewer of three"],
)
def test_a_label_that_may_be_approval_is_an_error(pairs):
    with pytest.raises(DataError, match="^row 2: .* could confirm"):
        read(pairs, [*LABELS, "yes", "no"])
