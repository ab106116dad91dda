"""What a redaction leaves and what it costs, counted by characters and alike for every tool."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

Bounds = list[tuple[int, int]]  # The start and end of each hidden stretch of one text.
_WORD = re.compile(r"[^\W_]+")


class Marked(NamedTuple):
    """A text, with the start, end and label of each mention in it."""

    text: str
    mentions: Sequence[tuple[int, int, str]]


def leaks_and_cost(
    rows: Iterable[Marked], hidden: Iterable[Bounds], labels: Collection[str] | None = None
) -> dict[str, Any]:
    """A mention leaks if any letter or digit of it is left. Another word is lost if any is hidden.

    If `labels` are given, only their mentions are to be hidden.
    """
    leaks: Counter[str] = Counter()
    n_mentions, lost = 0, []
    for (text, mentions), bounds in zip(rows, hidden, strict=True):
        is_hidden, is_marked = np.zeros((2, len(text)), bool)
        for start, end in bounds:
            is_hidden[start:end] = True
        for start, end, label in mentions:
            if labels is None or label in labels:
                is_marked[start:end] = True
                n_mentions += 1
                leaks[label] += any(
                    text[i].isalnum() and not is_hidden[i] for i in range(start, end)
                )
        words = (slice(*match.span()) for match in _WORD.finditer(text))
        lost += [is_hidden[word].any() for word in words if not is_marked[word].any()]
    return {"leaked": leaks.total() / n_mentions, "lost": np.mean(lost), "by_label": leaks}
