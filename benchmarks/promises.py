"""Calibrate on a random part of each test set, judge on the rest, and count the promises kept."""

from collections.abc import Sequence
from pathlib import Path

import spacy
from spacy.language import Language
from spacy.training import Example

from spacy_uq.core.calibration.request import Request
from spacy_uq.core.evidence import Evidence
from spacy_uq.pipeline.storage.loading import open_pipeline

from . import splits
from .classifiers import DEFAULT
from .headline import NER
from .runs import Run, Workspace, kept
from .scoring import unannotated
from .splits import evidence_of, judged_run, judged_runs, mean_of, outcomes, without_features
from .tables import table

CORPORA = ("clinc150", "conll2003", "wikigold")
TEXT_REQUEST = Request({"coverage": 0.95, "precision": 0.97})
FEW_ROWS, FEW_ROWS_REQUEST = 100, Request({"coverage": 0.9, "precision": 0.9})
ENTITY_REQUEST = Request({"precision": 0.95, "recall": 0.97})
_COMMON = ["ECE", "Error AUROC", "Precision: made / short / broken", "Answered, %"]


def train(workspace: Workspace) -> None:
    for run in (DEFAULT, NER):
        workspace.train(run)


def load_scored(model: Path | str) -> Language:
    """With `uq_confidence` added, if it is a stock pipeline."""
    return open_pipeline(spacy.load(model))


def examples_of(nlp: Language, workspace: Workspace, corpus: str, split: str) -> list[Example]:
    return [Example(unannotated(nlp, doc, raw=False), doc) for doc in workspace.docs(corpus, split)]


def _evidence(
    nlp: Language, workspace: Workspace, corpus: str, request: Request, split: str = "test"
) -> Evidence:
    evidence = evidence_of(nlp, examples_of(nlp, workspace, corpus, split), request)
    return without_features(evidence.of_docs(~evidence.docs.trained_on))


def _runs(
    workspace: Workspace, run: Run, request: Request, rows: int | None = None
) -> list[splits.Run]:
    """By default, calibrated on half of the rows."""

    def compute() -> list[splits.Run]:
        nlp = load_scored(workspace.best(run))
        evidence = _evidence(nlp, workspace, run.corpus, request)
        count = len(evidence.docs)
        return judged_runs(evidence, request, splits.draws(count, rows or count // 2))

    folder = workspace.models / run.name
    return kept(folder / f"promises-{rows or 'half'}.json", compute)


def _under_drift(workspace: Workspace) -> list[splits.Run]:
    """Calibrated on CoNLL-2003's dev set; judged on later news (its test set) and Wikipedia."""
    nlp = load_scored(workspace.best(NER))
    dev = _evidence(nlp, workspace, "conll2003", ENTITY_REQUEST, "dev")
    return [
        judged_run(dev, _evidence(nlp, workspace, corpus, ENTITY_REQUEST), ENTITY_REQUEST)
        for corpus in ("conll2003", "wikigold")
    ]


def _common(runs: Sequence[splits.Run]) -> list[str]:
    return [
        f"{mean_of(runs, 'raw_ece')} → {mean_of(runs, 'ece')}",
        mean_of(runs, "auroc"),
        outcomes(runs, "precision"),
        mean_of(runs, "precision", "answered", digits=1, scale=100),
    ]


def _texts(workspace: Workspace) -> str:
    rows = []
    for title, run, request, size in (
        ("CLINC150", DEFAULT, TEXT_REQUEST, None),
        (f"CLINC150, {FEW_ROWS} rows", DEFAULT, FEW_ROWS_REQUEST, FEW_ROWS),
    ):
        runs = _runs(workspace, run, request, size)
        size_of_set = mean_of(runs, "coverage", "mean_set_size", digits=2)
        rows.append(
            [title, run.title, *_common(runs), mean_of(runs, "coverage", "measured"), size_of_set]
        )
    return table(["Corpus", "Model", *_COMMON, "Coverage", "Set size"], rows)


def _entities(workspace: Workspace) -> str:
    runs = _runs(workspace, NER, ENTITY_REQUEST)
    candidates = mean_of(runs, "summary", "candidates_per_entity", digits=2)
    row = [NER.title, *_common(runs), outcomes(runs, "recall"), candidates]
    return table(
        ["Model", *_COMMON, "Recall: made / short / broken", "Candidates an entity"], [row]
    )


def _shifted(workspace: Workspace) -> str:
    runs = kept(workspace.models / NER.name / "shifted.json", lambda: _under_drift(workspace))
    paths = (("precision", "measured"), ("precision", "answered"), ("recall", "measured"))
    rows = [
        [title, *(mean_of([run], *path, digits=1, scale=100) for path in paths)]
        for title, run in zip(("CoNLL-2003 test", "WikiGold"), runs, strict=True)
    ]
    first = "Calibrated on CoNLL-2003 dev, used on"
    return table([first, "Precision, %", "Answered, %", "Recall, %"], rows)


def report(workspace: Workspace) -> str:
    return "\n".join([_texts(workspace), _entities(workspace), _shifted(workspace)])
