"""The columns beside a redacted text: they are passed on, unless they would give it away."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..data.reader import Reading
from ..data.rows import DataError, Row, log, quoted

# Annotation, and a model's results, which quote the text or list its words.
_QUOTING = {
    "tokens", "words", "spans", "entities", "ents", "annotations", "completions", "predictions",
    "drafts", "suggestion", "tags", "candidates", "redactions",
}  # fmt: skip


def may_be_prose(data: str | Path, reading: Reading) -> bool | None:
    """Whether columns might be parts of lines of text. None if only a header can tell."""
    if any(
        reading.get(key) is not None for key in ("format", "text_column", "header", "delimiter")
    ):
        return False
    return ".txt" in Path(str(data).lower()).suffixes or None


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    elif value is not None:
        yield str(value)


def _is_annotation(name: str, value: Any) -> bool:
    written = value if isinstance(value, str) else repr(value)  # a table's cell holds it as JSON
    quotes_spans = all(re.search(f"[\"']{key}", written) for key in ("start", "end", "text"))
    return written.startswith(("[", "{")) and (name.lower() in _QUOTING or quotes_spans)


def _holds(text: str, hidden: Iterable[str]) -> bool:
    found = (part for part in hidden if part in text)
    return any(re.search(rf"(?<![a-zA-Z\d]){re.escape(x)}(?![a-zA-Z\d])", text) for x in found)


def _is_a_copy(string: str, text: str, hidden: set[str]) -> bool:
    """Of the text, or of a part that is more than a name, such as one of two joined columns."""
    string, text = (" ".join(some.split()) for some in (string, text))
    return text in string or (string in text and string not in hidden)


class OtherColumns:
    def __init__(self, may_be_prose: bool | None) -> None:
        self._may_be_prose = may_be_prose
        self._kept: dict[str, None] = {}
        self._dropped: dict[str, None] = {}
        self._repeating: dict[str, str] = {}

    def _require_a_real_table(self, row: Row) -> None:
        unnamed = all(name.isdecimal() for name in row.other)
        if row.other and (unnamed if self._may_be_prose is None else self._may_be_prose):
            raise DataError(
                f"{row.place}: this was taken for a table, whose other columns are not redacted. "
                "If each line is one text, pass --format text. If not, pass --text-column."
            )

    def of(self, row: Row, spans: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
        self._require_a_real_table(row)
        hidden, kept = {row.text[span["start_char"] : span["end_char"]] for span in spans}, {}
        for name, value in row.other.items():
            telling = [string for string in _strings(value) if _holds(string, hidden)]
            if _is_annotation(name, value) or any(_is_a_copy(x, row.text, hidden) for x in telling):
                self._dropped[name] = None
                continue
            kept[name], self._kept[name] = value, None
            if telling:
                self._repeating.setdefault(name, row.place)
        return kept

    def report(self) -> None:
        if self._kept:
            log.info(f"Kept as they are, not redacted: {quoted(list(self._kept), 300)}.")
        if self._dropped:
            log.warning(f"Left out where they quote the text: {quoted(list(self._dropped), 300)}.")
        for name, place in self._repeating.items():
            log.warning(
                f"The column {quoted(name)} holds something that was hidden in the text (first: "
                f"{place}). Remove it, or name it with --text-column too."
            )
