"""Redacting every cell of a row, so that a name found in one cell is hidden in all of them."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from ...core.hidden_spans import HiddenSpan, merged, redaction
from ..names.guesses import PERSON_LABELS, WORD
from ..names.recurrences import Search, search_for
from ..patterns.finding import LABELS as PATTERN_LABELS
from ..patterns.finding import find_patterns
from ..stand_ins import StandIns, Style
from ..texts.spelling import is_caseless
from .cells import Cell, Column, cells_of, column_of, is_sure, map_cells
from .columns import ColumnKinds, Kind, is_code
from .headings import Heading, kind_of

if TYPE_CHECKING:
    from .name_finder import NameFinder

_BETWEEN_CELLS = "\n"
_ADDRESS = "ADDRESS"
_FIRST_TO_LAST_LETTER = re.compile(r"\w(?:.*\w)?", re.S)
_TWO_WORDS = re.compile(r"[^\W\d]\W? +[^\W\d]")
# Such as the end of facebook.com/mary.jones, which a model reads as a part of one token.
_NAME_IN_A_PATH = re.compile(r"(?<![^\W_])(?=([^\W\d_]{2,30})[._-]([^\W\d_]{2,30})(?![^\W\d_]))")
_SUFFIXES = ("com", "org", "net", "co", "edu", "pdf", "jpg", "png", "docx", "html")
_PATH = re.compile(r"(?<!\S)[^\s/\\_]*[/\\_]\S*")
_JOINED_NAME = re.compile(r"(?<![^\W_])(?![a-fA-F]+[._-])[^\W\d_]{3,}[._-][^\W\d_]{3,}(?![^\W_])")


@dataclass
class OpenRow:
    """A row that waits for the model's results for its `texts`."""

    fields: dict[str, Any]
    every_cell: list[Cell]  # These are in the row's order, and include the cells that are kept.
    cells: dict[Kind, list[Cell]]
    readings: list[list[Cell]]  # The model reads each list of cells as one text.

    @cached_property
    def texts(self) -> list[str]:
        joined = (_BETWEEN_CELLS.join(cell.text for cell in cells) for cells in self.readings)
        # Calibration read plain line breaks. The space keeps the offsets, and is not a token.
        return [text.replace("\r\n", " \n") for text in joined]


def _readings(prose: list[Cell], promised: bool) -> list[list[Cell]]:
    """Choose which cells the model reads as one text: all the row's prose, and perhaps a part too.

    A promise has a second rule for text with no capitals, so such cells are also read by
    themselves. Otherwise one capital in the subject would keep that rule from a lower-case message.
    """
    caseless = [cell for cell in prose if promised and is_caseless(cell.text)]
    has_words = any(_TWO_WORDS.search(cell.text) for cell in caseless)
    return [prose, caseless] if has_words and len(caseless) < len(prose) else [prose]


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


def _hide_recurrences(cells: Iterable[Cell], search: Search) -> None:
    for cell in cells:
        for start, end, label in search(cell.text):
            if not any(x["start_char"] <= start and end <= x["end_char"] for x in cell.spans):
                cell.spans.append(redaction(start, end, label))


class RowRedactor:
    """`open` takes a batch of rows. The caller runs the model, and hands the results to `close`."""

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
        self._hidden_key = lru_cache(maxsize=4096)(self._hide_key)
        self._ruled = lru_cache(maxsize=4096)(lambda key: finder.ruler_matches.in_each([key])[0])
        self.written_as: dict[Column, Column] = {}  # A message must not quote a name in a key.

    def _safe_key(self, key: str, path: tuple) -> str:
        return self._hidden_key(key, bool(path))

    def _hide_key(self, key: str, is_nested: bool) -> str:
        """Redact a key of a JSON object, which may be an e-mail address or a name."""
        if key in self.keep or key in self._headings:
            return key
        spans = [redaction(*found) for found in find_patterns(key)] if self._patterns else []
        # A single word is mostly a field's name, so it counts only in an inner object.
        has_a_names_shape = " " in key or (is_nested and key.istitle())
        has_a_name = any(map(self._lexicon.may_be_a_name, WORD.findall(key)))
        may_be_a_name = has_a_names_shape and (has_a_name or not key.islower())
        if may_be_a_name and kind_of(key) is Heading.UNKNOWN and self._finder.people_among([key]):
            spans = [redaction(0, len(key), self._finder.person_label)]
        return StandIns(self._style).redacted(key, spans)

    def _is_kept(self, keys: Column) -> bool:
        return any(".".join(keys[:n]) in self.keep for n in range(1, len(keys) + 1))

    def open(self, batch: Sequence[dict[str, Any]]) -> list[OpenRow]:
        every_cell = by_row = [cells_of(fields, self._safe_key) for fields in batch]
        if self.keep:
            by_row = [[x for x in cells if not self._is_kept(x.column)] for cells in by_row]
        self.columns.observe(cell for cells in by_row for cell in cells)
        rows = []
        for fields, in_order, cells in zip(batch, every_cell, by_row, strict=True):
            by_kind: dict[Kind, list[Cell]] = {kind: [] for kind in Kind}
            for cell in cells:
                by_kind[self.columns.kind_of(cell)].append(cell)
            readings = _readings(by_kind[Kind.PROSE], self._finder.promised)
            rows.append(OpenRow(fields, in_order, by_kind, readings))
        self._read_plain_cells([cell for row in rows for cell in row.cells[Kind.PLAIN]])
        return rows

    def _read_plain_cells(self, cells: Sequence[Cell]) -> None:
        """Find what to hide in ids, amounts and statuses. Each distinct value is read once."""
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
        """Whether it is an ordinary word that fits its column, like "Amber" under `priority`."""
        is_one_word = cell.text.isalpha() and self._lexicon.is_in_dictionary(cell.text)
        return is_one_word and kind_of(*cell.column) is Heading.CATEGORY

    def _names_in(self, cell: Cell) -> Iterator[tuple[str, str]]:
        """Yield what is hidden in this cell and must be hidden in the others, with its label."""
        lexicon = self._lexicon

        def could_be_theirs(word: str) -> bool:
            """Whether a word is part of the name. A span may also take in one like "refund"."""
            is_marked = word.istitle() or cell.column in self.columns.hidden_whole
            return is_marked or lexicon.may_be_a_name(word)

        for span in cell.spans:
            hidden, label = cell.text[span["start_char"] : span["end_char"]], span["label"]
            words = WORD.findall(hidden)
            if self.columns.hidden_whole.get(cell.column) is Kind.ADDRESSES and label == _ADDRESS:
                # The street and the postcode are looked for, but not the town or the country.
                parts = map(str.strip, re.split("[,\n]", hidden))
                found = (x for x in parts if len(x) > 5 and (x == hidden or re.search(r"\d", x)))
                yield from ((part, label) for part in found)
                continue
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
                and (could_be_theirs(word) if is_person else not lexicon.is_ordinary(word))
                and (is_sure(span) or not word.islower())
            ]
            if names and label != "DATE":
                yield hidden, label
                yield from ((word, label) for word in names if len(word) > 2)

    def close(
        self, row: OpenRow, results: Sequence[Mapping[str, Any]]
    ) -> tuple[dict[str, Any], list[HiddenSpan]]:
        """Return the redacted row, and its redactions, each with the `column` that it is in."""
        for read, text, result in zip(row.readings, row.texts, results, strict=True):
            _share_out(self._finder.spans(text, result), read)
        cells = [cell for some in row.cells.values() for cell in some]
        for cell in row.cells[Kind.PROSE] if self._finder.hides_people else ():
            cell.spans += self._names_in_paths(cell.text)
        if self._patterns:
            for cell in cells:
                self._add_patterns(cell)
        for cell in row.cells[Kind.PEOPLE]:
            _hide_whole(cell, self._finder.person_label)
        for cell in row.cells[Kind.ADDRESSES]:
            # An address column may hold an e-mail address, which keeps its own label.
            if not any(x["end_char"] - x["start_char"] == len(cell.text) for x in cell.spans):
                cell.spans = [redaction(0, len(cell.text), _ADDRESS)]
        search = search_for(self._names_in_row(cells, row))
        # A promise has already hidden each name throughout a lone text.
        if len(cells) > 1 or not self._finder.promised:
            _hide_recurrences(cells, search)
        for cell in row.cells[Kind.BIRTH_DATES]:
            cell.spans = [redaction(0, len(cell.text), "BIRTH_DATE")]
        return self._written(row, search)

    def _names_in_paths(self, text: str) -> Iterator[HiddenSpan]:
        """Find a full name in a URL or a file name, even if the row has it nowhere else."""
        lexicon = self._lexicon
        for path in _PATH.finditer(text):
            for pair in _NAME_IN_A_PATH.finditer(text, *path.span()):
                is_known = lexicon.is_a_known_name(pair[1]) and lexicon.may_be_a_name(pair[2])
                if is_known and pair[2].lower() not in _SUFFIXES:
                    yield redaction(pair.start(1), pair.end(2), self._finder.person_label)

    def _add_patterns(self, cell: Cell) -> None:
        """Hide what the patterns match. A guessed name that overlaps a match is cut short there."""
        for start, end, label in find_patterns(
            cell.text, cell.field_name or " ".join(cell.column[-2:])
        ):
            if not self._finder.promised:
                cell.spans = [
                    x for span in cell.spans for x in _outside(span, start, end, cell.text)
                ]
            cell.spans = merged([redaction(start, end, label), *cell.spans])

    def _names_in_row(self, cells: Sequence[Cell], row: OpenRow) -> dict[str, str]:
        names = dict(name for cell in reversed(cells) for name in self._names_in(cell))
        return names | {
            cell.text: "BIRTH_DATE" for cell in row.cells[Kind.BIRTH_DATES] if len(cell.text) > 5
        }

    def _written(self, row: OpenRow, search: Search) -> tuple[dict[str, Any], list[HiddenSpan]]:
        stand_ins = StandIns(self._style)
        redactions: list[HiddenSpan] = []
        cells = iter(row.every_cell)  # A cell is known by its position, since its keys may change.

        def redacted_key(key: str, path: tuple) -> str:
            """Hide the row's names and the rulers' matches in a key of an inner object."""
            key = self._safe_key(key, path)
            if not path or self._is_kept((*column_of(path), key)):
                return key
            # The key "price" names a field, even in the row of Dana Price.
            if key.isalpha() and key.islower() and kind_of(key) is not Heading.UNKNOWN:
                return key
            spans = [*self._ruled(key), *(redaction(*found) for found in search(key))]
            return stand_ins.redacted(key, merged(spans))

        def redacted(path: tuple, text: str) -> str:
            cell = next(cells)
            if not cell.spans:
                return text
            if path != cell.path and cell.column in self.columns.hidden_whole:
                self.written_as[cell.column] = column_of(path)
            spans = merged(cell.spans)
            redactions.extend(span | {"column": ".".join(map(str, path))} for span in spans)
            return stand_ins.redacted(text, spans)

        return map_cells(row.fields, redacted, redacted_key), redactions
