"""The unlabelled texts that are most worth labelling."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from spacy.language import Language

from ..core.copies import copy_groups
from ..files.progress import progress
from ..files.rows import Row, Skipped
from ..files.write.review_file import Item
from ..pipeline.annotation.export import results
from ..pipeline.components.trainable import TrainableSource
from ..pipeline.components.training_texts import has_weak_label
from ..pipeline.judging.collect import scores_of
from ..pipeline.sources.protocol import Source
from ..stats.selection import diverse

_CANDIDATES_A_PICK = 10


def _new_rows(source: Source, rows: Sequence[Row]) -> list[Row]:
    """The rows whose texts the model was not trained on, with one row for each group of copies."""
    skipped, new = Skipped(), {}
    texts = [row.text for row in rows]
    is_labelled = source.trained_on(texts)
    if isinstance(source, TrainableSource):
        is_labelled &= ~has_weak_label(source.model, texts)
    for row, seen, key in zip(rows, is_labelled, copy_groups(texts), strict=True):
        if not row.text.strip():
            skipped.add("with no text", row.place)
        elif seen:
            skipped.add("that the model was trained on", row.place)
        elif key in new:
            skipped.add("repeating an earlier text", row.place)
        else:
            new[key] = row
    skipped.report()
    return list(new.values())


def _candidates(
    nlp: Language, source: Source, rows: Sequence[Row], count: int
) -> tuple[NDArray, NDArray, NDArray]:
    """The positions, doubts and features of the `count` most doubtful rows."""
    kept: list[tuple[NDArray, NDArray, NDArray]] = []
    docs, start = (nlp.make_doc(row.text) for row in progress(rows, "Scoring")), 0
    for scores in scores_of(nlp, source, docs):
        doubt, features = scores.doubt_and_features()
        kept.append((np.arange(start, start := start + len(doubt)), doubt, features))
        positions, doubt, features = map(np.concatenate, zip(*kept, strict=True))
        best = np.argsort(-doubt, kind="stable")[:count]
        kept = [(positions[best], doubt[best], features[best])]
    return kept[0]


def worth_labelling(nlp: Language, source: Source, rows: Sequence[Row], count: int) -> list[Item]:
    """Pick texts that the model is unsure of, and avoid picking several that are alike."""
    if not (rows := _new_rows(source, rows)):
        return []
    positions, doubt, features = _candidates(nlp, source, rows, count * _CANDIDATES_A_PICK)
    order = diverse(doubt, features, count)
    chosen = [rows[i] for i in positions[order]]
    predicted = results(nlp, [row.text for row in chosen], source.filed_under)
    found = zip(chosen, doubt[order].tolist(), predicted, strict=True)
    return [Item.of_result(*each, source.task) for each in found]
