"""From a sequence model's scores to the records of tokens, entities and the Doc."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Doc, Span, SpanGroup

from ...stats import biluo
from ..calibration.entities import candidate_near_misses, entity_confidence
from ..calibration.request import Fit
from ..calibration.tags import tag_confidence
from ..sources.token_scores import TokenScores
from ..training.targets import MISSING
from . import token_table
from .attributes import BLANK, Record, Writer, text_check


def _write_rows(
    scores: TokenScores,
    component: str,
    tags: Sequence[str],
    kind: token_table.Kind,
    fit: Fit | None,
) -> NDArray:
    draft = scores.draft
    rows = np.empty(len(scores.tags), token_table.ROW)
    rows["start_char"], rows["orth"] = scores.tokens.start_char, scores.tokens.orth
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
    for doc, start, end in scores.tokens.ranges():
        token_table.write(doc, component, rows[start:end], about)
    return rows


def _most_uncertain(scores: TokenScores, start: NDArray, end: NDArray) -> list[Record]:
    """For each range of tokens, a record with the entropies of its most uncertain one."""
    _, entropy, aleatoric, epistemic = scores.draft
    at = start.copy()
    longer = (end - start > 1).nonzero()[0]
    ranges = zip(start[longer].tolist(), end[longer].tolist(), strict=True)
    at[longer] += np.array([entropy[a:b].argmax() for a, b in ranges], int)
    if aleatoric is None or epistemic is None:
        return [{**BLANK, "entropy": total} for total in entropy[at].tolist()]
    parts = zip(entropy[at].tolist(), aleatoric[at].tolist(), epistemic[at].tolist(), strict=True)
    return [{**BLANK, "entropy": t, "aleatoric": a, "epistemic": e} for t, a, e in parts]


def _doc_records(scores: TokenScores, fit: Fit | None, doubtful: NDArray | None) -> list[Record]:
    """`doubtful` are the tokens where a person should look, if a precision is promised."""
    bounds = scores.tokens.bounds
    records = _most_uncertain(scores, bounds[:-1], bounds[1:])
    for record in records:
        record.update(calibrated=fit is not None, abstain=None if doubtful is None else False)
    for i in () if doubtful is None else set(scores.tokens.doc[doubtful].tolist()):
        records[i]["abstain"] = True
    return records


def annotate_tags(
    scores: TokenScores, writer: Writer, labels: Sequence[str], fit: Fit | None
) -> None:
    rows, doubtful = _write_rows(scores, writer.component, labels, "tag", fit), None
    if fit is not None and fit["answer_above"] is not None:
        # In double precision, as `columns` compares them.
        below = rows["confidence"].astype(float) < fit["answer_above"]
        doubtful = fit["covered_tags"][rows["label"]] & below
    for doc, record in zip(scores.tokens.docs, _doc_records(scores, fit, doubtful), strict=True):
        writer.doc(doc, record)


def _by_doc(scores: TokenScores, spans: biluo.Entities, values: Sequence) -> list[list[tuple]]:
    """For each Doc: (start_char, end_char, type, value)."""
    grouped: list[list[tuple]] = [[] for _ in scores.tokens.docs]
    parts = (scores.tokens.doc[spans.start], *scores.tokens.characters(spans), spans.type)
    for doc, start, end, kind, value in zip(*(p.tolist() for p in parts), values, strict=True):
        grouped[doc].append((start, end, kind, value))
    return grouped


def _candidates(
    found: Sequence[tuple], labels: Sequence[str], others: Sequence[Span]
) -> list[Record]:
    best: dict[tuple, float | None] = {
        (start, end, labels[kind]): p for start, end, kind, p in found
    }
    best |= {(ent.start_char, ent.end_char, ent.label_): None for ent in others}
    keys = ("start_char", "end_char", "label", "confidence")
    return [dict(zip(keys, (*span, best[span]), strict=True)) for span in sorted(best)]


def _entity_records(
    scores: TokenScores, ents: biluo.Entities, labels: Sequence[str], fit: Fit | None
) -> list[Record]:
    records = _most_uncertain(scores, ents.start, ents.end)
    confidences = entity_confidence(fit, scores, ents).tolist()
    covered = [False] * len(labels) if fit is None else fit["covered"].tolist()
    threshold = None if fit is None else fit["answer_above"]
    for record, kind, confidence in zip(records, ents.type.tolist(), confidences, strict=True):
        record["confidence"], record["label"] = confidence, labels[kind]
        if covered[kind]:
            record["calibrated"] = True
            record["abstain"] = None if threshold is None else confidence < threshold
    return records


def _text_checks(scores: TokenScores, ents: biluo.Entities) -> list[int]:
    strings = scores.tokens.docs[0].vocab.strings
    words = iter([strings[orth] for orth in scores.tokens.orth[scores.tags > 0].tolist()])
    return [text_check(islice(words, length)) for length in (ents.end - ents.start).tolist()]


def annotate_entities(
    scores: TokenScores,
    writer: Writer,
    labels: Sequence[str],
    fit: Fit | None,
    spans_key: str | None,
) -> None:
    """File the records of Docs whose entities are set."""
    _write_rows(scores, writer.component, biluo.tag_names(labels), "entity", fit)
    ents = biluo.entities(scores.tags)
    records, doubtful, near = _entity_records(scores, ents, labels, fit), None, None
    if fit is not None and fit["answer_above"] is not None:
        doubtful = ents.start[np.array([record["abstain"] for record in records], bool)]
    if fit is not None and fit["candidate_above"] is not None:
        spans, confidence = candidate_near_misses(fit, scores)
        near = _by_doc(scores, spans, confidence.tolist())
    summaries = _doc_records(scores, fit, doubtful)
    by_doc = _by_doc(scores, ents, list(zip(_text_checks(scores, ents), records, strict=True)))
    for i, (doc, offset, _) in enumerate(scores.tokens.ranges()):
        writer.entities(doc, [(start, end, *scored) for start, end, _, scored in by_doc[i]])
        if near is not None:
            found = [(*place, record["confidence"]) for *place, (_, record) in by_doc[i]]
            others = [ent for ent in doc.ents if scores.tags[offset + ent.start] == MISSING]
            summaries[i]["candidates"] = _candidates(found + near[i], labels, others)
        if spans_key is not None:
            ours = [ent for ent in doc.ents if scores.tags[offset + ent.start] != MISSING]
            _set_span_group(doc, spans_key, ours, [row[-1][1]["confidence"] for row in by_doc[i]])
        writer.doc(doc, summaries[i])


def _set_span_group(doc: Doc, key: str, spans: list[Span], confidences: list[float]) -> None:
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
            if spans_key is not None:
                _set_span_group(doc, spans_key, [], [])
