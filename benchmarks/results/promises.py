"""Promises that are set on one sample and judged on fresh texts, many times over."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from spacy.training import Example

from scripts.corpora import top_label
from spacy_uq.core.calibration.drift import DRIFT_ALPHA
from spacy_uq.core.calibration.fitted import Calibration
from spacy_uq.core.calibration.fitting import fit_calibration
from spacy_uq.core.calibration.request import Request
from spacy_uq.core.evidence import Docs, Evidence, SpanEvidence, TextEvidence
from spacy_uq.tables.calibration import fit_table
from spacy_uq.tables.table import ScoreTable

from ..runs import Workspace
from ..scoring import load
from ..tables import table
from . import exports, few_entities, intents
from .classifying import TEXTCAT
from .judging import (
    counts,
    evidence_of,
    our_precision,
    percent,
    precision_cells,
    precision_outcome,
    random_parts,
    share_answered,
)
from .keeping import encoding_once, kept_result
from .peers import MAPIE_METHODS, mapie_answers, mapie_label_sets, plain_answers

CORPORA = ("ag_news", "hwu64", "conll2003", "wikigold")
LEVEL, ROWS, SHIFTED_SENTENCES = 0.95, 1000, 400
SPLITS, ENTITY_SPLITS, EXPORTS = 200, 100, 10
_FOR_TEXTS = Request({"precision": LEVEL, "coverage": LEVEL})
_FOR_ENTITIES = Request({"precision": LEVEL, "recall": LEVEL})
Run = dict[str, Any]


def _judged(calibration: Calibration, own: Evidence, fresh: Evidence) -> Run:
    """Judge our promises on `fresh`, and those that the peers make from the same sample."""
    given = own.predictions.confidence, own.right, fresh.predictions.confidence, LEVEL
    answers = {method: mapie_answers(*given, method) for method in MAPIE_METHODS}
    answers["plain"] = plain_answers(*given)
    run: Run = {x: precision_outcome(fresh, fresh.right, answers[x], LEVEL) for x in answers}
    run["ours"] = our_precision(calibration, fresh, LEVEL)
    checks = calibration.check(fresh, calibration.apply(fresh.predictions))
    return run | {name: check.figures for name, check in checks.items()}


def _text_runs(evidence: Any) -> list[Run]:
    runs = []
    for part in random_parts(len(evidence.docs), ROWS, SPLITS):
        own: TextEvidence = evidence.of_docs(part)
        fresh: TextEvidence = evidence.of_docs(~part)
        true = own.truth.argmax(axis=1)
        sets = mapie_label_sets(own.predictions.probs, true, fresh.predictions.probs, LEVEL)
        theirs = {"measured": sets[fresh.truth > 0].mean(), "mean_set_size": sets.sum() / len(sets)}
        run = _judged(fit_calibration(own, _FOR_TEXTS), own, fresh)
        runs.append(run | {"mapie_coverage": theirs})
    return runs


@kept_result
def news(workspace: Workspace) -> list[Run]:
    nlp = load(workspace.best(TEXTCAT))
    examples = (Example(nlp.make_doc(doc.text), doc) for doc in workspace.docs("ag_news", "test"))
    evidence: Any = evidence_of(nlp, examples, _FOR_TEXTS)
    # Novelty is slow to fit, and these promises do not use it.
    return _text_runs(replace(evidence, predictions=replace(evidence.predictions, features=None)))


@kept_result
def own_model(workspace: Workspace) -> list[Run]:
    """A table of scikit-learn's probabilities, for HWU64's dev and test texts."""
    training = workspace.docs("hwu64", "train")
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10, max_iter=300))
    model.fit([doc.text for doc in training], list(map(top_label, training)))
    docs = [*workspace.docs("hwu64", "dev"), *workspace.docs("hwu64", "test")]
    docs = [docs[i] for i in np.random.default_rng(0).permutation(len(docs))]
    scores = ScoreTable(model.predict_proba([doc.text for doc in docs]), model.classes_.tolist())
    gold = [[top_label(doc)] for doc in docs]
    return _text_runs(fit_table(scores, gold, Docs.distinct(len(docs)), Request())[1])


@kept_result
def entities(workspace: Workspace) -> dict[str, list[Run]]:
    """Calibrate on CoNLL-2003's test sentences. Judge on the others, and on Wikipedia's."""

    def evidence_in(corpus: str, count: int) -> SpanEvidence:
        some = few_entities.sentences(workspace, corpus, "test")[:count]
        evidence: Any = evidence_of(nlp, few_entities.examples_of(nlp, some), _FOR_ENTITIES)
        return replace(evidence, tokens=None)  # No promise is made of single tokens.

    with encoding_once(workspace, few_entities.CORPUS):
        nlp = few_entities.tagger(workspace, max(few_entities.SIZES), 0)
        alike = evidence_in("conll2003", few_entities.TEST_SENTENCES)
        shifted = evidence_in("wikigold", SHIFTED_SENTENCES)
    runs: dict[str, list[Run]] = {"alike": [], "shifted": []}
    for part in random_parts(len(alike.docs), ROWS, ENTITY_SPLITS):
        own = alike.of_docs(part)
        calibration = fit_calibration(own, _FOR_ENTITIES)
        for name, fresh in {"alike": alike.of_docs(~part), "shifted": shifted}.items():
            more = {
                "drifted": calibration.drift.test(fresh.docs.profile, DRIFT_ALPHA)["drifted"],
                "found": fresh.truths.found.mean(),
                "candidates": calibration.summary.get("candidates_per_entity"),
            }
            runs[name].append(_judged(calibration, own, fresh) | more)
    return runs


def _exports(workspace: Workspace) -> dict[str, list[Run]]:
    return {
        title: [exports.outcomes(workspace, case, seed) for seed in range(EXPORTS)]
        for case, (title, _) in exports.CASES.items()
    }


def train(workspace: Workspace) -> None:
    workspace.train(TEXTCAT)
    for measure in (news, own_model, entities):
        measure(workspace)
    with encoding_once(workspace, intents.CORPUS):
        _exports(workspace)


def _precision_table(first: str, runs_by_title: dict[str, list[Run]]) -> str:
    rows = []
    for title, runs in runs_by_title.items():
        outcomes = {name: [run[name] for run in runs] for name in ("ours", *MAPIE_METHODS, "plain")}
        mapie = max((outcomes[method] for method in MAPIE_METHODS), key=share_answered)
        ways = outcomes["ours"], mapie, outcomes["plain"]
        rows.append([title, *(", ".join(precision_cells(way)) for way in ways)])
    return table([first, "Ours", "MAPIE", "Plain threshold"], rows)


def _label_sets(runs: list[Run], key: str) -> str:
    size = np.mean([run[key]["mean_set_size"] for run in runs])
    return (
        f"{percent(run[key]['measured'] for run in runs)} of the time with {size:.2f} labels a set"
    )


def report(workspace: Workspace) -> str:
    intent_runs, (alike, shifted) = own_model(workspace), entities(workspace).values()
    on_corpora = {
        "AG News, `uq_textcat`": news(workspace),
        "HWU64, scikit-learn's scores": intent_runs,
        "CoNLL-2003 entities, from 300 sentences": alike,
        "The same, used on Wikipedia": shifted,
    }
    on_wikipedia = percent(run["ours"]["measured"] for run in shifted if run["ours"])
    caught, false_alarms = (sum(run["drifted"] for run in runs) for runs in (shifted, alike))
    recalls = counts(run.get("recall") for run in alike)
    candidates = np.mean([run["candidates"] for run in alike if "recall" in run])
    return f"""
Each model is calibrated to `precision={LEVEL}` on {ROWS:,} random test texts or sentences, and
judged on the others: {SPLITS} times for classifiers, and {ENTITY_SPLITS} for entities. A cell gives
made/short/broken and the share answered. MAPIE gets the model's own confidences, and the better of
its default method and `fixed_sequence`. The plain threshold is the lowest at which the sample
itself reaches the level.

{_precision_table("Data and model", on_corpora)}
On like text, we and MAPIE both keep the promise and answer about as much. The plain threshold falls
short about half of the time.

**A promise fails on text unlike its sample.** On {SHIFTED_SENTENCES} WikiGold sentences, precision
falls to {on_wikipedia}. The drift check flagged that text in {caught} of {len(shifted)} repeats,
and flagged fresh news in {false_alarms}.

At `coverage={LEVEL}`, our label sets for HWU64 hold the true label
{_label_sets(intent_runs, "coverage")}. MAPIE's hold it
{_label_sets(intent_runs, "mapie_coverage")}. That promise is an average over samples.
`recall={LEVEL}` on CoNLL-2003 scores {recalls}, with {candidates:.1f} candidates for each true
entity. The model alone finds {percent(run["found"] for run in alike)}.

Real exports are not tidy random samples. Here `train --precision {intents.PRECISION}` gets 1,000
altered HWU64 rows, {EXPORTS} times, and is judged on the test texts. The peers fit logistic
regression on the same encoder with half of the rows, and set a threshold on the other half.

{_precision_table("The file", _exports(workspace))}
Copies and customers mislead the peers. Our caution has a price: with stock phrases or typos, most
texts go unanswered.
"""
