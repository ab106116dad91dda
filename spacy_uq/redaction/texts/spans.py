"""From hidden words, and what rulers and patterns found, to each Doc's `redactions`."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ...core.hidden_spans import HiddenSpan, merged, redaction
from ...core.spans import Spans
from ...core.word_table import HiddenWords, WordTable
from ..names.recurrences import find_again


def _rows(*columns: NDArray) -> Iterable[tuple]:
    return zip(*(column.tolist() for column in columns), strict=True)


def _phrases(words: WordTable, answers: HiddenWords) -> tuple[Spans, NDArray, NDArray]:
    """Join hidden words of one phrase and one label into a span, as sure as its surest word.

    Returns the spans, their confidences, and whether each holds a name.
    """
    rows = np.flatnonzero(words.is_word)
    hidden, name = (answers.hidden & ~words.by_rule & ~words.by_pattern)[rows], answers.name[rows]
    same_label = (name == np.roll(name, 1)) | words.hyphenated[rows]
    continues = words.in_phrase[rows] & np.roll(hidden, 1) & same_label
    rows, first = rows[hidden], np.flatnonzero(~continues[hidden])
    opening, closing = rows[first], rows[np.append(first, len(rows))[1:] - 1]
    start, end = words.start[opening], words.end[closing]
    return (
        Spans(doc=words.doc[opening], start=start, end=end, name=answers.name[opening]),
        np.maximum.reduceat(answers.confidence[rows], first),
        np.logical_or.reduceat(answers.is_name[rows], first),
    )


def _other_uses(text: str, names: Sequence[HiddenSpan]) -> list[HiddenSpan]:
    """Where hidden names are also written inside a token, such as a file name or some markup."""
    labels, confidence = {}, {}
    for span in names:
        name, label = text[span["start_char"] : span["end_char"]], span["label"]
        if any(map(str.isalpha, name)):
            labels[name], confidence[label] = label, span["confidence"]
    return [redaction(*found, confidence[found.label]) for found in find_again(text, labels)]


def redactions_by_doc(
    words: WordTable, answers: HiddenWords, texts: Sequence[str]
) -> list[list[HiddenSpan]]:
    hidden: list[list[HiddenSpan]] = [[] for _ in texts]
    names: list[list[HiddenSpan]] = [[] for _ in texts]
    phrases, confidence, holds_name = _phrases(words, answers)
    columns = phrases.doc, holds_name, phrases.start, phrases.end, phrases.name, confidence
    for doc, is_name, *span in _rows(*columns):
        hidden[doc].append(redaction(*span))
        if is_name:
            names[doc].append(redaction(*span))
    by_word = words.doc, words.start, words.end, answers.name, answers.confidence
    for doc, *span in _rows(*(column[answers.is_name & ~words.by_pattern] for column in by_word)):
        names[doc].append(redaction(*span))
    for found in (words.rules, words.patterns):
        for doc, *span in _rows(found.doc, found.start, found.end, found.name):
            hidden[doc].append(redaction(*span))
    return [
        merged([*spans, *_other_uses(text, own_names)])
        for text, spans, own_names in zip(texts, hidden, names, strict=True)
    ]
