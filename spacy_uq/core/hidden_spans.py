"""The entries of `doc._.redactions`: stretches of a text that are to be hidden."""

from collections.abc import Iterable
from typing import Any

HiddenSpan = dict[str, Any]
UNCHECKED = "UNCHECKED"  # the label of a sentence that a cascade's strong model failed to read


def redaction(start: int, end: int, label: str, confidence: float | None = None) -> HiddenSpan:
    return {"start_char": start, "end_char": end, "label": label, "confidence": confidence}


def merged(spans: Iterable[HiddenSpan]) -> list[HiddenSpan]:
    """Sort the spans and join any that overlap. A joined span takes a rule's label, if any."""
    result: list[HiddenSpan] = []
    for span in sorted(spans, key=lambda span: (span["start_char"], -span["end_char"])):
        if not result or span["start_char"] >= result[-1]["end_char"]:
            result.append(dict(span))
            continue
        last = result[-1]
        last["end_char"] = max(last["end_char"], span["end_char"])
        if span["confidence"] is None and last["confidence"] is not None:
            last["label"], last["confidence"] = span["label"], None
    return result
