"""Token scores, kept as one packed table a Doc and component. A record is built when it is read."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Doc, Token

# A Doc-level extension key: spaCy drops those, where it would copy others, when offsets shift.
_KEY: Any = ("._.", "uq_tokens", None, None)
# Part of the saved format. NaN and -1 stand for None.
ROW = np.dtype(
    [
        ("start_char", "<i8"),
        ("orth", "<u8"),
        ("entropy", "<f4"),
        ("aleatoric", "<f4"),
        ("epistemic", "<f4"),
        ("confidence", "<f4"),
        ("label", "<i4"),
        ("draft", "<i4"),
        ("refined", "<i4"),
    ]
)
Kind = Literal["entity", "tag"]


def write(
    doc: Doc, component: str, rows: NDArray, labels: Sequence[str], kind: Kind, calibrated: bool
) -> None:
    tables = {
        name: table for name, table in doc.user_data.get(_KEY, {}).items() if name != component
    }
    tables[component] = {
        "rows": rows.tobytes(),
        "labels": labels,
        "kind": kind,
        "calibrated": calibrated,
    }
    doc.user_data[_KEY] = tables


def rows_of(doc: Doc, component: str) -> NDArray | None:
    """The table as it was written, for the tokens that the Doc had then."""
    table = doc.user_data.get(_KEY, {}).get(component)
    return None if table is None else np.frombuffer(table["rows"], ROW)


def read(token: Token) -> dict[str, dict[str, Any]]:
    """Each component's record of the token. One that was since merged or split has none."""
    records = {}
    for component, table in token.doc.user_data.get(_KEY, {}).items():
        rows = np.frombuffer(table["rows"], ROW)
        at = token.i
        if at >= len(rows) or rows["start_char"][at] != token.idx:
            at = bisect_left(rows["start_char"], token.idx)
        if at < len(rows):
            start_char, orth, *values = rows[at].item()
            if (start_char, orth) == (token.idx, token.orth):
                records[component] = _record(token, table, values)
    return records


def _record(token: Token, table: dict[str, Any], values: list) -> dict[str, Any]:
    entropy, aleatoric, epistemic, confidence = (None if math.isnan(v) else v for v in values[:4])
    label, draft, refined = (None if i < 0 else table["labels"][i] for i in values[4:])
    shown = token.tag_ if table["kind"] == "tag" else _entity_tag(token)
    return {
        "entropy": entropy,
        "aleatoric": aleatoric,
        "epistemic": epistemic,
        # The confidence was in `label`; it says nothing of one that something else has set since.
        "confidence": confidence if label == shown else None,
        "calibrated": table["calibrated"],
        "label": label,
        "draft": draft,
        "refined": refined,
    }


def _entity_tag(token: Token) -> str:
    if not token.ent_type:
        return "O"
    last = token.i + 1 == len(token.doc) or token.nbor().ent_iob_ != "I"
    return f"{('BU' if token.ent_iob_ == 'B' else 'IL')[last]}-{token.ent_type_}"
