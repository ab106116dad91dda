"""The judge against brute force, and evidence as a value that can be sliced and joined."""

import numpy as np
import pytest

from spacy_uq.core.calibration.calibrators import Temperature
from spacy_uq.core.calibration.fitting import cross_fitted, fit_calibration
from spacy_uq.core.calibration.request import Request
from spacy_uq.core.evidence import Docs, joined_evidence
from spacy_uq.core.judge import GoldLabels, GoldSpans, judge
from spacy_uq.core.predictions import SpanPredictions, TagPredictions, TextPredictions
from spacy_uq.core.saving import from_plain, to_plain
from spacy_uq.core.spans import Spans

from .worlds import Entities, LabelSets, Texts

LABELS = ("A", "B")


def predicted(kind, rows):
    spans = Spans.of(rows)
    label = np.array([LABELS.index(name) for name in spans.name], int)
    places = {"doc": spans.doc, "start": spans.start, "end": spans.end}
    return kind(labels=LABELS, label=label, confidence=np.ones(len(rows)), **places)


def cut_up(rng, docs=6):
    """Spans that do not overlap, with random bounds and labels."""
    return [
        (doc, int(start), int(end), str(rng.choice(LABELS)))
        for doc in range(docs)
        for start, end in np.sort(rng.choice(9, 6, replace=False)).reshape(-1, 2)
    ]


def overlapping(row, others):
    return [x for x in others if x[0] == row[0] and x[1] < row[2] and row[1] < x[2]]


@pytest.mark.parametrize("seed", range(20))
def test_spans_and_tags_against_brute_force(seed):
    rng = np.random.default_rng(seed)
    ours, theirs = cut_up(rng), cut_up(rng)
    true, gaps = [x for x in theirs if x[0] or x[1]], [x for x in theirs if not (x[0] or x[1])]
    gold = GoldSpans(**vars(Spans.of(true)), gaps=Spans.of(gaps))

    spans = judge(predicted(SpanPredictions, ours), gold, Docs.distinct(6))
    assert spans.right.tolist() == [row in true for row in ours]
    assert spans.judged.tolist() == [not overlapping(row, gaps) for row in ours]
    assert spans.truths.found.tolist() == [row in ours for row in true]

    tags = judge(predicted(TagPredictions, ours), gold, Docs.distinct(6))
    under = [set() if overlapping(r, gaps) else {x[3] for x in overlapping(r, true)} for r in ours]
    assert tags.judged.tolist() == [len(some) == 1 for some in under]
    assert tags.right.tolist() == [some == {r[3]} for r, some in zip(ours, under, strict=True)]


@pytest.mark.parametrize(
    ("cats", "judged", "right"),
    [
        ({"A": 0.1, "B": 0.9}, True, False),
        ({"A": 0.6, "B": 0.4}, True, True),
        ({"A": 0.4, "B": 0.3, "C": 0.3}, True, True),
        ({"C": 1}, True, False),
        ({"A": 0.1}, False, False),
        ({"A": 0, "B": 0}, False, False),
    ],
)
def test_soft_and_unknown_labels(cats, judged, right):
    values = np.array(list(cats.values()), float)
    gold = GoldLabels(doc=np.zeros(len(cats), int), name=np.array(list(cats), object), value=values)
    evidence = judge(TextPredictions.of(LABELS, np.array([[0.8, 0.2]])), gold, Docs.distinct(1))
    assert (evidence.judged[0], evidence.right[0]) == (judged, right)


def test_cross_fitting_holds_out_every_copy_of_a_text():
    evidence = Texts(copies=3).sample(np.random.default_rng(0), 40)
    folds = []

    class Watched(Temperature):
        @classmethod
        def fit(cls, seen, covered):
            folds.append(set(seen.group))
            return cls(1.0, covered, np.arange(len(covered)))

    answers = cross_fitted(Watched, evidence)
    assert all(sum(group not in seen for seen in folds) == 1 for group in range(40))
    np.testing.assert_allclose(answers.confidence, evidence.predictions.confidence, atol=1e-6)


@pytest.mark.parametrize("world", [Texts(), LabelSets(), Entities()], ids=str)
def test_evidence_in_parts_or_saved_gives_the_same_calibration(world):
    evidence = world.sample(np.random.default_rng(0), 200)
    first = np.arange(200) < 70
    again = joined_evidence([evidence.of_docs(first), evidence.of_docs(~first)])
    whole, joined = (fit_calibration(e, Request({"precision": 0.8})) for e in (evidence, again))
    assert whole.summary == joined.summary and whole.promises
    loaded = from_plain(to_plain(whole))
    for name in ("confidence", "abstain"):
        ours, theirs = (getattr(c.apply(evidence.predictions), name) for c in (whole, loaded))
        np.testing.assert_array_equal(ours, theirs)
