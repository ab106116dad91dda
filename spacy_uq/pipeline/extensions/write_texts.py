"""From a classifier's scores to the Doc's record."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Doc

from ...models.border import product
from ...stats.entropy import binary_entropy, entropy
from ...stats.novelty import novelty
from ..calibration import texts
from ..calibration.request import Fit
from ..sources.token_scores import TextScores
from .attributes import BLANK, Record, Writer

_BLANK_TEXT: Record = BLANK | {"label_set": None, "novelty": None}


def _ranked(labels: Sequence[str], probs: NDArray, members: NDArray) -> list[list[str]]:
    """Each row's members, likeliest first."""
    sets: list[list[str]] = [[] for _ in probs]
    rows, columns = np.nonzero(members)
    order = np.argsort(-probs[rows, columns], kind="stable")
    for row, label in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        sets[row].append(labels[label])
    return sets


def _promised(
    fit: Fit, scores: TextScores, verdicts: texts.Verdicts, labels: Sequence[str]
) -> dict:
    promises = {}
    if fit["answer_above"] is not None:
        promises["abstain"] = (verdicts.confidence < fit["answer_above"]).tolist()
    if fit["in_set_above"] is not None:
        promises["label_set"] = _ranked(
            labels, verdicts.probs, verdicts.probs >= fit["in_set_above"]
        )
    calibrated = verdicts.calibrated.tolist()
    return {
        "calibrated": calibrated,
        "novelty": novelty(
            fit["novelty"], scores.features, scores.measures.entropy, product
        ).tolist(),
    } | {
        key: [value if holds else None for value, holds in zip(values, calibrated, strict=True)]
        for key, values in promises.items()
    }


def _records(
    scores: TextScores, labels: Sequence[str], exclusive: bool, fit: Fit | None
) -> Iterator[tuple[list[float], Record]]:
    """Each text's probabilities and record."""
    raw, total, aleatoric, epistemic = scores.measures
    verdicts = texts.uncalibrated(raw, exclusive) if fit is None else texts.apply(fit, raw)
    probs, scale = verdicts.probs, 1.0
    columns: dict[str, Any] = {} if fit is None else _promised(fit, scores, verdicts, labels)
    if fit is not None:
        # The entropy is that of the probabilities shown; its parts keep their shares.
        total = entropy(probs) if exclusive else binary_entropy(probs).sum(axis=1)
        scale = total / np.maximum(scores.measures.entropy, 1e-30)
    columns["entropy"], columns["confidence"] = total.tolist(), verdicts.confidence.tolist()
    columns["label"] = [labels[i] for i in raw.argmax(axis=1).tolist()]
    if aleatoric is not None and epistemic is not None:
        columns["aleatoric"] = (aleatoric * scale).tolist()
        columns["epistemic"] = (epistemic * scale).tolist()
    if verdicts.chosen is not None:
        columns["labels"] = [
            [labels[i] for i in np.flatnonzero(row).tolist()] for row in verdicts.chosen
        ]
        columns["label_entropy"] = [
            dict(zip(labels, row, strict=True)) for row in binary_entropy(probs).tolist()
        ]
    records = [_BLANK_TEXT.copy() for _ in probs]
    for key, values in columns.items():
        for record, value in zip(records, values, strict=True):
            record[key] = value
    return zip(probs.tolist(), records, strict=True)


def annotate_texts(
    docs: Sequence[Doc],
    scores: Sequence[TextScores],
    component: str,
    labels: Sequence[str],
    fit: Fit | None,
    *,
    exclusive: bool,
    set_cats: bool,
) -> None:
    writer = Writer(component)
    results = chain.from_iterable(_records(part, labels, exclusive, fit) for part in scores)
    blank = _BLANK_TEXT | ({} if exclusive else {"labels": None, "label_entropy": None})
    for doc in docs:
        # An empty Doc's cats are zeros, as from stock `textcat`, so that looking one up works.
        probs, record = next(results) if len(doc) else ([0.0] * len(labels), dict(blank))
        if set_cats:
            doc.cats.update(cats := dict(zip(labels, probs, strict=True)))
        else:
            cats = {label: doc.cats[label] for label in labels if len(doc)}
        writer.doc(doc, record, cats)
