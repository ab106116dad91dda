"""Token scores, kept as one packed table a Doc and component. A record is built when it is read."""

import math
from bisect import bisect_left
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
Kind = Literal["entity", "tag", "span"]  # a span group, unlike the others, marks no token


def write(doc: Doc, component: str, rows: NDArray, about: dict[str, Any]) -> None:
    """`about` has `labels`, `kind`, and `calibrated` and `answer_above`: by label, or None."""
    tables = doc.user_data.get(_KEY, {})
    tables = {name: table for name, table in tables.items() if name != component}
    doc.user_data[_KEY] = tables | {component: about | {"rows": rows.tobytes()}}


def rows_of(doc: Doc, component: str) -> NDArray:
    """The table as it was written, for the tokens that the Doc had then. It may be empty."""
    table = doc.user_data.get(_KEY, {}).get(component)
    return np.frombuffer(b"" if table is None else table["rows"], ROW)


def read(token: Token, kind: Kind | None = None) -> dict[str, dict[str, Any]]:
    """Each component's record of the token. One that was since merged or split has none."""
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
    # The confidence says nothing of a label that something else has set since.
    if label is None or (label != shown and table["kind"] != "span"):
        confidence = None
    calibrated = confidence is not None and bool(
        table["calibrated"] and table["calibrated"][values[4]]
    )
    threshold = table["answer_above"] if calibrated else None
    if isinstance(threshold, list | tuple):  # format 1 has one for all labels
        threshold = threshold[values[4]]
    return {
        "entropy": entropy,
        "aleatoric": aleatoric,
        "epistemic": epistemic,
        "confidence": confidence,
        "calibrated": calibrated,
        "abstain": None if threshold is None else confidence < threshold,
        "label": label,
        "draft": draft,
        "refined": refined,
    }


def _entity_tag(token: Token) -> str:
    if not token.ent_type:
        return "O"
    last = token.i + 1 == len(token.doc) or token.nbor().ent_iob_ != "I"
    return f"{('BU' if token.ent_iob_ == 'B' else 'IL')[last]}-{token.ent_type_}"
