"""Texts that a spreadsheet would run as formulas, or could not hold."""

import re

_FORMULA = re.compile(r"'*([\t\r]|\s*[=+\-@＝＋－＠])")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")
# A workbook writes a character that XML cannot hold as _x001F_. An underscore that only looks like
# the start of such an escape becomes _x005F_.
_ESCAPED = re.compile("_x(00[01][0-9A-F]|FFF[EF]|005F)_")
_TO_ESCAPE = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def escape_cell(text: str) -> str:
    """Put an apostrophe before a text that a spreadsheet would otherwise run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unescape_cell(text: str) -> str:
    return text[1:] if text[:1] == "'" and _FORMULA.match(text, 1) else text


def escape_controls(text: str) -> str:
    return _TO_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def unescape_controls(text: str) -> str:
    return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), text)
