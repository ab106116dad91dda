"""What a model nearly said instead. It is worked out only for Docs that are to be explained."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from spacy.tokens import Doc

from ...core.predictions import Detail
from ...models.few_shot.similar_rows import SimilarRow
from ..sources.protocol import Scores
from ..sources.scores.entities import EntityScores
from ..sources.scores.tags import TokenScores
from .annotations import Annotations

LISTED = 3
_FAINTEST = 0.001  # A span or a tag with a lower score is no rival.
_KEY: Any = ("._.", "uq_rivals", None, None)


class Rival(NamedTuple):
    start_char: int
    end_char: int
    label: str
    score: float  # The model's own, before calibration.


@dataclass
class Rivals:
    """What one component has noted of one Doc."""

    label_scores: dict[str, float] = field(default_factory=dict)  # A classifier's, calibrated.
    spans: list[Rival] = field(default_factory=list)  # Near misses, or the tokens' other tags.
    similar: list[SimilarRow] = field(default_factory=list)


def ask_for_rivals(doc: Doc) -> Doc:
    """Have each component note its rivals while it scores the Doc, so that no model runs twice."""
    doc.user_data[_KEY] = {}
    return doc


def wants_rivals(doc: Doc) -> bool:
    return _KEY in doc.user_data


def rivals_of(doc: Doc, component: str) -> Rivals:
    """Return what the component has noted, which is nothing unless it was asked."""
    return doc.user_data.get(_KEY, {}).setdefault(component, Rivals())


def note_rivals(scores: Any, annotations: Sequence[Annotations], component: str) -> None:
    """Note the rivals of each Doc in a batch of `Scores`."""
    noted = [rivals_of(doc, component) for doc in scores.docs]
    if not isinstance(scores, TokenScores):
        for rivals, each in zip(noted, annotations, strict=True):
            rivals.label_scores = dict(zip(scores.labels, each.probs or (), strict=True))
        return
    doc, *columns = _near_misses(scores) if isinstance(scores, EntityScores) else _tags(scores)
    for number, rival in zip(doc, map(Rival, *columns), strict=True):
        noted[number].spans.append(rival)


def _near_misses(scores: Scores) -> list[list]:
    predictions: Any = scores.predictions(Detail(near_misses_from=_FAINTEST))
    near = predictions.near_misses
    places = (column.tolist() for column in (near.doc, near.start, near.end))
    return [*places, [near.labels[i] for i in near.label.tolist()], near.confidence.tolist()]


def _tags(scores: TokenScores) -> list[list]:
    is_other = np.arange(scores.probs.shape[1]) != scores.tags[:, None]
    token, tag = np.nonzero((scores.probs >= _FAINTEST) & is_other)
    tokens = scores.tokens
    places = (column[token].tolist() for column in (tokens.doc, tokens.start_char, tokens.end_char))
    return [*places, [scores.labels[i] for i in tag.tolist()], scores.probs[token, tag].tolist()]
