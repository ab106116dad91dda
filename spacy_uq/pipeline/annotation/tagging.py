"""From tokens' probabilities to the entities or tags of Docs. What others have set is kept."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import ENT_IOB, ENT_KB_ID, ENT_TYPE, TAG
from spacy.strings import get_string_id

from ... import kernels
from ..sources.scores.tags import MISSING, TokenScores
from ..sources.tokens import Tokens, column
from . import token_table
from .attributes import record_of

# spaCy's ENT_IOB codes. A beginning with no type blocks the token from any entity.
_INSIDE, _OUTSIDE, _BEGINS = 1, 2, 3
_ATTRIBUTES = [ENT_IOB, ENT_TYPE, ENT_KB_ID]


@lru_cache(maxsize=16)
def _token_values(labels: tuple[str, ...]) -> NDArray:
    """Each tag's values of `_ATTRIBUTES`."""
    codes = (_BEGINS, _INSIDE, _INSIDE, _BEGINS)
    inside = [(code, get_string_id(label), 0) for label in labels for code in codes]
    return np.array([(_OUTSIDE, 0, 0), *inside], dtype=np.uint64)


def _set_by_others(tokens: Tokens, component: str) -> NDArray:
    """The tokens in an entity that is not this component's, or blocked from entities."""
    taken = (tokens.ent_iob == _BEGINS) | (tokens.ent_iob == _INSIDE)
    if taken.any():
        for doc, offset, _ in tokens.ranges():
            for ent in doc.ents:
                if record_of(ent, component):
                    taken[offset + ent.start : offset + ent.end] = False
    return taken


def decode_entities(scores: TokenScores, component: str) -> NDArray:
    """The likeliest valid BILUO tags, and MISSING where another component's entity stands."""
    tokens = scores.tokens
    taken = _set_by_others(tokens, component)
    tags = kernels.decoding.best_valid_path(scores.probs, tokens.breaks, tokens.is_space, taken)
    tags[taken] = MISSING
    return tags


def set_entities(scores: TokenScores) -> None:
    values = _token_values(scores.labels)[scores.tags]
    if (taken := scores.tags == MISSING).any():
        values[taken] = column(scores.docs, _ATTRIBUTES)[taken]
    for doc, start, end in scores.tokens.ranges():
        doc.from_array(_ATTRIBUTES, values[start:end])  # type: ignore[arg-type]


def decode_tags(scores: TokenScores, component: str) -> NDArray:
    """The likeliest tags, and MISSING where another component's stands."""
    tags = scores.probs.argmax(axis=1)
    taken = column(scores.docs, TAG) != 0
    if taken.any():
        for doc, offset, end in scores.tokens.ranges():
            for i in np.flatnonzero(taken[offset:end]).tolist():
                ours = token_table.read(doc[i]).get(component)
                if ours is None or ours["label"] != doc[i].tag_:
                    tags[offset + i] = MISSING
    return tags


def set_tags(scores: TokenScores) -> None:
    hashes = np.array([get_string_id(label) for label in scores.labels], dtype=np.uint64)
    tags: Any = np.where(scores.tags == MISSING, column(scores.docs, TAG), hashes[scores.tags])
    for doc, start, end in scores.tokens.ranges():
        doc.from_array([TAG], tags[start:end, None])
