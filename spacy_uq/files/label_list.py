"""Reading a list of labels: one name a line, or "name: description"."""

import re
import unicodedata
from pathlib import Path

from .limits import MAX_LABEL_NAME, MAX_LABELS
from .read.streams import ByteStream, opened
from .read.text import Text
from .rows import DataError, quoted

_SHAPE = 'a text file with one name a line, or "name: description"'
# Their headers, commas and brackets would be taken for parts of names.
_OTHER_FORMATS = {".csv", ".tsv", ".json", ".jsonl", ".xlsx", ".yaml", ".yml"}
# A colon with no space after it is part of the name, as in `faq:billing`.
_SEPARATOR = re.compile(r":\s|:$|：|\t")


def read_label_list(location: str | Path, encoding: str | None = None) -> dict[str, str]:
    """Map each label to its description, which is empty if it has none."""
    with opened(location, bounded=True) as given:
        if not isinstance(given, ByteStream) or Path(location).suffix.lower() in _OTHER_FORMATS:
            raise DataError(f"{location}: the list of labels must be {_SHAPE}.")
        descriptions: dict[str, str] = {}
        for number, line in Text(given, encoding).lines():
            if not line.strip():
                continue
            place = f"{given.name}, line {number}"
            name, *rest = _SEPARATOR.split(line.strip(), maxsplit=1)
            name = unicodedata.normalize("NFC", name.strip())
            if not 0 < len(name) <= MAX_LABEL_NAME:
                raise DataError(f"{place}: {quoted(line)} names no label. This must be {_SHAPE}.")
            if name in descriptions:
                raise DataError(f"{place}: the label {quoted(name)} is listed twice.")
            if len(descriptions) == MAX_LABELS:
                raise DataError(f"{place}: over the limit of {MAX_LABELS:,} different labels.")
            descriptions[name] = " ".join("".join(rest).split())
    if not descriptions:
        raise DataError(f"{location}: there are no labels in it. It must be {_SHAPE}.")
    return descriptions
