"""What the pipeline needs from `redaction/`, which it reaches only through `redactor()`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

from spacy.language import Language

from ...core.hidden_spans import HiddenSpan
from ...core.plugins import load_plugins
from ...core.predictions import Detail
from ...core.promises.protocol import Promise
from ...core.word_table import HiddenWords, WordTable
from .protocol import Scores, Source
from .scores.entities import EntityScores


class Redactor(Protocol):
    def read_words(
        self, scores: EntityScores, detail: Detail, nlp: Language, source: Source
    ) -> WordTable:
        """Build the table of words that a promise to redact is fitted on and applied to."""

    def redactions(
        self, words: WordTable, hidden: HiddenWords, texts: Sequence[str]
    ) -> list[list[HiddenSpan]]:
        """List the spans to hide in each text."""

    def holds(self, promise: Promise | None, nlp: Language) -> bool:
        """Whether `promise` is a promise to redact that still holds for this pipeline."""


_registered: list[Redactor] = []


def register_redactor(plugin: Redactor) -> None:
    _registered.append(plugin)


def redactor() -> Redactor:
    load_plugins()
    return _registered[-1]


def predictions_of(scores: Scores, detail: Detail, nlp: Language, source: Source) -> Any:
    """Return the predictions of `source`'s scores, with a table of words if `detail` asks."""
    predictions: Any = scores.predictions(detail)
    if not (detail.words and isinstance(scores, EntityScores)):
        return predictions
    return replace(predictions, words=redactor().read_words(scores, detail, nlp, source))
