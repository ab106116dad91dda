"""A sentence a line, with each token's tag after a bar or a slash: `Ann|B-PER sang|O`."""

from collections.abc import Iterator

from ...core.tag_schemes import TagScheme, scheme_of
from ..read.protocol import Format, ReadContext, Sureness
from ..read.tags import Sentence, rows_of, wrong_tag
from ..read.text import Text
from ..rows import DataError, Row, quoted


def _shape(text: Text) -> tuple[str, int, TagScheme] | None:
    """Return the separator, the number of tags that a token has, and the scheme of the last tag."""
    lines = text.first_filled(50)
    items = [item for line in lines for item in line.split(None, 200)[:200]]
    for separator in "|/":
        counts = sorted(item.count(separator) for item in items)
        if len(items) > 2 * len(lines) and counts[len(items) // 20]:
            scheme = scheme_of(item.rpartition(separator)[2] for item in items)
            return scheme and (separator, counts[len(items) // 2], scheme)
    return None


def sureness(text: Text, context: ReadContext) -> Sureness:
    return Sureness.LIKELY.when(_shape(text))


def _sentences(text: Text, separator: str, count: int, scheme: TagScheme) -> Iterator[Sentence]:
    for number, line in text.lines():
        sentence = Sentence(f"{text.name}, line {number}")
        for item in line.split():
            word, *tags = item.rsplit(separator, count)
            if not word or not tags:
                raise DataError(f"{sentence.place}: {quoted(item)} is not a token with its tag.")
            if (label := scheme.normal(tags[-1])) is None:
                raise wrong_tag(scheme, sentence.place, tags[-1], item)
            sentence.add(word, label)
        yield from [sentence] if sentence.words else ()


def read(text: Text, context: ReadContext) -> Iterator[Row]:
    context.say(text.name, "a sentence a line, with a tag after each token")
    return rows_of(_sentences(text, *(_shape(text) or ("|", 1, TagScheme("prefixed")))))


FORMAT = Format(("iob",), Text, sureness, read)
