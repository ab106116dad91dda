"""Token scores, packed into one table for each Doc and component. Records are built on reading."""

import math
from bisect import bisect_left
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Doc, Token

# This has the form of a Doc extension's key. When offsets shift, as in `Span.as_doc`, spaCy drops
# such keys. It would copy any other key, and the table would then describe the wrong tokens.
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
# What the tags stand for. Unlike an entity or a tag, a span in a group leaves no mark on a token.
Kind = Literal["entity", "tag", "span"]
# It has `labels`, `kind` and `rows` (as bytes). `calibrated` and `answer_above` are each None, or a
# list with a value for each label.
PackedTable = dict[str, Any]


def write(doc: Doc, component: str, table: PackedTable) -> None:
    others = {name: each for name, each in doc.user_data.get(_KEY, {}).items() if name != component}
    doc.user_data[_KEY] = others | {component: table}


def rows_of(doc: Doc, component: str) -> NDArray:
    """Return the rows as they were written, for the tokens that the Doc had then, or no rows."""
    table = doc.user_data.get(_KEY, {}).get(component)
    return np.frombuffer(b"" if table is None else table["rows"], ROW)


def read(token: Token, kind: Kind | None = None) -> dict[str, dict[str, Any]]:
    """Build each component's record of the token. A token since merged or split has none."""
    records = {}
    for component, table in token.doc.user_data.get(_KEY, {}).items():
        if kind not in (None, table["kind"]):
            continue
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
    # If something else has relabelled the token since, the confidence no longer applies.
    if label is None or (label != shown and table["kind"] != "span"):
        confidence = None
    calibrated = confidence is not None and bool(
        table["calibrated"] and table["calibrated"][values[4]]
    )
    threshold = table["answer_above"] if calibrated else None
    if isinstance(threshold, list | tuple):  # Format 1 has one threshold for all labels.
        threshold = threshold[values[4]]
    abstain = None if threshold is None else confidence < threshold
    return {
        "entropy": entropy,
        "aleatoric": aleatoric,
        "epistemic": epistemic,
        "confidence": confidence,
        "calibrated": calibrated,
        "abstain": abstain,
        "reason": "low confidence" if abstain else None,
        "threshold": threshold,
        "label": label,
        "draft": draft,
        "refined": refined,
    }


def _entity_tag(token: Token) -> str:
    if not token.ent_type:
        return "O"
    last = token.i + 1 == len(token.doc) or token.nbor().ent_iob_ != "I"
    return f"{('BU' if token.ent_iob_ == 'B' else 'IL')[last]}-{token.ent_type_}"
