"""The sequence models: what refinement gains, against a CRF, and on other text than news."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import spacy
from spacy.language import Language

from spacy_uq.pipeline.annotation import token_table

from .headline import NER, NER_FAST
from .runs import Run, Workspace, kept
from .scoring import load, predicted, score, test_scores
from .tables import figure, table

CORPORA = ("conll2003", "wikigold", "wnut17", "ud_english_ewt")
MODEL = "components.uanet_ner.model"
WITH_CRF = {f"{MODEL}.refiner": None, f"{MODEL}.crf": True}
_NARROWER = {
    "components.uanet_ner.n_samples": 4,
    f"{MODEL}.input_dropout": 0.2,
    f"{MODEL}.dropout": 0.2,
    f"{MODEL}.tok2vec.width": 96,
    f"{MODEL}.encoder.hidden_width": 64,
    f"{MODEL}.refiner.width": 64,
    f"{MODEL}.refiner.heads": 2,
    f"{MODEL}.refiner.read_labels": False,
}


def _three_seeds(first: Run) -> list[Run]:
    stem = first.name.removesuffix("0")
    others = (
        replace(first, name=f"{stem}{s}", overrides={**first.overrides, "system.seed": s})
        for s in (1, 2)
    )
    return [first, *others]


FULL, FAST = _three_seeds(NER), _three_seeds(NER_FAST)
NARROW = _three_seeds(replace(NER, name="narrow-vectors-conll2003-0", overrides=_NARROWER))
CRF = [
    replace(NER, name=f"crf-vectors-conll2003-{s}", overrides={"system.seed": s} | WITH_CRF)
    for s in range(3)
]
# Each checkpoint reads dev twice, which at this size takes longer than many steps.
TRANSFORMER = Run("trf-conll2003", "ner_trf.cfg", "conll2003", {"corpora.dev.limit": 20})
_STOCK_TAGGER = {"training.max_steps": 4200, "training.eval_frequency": 600}
_CONLL = (
    Run("ner-conll2003", "ner.cfg", "conll2003"),
    Run("stock-ner-conll2003", "stock:ner", "conll2003"),
)
# Title, test corpus, ours, stock
WITHOUT_VECTORS = [
    ("CoNLL-2003, F1", "conll2003", *_CONLL),
    ("The CoNLL-2003 model on WikiGold, F1", "wikigold", *_CONLL),
    (
        "WNUT-17, F1",
        "wnut17",
        Run("ner-wnut17", "ner.cfg", "wnut17"),
        Run("stock-ner-wnut17", "stock:ner", "wnut17"),
    ),
    (
        "UD English EWT, XPOS accuracy",
        "ud_english_ewt",
        # Stock's batches grow more slowly, so it needs more steps to read as many words.
        Run("tagger-ewt", "tagger.cfg", "ud_english_ewt", {"training.max_steps": 3000}),
        Run("stock-tagger-ewt", "stock:tagger", "ud_english_ewt", _STOCK_TAGGER),
    ),
]


def train(workspace: Workspace) -> None:
    without_vectors = (run for row in WITHOUT_VECTORS for run in row[2:])
    for run in (*FULL, *NARROW, *FAST, *CRF, TRANSFORMER, *without_vectors):
        workspace.train(run)


def against_draft(workspace: Workspace, run: Run) -> dict[str, float]:
    """The F1 of the same model's draft, validly decoded, and the tokens that refinement changes."""

    def compute() -> dict[str, float]:
        nlp = load(workspace.best(run))
        pipe: Any = nlp.get_pipe("uanet_ner")
        right = []
        for threshold in (None, math.inf):
            pipe.threshold = threshold
            examples = predicted(nlp, workspace.docs(run.corpus, "test"), raw=False)
            tables: list[Any] = [token_table.rows_of(eg.predicted, pipe.name) for eg in examples]
            tags = np.concatenate([rows["label"] for rows in tables])
            right.append(tags == np.concatenate([gold.targets for gold in pipe.gold(examples)]))
        pipe.threshold = None
        return {
            "draft_f1": score(nlp, examples)["ents_f"],
            "fixed": int((right[0] & ~right[1]).sum()),
            "broken": int((~right[0] & right[1]).sum()),
        }

    return kept(workspace.models / run.name / "draft.json", compute)


def _with(workspace: Workspace, run: Run, settings: Mapping[str, Any]) -> Language:
    """The trained model under other run-time settings, sharing the vectors that are loaded."""
    overrides = {f"components.uanet_ner.{key}": value for key, value in settings.items()}
    vocab = load(workspace.best(NER)).vocab
    return spacy.load(workspace.best(run), vocab=vocab, exclude=["vocab"], config=overrides)


def _f1(workspace: Workspace, run: Run, settings: Mapping[str, Any], raw: bool) -> float:
    def compute() -> float:
        nlp = _with(workspace, run, settings)
        return score(nlp, predicted(nlp, workspace.docs(run.corpus, "test"), raw=raw))["ents_f"]

    name = "-".join(["f1", *(f"{k}={v}" for k, v in settings.items()), *["raw"] * raw])
    return kept(workspace.models / run.name / f"{name}.json", compute)


def _refinement(workspace: Workspace) -> str:
    models: dict[str, tuple[list[Run], dict[str, Any]]] = {
        "Draft and refiner": (FULL, {}),
        "with `threshold` 0.5": (FULL, {"threshold": 0.5}),
        "with that and `n_samples` 0": (FULL, {"threshold": 0.5, "n_samples": 0}),
        "Its draft alone": (FULL, {"threshold": 99.0}),
        "Draft with a CRF": (CRF, {}),
        "Narrower": (NARROW, {}),
        "`ner_fast.cfg`": (FAST, {}),
    }
    summary = [
        [
            title,
            figure([_f1(workspace, run, settings, False) for run in runs], 2, 100),
            figure(None if settings else [_f1(workspace, run, {}, True) for run in runs], 2, 100),
        ]
        for title, (runs, settings) in models.items()
    ]
    rows = []
    for seed, run in enumerate(FULL):
        draft, f1 = against_draft(workspace, run), _f1(workspace, run, {}, False)
        gain = figure(f1 - draft["draft_f1"], 2, 100)
        rows.append([seed, figure(f1, 2, 100), gain, draft["fixed"], draft["broken"]])
    return "\n".join(
        [
            table(["Model", "F1", "F1 on raw text"], summary),
            table(["Seed", "F1", "Gain over the draft", "Tokens fixed", "Tokens broken"], rows),
        ]
    )


def _without_vectors(workspace: Workspace) -> str:
    rows = []
    for title, corpus, *runs in WITHOUT_VECTORS:
        results = [
            test_scores(workspace, run, corpus=corpus, raw=raw)
            for run in runs
            for raw in (False, True)
        ]
        rows.append([title, *(figure(r.get("ents_f", r.get("tag_acc")), 1, 100) for r in results)])
    return table(["Test set", "Ours", "Ours, raw text", "Stock", "Stock, raw text"], rows)


def _transformer(workspace: Workspace) -> str:
    scores, cost = test_scores(workspace, TRANSFORMER), workspace.cost(TRANSFORMER) or {}
    row = [
        TRANSFORMER.title,
        figure(scores["ents_f"], 1, 100),
        figure(scores["ents_error_auroc"], 3),
        f"{cost['cpu_minutes']:.0f} min, {cost['peak_gb']:.1f} GB",
    ]
    return table(["Config", "F1", "Error AUROC", "Training"], [row])


def report(workspace: Workspace) -> str:
    return "\n".join(part(workspace) for part in (_refinement, _without_vectors, _transformer))
