"""CoNLL and CoNLL-U: a token a line, and an empty line between sentences."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple

from ...limits import MAX_TEXT
from ...rows import DataError, Entity, Row, Tokens, quoted
from ..text import Text

Scheme = Literal["prefixed", "bare", "tags"]  # B-PER; PER beside O; anything else
_PREFIXED = re.compile(r"([BIESLUM])[-_](.+)")
_CONLLU_ID = re.compile(r"\d{1,6}([-.]\d{1,6})?")
_ARTICLE_MARK = "-DOCSTART-"
_LONGEST_ARTICLE = 1000  # sentences
_SAMPLED_LINES = 5000


class Layout(NamedTuple):
    scheme: Scheme
    token: int  # columns
    tag: int

    def __str__(self) -> str:
        tags = f"{'' if self.scheme == 'tags' else 'entity '}tags"
        last = "last" if self.tag == -1 else "last but one"
        return f"CoNLL, with tokens in column {self.token + 1} and {tags} {last}"


@dataclass
class Sentence:
    place: str
    words: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    spaces: list[bool] = field(default_factory=list)
    length: int = 0

    def add(self, word: str, label: str, space: bool = True) -> None:
        self.words.append(word)
        self.labels.append(label)
        self.spaces.append(space)
        self.length += len(word) + 1
        if self.length > MAX_TEXT:
            raise DataError(
                f"{self.place}: the sentence is over the limit of {MAX_TEXT:,} characters. Put an "
                "empty line between sentences."
            )


def _columns(line: str) -> list[str]:
    if "\t" in line.strip(" \t"):  # then a token may hold a space
        *first, last = (cell.strip(" ") for cell in line.split("\t") if cell.strip(" "))
        return [*first, *last.rsplit(" ", 1)] if last.endswith(" O") else [*first, last]
    return re.findall(r"[^ \t]+", line)


def _is_comment(columns: list[str], line: str, scheme: Scheme = "prefixed") -> bool:
    """`#` is also a token, but then it has a tag."""
    tagged = columns[-1] == "O" or _PREFIXED.fullmatch(columns[-1])
    return line.startswith(("# ", "#\t")) and (len(columns) > 2 if scheme == "tags" else not tagged)


def is_conllu(head: str) -> bool:
    lines = (line for line in head.split("\n", _SAMPLED_LINES) if line.strip())
    columns = next((line for line in lines if line[0] != "#"), "").split("\t")
    first_word = columns[0] == "1" or columns[0].startswith("1-")
    return (
        first_word and len(columns) >= 10 and "\t_" in head and bool(re.match(r"\d|_", columns[6]))
    )


def _scheme(rows: list[list[str]], column: int) -> Scheme:
    tags = Counter(row[column] for row in rows if len(row) > max(1, -column))
    prefixed = sum(count for tag, count in tags.items() if _PREFIXED.fullmatch(tag))
    if prefixed + tags["O"] >= 0.7 * len(rows) and (prefixed or len(tags) == 1):
        return "prefixed"
    if tags["O"] > len(rows) / 2:
        return "prefixed" if prefixed else "bare"
    return "tags"


def _layout(rows: list[list[str]]) -> Layout:
    numbers = [int(row[0]) for row in rows if len(row) > 2 and re.fullmatch(r"\d{1,6}", row[0])]
    counting = sum(b == a + 1 or b < 2 for a, b in pairwise([0, *numbers])) > 0.9 * len(rows)
    outside = [sum(len(row) > 2 and row[column] == "O" for row in rows) for column in (-2, -1)]
    # Of two columns of entity tags, the last holds the few that are nested in others.
    nested = {len(row) for row in rows} == {4} and _scheme(rows, -2) == "prefixed"
    nested &= 0 < outside[0] < outside[1]
    tag = -2 if nested and counting else -1
    return Layout(_scheme(rows, tag), int(counting), tag)


def sniff(head: str, *, surely: bool) -> Layout | None:
    """None if this is not CoNLL, unless it `surely` is."""
    lines = head.split("\n")[:_SAMPLED_LINES]
    split = [_columns(line) for line in lines]
    rows = [
        columns
        for columns, line in zip(split, lines, strict=True)
        if columns and columns[0] != _ARTICLE_MARK and not _is_comment(columns, line)
    ]
    layout = _layout(rows)
    if surely or len(rows) < 2:
        return layout if surely else None
    width, fitting = Counter(map(len, rows)).most_common(1)[0]
    if width < 2 or fitting < 0.8 * len(rows) or sum(" " in r[0] for r in rows) > len(rows) / 10:
        return None  # texts, not tokens
    tags = [row[layout.tag] for row in rows if len(row) == width]
    if layout.scheme != "tags":  # a few sentences could all end in "E-mail" or the like
        return layout if "O" in tags or width == 2 else None
    sentences = sum(bool(first) and not second for first, second in pairwise(split))
    capitals = sum(tag == tag.upper() and not tag.isdigit() for tag in tags)
    regular = width < 5 and 2 <= sentences <= len(rows) / 3
    return layout if regular and capitals > 0.9 * len(rows) else None


def conll_sentences(text: Text, layout: Layout) -> Iterator[Sentence | None]:
    """None stands between articles."""
    sentence, scheme = None, layout.scheme
    for number, line in text.lines():
        columns, place = _columns(line), f"{text.name}, line {number}"
        if not columns or _ARTICLE_MARK in columns[:2]:
            yield from [sentence] if sentence else ()
            yield from [None] if columns else ()
            sentence = None
        elif sentence or not _is_comment(columns, line, scheme):
            tag = columns[layout.tag] if len(columns) > layout.token - layout.tag else ""
            if not tag or (scheme == "prefixed" and tag != "O" and not _PREFIXED.fullmatch(tag)):
                example = "such as O or B-PER" if scheme == "prefixed" else "after it"
                raise DataError(f"{place}: expected a token and a tag {example}: {quoted(line)}.")
            sentence = sentence or Sentence(place)
            tag = f"I-{tag}" if scheme == "bare" and tag != "O" else tag
            sentence.add(columns[layout.token], tag)
    yield from [sentence] if sentence else ()


def conllu_sentences(text: Text, *, universal: bool) -> Iterator[Sentence | None]:
    """Words with their XPOS tags, or their UPOS tags if `universal`."""
    sentence, joined_until, space_after_joined = None, 0, True
    for number, line in text.lines():
        columns, place = line.rstrip("\t ").split("\t"), f"{text.name}, line {number}"
        if not line.strip() or line.startswith("# newdoc"):
            yield from [sentence] if sentence else ()
            yield from [None] if line.strip() else ()
            sentence, joined_until = None, 0
        elif line.startswith("#"):
            continue
        elif len(columns) != 10 or not _CONLLU_ID.fullmatch(columns[0]) or not columns[1]:
            raise DataError(f"{place}: expected 10 tab-separated CoNLL-U columns: {quoted(line)}.")
        elif "-" in columns[0]:
            # A multiword token such as "don't": its parts follow, with no space between them.
            joined_until = int(columns[0].split("-")[1])
            space_after_joined = "SpaceAfter=No" not in columns[9]
        elif "." not in columns[0]:
            position, space = int(columns[0]), "SpaceAfter=No" not in columns[9]
            if position <= joined_until:
                space = position == joined_until and space_after_joined
            tag = columns[3 if universal else 4]
            sentence = sentence or Sentence(place)
            sentence.add(columns[1], "" if tag == "_" else tag, space)
    yield from [sentence] if sentence else ()


def has_xpos(head: str) -> bool:
    rows = (line.split("\t") for line in head.split("\n"))
    return any(len(row) >= 10 and row[4] != "_" for row in rows)


def articles(sentences: Iterable[Sentence | None]) -> Iterator[list[Sentence]]:
    """Where no mark divides the sentences, each stands alone."""
    waiting: list[Sentence] = []
    divided, length = False, 0
    for sentence in sentences:
        length += sentence.length if sentence else 0
        if waiting and (not sentence or len(waiting) == _LONGEST_ARTICLE or length > MAX_TEXT):
            divided |= not sentence
            yield from [waiting] if divided else ([each] for each in waiting)
            waiting, length = [], sentence.length if sentence else 0
        if sentence:
            waiting.append(sentence)
    yield from [waiting] if divided and waiting else ([each] for each in waiting)


def _entities(tags: list[str], starts: list[int], words: list[str]) -> Iterator[Entity]:
    """One reading serves IOB1, IOB2, BIOES and BILUO: a tag continues an entity if it can."""
    current = None
    for tag, start, word in zip(tags, starts, words, strict=False):
        part, label = tag[0], tag[2:]
        if current and (part not in "IMEL" or label != current.label):
            yield current
            current = None
        if tag != "O":
            current = Entity(current.start if current else start, start + len(word), label)
        if current and part in "ELSU":
            yield current
            current = None
    yield from [current] if current else ()


def to_row(article: list[Sentence], *, entities: bool) -> Row:
    """The labels become entities, or else tags."""
    words = [word for sentence in article for word in sentence.words]
    spaces = [space for sentence in article for space in (*sentence.spaces[:-1], True)]
    spaces[-1] = False
    tags = None if entities else [tag for sentence in article for tag in sentence.labels]
    tokens = Tokens(words, spaces, [i == 0 for s in article for i in range(len(s.words))], tags)
    row = Row(article[0].place, tokens.text, tokens=tokens)
    if entities:
        starts = [0, *accumulate(len(w) + s for w, s in zip(words, spaces, strict=True))]
        row.entities, first = [], 0
        for sentence in article:
            own = starts[first : (first := first + len(sentence.words))]
            row.entities += _entities(sentence.labels, own, sentence.words)
    return row
