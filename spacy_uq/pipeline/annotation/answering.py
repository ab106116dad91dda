"""Applies a source's calibration to its scores, once, and gives each Doc's typed results."""

from collections.abc import Callable, Sequence
from typing import Any

from spacy.tokens import Doc

from ...core.calibration.fitted import Calibration, answers_for
from ...core.copies import text_hashes
from ...core.predictions import Answers, ClassPredictions, Detail, Task
from ...core.promises import REDACT, Recall
from ...core.results import (
    AuditDraw,
    DocResult,
    MultilabelResult,
    Redactions,
    TextResult,
    calibrated_measures,
    text_results,
)
from ..sources.protocol import Scores, Source
from ..sources.redactor import predictions_of, redactor
from ..sources.scores.texts import TextScores
from .annotations import Annotations
from .rivals import note_rivals, wants_rivals
from .token_results import entity_annotations, tag_annotations
from .writing import Destination, write_annotations


def _text_annotations(
    scores: TextScores,
    texts: ClassPredictions,
    answers: Answers,
    calibration: Calibration | None,
    source: Source,
) -> list[Annotations]:
    measures = scores.measures
    if calibration is not None:
        measures = calibrated_measures(measures, texts, answers)
    return list(map(Annotations, text_results(texts, answers, measures), measures.probs.tolist()))


_BUILDERS: dict[Task, Callable[[Any, Any, Answers, Calibration | None, Source], list[Annotations]]]
_BUILDERS = {
    "textcat": _text_annotations,
    "textcat_multilabel": _text_annotations,
    "ner": entity_annotations,
    "tagger": tag_annotations,
}


def _of_empty_doc(source: Source, calibration: Calibration | None) -> Annotations:
    if source.task == "textcat":
        return Annotations(TextResult())
    if source.task == "textcat_multilabel":
        return Annotations(MultilabelResult())
    if source.task == "tagger":
        return Annotations(DocResult())
    # An empty Doc has no candidate and nothing to hide, which is not the same as not knowing.
    result, promises = DocResult(), {} if calibration is None else calibration.promises
    if Recall.name in promises:
        result.candidates = []
    if source.calibration.has_promised(REDACT):
        holds = redactor().holds(promises.get(REDACT), source.host.running)
        result.redactions = Redactions([] if holds else None)
    return Annotations(result, entities=[])


def annotations_of(
    docs: Sequence[Doc], scores: Sequence[Scores], source: Source, calibration: Calibration | None
) -> list[Annotations]:
    """Work out the results of each of `docs`. `scores` cover the Docs that are not empty.

    A recogniser's entities must be on the Docs already.
    """
    detail = Detail() if calibration is None else calibration.detail | Detail(tokens=True)
    scored: list[Annotations] = []
    for batch in scores:
        predictions = predictions_of(batch, detail, source.host.running, source)
        answers = answers_for(predictions, calibration)
        built = _BUILDERS[predictions.task](batch, predictions, answers, calibration, source)
        if wants_rivals(docs[0]):
            note_rivals(batch, built, source.filed_under)
        scored += built
    in_turn = iter(scored)
    annotations = [next(in_turn) if len(x) else _of_empty_doc(source, calibration) for x in docs]
    if calibration is not None and (audit := calibration.audit) is not None:
        drawn = audit.drawn(text_hashes(doc.text for doc in docs)).tolist()
        for doc, each, is_drawn in zip(docs, annotations, drawn, strict=True):
            each.result.audit = AuditDraw(audit.name, is_drawn and len(doc) > 0)
    return annotations


def annotate_docs(
    docs: Sequence[Doc],
    scores: Sequence[Scores],
    where: Destination,
    calibration: Calibration | None,
) -> None:
    """Work out the results of `docs`, and then store them."""
    write_annotations(docs, annotations_of(docs, scores, where.source, calibration), where)
