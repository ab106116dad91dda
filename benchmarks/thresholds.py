"""The search for a precision threshold: how often its promise is false, and how much it answers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from scripts.corpora import top_label
from scripts.formats import plain_or_gzipped
from spacy_uq.core.calibration.request import Request
from spacy_uq.core.evidence import Docs, Evidence, SpanEvidence
from spacy_uq.stats.calibrators import fit_temperature, tempered
from spacy_uq.stats.guarantees import precision_threshold, precisions, thresholds_between
from spacy_uq.stats.rates import Sampling
from spacy_uq.stats.score_curve import fit_curve
from spacy_uq.tables.calibration import fit_table
from spacy_uq.tables.file import read_labelled
from spacy_uq.tables.layout import NamedColumns
from spacy_uq.tables.table import ScoreTable

from .headline import STOCK_NER
from .promises import examples_of, load_scored
from .runs import Workspace, kept
from .splits import draws, evidence_of, judged_runs, outcomes
from .tables import figure, table

CORPORA = ("ag_news", "hwu64", "conll2003")
RISK, SAMPLES = 0.1, 1000
_BRIEF_NER = replace(
    STOCK_NER,
    name="stock-ner-brief-conll2003",
    overrides={**STOCK_NER.overrides, "training.max_steps": 1200, "training.eval_frequency": 400},
)
_FRESH = (np.arange(2000) + 0.5) / 2000


class World(NamedTuple):
    """Each answer has a rank from 0 (least sure) to 1, which settles its chance of being right."""

    title: str
    level: float
    rows: int
    chance: Callable[[NDArray], NDArray]


def _bands(*chances: float) -> Callable[[NDArray], NDArray]:
    """Equal bands of ranks, from the least sure."""
    return lambda rank: np.array(chances)[(rank * len(chances)).astype(int)]


WORLDS = (
    World("79.9% everywhere", 0.8, 300, _bands(0.799)),
    World("79.9% everywhere", 0.8, 2000, _bands(0.799)),
    World("94.9% everywhere", 0.95, 500, _bands(0.949)),
    World("The surer half 89.9%, the rest 50%", 0.9, 500, _bands(0.5, 0.899)),
    World("Bands of 79.9% and 50% in turn", 0.8, 1000, _bands(*[0.5, 0.799] * 3)),
    World("The surest fifth 70%, then 94.9%", 0.9, 1000, _bands(*[0.949] * 4, 0.7)),
    World("A fifth 99%, a fifth 80.8%, then 89.9%", 0.9, 1000, _bands(*[0.899] * 3, 0.808, 0.99)),
    World("The least sure fifth 99%, the rest 85%", 0.9, 2000, _bands(0.99, *[0.85] * 4)),
    World("Rising from 60% to 100%", 0.9, 1000, lambda rank: 0.6 + 0.4 * rank),
)

Calibrated = Callable[[NDArray], NDArray]  # from ranks to confidences


def _temperature(rank: NDArray, right: NDArray) -> Calibrated:
    """For a classifier of two labels, whose probabilities follow the rank."""

    def probs(rank: NDArray) -> NDArray:
        return np.column_stack([1 + rank, 1 - rank]) / 2

    temperature = fit_temperature(probs(rank), np.column_stack([right, ~right]))
    return lambda rank: tempered(probs(rank), temperature)[:, 0]


def false_promises(
    world: World, fit: Callable[[NDArray, NDArray], Calibrated], samples: int = SAMPLES
) -> float:
    """The share of samples whose promise the world's true precision does not keep."""
    rng, false, row = np.random.default_rng(0), 0, np.arange(world.rows)
    sampling = Sampling(row, row, np.ones(world.rows), pooled=False)
    for _ in range(samples):
        rank = rng.random(world.rows)
        right = rng.random(world.rows) < world.chance(rank)
        calibrated = fit(rank, right)
        thresholds = thresholds_between(calibrated(rank))
        rates = precisions(calibrated(rank), right, sampling, thresholds)
        lowest = precision_threshold(rates, world.level, RISK, thresholds=thresholds)
        if lowest is not None:
            false += world.chance(_FRESH[calibrated(_FRESH) >= lowest]).mean() < world.level
    return float(false / samples)


def risk_table(workspace: Workspace) -> str:
    def measure() -> list[list[float]]:
        return [[false_promises(x, fit) for fit in (fit_curve, _temperature)] for x in WORLDS]

    shares = kept(workspace.models / "thresholds" / "risk.json", measure)
    rows = [
        [world.title, str(world.level), f"{world.rows:,}", *(figure(x, 1, 100) for x in each)]
        for world, each in zip(WORLDS, shares, strict=True)
    ]
    header = ["True precision", "Asked", "Rows", "False, %: one score", "A score for each label"]
    return table(header, rows)


def _tf_idf(workspace: Workspace, corpus: str, training_rows: int | None = None) -> Evidence:
    """Logistic regression on a random part of the training set, judged on the test set."""
    training, test = workspace.docs(corpus, "train"), workspace.docs(corpus, "test")
    order = np.random.default_rng(0).permutation(len(training))
    training = [training[i] for i in order[:training_rows]]
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10, max_iter=300))
    model.fit([doc.text for doc in training], list(map(top_label, training)))
    scores = ScoreTable(model.predict_proba([doc.text for doc in test]), model.classes_.tolist())
    return fit_table(
        scores, [[top_label(doc)] for doc in test], Docs.distinct(len(test)), Request()
    )[1]


def _mmlu(workspace: Workspace) -> Evidence:
    path = plain_or_gzipped(Path(workspace.data_dir, "mmlu_llama", "scores.csv"))
    file = read_labelled(path, {}, NamedColumns(), {})
    return fit_table(file.table, file.gold, Docs.distinct(len(file.gold)), Request())[1]


def _stock_ner(workspace: Workspace) -> Evidence:
    nlp = load_scored(workspace.best(_BRIEF_NER))
    examples = examples_of(nlp, workspace, "conll2003", "test")
    evidence = evidence_of(nlp, examples, Request({"precision": 0.95}))
    assert isinstance(evidence, SpanEvidence)
    return replace(evidence, tokens=None)


def _cases(workspace: Workspace) -> Iterator[tuple[str, Evidence, float, tuple[int, ...]]]:
    """A title, the evidence, the level, and the numbers of Docs to calibrate on."""
    yield "AG News, TF-IDF on 4,000 texts", _tf_idf(workspace, "ag_news", 4000), 0.95, (300, 1000)
    yield "HWU64, TF-IDF on 2,500 texts", _tf_idf(workspace, "hwu64", 2500), 0.9, (100, 300)
    yield "MMLU, a language model", _mmlu(workspace), 0.7, (300, 1000)
    yield "CoNLL-2003, stock `ner` after 1,200 steps", _stock_ner(workspace), 0.95, (115,)


def answered_row(title: str, evidence: Evidence, level: float, size: int) -> list[str]:
    runs = judged_runs(evidence, Request({"precision": level}), draws(len(evidence.docs), size))
    answered = np.mean([run["precision"]["answered"] if "precision" in run else 0 for run in runs])
    return [title, str(level), f"{size:,}", outcomes(runs, "precision"), figure(answered, 1, 100)]


def answered_table(workspace: Workspace) -> str:
    def measure() -> list[list[str]]:
        return [
            answered_row(title, evidence, level, size)
            for title, evidence, level, sizes in _cases(workspace)
            for size in sizes
        ]

    rows = kept(workspace.models / "thresholds" / "answered.json", measure)
    return table(["Model", "Asked", "Docs", "Made / short / broken", "Answered, %"], rows)


def train(workspace: Workspace) -> None:
    workspace.train(_BRIEF_NER)


def report(workspace: Workspace) -> str:
    return "\n".join([risk_table(workspace), answered_table(workspace)])
