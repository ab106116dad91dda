"""One way to put any source's scores on Docs."""

from collections.abc import Callable, Sequence
from typing import Any

from spacy.tokens import Doc

from ...core.calibration.fitted import Calibration
from ...core.predictions import Task
from .destination import Destination
from .write_audits import write_audits
from .write_entities import write_entities
from .write_texts import write_texts
from .write_tokens import write_tags

__all__ = ["Destination", "write_scores"]
_WRITERS: dict[Task, Callable[[Sequence[Doc], Any, Destination, Calibration | None], None]] = {
    "textcat": write_texts,
    "textcat_multilabel": write_texts,
    "ner": write_entities,
    "tagger": write_tags,
}


def write_scores(
    docs: Sequence[Doc], scores: Sequence[Any], where: Destination, calibration: Calibration | None
) -> None:
    """`scores` are for those of `docs` that are not empty. The empty ones get blank records."""
    _WRITERS[where.source.task](docs, scores, where, calibration)
    if calibration is not None and calibration.audit is not None:
        write_audits(docs, where.component, calibration.audit)
