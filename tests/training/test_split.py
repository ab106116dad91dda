"""Dividing a dataset."""

from collections import Counter
from itertools import pairwise
from string import ascii_lowercase as LETTERS

import pytest

from spacy_uq.core.calibration.request import Request
from spacy_uq.files.labelled.dataset import Dataset
from spacy_uq.files.rows import Row
from spacy_uq.training.holdouts.four_parts import FourParts
from spacy_uq.training.holdouts.protocol import Trained
from spacy_uq.training.labelled_files import TrainingData
from spacy_uq.training.parts import divide
from spacy_uq.training.split import by_sentence, split

from ..files.files import dataset, entities
from ..traffic import LABELS, classifier, tickets


@pytest.mark.parametrize("seed", range(3))
def test_a_split_is_stratified_and_keeps_copies_together(seed):
    sizes = {"common": 200, "less": 40, "rare": 1}
    rows = [Row("", f"{label} {i}", [label]) for label, n in sizes.items() for i in range(n)]
    rows += [Row("", f" COMMON  {i}", ["common"]) for i in range(50)]
    parts = split(Dataset("", "textcat", rows, []), [0.5, 0.25, 0.25], seed, first_sees_all=True)
    assert sorted(id(row) for part in parts for row in part.rows) == sorted(map(id, rows))
    texts = [{" ".join(row.text.lower().split()) for row in part.rows} for part in parts]
    assert sum(map(len, texts)) == len(set().union(*texts))
    counts = [Counter(text.split()[0] for text in some) for some in texts]
    assert [count["less"] for count in counts] == pytest.approx([20, 10, 10], abs=1)
    assert [count["rare"] for count in counts] == [1, 0, 0]


def test_long_articles_can_be_cut_into_sentences(tmp_path):
    data = dataset(tmp_path, "Al B-PER\nleft O\n\nin O\nBern B-LOC\n\n-DOCSTART- O\n\nNo O\n")
    assert entities(by_sentence(data)) == [[("Al", "PER")], [("Bern", "LOC")], []]


def test_random_rows_are_held_out_if_train_only_rows_have_their_labels():
    old, new = (
        Dataset(
            "", "textcat", [Row("", f"{age} {a}{b}", [a + b]) for a, b in pairwise(LETTERS)], []
        )
        for age in ("old", "new")
    )
    assert all(part.rows for part in divide(TrainingData(new, old), seed=0))


def test_a_refusal_counts_the_labels_that_would_go_to_training_too():
    def refusal(count):
        rows = [row for row in tickets(0, 2 * count) if row["text"].startswith(row["label"])][
            :count
        ]
        data = Dataset(
            "", "textcat", [Row("", x["text"], [x["label"]]) for x in rows], list(LABELS)
        )
        nlp, holdout = classifier(), FourParts(TrainingData(data, data.subset([])), 0, None)
        trained = Trained(nlp, nlp.get_pipe("uq_confidence"))
        summary = holdout.calibrate(trained, Request.of(precision=0.98)).summary
        return summary.get("refused", {}).get("precision")

    more = refusal(500)["more_labels"]
    assert refusal(500 + more // 2) and not refusal(500 + round(more * 1.1))
