"""From tokens' probabilities to the entities or tags of Docs."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import ENT_ID, ENT_IOB, ENT_KB_ID, ENT_TYPE, TAG
from spacy.strings import get_string_id

from ... import kernels
from ..sources.scores.tags import MISSING, TokenScores
from ..sources.tokens import column
from . import token_table
from .earlier_entities import BEGINS, INSIDE, OUTSIDE, Recogniser, standing_tokens

_ATTRIBUTES = [ENT_IOB, ENT_TYPE, ENT_KB_ID, ENT_ID]


@lru_cache(maxsize=16)
def _token_values(labels: tuple[str, ...]) -> NDArray:
    """Each tag's values of `_ATTRIBUTES`."""
    codes = (BEGINS, INSIDE, INSIDE, BEGINS)
    inside = [(code, get_string_id(label), 0, 0) for label in labels for code in codes]
    return np.array([(OUTSIDE, 0, 0, 0), *inside], dtype=np.uint64)


def decode_entities(scores: TokenScores, recogniser: Recogniser) -> NDArray:
    """Find the likeliest valid BILUO tags. Tokens of another component's entity get MISSING."""
    tokens = scores.tokens
    taken = standing_tokens(tokens, recogniser)
    tags = kernels.decoding.best_valid_path(scores.probs, tokens.breaks, tokens.is_space, taken)
    tags[taken] = MISSING
    return tags


def set_entities(scores: TokenScores, surviving: NDArray | bool = False) -> None:
    """Write the entities. A token with no tag, or marked in `surviving`, keeps what it has."""
    values = _token_values(scores.labels)[scores.tags]
    if (kept := (scores.tags == MISSING) | surviving).any():
        values[kept] = column(scores.docs, _ATTRIBUTES)[kept]
    for doc, start, end in scores.tokens.ranges():
        doc.from_array(_ATTRIBUTES, values[start:end])  # type: ignore[arg-type]


def decode_tags(scores: TokenScores, component: str) -> NDArray:
    """Find the likeliest tags. A token that another component has tagged gets MISSING."""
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
