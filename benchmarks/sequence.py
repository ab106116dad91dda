"""`uanet_ner` beside stock `ner` on CoNLL-2003: accuracy, honesty, speed and training time."""

import math
from dataclasses import replace
from textwrap import fill
from typing import Any

import numpy as np
import spacy
from spacy.language import Language
from spacy.tokens import Doc

from spacy_uq.pipeline.annotation import token_table

from .runs import Run, Workspace, kept
from .scoring import load, predicted, score, test_scores, unannotated
from .tables import figure, table
from .timing import median_seconds

CORPORA = ("conll2003",)
_ROUNDS = 5


def _seeds(name: str, config: str, count: int) -> list[Run]:
    return [
        Run(f"{name}-vectors-conll2003-{seed}", config, "conll2003", {"system.seed": seed}, True)
        for seed in range(count)
    ]


_DEFAULT = _seeds("ner", "ner.cfg", 3)
_STOCK_VECTORS = {"components.tok2vec.model.embed.include_static_vectors": True}
_STOCK = Run("stock-ner-vectors-conll2003", "stock:ner", "conll2003", _STOCK_VECTORS, True)
_MODELS = {
    "`ner.cfg`": _DEFAULT,
    "`ner_accurate.cfg`": _seeds("accurate", "ner_accurate.cfg", 1),
    "`ner_fast.cfg`": _seeds("fast", "ner_fast.cfg", 1),
    "`ner.cfg` with no vectors": [replace(_DEFAULT[0], name="ner-conll2003", vectors=False)],
    "Stock `ner`": [_STOCK],
}


def train(workspace: Workspace) -> None:
    for runs in _MODELS.values():
        for run in runs:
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


def _words_a_second(workspace: Workspace, *, raw: bool) -> dict[str, float]:
    """Time the first seed of each model on the test articles. Raw text is tokenised in the time."""

    def compute() -> dict[str, float]:
        docs = workspace.docs("conll2003", "test")

        def inputs(nlp: Language) -> list[Any]:
            given: list[Doc | str] = [doc.text for doc in docs]
            return given if raw else [unannotated(nlp, doc, raw=False) for doc in docs]

        pipelines = {title: spacy.load(workspace.best(runs[0])) for title, runs in _MODELS.items()}
        seconds = median_seconds(pipelines, inputs, _ROUNDS)
        return {title: sum(map(len, docs)) / time for title, time in seconds.items()}

    return kept(workspace.timings / ("sequence-raw.json" if raw else "sequence.json"), compute)


def _row(workspace: Workspace, runs: list[Run]) -> list[str]:
    given, raw = ([test_scores(workspace, run, raw=raw) for run in runs] for raw in (False, True))

    def mean(key: str) -> float | None:
        return float(np.mean([scores[key] for scores in given])) if key in given[0] else None

    minutes = np.mean([(workspace.cost(run) or {})["cpu_minutes"] for run in runs])
    return [
        figure([scores["ents_f"] for scores in given], 2, 100),
        figure([scores["ents_f"] for scores in raw], 2, 100),
        figure(mean("ents_ece"), 3),
        figure(mean("ents_error_auroc"), 3),
        f"{minutes:.0f}",
    ]


def report(workspace: Workspace) -> str:
    given, raw = _words_a_second(workspace, raw=False), _words_a_second(workspace, raw=True)
    rows = [
        [title, *_row(workspace, runs), *(f"{round(s[title], -3):,.0f}" for s in (given, raw))]
        for title, runs in _MODELS.items()
    ]
    header = ["Model", "F1", "F1, raw", "ECE", "Error AUROC", "Training, min"]
    draft = figure([against_draft(workspace, run)["draft_f1"] for run in _DEFAULT], 2, 100)
    method = (
        "Each recogniser is trained by `spacy train` on all of CoNLL-2003, with "
        "`en_core_web_lg`'s vectors unless its row says otherwise. A row with a ± has three "
        "seeds, and the others have one. A model is given the corpus's own tokens and sentences, "
        'except in the "raw" columns, where it is given plain text. Speed is the median of five '
        "rounds in which the models take turns, with empty word caches."
    )
    remarks = (
        f"Without its refiners, `ner.cfg` has an F1 of {draft}. Raw text costs `uanet_ner` some "
        "F1 for two reasons. The corpus's headlines and tables run together once their sentence "
        'breaks are gone, and spaCy splits words such as "London-based".'
    )
    figures = table([*header, "Words/s", "Words/s, raw"], rows)
    return f"{fill(method, 100)}\n\n{figures}\n{fill(remarks, 100, break_on_hyphens=False)}\n"
