"""Puts a cascade's entities on the Docs, and adds to its results which model gave each one."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
from spacy.tokens import Doc, Span, SpanGroup

from ..core.calibration.fitted import Calibration
from ..core.results import AnsweredBy
from ..pipeline.annotation.annotations import Annotations
from ..pipeline.annotation.answering import annotations_of
from ..pipeline.annotation.attributes import record_of
from ..pipeline.annotation.tagging import set_entities
from ..pipeline.annotation.writing import Destination, write_annotations
from .entity_scores import CascadeEntityScores
from .text_scores import TextOpinions


def forget_entities(docs: Sequence[Doc], component: str) -> None:
    """Remove the entities that this cascade set earlier.

    On a second run the fast model would otherwise keep them, as it keeps a ruler's.
    """
    for doc in docs:
        if record_of(doc, component):
            ours = [ent for ent in doc.ents if record_of(ent, component)]
            doc.set_ents([], missing=ours, default="unmodified")


def _set_group(scores: CascadeEntityScores, key: str) -> None:
    """Replace the draft's span group. Spans that the fast model did not score stay, with 1.0."""
    ents, others = scores.entities, scores.opinions.draft._set_by_others()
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


def _set_spans(scores: CascadeEntityScores, span_group: str | None) -> None:
    for label in scores.labels:
        scores.docs[0].vocab.strings.add(label)
    if span_group is None:
        set_entities(scores)
    else:
        _set_group(scores, span_group)


def _answered_by(strong_answered: bool, failure: str | None) -> AnsweredBy:
    return AnsweredBy("strong" if strong_answered else "fast", failure)


def _add_text_stages(scores: TextOpinions, annotations: Sequence[Annotations]) -> None:
    rows = zip(annotations, scores.units.answered.tolist(), scores.failures, strict=True)
    for each, answered, failure in rows:
        each.result.answered_by = _answered_by(answered, failure)
        if answered:  # Only the draft's entropy can be split into two parts.
            each.result.aleatoric = each.result.epistemic = None


def _add_entity_stages(scores: CascadeEntityScores, annotations: Sequence[Annotations]) -> None:
    """A Doc is "strong" if any sentence is, and has the failure of its last failed sentence."""
    units, failures = scores.opinions.units, scores.opinions.failures
    answered = units.answered.tolist()
    entities = chain.from_iterable(each.entities or () for each in annotations)
    for entity, unit in zip(entities, scores.unit.tolist(), strict=True):
        entity.result.answered_by = _answered_by(answered[unit], failures[unit])
    failed = np.flatnonzero(units.failed).tolist()
    failure_of = {int(units.doc[unit]): failures[unit] for unit in failed}
    n_answered = np.bincount(units.doc, units.answered).tolist()
    for number, each in enumerate(annotations):
        each.result.answered_by = _answered_by(n_answered[number] > 0, failure_of.get(number))


def write_cascade_results(
    docs: Sequence[Doc], scores: Sequence[Any], where: Destination, calibration: Calibration | None
) -> None:
    """Annotate `docs`. `scores` cover the Docs that are not empty."""
    source = where.source
    if source.task == "ner":
        for batch in scores:
            _set_spans(batch, source.span_group)
    annotations = annotations_of(docs, scores, source, calibration)
    for each in annotations:
        each.result.answered_by = AnsweredBy(None, None)  # An empty Doc keeps this.
    scored: Iterator[Annotations] = (
        x for doc, x in zip(docs, annotations, strict=True) if len(doc)
    )
    add_stages = _add_entity_stages if source.task == "ner" else _add_text_stages
    for batch in scores:
        add_stages(batch, list(islice(scored, len(batch.docs))))
    write_annotations(docs, annotations, where)
