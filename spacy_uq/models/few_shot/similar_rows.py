"""Finding the training rows that a few-shot classifier sees as most like a text.

The classifier already keeps a vector for each row. Beside it, this saves only the row's labels, its
place in the user's file, and a hash of its text.
"""

from collections.abc import Mapping, Sequence
from typing import TypedDict

import torch
from spacy.strings import get_string_id
from spacy.tokens import Doc
from thinc.api import Model

from .architecture import head_of, views
from .inputs import Observations

_ATTRIBUTE = "anchor_rows"
_LISTED = 3


class SimilarRow(TypedDict):
    place: str
    labels: list[str]
    similarity: float  # The cosine between the two texts' vectors.


def keep_rows(
    model: Model, first_anchor: int, rows: Sequence[Observations], labels: Sequence[str]
) -> None:
    """Note the rows behind the anchors from `first_anchor` on. Earlier anchors are label names."""
    described = [
        {
            "hash": get_string_id(doc.text),
            "place": f"example {members[0] + 1}",
            "labels": [labels[i] for i in values.nonzero()[:, 0].tolist()],
        }
        for some in rows
        for doc, members, values in zip(some.docs, some.members, some.values, strict=True)
    ]
    model.attrs[_ATTRIBUTE] = {"first": first_anchor, "rows": described}


def name_places(model: Model, place_of_text: Mapping[str, str]) -> None:
    """Replace each row's number among the examples by its place in a file."""
    if kept := model.attrs.get(_ATTRIBUTE):
        by_hash = {get_string_id(text): place for text, place in place_of_text.items()}
        for row in kept["rows"]:
            row["place"] = by_hash.get(row["hash"], row["place"])


def has_rows(model: Model) -> bool:
    """False for any other model, and for a few-shot classifier that an earlier release saved."""
    return bool(model.attrs.get(_ATTRIBUTE, {}).get("rows"))


@torch.no_grad()
def similar_rows(model: Model, docs: Sequence[Doc]) -> list[list[SimilarRow]]:
    """List the rows that are nearest to each Doc, from the nearest. No Doc may be empty."""
    first, rows = model.attrs[_ATTRIBUTE]["first"], model.attrs[_ATTRIBUTE]["rows"]
    anchors = head_of(model).module.process.anchors[first : first + len(rows)]
    cosines, nearest = (views(model, docs) @ anchors.T).topk(min(_LISTED, len(rows)))
    return [
        [
            {"place": rows[i]["place"], "labels": list(rows[i]["labels"]), "similarity": cosine}
            for i, cosine in zip(numbers, values, strict=True)
        ]
        for numbers, values in zip(nearest.tolist(), cosines.clamp(max=1).tolist(), strict=True)
    ]
