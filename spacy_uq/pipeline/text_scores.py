"""From a classifier's measures to `doc.cats` and the Doc's record."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Doc

from ..stats.entropy import Measures, binary_entropy
from .extensions import BLANK, Record, Writer

_BLANK_TEXT: Record = BLANK | {"label_set": None, "novelty": None}


class TextScores(NamedTuple):
    """For a run of non-empty Docs."""

    measures: Measures
    features: NDArray


def _records(scores: TextScores, labels: Sequence[str], exclusive: bool) -> Iterator[tuple]:
    """Each text's probabilities and record."""
    probs, entropy, aleatoric, epistemic = scores.measures
    columns = {"entropy": entropy.tolist(), "label": [labels[i] for i in probs.argmax(axis=1)]}
    if aleatoric is not None and epistemic is not None:
        columns |= {"aleatoric": aleatoric.tolist(), "epistemic": epistemic.tolist()}
    if exclusive:
        columns["confidence"] = probs.max(axis=1).tolist()
    else:
        chosen = probs >= 0.5
        columns["confidence"] = np.where(chosen, probs, 1 - probs).prod(axis=1).tolist()
        columns["labels"] = [[labels[i] for i in np.flatnonzero(row).tolist()] for row in chosen]
        columns["label_entropy"] = [
            dict(zip(labels, row, strict=True)) for row in binary_entropy(probs).tolist()
        ]
    for row, *values in zip(probs.tolist(), *columns.values(), strict=True):
        record = _BLANK_TEXT.copy()
        record.update(zip(columns, values, strict=True))
        yield row, record


def annotate_texts(
    docs: Sequence[Doc],
    scores: Sequence[TextScores],
    component: str,
    labels: Sequence[str],
    exclusive: bool,
) -> None:
    writer = Writer(component)
    results = chain.from_iterable(_records(part, labels, exclusive) for part in scores)
    blank = _BLANK_TEXT | ({} if exclusive else {"labels": None, "label_entropy": None})
    for doc in docs:
        # An empty Doc's cats are zeros, as from stock `textcat`, so that looking one up works.
        probs, record = next(results) if len(doc) else ([0.0] * len(labels), dict(blank))
        doc.cats.update(zip(labels, probs, strict=True))
        writer.doc(doc, record)
