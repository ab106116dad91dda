"""The sequence models: what refinement gains, against a CRF, and on other text than news."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from spacy_uq.pipeline import columns

from .headline import NER, words_per_second
from .runs import Run, Workspace, kept
from .scoring import load, predicted, score, test_scores
from .tables import figure, table

CORPORA = ("conll2003", "wikigold", "wnut17", "ud_english_ewt")
MODEL = "components.uanet_ner.model"
WITH_CRF = {f"{MODEL}.refiner": None, f"{MODEL}.crf": True}
FULL = [
    NER,
    *(
        replace(NER, name=f"ner-vectors-conll2003-{s}", overrides={"system.seed": s})
        for s in (1, 2)
    ),
]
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
    for run in (*FULL, *CRF, TRANSFORMER, *(run for row in WITHOUT_VECTORS for run in row[2:])):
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
            tables: list[Any] = [columns.rows_of(eg.predicted, pipe.name) for eg in examples]
            tags = np.concatenate([rows["label"] for rows in tables])
            right.append(tags == np.concatenate([gold.targets for gold in pipe.gold(examples)]))
        pipe.threshold = None
        return {
            "draft_f1": score(nlp, examples)["ents_f"],
            "fixed": int((right[0] & ~right[1]).sum()),
            "broken": int((~right[0] & right[1]).sum()),
        }

    return kept(workspace.models / run.name / "draft.json", compute)


def _refinement(workspace: Workspace) -> str:
    def f1(runs: Sequence[Run], raw: bool) -> str:
        return figure([test_scores(workspace, run, raw=raw)["ents_f"] for run in runs], 2, 100)

    drafts, rows = [], []
    for seed, run in enumerate(FULL):
        drafts.append(against_draft(workspace, run))
        gain = test_scores(workspace, run)["ents_f"] - drafts[-1]["draft_f1"]
        test_scores(workspace, run, raw=True)  # while this model is loaded
        rows.append([seed, figure(gain, 2, 100), drafts[-1]["fixed"], drafts[-1]["broken"]])
    for run in CRF:
        for raw in (False, True):
            test_scores(workspace, run, raw=raw)
    speeds = [
        f"{round(s, -2):,.0f}"
        for s in words_per_second(workspace, [NER, CRF[0]], raw=False).values()
    ]
    summary = [
        ["Draft and refiner", f1(FULL, False), f1(FULL, True), speeds[0]],
        ["Its draft alone", figure([draft["draft_f1"] for draft in drafts], 2, 100), "–", "–"],
        ["Draft with a CRF", f1(CRF, False), f1(CRF, True), speeds[1]],
    ]
    return "\n".join(
        [
            table(["Model", "F1", "F1 on raw text", "Words a second"], summary),
            table(["Seed", "F1 gained over the draft", "Tokens fixed", "Tokens broken"], rows),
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
