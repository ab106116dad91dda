"""A list of tokens, with entities that count tokens and not characters, as GLiNER's data has."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..read.annotation import are_spans, as_text, parsed, read_marks
from ..read.columns import TEXT_NAMES, Columns, plain_name
from ..read.offsets import Mark, refuse_overlap
from ..read.protocol import Format, ReadContext, Sureness
from ..read.records import Records
from ..read.tags import Sentence, to_row
from ..read.token_columns import TOKEN_LIST_NAMES
from ..rows import DataError, Entity, Record, Row, quoted
from ..spacing import as_written

_GLINERS_TOKENS = "tokenized_text"
_ENOUGH_SPANS = 50


class _Layout(NamedTuple):
    tokens: str
    spans: str
    text: str | None  # The column with the text as it was written, if there is one.


def _is_tokens(value: Any) -> bool:
    return isinstance(words := parsed(value), list) and all(isinstance(x, str) for x in words)


def _layout(records: Records, context: ReadContext) -> _Layout | None:
    if not any(TOKEN_LIST_NAMES.fullmatch(plain_name(name)) for name in records.first):
        return None
    columns = Columns(records.sample)
    tokens = [
        x for x in columns.holding(_is_tokens, ()) if TOKEN_LIST_NAMES.fullmatch(plain_name(x))
    ]
    given = set(map(plain_name, context.label_columns))
    spans = [x for x in columns.holding(are_spans, ()) if not given or plain_name(x) in given]
    texts = [x for x in records.first if plain_name(x) in TEXT_NAMES]
    if not tokens or len(spans) != 1:
        return None
    return _Layout(tokens[0], spans[0], next(iter(texts), None))


def _parts(record: Record, layout: _Layout) -> tuple[list[str], list[Mark] | None]:
    if not _is_tokens(value := record.fields.get(layout.tokens)):
        raise DataError(f"{record.place}: expected a list of tokens, not {quoted(value)}.")
    words = [as_text(word, "a token", record.place) for word in parsed(value)]
    return words, read_marks(record.fields.get(layout.spans), record.place, " ".join(words))


def sureness(records: Records, context: ReadContext) -> Sureness:
    if not context.annotated or (layout := _layout(records, context)) is None:
        return Sureness.NO
    if layout.text is None:
        return Sureness.LIKELY
    # Beside a text, offsets usually count its characters, and then some exceed the tokens.
    parts = (_parts(record, layout) for record in records.sample)
    return Sureness.LIKELY.when(
        layout.tokens == _GLINERS_TOKENS
        and all(mark.end < len(words) for words, marks in parts for mark in marks or ())
    )


def _ends_are_included(records: Records, layout: _Layout) -> bool:
    """Tell from the entities whether an end is the last token or the one after it."""
    parts = (_parts(record, layout) for record in records.sample)
    spans = [(mark.start, mark.end, len(words)) for words, marks in parts for mark in marks or ()]
    if any(start == end for start, end, _ in spans):
        return True
    if any(end == count for _, end, count in spans):
        return False
    if layout.tokens == _GLINERS_TOKENS:
        return True
    # If ends were included, some of so many entities would have one token, and so start at the end.
    if len(spans) >= _ENOUGH_SPANS and any(end == start + 1 for start, end, _ in spans):
        return False
    raise DataError(
        f"{records.name}: its entities count tokens, and nothing shows whether they include their "
        f"end token. If they do, rename the column of tokens to {_GLINERS_TOKENS!r}. If not, give "
        "a tag for each token."
    )


def _bounds(words: Sequence[str], text: str) -> list[tuple[int, int]] | None:
    """Find each word in the text, in order. Returns None if they are not the text's words."""
    bounds, end = [], 0
    for word in words:
        if (start := text.find(word, end)) < 0 or re.search(r"\w", text[end:start]):
            return None
        bounds.append((start, end := start + len(word)))
    return bounds


def _row(record: Record, layout: _Layout, ends_are_included: bool) -> Row:
    words, marks = _parts(record, layout)
    words, place = [word.strip() for word in words], record.place
    text = record.fields.get(layout.text or "")
    if isinstance(text, str) and (bounds := _bounds(words, text)):
        row = Row(place, as_text(text, "the text", place))
    else:
        sentence = Sentence(place)
        for word in filter(None, words):
            sentence.add(word)
        row = to_row([sentence]) if sentence.words else Row(place, "")
        bounds = _bounds(words, row.text) or []
    row.other = {name: value for name, value in record.fields.items() if name not in layout}
    entities = set()
    for start, end, label, *_ in marks or ():
        after = end + ends_are_included
        filled = [(a, b) for a, b in bounds[start:after] if a < b]
        if not filled or after > len(words):
            raise DataError(
                f"{place}: the entity from token {start} to {end} is empty, or outside the "
                f"{len(words)} tokens."
            )
        entities.add(Entity(filled[0][0], filled[-1][1], label))
    row.entities = None if marks is None else sorted(entities)
    refuse_overlap(row := as_written(row))
    return row


def read(records: Records, context: ReadContext) -> Iterator[Row]:
    if (layout := _layout(records, context)) is None:
        raise DataError(f"{records.name}: expected a list of tokens and a list of their spans.")
    if not context.annotated:
        bare = (x._replace(fields=x.fields | {layout.spans: None}) for x in records)
        return (_row(record, layout, True) for record in bare)
    ends_are_included = _ends_are_included(records, layout)
    context.say(
        records.name,
        f"{records.kind}; tokens from {quoted(layout.tokens)}, entities from "
        f"{quoted(layout.spans)}, which count tokens and end "
        + ("at their last" if ends_are_included else "past their last"),
    )
    return (_row(record, layout, ends_are_included) for record in records)


FORMAT = Format(("token-spans",), Records, sureness, read)
