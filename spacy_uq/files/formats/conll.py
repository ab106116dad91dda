"""CoNLL and its like: a token and its tag on each line, between spaces or tabs."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ...core.tag_schemes import LOWER_CASE, PREFIXED
from ..read.columns import plain_name
from ..read.protocol import Format, ReadContext, Sureness
from ..read.table import Cells
from ..read.tags import rows_of
from ..read.text import Text
from ..read.token_columns import (
    ARTICLE_MARK,
    ENTITY_TAG_NAMES,
    TAG_NAMES,
    TOKEN_NAMES,
    TokenLayout,
    layout_of,
    sentences_of,
)
from ..rows import DataError, Row, quoted

_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*""(?:[^"]|"")*|[^"]*[,;][^"]*)"')
_PADDED = re.compile(r"[^\t]*[,;] [^\t]*$")


def _cells(line: str) -> list[str]:
    if "\t" not in line.strip(" \t"):
        return re.findall(r"[^ \t]+", line)
    *first, last = (cell.strip(" ") for cell in line.split("\t") if cell.strip(" "))
    return [*first, *last.rsplit(" ", 1)] if last.endswith(" O") else [*first, last]


def _tabbed_cells(line: str) -> list[str]:
    """Cut a line at tabs as a spreadsheet writes it: empty cells count, and quotes are escaped."""
    cells = (cell.strip(" ") for cell in line.split("\t"))
    return [m[1].replace('""', '"') if (m := _QUOTED_CELL.fullmatch(x)) else x for x in cells]


def _is_tag(cell: str) -> bool:
    return cell in ("O", "o") or bool(PREFIXED.fullmatch(cell) or LOWER_CASE.fullmatch(cell))


def _is_comment(cells: list[str], line: str, *, of_entities: bool = True) -> bool:
    """Whether a line is a comment. `#` can also be a token, but then it has a tag."""
    if line.startswith("```"):  # This is Markdown's fence.
        return len(cells) == 1
    is_marked = line.startswith(("# ", "#\t"))
    return is_marked and (
        not any(map(_is_tag, cells[1:4] + cells[-1:])) if of_entities else len(cells) > 2
    )


def _is_header(cells: list[str]) -> bool:
    names = [plain_name(cell) for cell in cells]
    has_tags = any(
        TAG_NAMES.fullmatch(x) or ENTITY_TAG_NAMES.fullmatch(x) for x in names[1:] + names[:1]
    )
    return has_tags and any(map(TOKEN_NAMES.fullmatch, names)) and not any(map(_is_tag, cells))


@dataclass(frozen=True)
class _Shape:
    layout: TokenLayout
    header: list[str] | None
    is_tabbed: bool  # Cells are separated by tabs, and may be empty.
    following: frozenset[str]  # The values that were seen in the column after the token's.
    is_regular: bool
    has_short_sentences: bool

    def fitted(self, cells: list[str], line: str) -> list[str] | None:
        """Fit a line's cells to the usual width, or return None.

        Extra cells usually come from a token or a label that has spaces in it.
        """
        layout, width = self.layout, len(self.layout.names)
        token, tag, extra = layout.token, layout.tag, len(cells) - width
        if extra == 0:
            return cells
        if self.is_tabbed:
            return None if any(cells[width:]) else (cells + [""] * width)[:width]
        if extra == -1 and (line[0].isspace() or token > 0) and _is_tag(cells[tag - (tag > token)]):
            return [*cells[:token], "", *cells[token:]]  # The token itself is a space.
        if extra < 0:
            if len(cells) < token + 2 or tag < token:
                return None
            gap = min(tag, len(cells) - 1)
            return [*cells[:gap], *[""] * (tag - gap), *cells[gap:], *[""] * width][:width]
        if tag == width - 1 and layout.scheme and not layout.scheme.normal(cells[-1]):
            at = next((i for i in range(len(cells) - 1, tag - 1, -1) if _is_tag(cells[i])), None)
            if at is not None and "\t" not in line:
                return self.fitted([*cells[:at], " ".join(cells[at:])], line)
        if token < tag < width - 1 and _is_tag(cells[tag]):
            return cells[:width]
        is_one = token == width - 1 or ("\t" not in line and cells[token + 1] not in self.following)
        word = " ".join(cells[token : token + extra + 1]) if is_one else cells[token]
        return [*cells[:token], word, *cells[token + extra + 1 :]]


def _shape(text: Text, context: ReadContext) -> _Shape | None:
    lines = text.first_lines
    first = next((x for x in lines if (c := _cells(x)) and not _is_comment(c, x)), "")
    has_header = context.options.get("header")
    has_header = _is_header(_cells(first)) if has_header is None else has_header
    has_blank_ids = (
        sum(line[:1] == "\t" and len(_cells(line)) > 1 for line in lines) > len(lines) / 3
    )
    is_tabbed = "\t" in first and (has_header or (has_blank_ids and first[0] != "\t"))
    split = _tabbed_cells if is_tabbed else _cells
    header = split(first) if has_header else None
    found, gaps, after_gap = [], 0, False
    for line, following in pairwise([*lines, "end"]):
        cells = split(line)
        is_token = any(cells) and cells != header and ARTICLE_MARK not in cells[:2]
        if is_token and not _is_comment(cells, line):
            found.append(Cells("", cells, after_gap))
        if is_token and found:
            gaps += (after_gap := not following.strip() or ARTICLE_MARK in following)
    if not (rows := [row.values for row in found]):
        return None
    plain = [row for row in rows if "O" in row]  # These rows have no label with a space in it.
    width = Counter(map(len, plain if len(plain) > len(rows) / 5 else rows)).most_common(1)[0][0]
    fitting = [row for row in found if len(row.values) == width]
    tagged = 0  # The lines that are too wide, but still have a tag.
    if len(plain) > len(rows) / 5:
        tagged = sum(len(row) > width and any(map(_is_tag, row)) for row in rows)
    is_regular = len(rows) > 1 and len(fitting) + min(tagged, len(fitting) / 2) >= 0.8 * len(rows)
    if header and is_tabbed:
        header = (header + [""] * width)[:width]
    if width < 2 or not (is_regular or context.options.get("format")):
        return None
    ends_in_gap = not lines[-1].strip()
    names = header if header and len(header) == width else None
    if (layout := layout_of(fitting, names, context, has_gaps=gaps > ends_in_gap)) is None:
        return None
    after = layout.token + 1
    following_cells = frozenset(row.values[after] for row in fitting if after < width - 1)
    is_regular &= (
        sum(" " in row.values[layout.token] for row in fitting)
        <= len(rows) / 10 + layout.is_evident
    )
    return _Shape(
        layout, header, is_tabbed, following_cells, is_regular, 2 <= gaps <= len(rows) / 3
    )


def _is_spreadsheet(lines: Sequence[str]) -> bool:
    """Whether the lines are a CSV, or a table under a title, which `delimited.py` reads better."""
    if not lines:
        return False
    if len(_cells(lines[0])) == 1 and all("," in line for line in lines):
        return True
    if len(lines) > 2 and all(_PADDED.match(line) for line in lines):
        return True
    headers = ["\t" in line and _is_header(_cells(line)) for line in lines[:4]]
    return any(headers) and not headers[0] and not lines[0].startswith(("#", "```"))


def sureness(text: Text, context: ReadContext) -> Sureness:
    # Most files are ruled out by a few lines, whose widths differ.
    widths = Counter(len(_cells(line)) for line in text.first_filled(200) if line[0] != "#")
    if sum(n for width, n in widths.most_common(2) if width > 1) < 0.6 * widths.total():
        return Sureness.NO
    if _is_spreadsheet(text.first_filled(20)):
        return Sureness.NO
    if (shape := _shape(text, context)) is None or not shape.is_regular:
        return Sureness.NO
    layout, width = shape.layout, len(shape.layout.names)
    rows = (_cells(line) for line in text.first_lines)
    tags = [row[-1] for row in rows if len(row) == width and row != shape.header]
    if layout.is_evident and (layout.scheme or shape.header):
        return Sureness.LIKELY
    if layout.tag != width - 1 or shape.header:
        return Sureness.NO
    # Ask for an O too, since a few sentences could all end in a word like "E-mail".
    if layout.scheme:
        return Sureness.LIKELY.when("O" in tags or width == 2 and layout.scheme.style == "prefixed")
    capitals = sum(tag == tag.upper() and not tag.isdigit() for tag in tags)
    is_divided = shape.has_short_sentences or layout.is_evident
    return Sureness.LIKELY.when(width < 5 and is_divided and capitals > 0.9 * len(tags))


def _token_lines(text: Text, shape: _Shape) -> Iterator[Cells]:
    split, after_gap = _tabbed_cells if shape.is_tabbed else _cells, True
    of_entities = shape.layout.scheme is not None
    for number, line in text.lines():
        cells, place = split(line), f"{text.name}, line {number}"
        if not any(cells):
            after_gap = True
        elif ARTICLE_MARK in cells[:2]:
            yield Cells(place, cells, after_gap := True)
        elif cells == shape.header or (
            (after_gap or line.startswith("```"))
            and _is_comment(cells, line, of_entities=of_entities)
        ):
            continue
        elif fitted := shape.fitted(cells, line):
            yield Cells(place, fitted, after_gap)
            after_gap = False
        else:
            example = "such as O or B-PER" if of_entities else "after it"
            raise DataError(f"{place}: expected a token and a tag {example}: {quoted(line)}.")


def read(text: Text, context: ReadContext) -> Iterable[Row]:
    if not text.head.strip():
        return ()
    if (shape := _shape(text, context)) is None:
        raise DataError(f"{text.name}: expected a token and a tag on each line, as in CoNLL.")
    context.say(text.name, f"CoNLL; {shape.layout}")
    return rows_of(sentences_of(_token_lines(text, shape), shape.layout, context))


FORMAT = Format(("conll",), Text, sureness, read)
