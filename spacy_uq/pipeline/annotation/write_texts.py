"""From a classifier's scores to the Doc's record."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Doc

from ...core.calibration.fitted import Calibration, answers_for
from ...core.predictions import Answers, ClassPredictions, Detail
from ...stats.entropy import Measures, binary_entropy, entropy
from ..sources.scores.texts import TextScores
from .attributes import BLANK, Record, Writer
from .destination import Destination

BLANK_TEXT: Record = BLANK | {"label_set": None, "novelty": None}
_BLANK_LABEL_SET: Record = BLANK_TEXT | {"labels": None, "label_entropy": None}


def _ranked(labels: Sequence[str], probs: NDArray, members: NDArray) -> list[list[str]]:
    """Each row's members, likeliest first."""
    sets: list[list[str]] = [[] for _ in probs]
    rows, columns = np.nonzero(members)
    order = np.argsort(-probs[rows, columns], kind="stable")
    for row, label in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        sets[row].append(labels[label])
    return sets


def _promised(answers: Answers, probs: NDArray, labels: Sequence[str]) -> dict[str, list]:
    """None where the prediction is outside the promises."""
    calibrated = answers.calibrated.tolist()
    promised: dict[str, list] = {"calibrated": calibrated, "abstain": answers.abstentions()}
    if answers.label_set is not None:
        sets = zip(_ranked(labels, probs, answers.label_set), calibrated, strict=True)
        promised["label_set"] = [members if holds else None for members, holds in sets]
    return promised


def text_records(
    predictions: ClassPredictions, measures: Measures, calibration: Calibration | None
) -> Iterator[tuple[list[float], Record]]:
    """Each text's probabilities and record."""
    _, total, aleatoric, epistemic = measures
    labels, exclusive = predictions.labels, predictions.task == "textcat"
    answers, scale = answers_for(predictions, calibration), 1.0
    probs = predictions.probs if answers.probs is None else answers.probs
    columns: dict[str, Any] = _promised(answers, probs, labels)
    if calibration is not None:
        # The entropy is that of the probabilities shown; its parts keep their shares.
        total = entropy(probs) if exclusive else binary_entropy(probs).sum(axis=1)
        scale = total / np.maximum(measures.entropy, 1e-30)
    columns["entropy"], columns["confidence"] = total.tolist(), answers.confidence.tolist()
    columns["label"] = [labels[i] for i in predictions.label.tolist()]
    if answers.novelty is not None:
        columns["novelty"] = answers.novelty.tolist()
    if aleatoric is not None and epistemic is not None:
        columns["aleatoric"] = (aleatoric * scale).tolist()
        columns["epistemic"] = (epistemic * scale).tolist()
    if answers.chosen is not None:
        columns["labels"] = [
            [labels[i] for i in np.flatnonzero(row).tolist()] for row in answers.chosen
        ]
        columns["label_entropy"] = [
            dict(zip(labels, row, strict=True)) for row in binary_entropy(probs).tolist()
        ]
    records = [BLANK_TEXT.copy() for _ in probs]
    for key, values in columns.items():
        for record, value in zip(records, values, strict=True):
            record[key] = value
    return zip(probs.tolist(), records, strict=True)


def write_texts(
    docs: Sequence[Doc],
    scores: Sequence[TextScores],
    where: Destination,
    calibration: Calibration | None,
) -> None:
    writer, labels = Writer(where.component), where.labels
    results = chain.from_iterable(
        text_records(part.predictions(Detail(signals=True)), part.measures, calibration)
        for part in scores
    )
    blank = BLANK_TEXT if where.source.task == "textcat" else _BLANK_LABEL_SET
    for doc in docs:
        # An empty Doc's cats are zeros, as from stock `textcat`, so that looking one up works.
        probs, record = next(results) if len(doc) else ([0.0] * len(labels), dict(blank))
        if where.sets_cats:
            doc.cats.update(cats := dict(zip(labels, probs, strict=True)))
        else:
            cats = {x: float(doc.cats[x]) for x in labels if len(doc) and x in doc.cats}
        writer.doc(doc, record, cats)
