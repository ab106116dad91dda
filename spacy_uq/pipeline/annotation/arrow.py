"""Results as Arrow columns, for Parquet files and Ray Data."""

from collections.abc import Collection
from typing import Any

try:
    import pyarrow as pa
    from pyarrow import parquet
except ImportError:
    raise ImportError("Parquet needs pyarrow: install spacy-uq with its 'ray' extra.") from None

__all__ = ["pa", "parquet", "result_types"]
_TEXT, _NUMBER, _OFFSET, _FLAG = pa.string(), pa.float64(), pa.int64(), pa.bool_()
_SPAN = {"start_char": _OFFSET, "end_char": _OFFSET, "label": _TEXT, "confidence": _NUMBER}
_TAG = {"text": _TEXT, "start_char": _OFFSET, "tag": _TEXT, "confidence": _NUMBER}
# Declared, because a batch may show a column only as nulls or empty lists.
RESULT_TYPES: dict[str, Any] = {
    "text": _TEXT,
    "label": _TEXT,
    "labels": pa.list_(_TEXT),
    "uncertainty": _NUMBER,
    "confidence": _NUMBER,
    "abstain": _FLAG,
    "ents": pa.list_(pa.struct({"text": _TEXT, **_SPAN, "abstain": _FLAG})),
    "label_set": pa.list_(_TEXT),
    "novelty": _NUMBER,
    "audit": _FLAG,
    "calibration": _TEXT,
    "stage": _TEXT,
    "failure": _TEXT,
    "candidates": pa.list_(pa.struct(_SPAN)),
    "redactions": pa.list_(pa.struct(_SPAN)),
    "tags": pa.list_(pa.struct({**_TAG, "abstain": _FLAG})),
}
_OF_A_COMPONENT = (
    "label",
    "labels",
    "uncertainty",
    "confidence",
    "abstain",
    "label_set",
    "novelty",
)
RESULT_TYPES["components"] = pa.list_(
    pa.struct({"component": _TEXT} | {key: RESULT_TYPES[key] for key in _OF_A_COMPONENT})
)


def result_types(keys: Collection[str]) -> dict[str, Any]:
    """For those of a result's keys that are ours. Only a cascade's entities have a stage."""
    types = {key: RESULT_TYPES[key] for key in keys if key in RESULT_TYPES}
    if "stage" in types and "ents" in types:
        types["ents"] = pa.list_(pa.struct([*types["ents"].value_type, ("stage", _TEXT)]))
    return types
