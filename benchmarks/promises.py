"""Calibrate on a random half of each test set, judge on the rest, and count the promises kept."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import spacy
from numpy.typing import NDArray
from spacy.language import Language
from spacy.training import Example

from spacy_uq import CalibrationError
from spacy_uq.pipeline.calibration import entities, texts
from spacy_uq.pipeline.calibration.calibrate import predict_examples
from spacy_uq.pipeline.calibration.request import Request
from spacy_uq.pipeline.training.targets import labels_in
from spacy_uq.stats.calibrators import logistic
from spacy_uq.stats.metrics import calibration_error, error_auroc

from .classifiers import DEFAULT
from .headline import NER, STOCK_NER, STOCK_TEXTCAT, TEXTCAT
from .runs import Run, Workspace, kept
from .scoring import unannotated
from .tables import figure, table

CORPORA = ("ag_news", "clinc150", "conll2003", "wikigold")
SPLITS = 200
TEXT_REQUEST = Request(coverage=0.95, precision=0.97)
ENTITY_REQUEST = Request(precision=0.95, recall=0.97)
ONTONOTES_TO_CONLL = {"PERSON": "PER", "GPE": "LOC", "NORP": "MISC"}
Rows = TypeVar("Rows", entities.Judged, entities.Wanted)


def train(workspace: Workspace) -> None:
    for run in (TEXTCAT, STOCK_TEXTCAT, DEFAULT, NER, STOCK_NER):
        workspace.train(run)


def load_scored(model: Path | str) -> Language:
    """With `uq_confidence` added, if it is a stock pipeline."""
    nlp = spacy.load(model)
    if not nlp.pipe_names[-1].startswith(("uq_", "uanet_")):
        nlp.add_pipe("uq_confidence", config={"component": nlp.pipe_names[-1]})
    return nlp


def examples_of(nlp: Language, workspace: Workspace, corpus: str, split: str) -> list[Example]:
    return [Example(unannotated(nlp, doc, raw=False), doc) for doc in workspace.docs(corpus, split)]


def _predict(nlp: Language, examples: Sequence[Example]) -> tuple[Any, list, list[Example]]:
    pipe: Any = nlp.pipeline[-1][1]
    return pipe, *predict_examples(nlp, pipe.name, pipe, examples)


def halves(n: int) -> Iterator[NDArray]:
    for seed in range(SPLITS):
        yield np.random.default_rng(seed).permutation(n) < n // 2


def _judge(confidence: NDArray, correct: NDArray, other: NDArray, threshold: float | None) -> dict:
    result = {
        "ece": calibration_error(confidence[other], correct[other]),
        "auroc": error_auroc(-confidence[other], correct[other]),
    }
    if threshold is None:
        return result
    answered = confidence >= threshold
    return result | {
        "answered": answered[other].mean(),
        "precision": correct[answered].mean(),  # on the whole test set, to cut noise
        "precision_on_other": correct[answered & other].mean(),
    }


def _text_splits(nlp: Language, examples: Sequence[Example]) -> Iterator[dict]:
    pipe, scores, examples = _predict(nlp, examples)
    probs = np.concatenate([part.measures.probs for part in scores])
    evidence = texts.text_evidence(probs, [eg.reference for eg in examples], pipe.labels, True)
    correct = evidence.truth[np.arange(len(probs)), probs.argmax(axis=1)]
    covered = np.ones(len(pipe.labels), dtype=bool)
    for half in halves(len(probs)):
        some = texts.TextEvidence(*(values[half] for values in evidence))
        try:
            fit, _ = texts.fit_texts(some, pipe.labels, covered, TEXT_REQUEST, True)
        except CalibrationError:  # this half cannot support the precision
            request = replace(TEXT_REQUEST, precision=None)
            fit, _ = texts.fit_texts(some, pipe.labels, covered, request, True)
        verdicts = texts.apply(fit, probs)
        in_set = (verdicts.probs >= fit["in_set_above"])[~half]
        yield _judge(verdicts.confidence, correct, ~half, fit["answer_above"]) | {
            "raw_ece": calibration_error(probs.max(axis=1)[~half], correct[~half]),
            "coverage": in_set[evidence.truth[~half]].mean(),
            "set_size": in_set.sum(axis=1).mean(),
        }


def _entity_evidence(nlp: Language, examples: Sequence[Example], request: Request) -> tuple:
    pipe, scores, examples = _predict(nlp, examples)
    covered = request.covered(pipe.labels, labels_in(examples, "ner"))
    return entities.entity_evidence(scores, examples, pipe.labels, request), covered


def _in_docs(rows: Rows, docs: NDArray) -> Rows:
    return type(rows)(*(values[docs[rows.doc]] for values in rows))


def _entity_result(
    fitted_on: entities.EntityEvidence,
    judged_on: entities.EntityEvidence,
    other_docs: NDArray,
    covered: NDArray,
    request: Request,
) -> dict:
    doc, _, correct, signals = (v[covered[judged_on.predicted.type]] for v in judged_on.predicted)
    other = other_docs[doc]
    fit, _ = entities.fit_entities(fitted_on, covered, Request())
    confidence = logistic(signals, fit["entity_weights"])
    result = {
        "raw_ece": calibration_error(1 / (1 + np.exp(-signals[other, 0])), correct[other]),
        "ece": calibration_error(confidence[other], correct[other]),
        "auroc": error_auroc(-confidence[other], correct[other]),
    }
    # Each promise apart, since the data may support one and refuse the other.
    with suppress(CalibrationError):
        fit, _ = entities.fit_entities(fitted_on, covered, Request(precision=request.precision))
        result |= _judge(confidence, correct, other, fit["answer_above"])
    with suppress(CalibrationError):
        fit, summary = entities.fit_entities(fitted_on, covered, Request(recall=request.recall))
        result["recall"] = (judged_on.wanted.score >= fit["candidate_above"]).mean()
        result["candidates"] = summary["candidates_per_entity"]
    return result


def _entity_splits(nlp: Language, examples: Sequence[Example], request: Request) -> Iterator[dict]:
    evidence, covered = _entity_evidence(nlp, examples, request)
    for half in halves(len(examples)):
        some = entities.EntityEvidence(*(_in_docs(rows, half) for rows in evidence))
        yield _entity_result(some, evidence, ~half, covered, request)


def _under_drift(nlp: Language, workspace: Workspace) -> Iterator[dict]:
    """Calibrated on CoNLL-2003's dev set; judged on later news (its test set) and Wikipedia."""
    dev, covered = _entity_evidence(
        nlp, examples_of(nlp, workspace, "conll2003", "dev"), ENTITY_REQUEST
    )
    for corpus in ("conll2003", "wikigold"):
        examples = examples_of(nlp, workspace, corpus, "test")
        test, _ = _entity_evidence(nlp, examples, ENTITY_REQUEST)
        yield _entity_result(dev, test, np.ones(len(examples), dtype=bool), covered, ENTITY_REQUEST)


def run_splits(workspace: Workspace, run: Run | str) -> list[dict]:
    """`run` may also be a pipeline that was trained on OntoNotes."""

    def compute() -> Iterator[dict]:
        if isinstance(run, str):
            nlp = load_scored(run)
            request = replace(ENTITY_REQUEST, label_map=ONTONOTES_TO_CONLL)
            return _entity_splits(nlp, examples_of(nlp, workspace, "conll2003", "test"), request)
        nlp = load_scored(workspace.best(run))
        examples = examples_of(nlp, workspace, run.corpus, "test")
        if run.corpus == "conll2003":
            return _entity_splits(nlp, examples, ENTITY_REQUEST)
        return _text_splits(nlp, examples)

    name = "pretrained" if isinstance(run, str) else run.name
    return kept(workspace.models / name / "promises.json", lambda: list(compute()))


def _mean(results: Sequence[dict], key: str, digits: int, scale: float = 1) -> str:
    values = [result[key] for result in results if key in result]
    return figure(float(np.mean(values)) if values else None, digits, scale)


def _times_kept(results: Sequence[dict], key: str, target: float | None) -> str:
    held = [result[key] >= target for result in results if key in result]
    return f"{sum(held)} of {len(held)}" if held else "refused"


def _common(results: Sequence[dict], request: Request) -> list[str]:
    return [
        f"{_mean(results, 'raw_ece', 3)} → {_mean(results, 'ece', 3)}",
        _mean(results, "auroc", 3),
        _times_kept(results, "precision", request.precision),
        _times_kept(results, "precision_on_other", request.precision),
        _mean(results, "answered", 1, 100),
    ]


def report(workspace: Workspace) -> str:
    common = ["ECE", "Error AUROC", "Precision kept", "On the other half alone", "Answered, %"]
    text_rows, entity_rows = [], []
    for title, run in (("AG News", TEXTCAT), ("AG News", STOCK_TEXTCAT), ("CLINC150", DEFAULT)):
        results = run_splits(workspace, run)
        sets = [_mean(results, "coverage", 3), _mean(results, "set_size", 2)]
        text_rows.append([title, run.title, *_common(results, TEXT_REQUEST), *sets])
    recognisers: dict[str, Run | str] = {
        NER.title: NER,
        STOCK_NER.title: STOCK_NER,
        "`en_core_web_lg`": workspace.vectors,
    }
    for title, model in recognisers.items():
        results = run_splits(workspace, model)
        recall = [
            _times_kept(results, "recall", ENTITY_REQUEST.recall),
            _mean(results, "candidates", 2),
        ]
        entity_rows.append([title, *_common(results, ENTITY_REQUEST), *recall])
    shifted = kept(
        workspace.models / NER.name / "under_drift.json",
        lambda: list(_under_drift(load_scored(workspace.best(NER)), workspace)),
    )
    drift_rows = [
        [title, *(_mean([result], key, 1, 100) for key in ("precision", "answered", "recall"))]
        for title, result in zip(("CoNLL-2003 test", "WikiGold"), shifted, strict=True)
    ]
    return "\n".join(
        [
            table(["Corpus", "Model", *common, "Coverage", "Set size"], text_rows),
            table(["Model", *common, "Recall kept", "Candidates an entity"], entity_rows),
            table(
                [
                    "Calibrated on CoNLL-2003 dev, used on",
                    "Precision, %",
                    "Answered, %",
                    "Recall, %",
                ],
                drift_rows,
            ),
        ]
    )
