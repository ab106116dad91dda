"""Scikit-learn beside MAPIE, a language model's table, and stock `spancat` and `tagger`."""

import random
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import spacy
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import fix_random_seed, minibatch

from scripts.corpora import top_label
from scripts.formats import plain_or_gzipped
from spacy_uq import calibrate, calibrate_scores
from spacy_uq.core.calibration.request import Request
from spacy_uq.core.evidence import Docs
from spacy_uq.tables.calibration import fit_table
from spacy_uq.tables.file import read_labelled
from spacy_uq.tables.layout import NamedColumns

from . import mapie_peer
from .promises import examples_of
from .runs import Workspace, kept
from .scoring import unannotated
from .splits import Run, evidence_of, halves, judged_run, judged_runs, mean_of, outcomes
from .tables import figure, table
from .timing import least_cpu_seconds

CORPORA = ("hwu64", "conll2003", "ud_english_ewt")
_PRECISION, _COVERAGE = 0.95, 0.9
_STOCK = {"spancat": ("conll2003", 0.8), "tagger": ("ud_english_ewt", 0.97)}  # and its precision
_STEPS, _SENTENCES_A_STEP = 600, 16
_MAPIE_METHODS = ("bonferroni_holm", "fixed_sequence")


def _sentences(nlp: Language, docs: Sequence[Doc]) -> list[Example]:
    examples = []
    for reference in (sentence.as_doc() for doc in docs for sentence in doc.sents):
        reference.spans["sc"] = list(reference.ents)
        examples.append(Example(unannotated(nlp, reference, raw=False), reference))
    return examples


def _train_briefly(workspace: Workspace, factory: str, path: Path) -> None:
    """The factory's default model, which has an encoder of its own."""
    fix_random_seed(0)
    nlp = spacy.blank("en")
    nlp.add_pipe(factory)
    examples = _sentences(nlp, workspace.docs(_STOCK[factory][0], "train"))
    examples = random.sample(examples, _STEPS * _SENTENCES_A_STEP)
    optimizer = nlp.initialize(lambda: examples)
    for batch in minibatch(examples, _SENTENCES_A_STEP):
        nlp.update(batch, sgd=optimizer)
    nlp.to_disk(path)


def train(workspace: Workspace) -> None:
    for factory in _STOCK:
        if not (path := workspace.models / f"brief-{factory}").exists():
            _train_briefly(workspace, factory, path)


def _scored(workspace: Workspace, factory: str) -> Language:
    nlp = spacy.load(workspace.models / f"brief-{factory}")
    nlp.add_pipe("uq_confidence", config={"component": factory})
    return nlp


def _stock_runs(workspace: Workspace, factory: str) -> list[Run]:
    nlp, (corpus, precision) = _scored(workspace, factory), _STOCK[factory]
    request = Request({"precision": precision})
    evidence = evidence_of(nlp, examples_of(nlp, workspace, corpus, "test"), request)
    return judged_runs(evidence, request, halves(len(evidence.docs)))


def _time_ratio(workspace: Workspace, factory: str) -> float:
    """Calibrated, against the component alone, on tokenised Docs."""
    ours, (corpus, precision) = _scored(workspace, factory), _STOCK[factory]
    calibrate(ours, examples_of(ours, workspace, corpus, "dev"), precision=precision)
    rivals = {}
    for name, nlp in (("ours", ours), ("alone", spacy.load(workspace.models / f"brief-{factory}"))):
        copies = [[eg.x for eg in examples_of(nlp, workspace, corpus, "test")] for _ in range(3)]
        rivals[name] = partial(lambda nlp, copies: list(nlp.pipe(copies.pop())), nlp, copies)
    seconds = least_cpu_seconds(rivals, 3)
    return seconds["ours"] / seconds["alone"]


def stock(workspace: Workspace) -> str:
    rows = []
    for factory, (corpus, precision) in _STOCK.items():
        name = f"brief-{factory}.json"
        runs = kept(workspace.models / "any_model" / name, partial(_stock_runs, workspace, factory))
        ratio = kept(workspace.timings / name, partial(_time_ratio, workspace, factory))
        rows.append(
            [f"`{factory}`", corpus, mean_of(runs, "summary", "accuracy", digits=1, scale=100)]
            + [f"{mean_of(runs, 'raw_ece')} → {mean_of(runs, 'ece')}", mean_of(runs, "auroc")]
            + [f"{precision}: {outcomes(runs, 'precision')}", figure(ratio, 2)]
        )
    header = ["Component", "Corpus", "Right, %", "ECE", "Error AUROC"]
    return table([*header, "Precision: made / short / broken", "Time, against its own"], rows)


def _around(model: Any) -> Language:
    @Language.component("scikit_learn")
    def classify(doc: Doc) -> Doc:
        doc.cats = dict(zip(model.classes_, model.predict_proba([doc.text])[0], strict=True))
        return doc

    nlp = spacy.blank("en")
    nlp.add_pipe("scikit_learn")
    nlp.add_pipe("uq_confidence", config={"component": "scikit_learn", "reads": "cats"})
    return nlp


def _beside_mapie(workspace: Workspace) -> list[Run]:
    training = workspace.docs("hwu64", "train")
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10, max_iter=300))
    model.fit([doc.text for doc in training], list(map(top_label, training)))
    nlp, labels, runs = _around(model), model.classes_, []
    examples = examples_of(nlp, workspace, "hwu64", "test")
    texts = np.array([example.text for example in examples])
    gold = np.array([top_label(example.reference) for example in examples])
    probs, true = model.predict_proba(texts), labels.searchsorted(gold)
    request = Request({"precision": _PRECISION, "coverage": _COVERAGE})
    evidence = evidence_of(nlp, examples, request)
    for half in halves(len(examples)):
        run = judged_run(evidence.of_docs(half), evidence.of_docs(~half), request)
        made: Any = {name: request.levels[name] for name in run["summary"]["promises"]}
        fitted = calibrate_scores(probs[half], gold[half], labels, texts=texts[half], **made)
        thresholds = [each.get("threshold") for each in (run["summary"], fitted.summary)]
        records = fitted.apply(probs[~half])
        run["same"] = thresholds[0] == thresholds[1] and np.isclose(
            run["coverage"]["mean_set_size"], np.mean([len(r["label_set"]) for r in records])
        )
        sets = np.array([np.isin(labels, record["label_set"]) for record in records])
        tempered: Any = fitted.calibration.apply(evidence.predictions).probs
        for name, given in (("raw", probs), ("tempered", tempered)):
            theirs = mapie_peer.label_sets(given[half], true[half], given[~half], _COVERAGE)
            run[name] = {
                "same_sets": (theirs == sets).all(axis=1).mean(),
                "coverage": theirs[np.arange(len(theirs)), true[~half]].mean(),
                "size": theirs.sum(axis=1).mean(),
            }
        run["answered"] = {"ours": np.mean([record["abstain"] is False for record in records])} | {
            x: mapie_peer.answered(probs[half], true[half], probs[~half], _PRECISION, x).mean()
            for x in _MAPIE_METHODS
        }
        runs.append(run)
    return runs


def scikit_learn(workspace: Workspace) -> str:
    runs = kept(workspace.models / "any_model" / "hwu64.json", lambda: _beside_mapie(workspace))

    def percent(*keys: str) -> str:
        return mean_of(runs, *keys, digits=1, scale=100)

    sizes = [
        mean_of(runs, *keys, digits=3) for keys in (("coverage", "mean_set_size"), ("raw", "size"))
    ]
    rows = [
        ["Accuracy, %", percent("summary", "accuracy")],
        ["Splits where component and table set the same thresholds, %", percent("same")],
        [
            "Coverage, %: ours / MAPIE's",
            f"{percent('coverage', 'measured')} / {percent('raw', 'coverage')}",
        ],
        ["Set size: ours / MAPIE's", " / ".join(sizes)],
        [
            "Sets that equal MAPIE's on the model's own probabilities, %",
            percent("raw", "same_sets"),
        ],
        ["The same, with MAPIE given our tempered ones, %", percent("tempered", "same_sets")],
        ["Precision: made / short / broken", outcomes(runs, "precision")],
        ["Answered, %, with a refusal as none", percent("answered", "ours")],
        *([f"The same for MAPIE, `{x}`", percent("answered", x)] for x in _MAPIE_METHODS),
    ]
    return table(["TF-IDF and logistic regression on HWU64", ""], rows)


def _language_model_runs(workspace: Workspace) -> list[Run]:
    path = plain_or_gzipped(Path(workspace.data_dir, "mmlu_llama", "scores.csv"))
    file = read_labelled(path, {}, NamedColumns(), {})
    _, evidence = fit_table(file.table, file.gold, Docs.distinct(len(file.gold)), Request())
    request = Request({"precision": _PRECISION, "coverage": _COVERAGE})
    return judged_runs(evidence, request, halves(len(evidence)))


def language_model(workspace: Workspace) -> str:
    runs = kept(
        workspace.models / "any_model" / "mmlu.json", lambda: _language_model_runs(workspace)
    )
    refusals = [run["summary"]["refused"].get("precision") for run in runs]
    attainable = [refusal["attainable"] for refusal in refusals if refusal]
    row = [mean_of(runs, "summary", "accuracy", digits=1, scale=100)]
    row += [mean_of(runs, "coverage", "measured", digits=1, scale=100), outcomes(runs, "coverage")]
    row += [mean_of(runs, "coverage", "mean_set_size", digits=2), str(len(attainable))]
    header = [
        "Accuracy, %",
        "Coverage, %",
        "Made / short / broken",
        "Set size",
        "Precision refused",
    ]
    return table([*header, "Attainable"], [[*row, figure(attainable or None, 2)]])


def report(workspace: Workspace) -> str:
    return "\n".join([scikit_learn(workspace), language_model(workspace), stock(workspace)])
