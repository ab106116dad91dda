"""Predictions read back from the Docs that they were written to, for spaCy's scorers."""

from collections.abc import Callable, Sequence

import numpy as np
from spacy.tokens import Doc

from ...core.predictions import (
    LabelSetPredictions,
    Predictions,
    SpanPredictions,
    TagPredictions,
    Task,
    TextPredictions,
)
from ...core.results import MultilabelResult, read_result
from ..annotation import token_table
from ..annotation.attributes import record_of, records_of, spans_of

Read = Callable[[Sequence[Doc], str, tuple[str, ...]], Predictions]


def _texts(docs: Sequence[Doc], component: str, labels: tuple[str, ...]) -> Predictions:
    results = [read_result(records_of(doc)[component]) for doc in docs]
    kind = LabelSetPredictions if isinstance(results[0], MultilabelResult) else TextPredictions
    # A result keeps the decisions, and not the probabilities behind them.
    chosen = [
        set(x.labels or ()) if isinstance(x, MultilabelResult) else {x.label} for x in results
    ]
    return kind(
        doc=np.arange(len(docs)),
        labels=labels,
        label=np.array([labels.index(result.label) for result in results]),
        confidence=np.array([result.confidence for result in results]),
        probs=np.array([[label in some for label in labels] for some in chosen], np.float32),
        entropy=np.array([result.entropy for result in results]),
    )


def _entities(docs: Sequence[Doc], component: str, labels: tuple[str, ...]) -> Predictions:
    rows = [
        (i, ent.start_char, ent.end_char, labels.index(ent.label_), record["confidence"])
        for i, doc in enumerate(docs)
        for ent in spans_of(doc)
        if (record := record_of(ent, component)) and ent.label_ in labels
    ]
    *places, confidence = np.array(rows).reshape(-1, 5).T
    doc, start, end, label = (column.astype(int) for column in places)
    return SpanPredictions(
        doc=doc, labels=labels, label=label, confidence=confidence, start=start, end=end
    )


def _tags(docs: Sequence[Doc], component: str, labels: tuple[str, ...]) -> Predictions:
    tables = [token_table.rows_of(doc, component) for doc in docs]
    rows = np.concatenate(tables)
    strings = docs[0].vocab.strings
    return TagPredictions(
        doc=np.repeat(np.arange(len(docs)), list(map(len, tables))),
        labels=labels,
        label=rows["label"],
        confidence=rows["confidence"],
        start=rows["start_char"],
        end=rows["start_char"] + [len(strings[orth]) for orth in rows["orth"].tolist()],
    ).take(rows["label"] >= 0)


RECORDED: dict[Task, Read] = {
    "textcat": _texts,
    "textcat_multilabel": _texts,
    "ner": _entities,
    "tagger": _tags,
}
