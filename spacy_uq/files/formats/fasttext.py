"""fastText's lines: `__label__billing`, once or more, before or after the text."""

import re
from collections.abc import Iterator

from ..read.protocol import Format, ReadContext, Sureness
from ..read.text import Text
from ..rows import Row

_PREFIX = "__label__"
_LABEL = re.compile(rf"(?<!\S){_PREFIX}(\S+?),?(?:\s+,(?!\S))?(?:\s+|$)")
_IN_A_TABLE = re.compile(rf'{_PREFIX}[^\s,;|"]+[,;|"]\S')
_COMMENT = re.compile(r"\s__comment__.*")  # doccano adds these.


def sureness(text: Text, context: ReadContext) -> Sureness:
    if not (lines := text.first_filled(200)) or _PREFIX not in text.head:
        return Sureness.NO
    # If they come under a header or between commas, such labels are a table's cells.
    is_table = "\t" in lines[0] and _PREFIX not in lines[0]
    is_table |= sum(bool(_IN_A_TABLE.search(line)) for line in lines) > len(lines) / 2
    marked = sum(line.startswith(_PREFIX) or _PREFIX in line.split()[-1][:9] for line in lines)
    return Sureness.CERTAIN.when(marked > len(lines) / 10 and not is_table)


def read(text: Text, context: ReadContext) -> Iterator[Row]:
    context.say(text.name, "fastText")
    kept = _PREFIX if any(label.startswith(_PREFIX) for label in context.known_labels) else ""
    for place, line in context.filled_lines(text):
        labels = [kept + label for label in _LABEL.findall(line)]
        row = Row(place, _COMMENT.sub("", _LABEL.sub("", line)).strip())
        if context.annotated:
            row.labels = labels or None
        elif labels:
            row.other["label"] = labels[0] if len(labels) == 1 else labels
        yield row


FORMAT = Format(("fasttext",), Text, sureness, read)
