"""A tag for each token: the entities that the tags mark, and the rows that they make."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from ...core.tag_schemes import TagScheme, scheme_of
from ..limits import MAX_TEXT
from ..rows import DataError, Entity, GivenTokens, Row, quoted
from ..spacing import as_written

_LONGEST_ARTICLE = 1000  # In sentences.


def wrong_tag(scheme: TagScheme, place: str, tag: str, shown: object) -> DataError:
    example = {"prefixed": "B-PER", "suffixed": "PER-B", "unnamed": "B", "bare": "PER"}
    found = f"{quoted(tag)} is not one" if tag else "the tag is missing"
    return DataError(
        f"{place}: expected a token and a tag such as {scheme.outside or 'O'} or "
        f"{example[scheme.style]}, but {found}: {quoted(shown)}."
    )


def entities_of(tags: Iterable[str], bounds: Iterable[tuple[int, int]]) -> Iterator[Entity]:
    """Decode tags in IOB1, IOB2, BIOES or BILUO. A tag continues the open entity if it can."""
    current = None
    for tag, (start, end) in zip(tags, bounds, strict=False):
        part, label = tag[:1] or "O", tag[2:]
        if current and (part not in "IMEL" or label != current.label):
            yield current
            current = None
        if part != "O":
            current = Entity(current.start if current else start, end, label)
        if current and part in "ELSU":
            yield current
            current = None
    yield from [current] if current else ()


def joined_entities(rows: Sequence[Row]) -> list[list[Entity]] | None:
    """Join spans that are really tags, such as O and B-PER, into entities.

    None if they are not tags.
    """
    labels = [span.label for row in rows for span in row.entities or ()]
    if (scheme := scheme_of(labels)) is None or None in map(scheme.normal, set(labels)):
        return None
    if scheme.style == "prefixed":
        parts = {label[0] for label in labels}
        are_tags = scheme.outside == "O" and ("B" in parts or {"I", "O"} <= parts)
        are_tags &= len(parts) > 1 or len(set(labels)) > 1
    else:  # O may be short for organisation. It is a tag only if nearly every word has a span.
        are_tags = "O" in labels and len(labels) > 0.8 * sum(len(x.text.split()) for x in rows)
    return [_joined(row, scheme) for row in rows] if are_tags else None


def _joined(row: Row, scheme: TagScheme) -> list[Entity]:
    tags, bounds, last = [], [], 0
    for start, end, label in row.entities or ():
        if any(map(str.isalnum, row.text[last:start])):  # A word with no span ends an entity.
            tags.append("O")
            bounds.append((last, start))
        tags.append(scheme.normal(label) or "O")
        bounds.append((start, last := end))
    return list(entities_of(tags, bounds))


@dataclass
class Sentence:
    place: str
    words: list[str] = field(default_factory=list)
    # Each is O or like B-PER, or "" if nobody annotated it.
    labels: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)  # A tagger's tags, or "".
    spaces: list[bool] = field(default_factory=list)
    length: int = 0

    def add(self, word: str, label: str = "", tag: str = "", space: bool = True) -> None:
        self.words.append(word)
        self.labels.append(label)
        self.tags.append(tag)
        self.spaces.append(space)
        self.length += len(word) + 1
        if self.length > MAX_TEXT:
            raise DataError(
                f"{self.place}: the sentence is over the limit of {MAX_TEXT:,} characters. Put an "
                "empty line between sentences."
            )


def _articles(sentences: Iterable[Sentence | None]) -> Iterator[list[Sentence]]:
    """Group sentences into articles, at each None.

    If there is no None, each sentence stands alone.
    """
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


def to_row(article: list[Sentence]) -> Row:
    words = [word for sentence in article for word in sentence.words]
    spaces = [space for sentence in article for space in (*sentence.spaces[:-1], True)]
    spaces[-1] = False
    tags = [tag for sentence in article for tag in sentence.tags]
    starts: list[bool | None] = [i == 0 for s in article for i in range(len(s.words))]
    tokens = GivenTokens(words, spaces, starts, tags if any(tags) else None)
    row = Row(article[0].place, tokens.text, tokens=tokens)
    if any(any(sentence.labels) for sentence in article):
        offsets = accumulate((len(w) + s for w, s in zip(words, spaces, strict=True)), initial=0)
        bounds = ((at, at + len(word)) for at, word in zip(offsets, words, strict=False))
        row.entities = []
        for sentence in article:
            own = [next(bounds) for _ in sentence.words]
            row.entities += entities_of(sentence.labels, own)
            if unknown := [x for x, tag in zip(own, sentence.labels, strict=True) if not tag]:
                row.gaps = [*(row.gaps or ()), *unknown]
    return row


def rows_of(sentences: Iterable[Sentence | None]) -> Iterator[Row]:
    """Make a row of each article. A None among the sentences marks the end of an article."""
    return (as_written(to_row(article)) for article in _articles(sentences))
