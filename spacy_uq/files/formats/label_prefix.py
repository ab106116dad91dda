"""Lines whose first word is the label, as in TREC's questions: `LOC:city Where is it ?`."""

import re
from collections.abc import Iterator

from ..read.protocol import Format, ReadContext, Sureness
from ..read.text import Text
from ..rows import Row

_TWO_LEVELS = re.compile(r"[A-Z][A-Z_]+:[A-Za-z][\w-]*")
_NUMBER = re.compile(r"[+-]?\d")


def sureness(text: Text, context: ReadContext) -> Sureness:
    """Look for a label before each text. A bare number counts only if labels are required."""
    lines = text.first_filled(5000)
    shapes = (_TWO_LEVELS, _NUMBER) if context.annotation == "required" else (_TWO_LEVELS,)
    for shape, level in zip(shapes, (Sureness.LIKELY, Sureness.PLAUSIBLE), strict=False):
        pairs = (re.split(r"[^\S\t]", line, maxsplit=1) for line in lines)
        labels = [pair[0] for pair in pairs if len(pair) == 2 and shape.fullmatch(pair[0])]
        repeat = shape is _TWO_LEVELS or len(set(labels)) <= len(labels) / 2
        if len(labels) > max(1, 0.9 * len(lines)) and repeat:
            return level
    return Sureness.NO


def read(text: Text, context: ReadContext) -> Iterator[Row]:
    context.say(text.name, "a text a line, after its label")
    shapes = [
        shape
        for shape in (_TWO_LEVELS, _NUMBER)
        if not context.options.get("format")
        and any(shape.fullmatch(line.split()[0]) for line in text.first_filled(3))
    ]
    for place, line in context.filled_lines(text):
        label, *rest = line.split(None, 1)
        if shapes and not shapes[0].fullmatch(label):
            yield Row(place, line.strip())
        elif context.annotated:
            yield Row(place, "".join(rest).strip(), [label])
        else:
            yield Row(place, "".join(rest).strip(), other={"label": label})


FORMAT = Format(("trec",), Text, sureness, read)
