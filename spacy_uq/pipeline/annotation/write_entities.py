"""From an entity recogniser's scores to the records of entities, their tokens and the Doc."""

from collections.abc import Sequence

import numpy as np
from spacy.tokens import Doc, Span, SpanGroup

from ...core.calibration.calibrators import of_tags, padded
from ...core.calibration.fitted import Calibration, answers_for
from ...core.predictions import Answers, Detail, SpanPredictions
from ...core.promises import REDACT, Recall
from ...core.spans import Spans
from ..sources.redactor import predictions_of, redactor
from ..sources.scores.entities import EntityScores
from ..sources.scores.tags import MISSING
from ..sources.validity.rulers import ruler_groups
from .attributes import BLANK, Record, Writer, text_check
from .destination import Destination
from .token_table import Kind
from .write_tokens import doc_records, most_uncertain, write_token_table


def _by_doc(spans: SpanPredictions | Spans, n_docs: int, *values: Sequence) -> list[list[tuple]]:
    """For each Doc: (start_char, end_char, *values)."""
    grouped: list[list[tuple]] = [[] for _ in range(n_docs)]
    places = zip(spans.start.tolist(), spans.end.tolist(), *values, strict=True)
    for doc, row in zip(spans.doc.tolist(), places, strict=True):
        grouped[doc].append(row)
    return grouped


def _candidates(spans: SpanPredictions, answers: Answers, n_docs: int) -> list[list[Record]]:
    """Each Doc's entities, near misses and other components' entities, in order of place."""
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


def _redactions(spans: SpanPredictions, answers: Answers, docs: list[Doc]) -> Sequence[list | None]:
    if spans.words is None or answers.words is None:  # the promise is withdrawn
        return [None] * len(docs)
    return redactor().redactions(spans.words, answers.words, [doc.text for doc in docs])


def _blank_record(where: Destination, calibration: Calibration | None) -> Record:
    """An empty Doc has no candidate and nothing to hide, which is not the same as not knowing."""
    record, promises = dict(BLANK), {} if calibration is None else calibration.promises
    if Recall.name in promises:
        record["candidates"] = []
    if where.source.calibration.has_promised(REDACT):
        holds = redactor().holds(promises.get(REDACT), where.source.host.nlp)
        record["redactions"] = [] if holds else None
    return record


def _entity_records(scores: EntityScores, spans: SpanPredictions, answers: Answers) -> list[Record]:
    records = most_uncertain(scores, scores.entities.start, scores.entities.end)
    columns = spans.label.tolist(), answers.confidence.tolist(), answers.calibrated.tolist()
    for record, abstain, label, confidence, calibrated in zip(
        records, answers.abstentions(), *columns, strict=True
    ):
        record["confidence"], record["label"] = confidence, spans.labels[label]
        if calibrated:
            record["calibrated"], record["abstain"] = True, abstain
    return records


def _text_checks(scores: EntityScores) -> list[int]:
    strings, orths = scores.docs[0].vocab.strings, scores.tokens.orth
    bounds = zip(scores.entities.start.tolist(), scores.entities.end.tolist(), strict=True)
    return [text_check(strings[orth] for orth in orths[a:b].tolist()) for a, b in bounds]


def _set_span_group(doc: Doc, key: str, spans: list[Span], confidences: list[float]) -> None:
    attrs = {"scores": np.array(confidences, dtype=np.float32)}
    doc.spans[key] = SpanGroup(doc, name=key, spans=spans, attrs=attrs)


def _write_batch(
    scores: EntityScores, writer: Writer, where: Destination, calibration: Calibration | None
) -> None:
    detail = Detail() if calibration is None else calibration.detail | Detail(tokens=True)
    spans = predictions_of(scores, detail, where.source.host.nlp, where.source)
    answers, n_docs = answers_for(spans, calibration), len(scores.docs)
    if calibration is None or answers.tokens is None:
        tags, covered = scores.confidence[scores.tags != MISSING], None
    else:
        tags, covered = (
            answers.tokens.confidence,
            of_tags(padded(calibration.covered, spans.labels)),
        )
    span_group = where.source.span_group
    kind: Kind = "entity" if span_group is None else "span"
    write_token_table(scores, tags, writer.component, kind, covered)
    records = doc_records(scores, calibration is not None, answers)
    if answers.near_misses is not None:
        for record, candidates in zip(records, _candidates(spans, answers, n_docs), strict=True):
            record["candidates"] = candidates
    if where.source.calibration.has_promised(REDACT):
        groups = ruler_groups(where.source.host.nlp)
        for record, hidden in zip(records, _redactions(spans, answers, scores.docs), strict=True):
            record |= {"redactions": hidden} | ({"ruler_groups": groups} if groups else {})
    found = _by_doc(spans, n_docs, _text_checks(scores), _entity_records(scores, spans, answers))
    for (doc, offset, _), entities, record in zip(
        scores.tokens.ranges(), found, records, strict=True
    ):
        writer.entities(doc, entities)
        if span_group is not None:
            record["span_group"] = span_group
        if (spans_key := where.spans_key) is not None:
            ours = [ent for ent in doc.ents if scores.tags[offset + ent.start] != MISSING]
            _set_span_group(doc, spans_key, ours, [row[-1]["confidence"] for row in entities])
        writer.doc(doc, record)


def write_entities(
    docs: Sequence[Doc],
    scores: Sequence[EntityScores],
    where: Destination,
    calibration: Calibration | None,
) -> None:
    """For Docs whose entities are set already."""
    writer = Writer(where.component)
    for part in scores:
        _write_batch(part, writer, where, calibration)
    for doc in docs:
        if not len(doc):
            writer.doc(doc, _blank_record(where, calibration))
            if where.spans_key is not None:
                _set_span_group(doc, where.spans_key, [], [])
