"""Calibrating on one part of some evidence and judging on the rest, many times over."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.language import Language
from spacy.training import Example

from spacy_uq.core.calibration.fitting import fit_calibration
from spacy_uq.core.calibration.request import Request
from spacy_uq.core.evidence import Evidence
from spacy_uq.core.predictions import ClassPredictions
from spacy_uq.pipeline.judging.collect import Collector
from spacy_uq.pipeline.sources.protocol import sources_of
from spacy_uq.stats.metrics import calibration_error, error_auroc

from .tables import figure

SPLITS = 200
Run = dict[str, Any]


def evidence_of(nlp: Language, examples: Iterable[Example], request: Request) -> Evidence:
    """Of the pipeline's last source."""
    *_, source = sources_of(nlp).values()
    evidence = (
        Collector(nlp, source, request.detail, request.label_map).add_all(examples).evidence()
    )
    assert evidence is not None
    return evidence


def without_features(evidence: Evidence) -> Evidence:
    """Novelty is slow to fit, and most promises do not use it."""
    if not isinstance(evidence.predictions, ClassPredictions):
        return evidence
    return replace(evidence, predictions=replace(evidence.predictions, features=None))


def draws(n: int, size: int, count: int = SPLITS) -> Iterator[NDArray]:
    for seed in range(count):
        yield np.random.default_rng(seed).permutation(n) < size


def halves(n: int, count: int = SPLITS) -> Iterator[NDArray]:
    return draws(n, n // 2, count)


def judged_run(fitted_on: Evidence, fresh: Evidence, request: Request) -> Run:
    """Each promise that was made has its check on `fresh`, under its own name."""
    calibration = fit_calibration(fitted_on, request)
    answers = calibration.apply(fresh.predictions)
    rows = fresh.under_promise(answers)
    confidence, correct = answers.confidence[rows], fresh.correct(answers)[rows]
    return {
        "raw_ece": calibration_error(fresh.predictions.confidence[rows], fresh.right[rows]),
        "ece": calibration_error(confidence, correct),
        "auroc": error_auroc(-confidence, correct),
        "summary": calibration.summary,
        **{name: check.figures for name, check in calibration.check(fresh, answers).items()},
    }


def judged_runs(evidence: Evidence, request: Request, parts: Iterable[NDArray]) -> list[Run]:
    return [judged_run(evidence.of_docs(part), evidence.of_docs(~part), request) for part in parts]


def mean_of(runs: Sequence[Run], *keys: str, digits: int = 3, scale: float = 1) -> str:
    """Over the runs that have a value at that path of keys."""
    values: list[Any] = list(runs)
    for key in keys:
        values = [value[key] for value in values if value.get(key) is not None]
    return figure(float(np.mean(values)) if values else None, digits, scale)


def outcomes(runs: Sequence[Run], promise: str) -> str:
    """How many runs made the promise, fell short of it, and did so by more than noise."""
    verdicts = [run[promise]["verdict"] for run in runs if promise in run]
    broken = verdicts.count("broken")
    return f"{len(verdicts)} / {verdicts.count('within noise') + broken} / {broken}"
