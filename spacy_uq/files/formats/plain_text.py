"""A text a line."""

from collections.abc import Iterator

from ..read.protocol import Format, ReadContext, last_resort
from ..read.table import EMPTY
from ..read.text import Text
from ..rows import Row


def read(text: Text, context: ReadContext) -> Iterator[Row]:
    context.say(text.name, "plain text, a text a line")
    for number, line in text.lines():
        if line.strip():
            yield Row(f"{text.name}, line {number}", line)
        else:
            context.skipped.add(EMPTY, f"{text.name}, line {number}")


FORMAT = Format(("text",), Text, last_resort, read)
