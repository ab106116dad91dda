"""What `train` makes of 1,000 GoEmotions rows, and whether its label precision holds."""

import json
import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import spacy
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from spacy_uq import commands
from spacy_uq.core.calibration.fitted import Calibration
from spacy_uq.core.calibration.refitting import refitted
from spacy_uq.core.calibration.request import Request
from spacy_uq.core.evidence import Evidence
from spacy_uq.report.assessment import Assessment
from spacy_uq.training.model_choice import ENGLISH_ENCODER

from .few_promises import encoding_each_text_once
from .runs import Workspace, kept
from .splits import draws, evidence_of, judged_runs, mean_of, outcomes, without_features
from .tables import table

CORPORA = ("goemotions",)
_ROWS, _DRAWS, _TEST_ROWS, _SPLITS = 1000, 3, 1500, 20
_LEVELS = (0.6, 0.7, 0.8)
_NAME, _DEFAULT = "label_precision", "By default"


def trained_on(
    docs: Sequence[Doc], folder: Path, **options: Any
) -> tuple[Language, Calibration, dict[str, Any]]:
    """Run `train` on these Docs' labels. Return the saved model, its calibration and figures."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = ({"text": doc.text, "labels": [x for x in doc.cats if doc.cats[x]]} for doc in docs)
    (file := folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)), "utf-8")
    # Naming the default encoder skips the trial of a model without one.
    options |= {"encoder": ENGLISH_ENCODER, "lang": "en", "force": True}
    ((name, figures),) = commands.train(file, folder / "model", **options).items()
    nlp = spacy.load(folder / "model")
    pipe: Any = nlp.get_pipe(name)
    return nlp, pipe.calibration.current(), figures


def _judged(calibration: Calibration, test: Evidence) -> dict[str, Any]:
    answers = calibration.apply(test.predictions)
    figures = Assessment("", test, answers, calibration, []).figures
    return figures | figures["promises"] if _NAME in calibration.promises else {}


def _rows(workspace: Workspace) -> tuple[list[Doc], list[Doc]]:
    """Return the rows that the draws divide between them, and the test rows."""
    return (
        random.Random(0).sample(workspace.docs("goemotions", "train"), _ROWS * _DRAWS),
        random.Random(0).sample(workspace.docs("goemotions", "test"), _TEST_ROWS),
    )


def _evidence(nlp: Language, docs: Sequence[Doc]) -> Evidence:
    return evidence_of(nlp, (Example(nlp.make_doc(doc.text), doc) for doc in docs), Request())


def _draws(workspace: Workspace, folder: Path) -> dict[str, list]:
    (docs, fresh), runs = _rows(workspace), defaultdict(list)
    for start in range(0, len(docs), _ROWS):
        nlp, calibration, announced = trained_on(docs[start : start + _ROWS], folder)
        test = _evidence(nlp, fresh)
        runs[_DEFAULT].append(_judged(calibration, test) | {"announced": announced["f1"]})
        for level in _LEVELS:
            runs[str(level)].append(_judged(refitted(calibration, Request({_NAME: level})), test))
    return runs


def _splits(workspace: Workspace, folder: Path) -> dict[str, str]:
    """Calibrate the last draw's model many times over, on rows that it never saw."""
    docs, fresh = _rows(workspace)
    pool = without_features(_evidence(spacy.load(folder / "model"), [*docs[:-_ROWS], *fresh]))
    pool = pool.of_docs(~pool.docs.trained_on)
    requests = {_DEFAULT: Request(adds_label_precision=True)}
    requests |= {str(level): Request({_NAME: level}) for level in _LEVELS}
    return {
        name: outcomes(judged_runs(pool, request, draws(len(pool), _ROWS, _SPLITS)), _NAME)
        for name, request in requests.items()
    }


def train(workspace: Workspace) -> None:
    """Every model is trained while it is measured."""


def report(workspace: Workspace) -> str:
    folder = workspace.models / "multilabel"
    with encoding_each_text_once():
        by_level = kept(folder / "draws.json", lambda: _draws(workspace, folder))
        splits = kept(folder / "splits.json", lambda: _splits(workspace, folder))
    columns = [(_NAME, "promised"), *([key] for key in ("precision", "recall", "f1", "announced"))]
    rows = [
        [name, outcomes(runs, _NAME)]
        + [mean_of(runs, *keys, digits=1, scale=100) for keys in columns]
        + [splits[name]]
        for name, runs in by_level.items()
    ]
    header = ["Label precision", "Made / short / broken", "Promised", "Precision", "Recall", "F1"]
    macro = np.mean([run["macro_f1"] for run in by_level[_DEFAULT]])
    header += ["F1 that `train` gave", f"In {_SPLITS} calibrations"]
    return f"{table(header, rows)}\nBy default, macro-F1 is {macro:.1%}.\n"
