"""Redacting every cell of a row, so that a name found in one cell is hidden in all of them."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from ...core.hidden_spans import HiddenSpan, merged, redaction
from ..names.guesses import PERSON_LABELS, WORD
from ..names.recurrences import find_in_each
from ..patterns.finding import LABELS as PATTERN_LABELS
from ..patterns.finding import find_patterns
from ..stand_ins import StandIns, Style
from .cells import Cell, cells_of, is_sure, map_cells
from .columns import ColumnKinds, Kind, is_code
from .headings import Heading, kind_of

if TYPE_CHECKING:
    from .name_finder import NameFinder

_BETWEEN_CELLS = "\n"
_FIRST_TO_LAST_LETTER = re.compile(r"\w(?:.*\w)?", re.S)
_JOINED_NAME = re.compile(r"(?<![^\W_])(?![a-fA-F]+[._-])[^\W\d_]{3,}[._-][^\W\d_]{3,}(?![^\W_])")


@dataclass
class OpenRow:
    """A row that waits for the model's result for its `prose`."""

    fields: dict[str, Any]
    cells: dict[Kind, list[Cell]]

    @property
    def prose(self) -> str:
        joined = _BETWEEN_CELLS.join(cell.text for cell in self.cells[Kind.PROSE])
        # Calibration read plain line breaks. The space keeps the offsets, and is not a token.
        return joined.replace("\r\n", " \n")


def _share_out(spans: Sequence[HiddenSpan], cells: Iterable[Cell]) -> None:
    """Give each cell its part of the spans that were found in the cells' joined text."""
    offset = 0
    for cell in cells:
        for span in spans:
            start = max(span["start_char"] - offset, 0)
            end = min(span["end_char"] - offset, len(cell.text))
            if start < end:
                cell.spans.append(span | {"start_char": start, "end_char": end})
        offset += len(cell.text) + len(_BETWEEN_CELLS)


def _outside(span: HiddenSpan, start: int, end: int, text: str) -> Iterator[HiddenSpan]:
    """The parts of a span that lie before `start` and after `end`, if they hold a word."""
    first, last = span["start_char"], span["end_char"]
    if last <= start or end <= first:
        yield span
        return
    for bounds in ((first, start), (end, last)):
        if part := _FIRST_TO_LAST_LETTER.search(text, *bounds):
            yield span | {"start_char": part.start(), "end_char": part.end()}


def _hide_whole(cell: Cell, label: str) -> None:
    cell.spans.append(redaction(0, len(cell.text), label))


class RowRedactor:
    """`open` takes a batch of rows. The caller runs the model, and hands each result to `close`."""

    def __init__(
        self,
        finder: "NameFinder",
        style: Style,
        *,
        keep: Collection[str] = (),
        text_columns: Collection[str] = (),
        headings: Collection[str] = (),
        patterns: bool = True,
    ) -> None:
        """`headings` are the keys that are known to name columns, and so hold nobody's data."""
        self._finder, self._lexicon = finder, finder.lexicon
        self._style, self._patterns = style, patterns
        self.keep, self.columns = set(keep), ColumnKinds(finder, text_columns)
        self._headings = headings
        self._safe_key = lru_cache(maxsize=4096)(self._hide_key)

    def _hide_key(self, key: str) -> str:
        """JSON may use an address or a name as a key."""
        if key in self.keep or key in self._headings:
            return key
        spans = [redaction(*found) for found in find_patterns(key)] if self._patterns else []
        may_be_a_name = " " in key and not key.islower() and kind_of(key) is Heading.UNKNOWN
        if may_be_a_name and self._finder.people_among([key]):
            spans = [redaction(0, len(key), self._finder.person_label)]
        return StandIns(self._style).redacted(key, spans)

    def _is_kept(self, cell: Cell) -> bool:
        keys = cell.column
        return any(".".join(keys[:n]) in self.keep for n in range(1, len(keys) + 1))

    def open(self, batch: Sequence[dict[str, Any]]) -> list[OpenRow]:
        by_row = [cells_of(fields, self._safe_key) for fields in batch]
        if self.keep:
            by_row = [[cell for cell in cells if not self._is_kept(cell)] for cells in by_row]
        self.columns.observe(cell for cells in by_row for cell in cells)
        rows = [OpenRow(fields, {kind: [] for kind in Kind}) for fields in batch]
        for row, cells in zip(rows, by_row, strict=True):
            for cell in cells:
                row.cells[self.columns.kind_of(cell)].append(cell)
        self._read_plain_cells([cell for row in rows for cell in row.cells[Kind.PLAIN]])
        return rows

    def _read_plain_cells(self, cells: Sequence[Cell]) -> None:
        """Each distinct value is read once, by itself."""
        values = list(dict.fromkeys(cell.text for cell in cells))
        worded = (x for x in values if not is_code(x) or _JOINED_NAME.search(x))
        people = self._finder.people_among(list(worded))
        # People are judged above, and the patterns know the shape of a private number better.
        judged = PERSON_LABELS | PATTERN_LABELS if self._patterns else PERSON_LABELS
        others = dict(zip(values, self._finder.sure_spans(values, judged), strict=True))
        for cell in cells:
            if cell.text in people and not self._is_what_its_heading_says(cell):
                _hide_whole(cell, self._finder.person_label)
            else:
                cell.spans += others[cell.text]

    def _is_what_its_heading_says(self, cell: Cell) -> bool:
        """Such as "Amber" under `priority`, or "Florence" under `city`."""
        is_one_word = cell.text.isalpha() and self._lexicon.is_ordinary(cell.text)
        return is_one_word and kind_of(*cell.column) is Heading.CATEGORY

    def _names_in(self, cell: Cell) -> Iterator[tuple[str, str]]:
        """What is hidden in a cell and must be hidden in the others, each with its label."""
        lexicon = self._lexicon
        for span in cell.spans:
            hidden, label = cell.text[span["start_char"] : span["end_char"]], span["label"]
            words = WORD.findall(hidden)
            if label in PATTERN_LABELS or is_code(hidden):
                # A short number recurs by chance, and a date column is not private.
                if len(hidden) > 5 and label != "DATE" and is_sure(span):
                    yield hidden, label
                continue
            is_person = is_sure(span) and label in PERSON_LABELS | {self._finder.person_label}
            names = [
                word
                for word in words
                if not lexicon.is_never_a_name(word)
                and (is_person or not lexicon.is_ordinary(word))
                and (is_sure(span) or not word.islower())
            ]
            if names and label != "DATE":
                yield hidden, label
                yield from ((word, label) for word in names if len(word) > 2)

    def close(
        self, row: OpenRow, result: Mapping[str, Any]
    ) -> tuple[dict[str, Any], list[HiddenSpan]]:
        """The redacted row, and its redactions, each with the `column` that it is in."""
        _share_out(self._finder.spans(row.prose, result), row.cells[Kind.PROSE])
        cells = [cell for some in row.cells.values() for cell in some]
        if self._patterns:
            for cell in cells:
                self._add_patterns(cell)
        for cell in row.cells[Kind.PEOPLE]:
            _hide_whole(cell, self._finder.person_label)
        # A promise has already hidden each name throughout a lone text.
        if len(cells) > 1 or not self._finder.promised:
            self._hide_recurrences(cells, row)
        for cell in row.cells[Kind.BIRTH_DATES]:
            cell.spans = [redaction(0, len(cell.text), "BIRTH_DATE")]
        return self._written(row.fields, {cell.path: cell for cell in cells if cell.spans})

    def _add_patterns(self, cell: Cell) -> None:
        """A guess that runs into a pattern is cut there, so that each keeps its own label."""
        for start, end, label in find_patterns(cell.text, " ".join(cell.column[-2:])):
            if not self._finder.promised:
                cell.spans = [
                    x for span in cell.spans for x in _outside(span, start, end, cell.text)
                ]
            cell.spans = merged([redaction(start, end, label), *cell.spans])

    def _hide_recurrences(self, cells: Sequence[Cell], row: OpenRow) -> None:
        names = dict(name for cell in reversed(cells) for name in self._names_in(cell))
        names |= {
            cell.text: "BIRTH_DATE" for cell in row.cells[Kind.BIRTH_DATES] if len(cell.text) > 5
        }
        for cell, found in zip(cells, find_in_each([x.text for x in cells], names), strict=True):
            for start, end, label in found:
                if not any(x["start_char"] <= start and end <= x["end_char"] for x in cell.spans):
                    cell.spans.append(redaction(start, end, label))

    def _written(
        self, fields: dict[str, Any], changed: Mapping[tuple, Cell]
    ) -> tuple[dict[str, Any], list[HiddenSpan]]:
        stand_ins, redactions = StandIns(self._style), []

        def redacted(path: tuple, text: str) -> str:
            if (cell := changed.get(path)) is None:
                return text
            spans = merged(cell.spans)
            redactions.extend(span | {"column": cell.name} for span in spans)
            return stand_ins.redacted(text, spans)

        return map_cells(fields, redacted, self._safe_key), redactions
