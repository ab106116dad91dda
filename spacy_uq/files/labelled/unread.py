"""Signs of annotation in rows from which none was read."""

import re
from collections.abc import Sequence

from ..read.annotation import parsed
from ..read.columns import ENTITY_NAMES, LABEL_NAMES, PERSON_OR_ROW, is_blank, plain_name
from ..rows import Row, quoted

_SAMPLED = 1000
_ANSWER = re.compile(r".*(annotat|label|intent|entit|categor|class|\bner\b|\btags?\b).*")
_MARKUP = re.compile(
    # These mark entities inside the text.
    r"<(START:|ENAMEX|[A-Z]{3,}>)|\[[^\[\]]+\]\([A-Za-z_]+\)|\[\w+ : [^\[\]]+\]"
    r"|(?<!\w)[BI]-[A-Za-z]{2,}|__label__|\t\S{1,30}$|^\S{1,30}\t"
    r"""|^[A-Z][A-Z_]+:[a-z]\w* |["'](entities|cats)["']\s*:"""
)


def _in_column(name: str, rows: Sequence[Row]) -> bool:
    values = [parsed(row.other.get(name)) for row in rows]
    values = [value for value in values if not is_blank(value) and value not in ([], {})]
    plain = plain_name(name)
    if not values or PERSON_OR_ROW.fullmatch(plain):
        return False
    is_named = plain in (*LABEL_NAMES, *ENTITY_NAMES) or _ANSWER.fullmatch(plain)
    return bool(is_named) or any(isinstance(value, list) for value in values)


def sign_of_annotation(rows: Sequence[Row]) -> str | None:
    """Describe a sign of unread annotation, and the option that settles it.

    None if there is no sign.
    """
    sample = rows[:: len(rows) // _SAMPLED + 1]
    for name in dict.fromkeys(name for row in sample for name in row.other):
        if _in_column(name, sample):
            return (
                f"the column {quoted(name)} seems to hold annotation, which was not read. Name it "
                "with --label-column, or the format with --format. To keep only the texts, name "
                "their column with --text-column"
            )
    if len(marked := [row for row in sample if _MARKUP.search(row.text)]) > len(sample) / 5:
        return (
            f"lines such as {quoted(marked[0].text)} seem to hold annotation, which was not read. "
            "Name the format with --format, or pass --format text if they are only texts"
        )
    return None
