"""Replacing the hidden spans of a text with stand-ins, such as [PERSON] or [PERSON_1]."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, get_args

from ..core.copies import normalised
from ..core.hidden_spans import HiddenSpan

Style = Literal["label", "blocks", "numbered"]


def check_style(style: str) -> None:
    if style not in get_args(Style):
        raise ValueError(f"style must be one of {list(get_args(Style))}: got {style!r}.")


class StandIns:
    """Redacts texts that belong together, such as the cells of one row.

    In the numbered style, the same words get the same number in all of those texts, whatever
    their case.
    """

    def __init__(self, style: Style) -> None:
        check_style(style)
        self._style = style
        self._given: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    def _stand_in(self, hidden: str, label: str) -> str:
        if self._style == "label":
            return f"[{label}]"
        if self._style == "blocks":
            return "█" * len(hidden)
        if (key := normalised(hidden)) not in self._given:
            self._counts[label] += 1
            self._given[key] = f"[{label}_{self._counts[label]}]"
        return self._given[key]

    def redacted(self, text: str, spans: Sequence[HiddenSpan]) -> str:
        """Replace the spans, which must be in order and apart, as `merged` returns them."""
        parts: list[str] = []
        done = 0
        for span in spans:
            start, end = span["start_char"], span["end_char"]
            parts += text[done:start], self._stand_in(text[start:end], span["label"])
            done = end
        return "".join([*parts, text[done:]])
