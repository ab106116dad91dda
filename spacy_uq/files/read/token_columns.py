"""Files with a token in each row: finding the columns of the token, its tag and its sentence."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from ...core.tag_schemes import TagScheme, scheme_of
from ..rows import DataError, quoted
from .columns import plain_name
from .protocol import ReadContext
from .table import Cells
from .tags import Sentence, wrong_tag

ARTICLE_MARK = "-DOCSTART-"
TOKEN_NAMES = re.compile(r"(word|token|form|term|orth)s?( (text|str|form))?|text")
TOKEN_LIST_NAMES = re.compile(r"(.* )?(token|word)s|(token|word)( list)?|tokeni[sz]ed.*")
ENTITY_TAG_NAMES = re.compile(r"(.* )?(ner?|bio|iob2?|bilou|biluo|entity|slot)s?( .*)?")
TAG_NAMES = re.compile(r"(.* )?(tag|label)s?|[ux]?pos( .*)?")
_ID_NAMES = re.compile(
    r"(sent(ence)?|sen|doc(ument)?|text|utterance|tweet|example|review|file|line|seq(uence)?)"
    r" ?(#|id|idx|index|no\.?|nr|num(ber)?|name)?|id"
)
_SHORT_RUN = 4
_CHUNKS = {"NP", "VP", "PP"}
_STOPS, _CLOSERS = re.compile(r"[.!?。！？؟।]+"), re.compile(r"[.!?。！？؟।)\]”’»」]+|''")


def is_running_text(tokens: Sequence[str]) -> bool:
    """Whether tokens are running text, with punctuation, and not a list of words or names."""
    return sum(token in {*".,。，"} for token in tokens) > len(tokens) / 100


@dataclass(frozen=True)
class TokenLayout:
    names: Sequence[str]  # The names of the columns, for messages.
    token: int
    tag: int
    scheme: TagScheme | None  # This is None for a tagger's tags.
    ids: tuple[int, ...]  # A sentence ends where any of these columns changes.
    position: int | None  # It also ends where the count in this column starts again.
    is_divided: bool  # If the file marks no sentences, they end at full stops.
    ends_at_gaps: bool  # If this is False, ids divide the sentences and empty rows mean nothing.
    is_evident: bool  # The rows are surely tokens, and not short texts with a label each.

    def __str__(self) -> str:
        ends = "full stops" if not self.is_divided else "empty lines"
        dividing = [*self.ids, *([] if self.position is None else [self.position])]
        ends = " and ".join(self.names[column] for column in dividing) or ends
        kind = "entity tags" if self.scheme else "tags"
        return (
            f"tokens from {self.names[self.token]}, {kind} from "
            f"{self.names[self.tag]}, sentences by {ends}"
        )


def _counts_up(values: Sequence[str]) -> bool:
    numbers = [int(value) for value in values if re.fullmatch(r"\d{1,9}", value)]
    steps = [b == a + 1 or (b < 2 and b <= a) for a, b in pairwise([0, *numbers])]
    return sum(steps) > 0.9 * len(values) and len(set(numbers)) > min(1, len(values) - 1)


def _comes_in_runs(values: Sequence[str]) -> bool:
    """Whether values come in runs, as a sentence's id does when it is repeated or left blank."""
    runs = [value for value, _ in groupby(filter(None, values))]
    return bool(values[0]) and len(set(runs)) >= 0.9 * len(runs) and len(runs) <= len(values) / 2


def _changes_without_gaps(sample: Sequence[Cells], column: int) -> bool:
    filled = [row for row in sample if row.values[column]]
    gaps = [b.after_gap for a, b in pairwise(filled) if a.values[column] != b.values[column]]
    return sum(gaps) < len(gaps) / 2 and sum(row.after_gap for row in sample[1:]) <= len(gaps)


def _is_chunking(tags: Iterable[str]) -> bool:
    return len({tag[2:] for tag in tags} & _CHUNKS) > 1


class _Grid:
    def __init__(self, rows: Sequence[Sequence[str]], header: Sequence[str] | None) -> None:
        self.columns = list(zip(*rows, strict=True))
        self.header = [plain_name(name) for name in header or ()]
        self.schemes = [scheme_of(column) for column in self.columns]
        # Sorting by another column can make the sentences' ids count up, as positions do.
        ids = [i for i in self.called(_ID_NAMES) if self.header[i].startswith("sent")]
        self.counting = [
            i
            for i, column in enumerate(self.columns)
            if _counts_up(column) and (i not in ids or len(set(column)) == len(column))
        ]

    def called(self, pattern: re.Pattern) -> list[int]:
        return [i for i, name in enumerate(self.header) if pattern.fullmatch(name)]

    def given(self, wanted: Sequence[str]) -> int | None:
        for name in wanted[:1]:
            if plain_name(name) in self.header:
                return self.header.index(plain_name(name))
            if name.isdecimal() and 1 <= int(name) <= len(self.columns):
                return int(name) - 1
        return None

    def tag(self) -> int:
        named = self.called(ENTITY_TAG_NAMES) + self.called(TAG_NAMES)
        last = len(self.columns) - 1
        found = [i for i, scheme in enumerate(self.schemes) if scheme]
        chunks = [i for i in found if _is_chunking(self.columns[i])]
        has_entities = any(len(set(self.columns[i])) > 1 for i in found if i not in chunks)
        found = [i for i in found if i not in chunks or (i == last and not has_entities)]
        if chosen := [i for i in named if i in found]:
            return chosen[0]
        outside = {i: self.columns[i].count("O") for i in found}
        # Of two columns of entity tags, the last holds the few that are nested in others.
        if last == 3 and 0 in self.counting and 0 < outside.get(2, 0) < outside.get(3, 0):
            return 2
        marking = [i for i in found if len(set(self.columns[i])) > 1]
        return (marking or found or named[::-1] or [last])[-1]

    def ids(self, tag: int) -> list[int]:
        free = [i for i in range(len(self.columns)) if i != tag and i not in self.counting]
        if self.header:
            free = [i for i in free if i not in self.called(TOKEN_NAMES)]
            if named := [i for i in self.called(_ID_NAMES) if i in free]:
                return named
        # With no name, an id comes first and has a number in it.
        return [
            i
            for i in free[:-1][:2]
            if _comes_in_runs(self.columns[i])
            and all(re.search(r"\d", value) for value in self.columns[i] if value)
        ]


def layout_of(
    sample: Sequence[Cells], header: Sequence[str] | None, context: ReadContext, *, has_gaps: bool
) -> TokenLayout | None:
    """Work out the columns from rows of one width.

    None if there is no room for a token and a tag.
    """
    grid = _Grid([row.values for row in sample], header)
    tag = given if (given := grid.given(context.label_columns)) is not None else grid.tag()
    ids = grid.ids(tag)
    free = [i for i in range(len(grid.columns)) if i != tag and i not in ids]
    free = [i for i in free if i not in grid.counting] or free
    named = [i for i in grid.called(TOKEN_NAMES) if i in free]
    named.sort(key=lambda i: grid.header[i] == "text")
    if (token := grid.given(context.text_columns)) is None or token == tag:
        token = next(iter(named or free), None)
    if token is None:
        return None
    words, tags, scheme = grid.columns[token], grid.columns[tag], grid.schemes[tag]
    if scheme is None and tag in grid.called(ENTITY_TAG_NAMES) and "O" in tags:
        scheme = TagScheme("bare")
    restarting = (i for i in grid.counting if i < token and len(set(grid.columns[i])) < len(words))
    position = None if has_gaps else next(restarting, None)
    ids = [i for i in ids if i != token]
    is_divided = has_gaps or bool(ids) or position is not None
    are_words = sum(" " in word.strip() for word in words) <= len(words) / 10 + 1
    are_words &= sum(map(len, words)) < 20 * len(words)
    is_grouped = any(_comes_in_runs(grid.columns[i]) for i in ids) or is_running_text(words)
    if scheme and scheme.style == "prefixed" and len(set(tags)) > 1:
        is_evident = is_grouped or has_gaps or (bool(named) and scheme.outside in tags)
        parts = {tag[0].upper() for tag in tags if tag[1:2] in ("-", "_") and tag[2:]}
        is_evident |= {"B", "I"} <= parts
    elif scheme:
        is_evident = is_grouped
    else:
        is_tagged = tag in grid.called(TAG_NAMES) or all(tag == tag.upper() for tag in tags)
        is_evident = is_running_text(words) and is_tagged
    names = [quoted(name) for name in header or ()]
    names = names or [f"column {i + 1}" for i in range(len(grid.columns))]
    ends_at_gaps = not any(_changes_without_gaps(sample, i) for i in ids)
    is_evident &= are_words
    return TokenLayout(
        names, token, tag, scheme, tuple(ids), position, is_divided, ends_at_gaps, is_evident
    )


def _ends_before(sentence: Sentence, word: str, label: str) -> bool:
    """Whether the sentence ends before `word`.

    It ends after a full stop and any closing bracket, and never inside an entity.
    """
    if _CLOSERS.fullmatch(word) or label[:1] in ("I", "M", "E", "L") and sentence.labels[-1] != "O":
        return False
    last = next(
        (x for x in sentence.words[:-4:-1] if _STOPS.fullmatch(x) or not _CLOSERS.fullmatch(x)), ""
    )
    return bool(_STOPS.fullmatch(last))


def _require_unmixed(rows: Iterable[Cells], layout: TokenLayout) -> Iterator[Cells]:
    """Pass the rows on, but raise if sorting has mixed the sentences.

    Ids may restart, as in joined files.
    """
    seen: set[tuple[str, ...]] = set()
    last, length, returns = ("",) * len(layout.ids), 0, 0
    for row in rows:
        key = tuple(row.values[i] or before for i, before in zip(layout.ids, last, strict=True))
        if key != last and not row.after_gap:
            returns = returns + 1 if key in seen and length < _SHORT_RUN else 0
            if returns == _SHORT_RUN:
                raise DataError(
                    f"{row.place}: the sentence {quoted(' '.join(key))} began earlier, and others "
                    "came between. Sort the rows by sentence, and each one's tokens in order."
                )
        length = length + 1 if key == last else 1
        seen.add(last := key)
        yield row


def sentences_of(
    rows: Iterable[Cells], layout: TokenLayout, context: ReadContext
) -> Iterator[Sentence | None]:
    """Yield the sentences, with a None between two articles."""
    sentence, scheme = None, layout.scheme
    ids, is_new, first_position = dict.fromkeys(layout.ids, ""), False, ""
    for place, values, after_gap in _require_unmixed(rows, layout) if layout.ids else rows:
        is_new |= after_gap and layout.ends_at_gaps
        if ARTICLE_MARK in values[: layout.token + 2]:
            yield from [sentence, None] if sentence else [None]
            sentence = None
            continue
        for column, before in ids.items():
            ids[column] = values[column] or before
            is_new |= ids[column] != before
        word, tag, label = values[layout.token], values[layout.tag], ""
        if scheme and not (label := scheme.normal(tag) or ""):
            raise wrong_tag(scheme, place, tag, values)
        if not word:
            context.skipped.add("whose token is only a space", place)
            continue
        if not scheme and not tag:
            raise DataError(f"{place}: expected a token and a tag after it: {quoted(values)}.")
        if sentence and layout.position is not None:
            is_new |= values[layout.position] == first_position
        if sentence and (is_new or (not layout.is_divided and _ends_before(sentence, word, label))):
            yield sentence
            sentence = None
        if sentence is None:
            sentence, is_new = Sentence(place), False
            first_position = values[layout.position or 0]
        sentence.add(word, label, "" if scheme else tag)
    yield from [sentence] if sentence else ()
