"""Novelty on out-of-scope texts, the drift check, and what scoring a stock `ner` costs."""

from collections.abc import Callable

import numpy as np
import spacy
from sklearn.metrics import roc_auc_score
from spacy.language import Language
from spacy.tokens import Doc

from spacy_uq import calibrate, check_drift
from spacy_uq.core.calibration.fitting import fit_calibration
from spacy_uq.core.calibration.request import Request

from .classifiers import DEFAULT
from .headline import NER, STOCK_NER
from .promises import examples_of, load_scored
from .runs import Run, Workspace, kept
from .scoring import unannotated
from .splits import SPLITS, evidence_of, halves
from .tables import figure, table
from .timing import median_seconds

CORPORA = ("clinc150", "conll2003", "wnut17", "wikigold")


def train(workspace: Workspace) -> None:
    for run in (DEFAULT, NER, STOCK_NER):
        workspace.train(run)


def novelty_row(workspace: Workspace, run: Run) -> list[str]:
    nlp = spacy.load(workspace.best(run))
    examples = examples_of(nlp, workspace, "clinc150", "test")
    half = next(halves(len(examples)))
    reference = [doc.text for doc in workspace.docs("clinc150", "train")]
    calibrate(nlp, [examples[i] for i in np.flatnonzero(half).tolist()], reference=reference)
    inside = [examples[i].reference.text for i in np.flatnonzero(~half).tolist()]
    outside = [doc.text for doc in workspace.docs("clinc150", "out_of_scope")]
    records = [doc._.uq["uq_textcat"] for doc in nlp.pipe(inside + outside)]
    is_outside = np.arange(len(records)) >= len(inside)
    flagged = np.array([record["novelty"] > 0.95 for record in records])
    return [
        run.title,
        *(
            figure(roc_auc_score(is_outside, [r[key] for r in records]), 3)
            for key in ("novelty", "entropy")
        ),
        *(figure(flagged[side].mean(), 1, 100) for side in (~is_outside, is_outside)),
    ]


def _false_alarms(nlp: Language, workspace: Workspace, corpus: str) -> str:
    """How often one random half of the test set is called drifted from the other."""
    evidence, alarms = evidence_of(nlp, examples_of(nlp, workspace, corpus, "test"), Request()), 0
    for half in halves(len(evidence.docs)):
        calibration = fit_calibration(evidence.of_docs(half), Request())
        other = evidence.of_docs(~half)
        profile = calibration.drift_profile(other.docs.profile, other.predictions)
        alarms += calibration.drift.test(profile, 0.01)["drifted"]
    return f"{alarms} of {SPLITS}"


def drift_row(workspace: Workspace, run: Run) -> list[str]:
    nlp = load_scored(workspace.best(run))
    row = [run.title, run.corpus, _false_alarms(nlp, workspace, run.corpus)]
    if run.corpus != "conll2003":
        return [*row, "–", "–", "–"]
    calibrate(nlp, examples_of(nlp, workspace, "conll2003", "dev"))
    for corpus in ("wnut17", "wikigold", "conll2003"):
        docs = [example.predicted for example in examples_of(nlp, workspace, corpus, "test")]
        (result,) = check_drift(nlp, docs).values()
        row.append(f"{'drifted' if result['drifted'] else 'missed'}, p = {result['p_value']:.1g}")
    return row


def _row(workspace: Workspace, run: Run, make: Callable[[Workspace, Run], list[str]]) -> list[str]:
    return kept(workspace.models / run.name / f"{make.__name__}.json", lambda: make(workspace, run))


def _scoring_cost(workspace: Workspace) -> str:
    pipelines = {
        "ner": spacy.load(workspace.best(STOCK_NER)),
        "scored": load_scored(workspace.best(STOCK_NER)),
    }
    calibrate(
        pipelines["scored"],
        examples_of(pipelines["scored"], workspace, "conll2003", "dev"),
        precision=0.95,
    )

    def make_docs(nlp: Language) -> list[Doc]:
        return [unannotated(nlp, doc, raw=False) for doc in workspace.docs("conll2003", "test")]

    seconds = median_seconds(pipelines, make_docs, rounds=3)
    ratio = seconds["scored"] / seconds["ner"]
    return f"With a calibrated `uq_confidence`, stock `ner` takes {ratio:.2f} times as long.\n"


def report(workspace: Workspace) -> str:
    novelty = table(
        [
            "Model",
            "AUROC of `novelty`",
            "Of entropy",
            "In scope above 0.95, %",
            "Out of scope above 0.95, %",
        ],
        [_row(workspace, DEFAULT, novelty_row)],
    )
    drifts = table(
        ["Model", "Corpus", "False alarms", "To WNUT-17", "To WikiGold", "To CoNLL-2003 test"],
        [_row(workspace, run, drift_row) for run in (NER, STOCK_NER, DEFAULT)],
    )
    return f"{novelty}\n{drifts}\n{_scoring_cost(workspace)}"
