"""A text a line."""

from collections.abc import Iterator

from ...rows import Row
from ..protocol import Format, Job, last_resort
from ..table import EMPTY
from ..text import Text


def read(text: Text, job: Job) -> Iterator[Row]:
    job.say(text.name, "plain text, a text a line")
    for number, line in text.lines():
        if line.strip():
            yield Row(f"{text.name}, line {number}", line)
        else:
            job.skipped.add(EMPTY, f"{text.name}, line {number}")


FORMAT = Format(("text",), Text, last_resort, read)
