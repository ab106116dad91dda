"""From a cascade's scores to the Docs: the usual records, with the stage that answered."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from spacy.tokens import Doc, Span, SpanGroup

from ..core.calibration.fitted import Calibration
from ..core.hidden_spans import UNCHECKED, merged, redaction
from ..pipeline.annotation.attributes import Record, Writer, record_of
from ..pipeline.annotation.destination import Destination
from ..pipeline.annotation.tagging import set_entities
from ..pipeline.annotation.writing import write_scores
from .entity_scores import ChainScores
from .text_scores import TextChain


def forget_entities(docs: Sequence[Doc], component: str) -> None:
    """Or on a second run, the fast model would take the cascade's entities for a ruler's."""
    for doc in docs:
        if record_of(doc, component):
            ours = [ent for ent in doc.ents if record_of(ent, component)]
            doc.set_ents([], missing=ours, default="unmodified")


def _stage(answered: bool, failure: str | None) -> Record:
    stage = {"stage": "strong" if answered else "fast", "failure": failure}
    return stage if failure is None else stage | {"abstain": True}


def _amend_texts(scores: TextChain, writer: Writer) -> None:
    rows = zip(scores.docs, scores.units.answered.tolist(), scores.failures, strict=True)
    for doc, answered, failure in rows:
        # Only the draft's entropy is known in two parts.
        parts = {"aleatoric": None, "epistemic": None} if answered else {}
        writer.amend(doc, _stage(answered, failure) | parts)


def _set_group(scores: ChainScores, key: str) -> None:
    """In place of the draft's spans. Those that had no score stay, as sure ones."""
    ents, others = scores.entities, scores.chain.draft._set_by_others()
    for number, (doc, offset, after) in enumerate(scores.tokens.ranges()):
        rows = slice(*ents.start.searchsorted([offset, after]))
        spans: list[Any] = [
            Span(doc, start - offset, end - offset, scores.labels[kind])
            for start, end, kind in scores.chosen_places[rows]
        ]
        values = scores.score[: scores.n_predicted][rows].tolist()
        for i in np.flatnonzero(others.doc == number):
            spans.append(doc.char_span(others.start[i], others.end[i], others.name[i]))
        values += [1.0] * (len(spans) - len(values))
        doc.spans[key] = SpanGroup(doc, name=key, spans=spans, attrs={"scores": values})


def _amend_entities(scores: ChainScores, writer: Writer) -> None:
    chain, units, tokens = scores.chain, scores.chain.units, scores.tokens
    answered = units.answered.tolist()
    columns = scores.unit, tokens.doc[scores.entities.start], *tokens.characters(scores.entities)
    for unit, number, start, end in zip(*(column.tolist() for column in columns), strict=True):
        writer.amend(scores.docs[number], _stage(answered[unit], chain.failures[unit]), start, end)
    sent = np.bincount(units.doc, units.answered).tolist()
    for doc, count in zip(scores.docs, sent, strict=True):
        writer.amend(doc, _stage(count > 0, None))
    for unit in np.flatnonzero(units.failed).tolist():
        doc, start, end = chain.place_of(unit)
        changes = _stage(sent[units.doc[unit]] > 0, chain.failures[unit])
        # A promise to redact counts on the strong model, so what it has not read is hidden whole.
        if (hidden := (record_of(doc, writer.component) or {}).get("redactions")) is not None:
            whole = redaction(doc[start:end].start_char, doc[start:end].end_char, UNCHECKED)
            changes["redactions"] = merged([*hidden, whole])
        writer.amend(doc, changes)


def write_chain(
    docs: Sequence[Doc], scores: Sequence[Any], where: Destination, calibration: Calibration | None
) -> None:
    source, writer = where.source, Writer(where.component)
    for part in scores if source.task == "ner" else ():
        for label in part.labels:
            part.docs[0].vocab.strings.add(label)
        if source.span_group is None:
            set_entities(part)
        else:
            _set_group(part, source.span_group)
    write_scores(docs, scores, where, calibration)
    for part in scores:
        (_amend_entities if source.task == "ner" else _amend_texts)(part, writer)
    for doc in docs:
        if not len(doc):
            writer.amend(doc, {"stage": None, "failure": None})
