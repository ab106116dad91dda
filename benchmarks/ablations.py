"""Which parts of the sequence model matter, and how its settings and speed behave."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import spacy
from matplotlib.figure import Figure
from spacy.language import Language
from spacy.tokens import Doc

from spacy_uq.pipeline.hooks.threshold import THRESHOLDS

from .headline import NER
from .runs import Workspace
from .scoring import predicted, score, test_scores
from .sequence import CRF, MODEL, WITH_CRF, against_draft
from .tables import figure, table
from .timing import median_seconds

CORPORA = ("conll2003",)
_SHORT = {"training.max_steps": 1000, "training.eval_frequency": 1000, "corpora.dev.limit": 100}
_CHANGES: dict[str, dict[str, Any]] = {
    "Both stages": {},
    "Refiner without memory": {f"{MODEL}.refiner.memory_size": 0},
    "Refiner without labels or memory": {
        f"{MODEL}.refiner.memory_size": 0,
        f"{MODEL}.refiner.read_labels": False,
        f"{MODEL}.refiner.read_states": False,
    },
    "Draft with softmax": {f"{MODEL}.refiner": None},
    "Draft with a CRF": WITH_CRF,
    "Relative Transformer alone": {
        f"{MODEL}.refiner": None,
        f"{MODEL}.encoder": {
            "@architectures": "spacy-uq.RelativeTransformer.v1",
            "width": 128,
            "heads": 4,
            "depth": 2,
        },
    },
    "Variational LSTM": {
        f"{MODEL}.encoder": {"@architectures": "spacy-uq.VariationalBiLSTM.v1", "hidden_width": 128}
    },
    "IntNet": {f"{MODEL}.tok2vec.characters": {"@architectures": "spacy-uq.IntNet.v1"}},
}
VARIANTS = {
    title: replace(
        NER, name=f"ablation-{title.lower().replace(' ', '_')}", overrides=_SHORT | changes
    )
    for title, changes in _CHANGES.items()
}
_SAMPLE_COUNTS = (0, 2, 4, 8, 16, 32)
_SENTENCE_LENGTHS = (5, 10, 20, 40, 80, 160)
_TIMED_WORDS = 16_000
PLOT = Path("metrics/sequence_sweeps.png")


def train(workspace: Workspace) -> None:
    for run in (NER, CRF[0], *VARIANTS.values()):
        workspace.train(run)


def _ablations(workspace: Workspace) -> str:
    rows = []
    for title, run in VARIANTS.items():
        scores = test_scores(workspace, run)
        refines = run.overrides.get(f"{MODEL}.refiner", True) is not None
        draft = against_draft(workspace, run)["draft_f1"] if refines else None
        rows.append(
            [
                title,
                figure(scores["ents_f"], 1, 100),
                figure(draft, 1, 100),
                figure(scores["ents_error_auroc"], 3),
            ]
        )
    return table(["Variant", "F1", "F1 of its draft", "Error AUROC"], rows)


def _sweep(nlp: Language, dev: list[Doc], setting: str, values: tuple) -> list[dict[str, Any]]:
    pipe, results = nlp.get_pipe("uanet_ner"), []
    before = getattr(pipe, setting)
    for value in values:
        setattr(pipe, setting, value)
        results.append(score(nlp, predicted(nlp, dev, raw=False)))
    setattr(pipe, setting, before)
    return results


def _speeds(pipelines: dict[str, Language], dev: list[Doc], length: int) -> dict[str, float]:
    """The same running text, cut into Docs of 320 tokens and sentences of `length`."""
    words = [token.text for doc in dev for token in doc][:_TIMED_WORDS]
    starts = [i % length == 0 for i in range(320)]

    def make_docs(nlp: Language) -> list[Doc]:
        return [
            Doc(nlp.vocab, words[i : i + 320], sent_starts=list(starts))
            for i in range(0, len(words), 320)
        ]

    return {name: len(words) / s for name, s in median_seconds(pipelines, make_docs, 3).items()}


def _plot(workspace: Workspace) -> None:
    pipelines = {
        "refiner": spacy.load(workspace.best(NER)),
        "CRF": spacy.load(workspace.best(CRF[0])),
    }
    nlp, dev = pipelines["refiner"], workspace.docs("conll2003", "dev")
    chart = Figure(figsize=(11, 3.2), layout="constrained")
    by_threshold, by_samples, by_length = chart.subplots(1, 3)

    *f1, draft = (100 * s["ents_f"] for s in _sweep(nlp, dev, "threshold", (*THRESHOLDS, math.inf)))
    by_threshold.plot(THRESHOLDS, f1, "o-", label="refined")
    by_threshold.axhline(draft, color="grey", linestyle="--", label="draft alone")
    by_threshold.set(xlabel="threshold (nats)", ylabel="dev F1")

    scores = _sweep(nlp, dev, "n_samples", _SAMPLE_COUNTS)
    places = np.arange(len(scores))
    for key, label in (("ents_f", "F1"), ("ents_error_auroc", "error AUROC")):
        by_samples.plot(places, [100 * s[key] for s in scores], "o-", label=label)
    by_samples.set(xlabel="n_samples", ylabel="dev, %", xticks=places, xticklabels=_SAMPLE_COUNTS)

    speeds = [_speeds(pipelines, dev, length) for length in _SENTENCE_LENGTHS]
    for name in pipelines:
        by_length.plot(places, [speed[name] / 1000 for speed in speeds], "o-", label=name)
    by_length.set(xlabel="tokens a sentence", ylabel="thousand words a second", ylim=0)
    by_length.set(xticks=places, xticklabels=_SENTENCE_LENGTHS)
    for axes in chart.axes:
        axes.legend(frameon=False)
    PLOT.parent.mkdir(exist_ok=True)
    chart.savefig(PLOT, dpi=100)


def report(workspace: Workspace) -> str:
    _plot(workspace)
    return f"{_ablations(workspace)}\n![Threshold, samples and sentence length]({PLOT.name})\n"
