"""Decides which of the entities that a Doc already has stand against a recogniser's own.

A Doc does not say who set an entity. One counts as a model's if an earlier model in the pipeline
was trained on its label and no earlier ruler matches it. Any other counts as a rule's.
"""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from spacy.pipeline import EntityRecognizer, EntityRuler, SpanRuler
from spacy.tokens import Doc, Span

from ..sources.readers.stock_ner import trained_labels
from ..sources.scores.tags import TokenScores
from ..sources.tokens import Tokens
from ..sources.validity.calibration_slot import CalibrationSlot
from ..sources.validity.reads_and_writes import is_entity_model, written_by
from ..sources.validity.rulers import matches_of
from .attributes import record_of

# spaCy's ENT_IOB codes. A beginning with no type blocks the token from any entity.
INSIDE, OUTSIDE, BEGINS = 1, 2, 3


class Recogniser(Protocol):
    name: str
    calibration: CalibrationSlot

    @property
    def overwrite_ents(self) -> bool | None:
        """True if every earlier entity gives way, False if none does, and None if a model's do."""


def _is_annotated(tokens: Tokens) -> NDArray:
    """Mark the tokens that are in an entity, or are blocked from entities."""
    return (tokens.ent_iob == BEGINS) | (tokens.ent_iob == INSIDE)


def _replaceable_entities(recogniser: Recogniser) -> Callable[[Doc], list[Span]]:
    """Return a function that lists the entities of a Doc that the recogniser may replace."""
    if recogniser.overwrite_ents is not None:
        return lambda doc: list(doc.ents) if recogniser.overwrite_ents else []
    nlp, earlier = recogniser.calibration.inputs_of_source.earlier_components()
    labels: set[str] = set()
    rulers = []
    for name in earlier:
        pipe: Any = nlp.get_pipe(name)
        if is_entity_model(nlp, name):
            labels.update(
                trained_labels(pipe) if isinstance(pipe, EntityRecognizer) else pipe.labels
            )
        elif (
            isinstance(pipe, EntityRuler | SpanRuler)
            and len(pipe)
            and "ENTS" in written_by(nlp, name)
        ):
            rulers.append(pipe)

    def set_by_models(doc: Doc) -> list[Span]:
        ents = [ent for ent in doc.ents if ent.label_ in labels]
        ruled = {match for ruler in rulers if ents for match in matches_of(ruler, doc)}
        return [ent for ent in ents if (ent.start_char, ent.end_char, ent.label_) not in ruled]

    return set_by_models


def standing_tokens(tokens: Tokens, recogniser: Recogniser) -> NDArray:
    """Mark the tokens that the recogniser may not put in an entity."""
    standing = _is_annotated(tokens)
    if standing.any():
        replaceable = _replaceable_entities(recogniser)
        for doc, offset, _ in tokens.ranges():
            own = (ent for ent in doc.ents if record_of(ent, recogniser.name))
            for ent in (*own, *replaceable(doc)):
                standing[offset + ent.start : offset + ent.end] = False
    return standing


def surviving_tokens(scores: TokenScores, component: str) -> NDArray:
    """Mark the tokens of other components' entities that no new entity overlaps."""
    surviving = np.zeros(len(scores.tags), bool)
    if _is_annotated(scores.tokens).any():
        for doc, offset, _ in scores.tokens.ranges():
            for ent in doc.ents:
                span = slice(offset + ent.start, offset + ent.end)
                surviving[span] = not (record_of(ent, component) or (scores.tags[span] > 0).any())
    return surviving
