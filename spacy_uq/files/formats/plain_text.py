"""A text a line."""

from collections.abc import Iterator

from ..read.protocol import Format, ReadContext, last_resort
from ..read.text import Text
from ..rows import Row


def read(text: Text, context: ReadContext) -> Iterator[Row]:
    context.say(text.name, "plain text, a text a line")
    return (Row(place, line) for place, line in context.filled_lines(text))


FORMAT = Format(("text",), Text, last_resort, read)
