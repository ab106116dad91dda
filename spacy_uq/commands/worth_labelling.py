"""The unlabelled texts that are most worth labelling."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.language import Language

from ..data.review_file import Item
from ..data.rows import Row, Skipped
from ..pipeline.components.confidence import word_features
from ..pipeline.extensions.export import results
from ..pipeline.sources.token_scores import TextScores, TokenScores
from ..pipeline.sources.upstream import run_before
from ..pipeline.storage.training_texts import normalised, trained_on
from ..stats.selection import closeness, diverse
from .pipelines import Scorer, progress

_CANDIDATES_A_PLACE = 10
_BATCH = 1024


def _new_rows(scorer: Scorer, rows: Sequence[Row]) -> list[Row]:
    skipped, new = Skipped(), {}
    for row, seen in zip(rows, trained_on(scorer.pipe, (r.text for r in rows)), strict=True):
        if not (key := normalised(row.text)):
            skipped.add("with no text", row.place)
        elif seen:
            skipped.add("that the model was trained on", row.place)
        elif key in new:
            skipped.add("repeating an earlier text", row.place)
        else:
            new[key] = row
    skipped.report()
    return list(new.values())


def _doubt_and_features(scores: TextScores | TokenScores, exclusive: bool) -> tuple[Any, Any]:
    if isinstance(scores, TextScores):
        return closeness(scores.measures.probs, exclusive=exclusive), scores.features
    # A long text has more doubts but takes longer to label, so the sum is only partly evened out.
    total = np.add.reduceat(closeness(scores.probs, exclusive=True), scores.tokens.bounds[:-1])
    return total / np.sqrt(np.diff(scores.tokens.bounds)), word_features(scores.tokens.docs)


def _candidates(
    nlp: Language, scorer: Scorer, rows: Sequence[Row], count: int
) -> tuple[NDArray, NDArray, NDArray]:
    """The positions, doubts and features of the `count` most doubtful rows."""
    kept: list[tuple[NDArray, NDArray, NDArray]] = []
    for start in progress(range(0, len(rows), _BATCH), "Scoring", unit="batches"):
        docs = (nlp.make_doc(row.text) for row in rows[start : start + _BATCH])
        for scores in scorer.pipe.predict(run_before(nlp, scorer.name, docs)):
            doubt, features = _doubt_and_features(scores, scorer.task == "textcat")
            kept.append((np.arange(start, start := start + len(doubt)), doubt, features))
        positions, doubt, features = map(np.concatenate, zip(*kept, strict=True))
        best = np.argsort(-doubt, kind="stable")[:count]
        kept = [(positions[best], doubt[best], features[best])]
    return kept[0]


def worth_labelling(nlp: Language, scorer: Scorer, rows: Sequence[Row], count: int) -> list[Item]:
    if not (rows := _new_rows(scorer, rows)):
        return []
    positions, doubt, features = _candidates(nlp, scorer, rows, count * _CANDIDATES_A_PLACE)
    order = diverse(doubt, features, count)
    chosen = [rows[i] for i in positions[order]]
    predicted = results(nlp, [row.text for row in chosen])
    items = []
    for row, score, result in zip(chosen, doubt[order].tolist(), predicted, strict=True):
        if scorer.task == "ner":
            ents = [(e["start_char"], e["end_char"], e["label"]) for e in result["ents"]]
            items.append(Item.of_entities(row, score, ents))
        elif scorer.task == "tagger":
            items.append(Item(row, score, [token["tag"] for token in result["tags"]]))
        else:
            items.append(Item(row, score, result.get("labels", result.get("label"))))
    return items
