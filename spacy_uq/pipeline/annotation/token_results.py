"""The results of taggers and entity recognisers, built from their calibrated answers."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.calibration.calibrators import of_tags, padded
from ...core.calibration.fitted import Calibration
from ...core.hidden_spans import merged, redaction
from ...core.predictions import Answers, Reason, SpanPredictions, TagPredictions
from ...core.promises import REDACT, Precision
from ...core.results import DocResult, Record, Redactions, Result
from ...core.spans import Spans
from ..sources.protocol import Source
from ..sources.redactor import redactor
from ..sources.scores.entities import EntityScores
from ..sources.scores.tags import MISSING, TokenScores
from ..sources.validity.rulers import ruler_groups
from . import token_table
from .annotations import Annotations, ScoredEntity
from .attributes import text_check


def _token_tables(
    scores: TokenScores,
    confidence: NDArray,
    kind: token_table.Kind,
    calibrated: NDArray | None,
    answer_above: list[float | None] | None = None,
) -> list[token_table.PackedTable]:
    """Pack each Doc's token scores.

    `confidence` has a value for each token that the model tagged. `calibrated` and `answer_above`
    have one for each tag.
    """
    draft = scores.draft
    rows = np.empty(len(scores.tags), token_table.ROW)
    rows["start_char"], rows["orth"] = scores.tokens.start_char, scores.tokens.orth
    rows["entropy"] = draft.entropy
    rows["aleatoric"] = np.nan if draft.aleatoric is None else draft.aleatoric
    rows["epistemic"] = np.nan if draft.epistemic is None else draft.epistemic
    rows["confidence"] = np.nan
    rows["confidence"][scores.tags != MISSING] = confidence
    rows["label"], rows["draft"], rows["refined"] = scores.tags, draft.probs.argmax(axis=1), MISSING
    rows["refined"][scores.refined_tokens] = scores.refined.argmax(axis=1)
    about = {
        "labels": list(scores.tag_names),
        "kind": kind,
        "calibrated": None if calibrated is None else calibrated.tolist(),
        "answer_above": answer_above,
    }
    return [about | {"rows": rows[start:end].tobytes()} for _, start, end in scores.tokens.ranges()]


def _highest_entropies(scores: TokenScores, start: NDArray, end: NDArray) -> list[list[Any]]:
    """Return the total, aleatoric and epistemic entropy of each range's most uncertain token."""
    _, *parts = scores.draft
    entropy, at = scores.draft.entropy, start.copy()
    longer = (end - start > 1).nonzero()[0]
    ranges = zip(start[longer].tolist(), end[longer].tolist(), strict=True)
    at[longer] += np.array([entropy[a:b].argmax() for a, b in ranges], int)
    return [[None] * len(at) if part is None else part[at].tolist() for part in parts]


def _doc_results(
    scores: TokenScores, answers: Answers, calibration: Calibration | None
) -> list[DocResult]:
    bounds = scores.tokens.bounds
    entropies = _highest_entropies(scores, bounds[:-1], bounds[1:])
    abstentions = answers.doc_abstentions(len(scores.docs)).tolist()
    reasons: list[Reason | None] = ["low confidence" if flag else None for flag in abstentions]
    for doc in () if answers.failed_docs is None else answers.failed_docs.doc.tolist():
        reasons[doc] = "model failed"
    calibrated, threshold = calibration is not None, _shared_threshold(calibration)
    rows = zip(*entropies, abstentions, reasons, strict=True)
    return [
        DocResult(entropy, aleatoric, epistemic, None, calibrated, None, abstain, reason, threshold)
        for entropy, aleatoric, epistemic, abstain, reason in rows
    ]


def _shared_threshold(calibration: Calibration | None) -> float | None:
    """Return the threshold of a promised precision, unless each label has its own."""
    promise: Any = None if calibration is None else calibration.promises.get(Precision.name)
    if promise is None or isinstance(promise.threshold, dict):
        return None
    return float(promise.threshold)


def tag_annotations(
    scores: TokenScores,
    tags: TagPredictions,
    answers: Answers,
    calibration: Calibration | None,
    source: Source,
) -> list[Annotations]:
    covered = None if calibration is None else calibration.covered
    precision = None if calibration is None else calibration.promises.get(Precision.name)
    answer_above = None
    if isinstance(precision, Precision):
        thresholds = precision.thresholds_of(tags.labels)
        answer_above = [None if math.isinf(x) else x for x in thresholds.tolist()]
        # A token's `abstain` is worked out when it is read, from the 32-bit confidence in the
        # table. The Doc must use the same rounded value, or the two could disagree.
        rounded = answers.confidence.astype(np.float32).astype(float)
        answers = replace(answers, abstain=rounded < thresholds[tags.label])
    tables = _token_tables(scores, answers.confidence, "tag", covered, answer_above)
    results = _doc_results(scores, answers, calibration)
    return [Annotations(each, tokens=table) for each, table in zip(results, tables, strict=True)]


def _by_doc(spans: SpanPredictions | Spans, n_docs: int, *values: Sequence) -> list[list[Any]]:
    """Group the spans by Doc, as tuples of (start_char, end_char, *values)."""
    grouped: list[list[tuple]] = [[] for _ in range(n_docs)]
    places = zip(spans.start.tolist(), spans.end.tolist(), *values, strict=True)
    for doc, row in zip(spans.doc.tolist(), places, strict=True):
        grouped[doc].append(row)
    return grouped


def _candidates(spans: SpanPredictions, answers: Answers, n_docs: int) -> list[list[Record]]:
    """List each Doc's entities, near misses and other components' entities, in order of place."""
    near, others = answers.near_misses, spans.set_by_others
    assert near is not None and others is not None
    kinds = [
        _by_doc(some, n_docs, [spans.labels[i] for i in some.label.tolist()], confidence.tolist())
        for some, confidence in ((spans, answers.confidence), (near, near.confidence))
    ]
    kinds.append(_by_doc(others, n_docs, others.name.tolist(), [None] * len(others)))
    keys, candidates = ("start_char", "end_char", "label", "confidence"), []
    for of_one_doc in zip(*kinds, strict=True):
        best = {row[:3]: row for rows in of_one_doc for row in rows}
        candidates.append([dict(zip(keys, best[span], strict=True)) for span in sorted(best)])
    return candidates


def _redactions(
    scores: EntityScores, spans: SpanPredictions, answers: Answers, source: Source
) -> list[Redactions]:
    groups, n_docs = ruler_groups(source.host.running), len(scores.docs)
    if spans.words is None or answers.words is None:  # The promise has been withdrawn.
        return [Redactions(None, groups)] * n_docs
    hidden = redactor().redactions(spans.words, answers.words, [doc.text for doc in scores.docs])
    # The promise counts on the model reading every sentence. One that it failed on is hidden whole.
    unchecked = scores.unchecked()
    for number, sentences in enumerate(_by_doc(unchecked, n_docs, unchecked.name.tolist())):
        if sentences:
            hidden[number] = merged([*hidden[number], *(redaction(*each) for each in sentences)])
    return [Redactions(each, groups) for each in hidden]


def _scored_entities(
    scores: EntityScores, spans: SpanPredictions, answers: Answers
) -> list[list[ScoredEntity]]:
    start, end = scores.entities.start, scores.entities.end
    columns: list[list[Any]] = [  # In the order of the fields of a `Result`.
        *_highest_entropies(scores, start, end),
        answers.confidence.tolist(),
        answers.calibrated.tolist(),
        [spans.labels[i] for i in spans.label.tolist()],
        *answers.decisions(),
    ]
    strings, orths = scores.docs[0].vocab.strings, scores.tokens.orth
    checks = [
        text_check(strings[orth] for orth in orths[a:b].tolist())
        for a, b in zip(start.tolist(), end.tolist(), strict=True)
    ]
    grouped: list[list[ScoredEntity]] = [[] for _ in scores.docs]
    results = map(Result, *columns)
    entities = map(ScoredEntity, spans.start.tolist(), spans.end.tolist(), checks, results)
    for doc, entity in zip(spans.doc.tolist(), entities, strict=True):
        grouped[doc].append(entity)
    return grouped


def entity_annotations(
    scores: EntityScores,
    spans: SpanPredictions,
    answers: Answers,
    calibration: Calibration | None,
    source: Source,
) -> list[Annotations]:
    if calibration is None or answers.tokens is None:
        confidence, covered = scores.confidence[scores.tags != MISSING], None
    else:
        confidence = answers.tokens.confidence
        covered = of_tags(padded(calibration.covered, spans.labels))
    span_group = source.span_group
    tables = _token_tables(scores, confidence, "entity" if span_group is None else "span", covered)
    results = _doc_results(scores, answers, calibration)
    for result in results:
        result.span_group = span_group
    if answers.near_misses is not None:
        for result, found in zip(results, _candidates(spans, answers, len(results)), strict=True):
            result.candidates = found
    if source.calibration.has_promised(REDACT):
        hidden = _redactions(scores, spans, answers, source)
        for result, redactions in zip(results, hidden, strict=True):
            result.redactions = redactions
    entities = _scored_entities(scores, spans, answers)
    return [
        Annotations(result, entities=found, tokens=table)
        for result, found, table in zip(results, entities, tables, strict=True)
    ]
