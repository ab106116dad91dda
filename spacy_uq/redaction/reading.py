"""A source's predictions, with the table of words that redaction reads."""

from dataclasses import replace
from typing import Any

from spacy.language import Language

from ..core.predictions import Detail
from ..pipeline.sources.entity_scores import EntityScores
from ..pipeline.sources.protocol import Scores, Source
from .word_features import words_of


def predictions_of(scores: Scores, detail: Detail, nlp: Language, source: Source) -> Any:
    """With the words too, if `detail` asks for them. `source` is the one that gave `scores`."""
    if not (detail.words and isinstance(scores, EntityScores)):
        return scores.predictions(detail)
    return replace(scores.predictions(detail), words=words_of(scores, nlp))
