"""From hidden words, and what rulers found, to each Doc's `redactions`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..core.word_table import HiddenWords, Words

HiddenSpan = dict[str, Any]


def redaction(start: int, end: int, label: str, confidence: float | None = None) -> HiddenSpan:
    return {"start_char": start, "end_char": end, "label": label, "confidence": confidence}


def merged(spans: Iterable[HiddenSpan]) -> list[HiddenSpan]:
    """In order. Those that overlap become one, with a ruler's label if there is one."""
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


def redactions_by_doc(words: Words, answers: HiddenWords, n_docs: int) -> list[list[HiddenSpan]]:
    """Hidden words of one phrase and one label become one span, as sure as its surest word."""
    rows = np.flatnonzero(words.is_word)
    hidden, name = (answers.hidden & ~words.by_rule)[rows], answers.name[rows]
    same_label = (name == np.roll(name, 1)) | words.hyphenated[rows]
    continues = words.in_phrase[rows] & np.roll(hidden, 1) & same_label
    rows, first = rows[hidden], np.flatnonzero(~continues[hidden])
    opening, closing = rows[first], rows[np.append(first, len(rows))[1:] - 1]
    confidence = np.maximum.reduceat(answers.confidence[rows], first)
    by_doc: list[list[HiddenSpan]] = [[] for _ in range(n_docs)]
    columns = words.doc[opening], words.start[opening], words.end[closing], answers.name[opening]
    for doc, *span in zip(*(column.tolist() for column in (*columns, confidence)), strict=True):
        by_doc[doc].append(redaction(*span))
    rules = words.rules
    for doc, *span in zip(
        *(column.tolist() for column in (rules.doc, rules.start, rules.end, rules.name)),
        strict=True,
    ):
        by_doc[doc].append(redaction(*span))
    return [merged(spans) for spans in by_doc] if len(rules) else by_doc
