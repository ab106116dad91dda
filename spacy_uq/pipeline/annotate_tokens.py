"""From a sequence model's scores to the records of tokens, entities and the Doc."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import ORTH
from spacy.tokens import Doc, Span, SpanGroup

from ..stats import biluo
from . import columns
from .calibration.entities import candidate_near_misses, entity_confidence
from .calibration.request import Fit
from .calibration.tags import tag_confidence
from .extensions import BLANK, Record, Writer
from .gold import MISSING
from .scores import TokenScores, column


def _write_rows(
    scores: TokenScores, component: str, tags: Sequence[str], kind: columns.Kind, fit: Fit | None
) -> NDArray:
    draft = scores.draft
    rows = np.empty(len(scores.tags), columns.ROW)
    rows["start_char"], rows["orth"] = scores.start_chars, column(scores.docs, ORTH)
    rows["entropy"] = draft.entropy
    rows["aleatoric"] = np.nan if draft.aleatoric is None else draft.aleatoric
    rows["epistemic"] = np.nan if draft.epistemic is None else draft.epistemic
    confidence = tag_confidence(fit, scores)
    rows["confidence"] = np.where(scores.tags == MISSING, np.nan, confidence)
    rows["label"], rows["draft"], rows["refined"] = scores.tags, draft.probs.argmax(axis=1), MISSING
    rows["refined"][scores.refined_tokens] = scores.refined.argmax(axis=1)
    about = {
        "labels": list(tags),
        "kind": kind,
        "calibrated": None if fit is None else fit["covered_tags"].tolist(),
        "answer_above": fit["answer_above"] if fit and kind == "tag" else None,
    }
    for doc, start, end in scores.ranges():
        columns.write(doc, component, rows[start:end], about)
    return rows


def _most_uncertain(rows: NDArray, start: int, end: int) -> Record:
    """A record with the entropies of the most uncertain token in a range."""
    at = start if end == start + 1 else start + int(rows["entropy"][start:end].argmax())
    entropy, aleatoric, epistemic = rows[at].item()[2:5]
    record = BLANK | {"entropy": entropy}
    if aleatoric == aleatoric:  # not NaN
        record.update(aleatoric=aleatoric, epistemic=epistemic)
    return record


def annotate_tags(
    scores: TokenScores, writer: Writer, labels: Sequence[str], fit: Fit | None
) -> None:
    rows = _write_rows(scores, writer.component, labels, "tag", fit)
    for doc, start, end in scores.ranges():
        record = _most_uncertain(rows, start, end) | {"calibrated": fit is not None}
        if fit is not None and fit["answer_above"] is not None:
            own = rows[start:end]
            doubtful = fit["covered_tags"][own["label"]] & (own["confidence"] < fit["answer_above"])
            record["abstain"] = bool(doubtful.any())
        writer.doc(doc, record)


def _by_doc(scores: TokenScores, spans: biluo.Entities, confidence: NDArray) -> list[list[tuple]]:
    """For each Doc: (start, end, type, start_char, end_char, confidence)."""
    grouped: list[list[tuple]] = [[] for _ in scores.docs]
    parts = (scores.doc_of(spans.start), *spans, *scores.characters(spans), confidence)
    for row in zip(*(part.tolist() for part in parts), strict=True):
        grouped[row[0]].append(row[1:])
    return grouped


def _candidates(
    found: Sequence[tuple], labels: Sequence[str], others: Sequence[Span]
) -> list[Record]:
    best: dict[tuple, float | None] = {
        (start, end, labels[kind]): p for _, _, kind, start, end, p in found
    }
    best |= {(ent.start_char, ent.end_char, ent.label_): None for ent in others}
    keys = ("start_char", "end_char", "label", "confidence")
    return [dict(zip(keys, (*span, best[span]), strict=True)) for span in sorted(best)]


def annotate_entities(
    scores: TokenScores,
    writer: Writer,
    labels: Sequence[str],
    fit: Fit | None,
    spans_key: str | None,
) -> list[list[Span]]:
    """File the records, and return each Doc's entities. `doc.ents` is read but not changed."""
    rows = _write_rows(scores, writer.component, biluo.tag_names(labels), "entity", fit)
    ents = biluo.entities(scores.tags)
    found = _by_doc(scores, ents, entity_confidence(fit, scores, ents))
    covered = [False] * len(labels) if fit is None else fit["covered"].tolist()
    threshold = None if fit is None else fit["answer_above"]
    near = None
    if fit is not None and fit["candidate_above"] is not None:
        near = _by_doc(scores, *candidate_near_misses(fit, scores))
    all_spans = []
    for i, (doc, offset, doc_end) in enumerate(scores.ranges()):
        writer.forget_entities(doc)
        summary: dict[str, Any] = _most_uncertain(rows, offset, doc_end)
        summary.update(calibrated=fit is not None, abstain=None if threshold is None else False)
        spans = []
        for start, end, kind, start_char, end_char, confidence in found[i]:
            record = _most_uncertain(rows, start, end)
            record.update(confidence=confidence, label=labels[kind], calibrated=covered[kind])
            if threshold is not None and covered[kind]:
                record["abstain"] = confidence < threshold
                summary["abstain"] |= record["abstain"]
            writer.entity(doc, start_char, end_char, record)
            spans.append(Span(doc, start - offset, end - offset, labels[kind]))
        if near is not None:
            others = [ent for ent in doc.ents if scores.tags[offset + ent.start] == MISSING]
            summary["candidates"] = _candidates(found[i] + near[i], labels, others)
        writer.doc(doc, summary)
        set_span_group(doc, spans_key, spans, [row[-1] for row in found[i]])
        all_spans.append(spans)
    return all_spans


def set_span_group(doc: Doc, key: str | None, spans: list[Span], confidences: list[float]) -> None:
    if key is not None:
        attrs = {"scores": np.array(confidences, dtype=np.float32)}
        doc.spans[key] = SpanGroup(doc, name=key, spans=spans, attrs=attrs)


def annotate_empty(
    docs: Sequence[Doc], writer: Writer, fit: Fit | None, spans_key: str | None
) -> None:
    for doc in docs:
        if not len(doc):
            # There is nothing to redact in it, which is not the same as not knowing.
            promised = fit is not None and fit.get("candidate_above") is not None
            writer.doc(doc, BLANK | ({"candidates": []} if promised else {}))
            set_span_group(doc, spans_key, [], [])
