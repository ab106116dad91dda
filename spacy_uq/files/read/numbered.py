"""Labels that are written as numbers: one or several label numbers, or a flag for each label."""

import re
from collections.abc import Sequence

from ..rows import DataError, Row, log, quoted
from .class_names import name_of

_SEVERAL_NUMBERS = re.compile(r"\d+(\s*[,;|#\s]\s*\d+)+")
_NUMBER = re.compile(r"-?\d+\.?\d*(e-?\d+)?")
# What Python, numpy and torch print around the items of a list, as in `tensor([0, 1, 0])`.
_AROUND_ITEMS = re.compile(r"^(tensor|array)|np\.((int|float)\d+)?|[][(),_]")
_FLAGS = {"0": False, "0.": False, "0.0": False, "false": False}
_FLAGS |= {"1": True, "1.": True, "1.0": True, "true": True}


def _items(row: Row) -> list[str]:
    """Return the row's labels, with a cell such as `4,27` split into its numbers."""
    labels = row.labels or []
    if row.in_one_cell and _SEVERAL_NUMBERS.fullmatch(labels[0].strip()):
        return re.findall(r"\d+", labels[0])
    if row.in_one_cell and labels[0].endswith((")", "]")):
        items = _AROUND_ITEMS.sub(" ", labels[0].lower()).split()
        return items if len(items) > 1 and _FLAGS.keys() >= set(items) else labels
    return labels


def _are_flags(rows: Sequence[Row]) -> bool:
    """Whether the rows have a one or a zero for each label, as in `[0, 1, 0]`.

    A list of label numbers never repeats a number, and is not `[0, 1]` or `[1, 0]` in every row.
    """
    if not rows or any(item not in _FLAGS for row in rows for item in _items(row)):
        return False
    # A cell of two digits, such as "1,0", could be a number with a decimal comma.
    lists = [_items(row) for row in rows if not row.in_one_cell or len(_items(row)) > 2]
    repeats = any(len(set(items)) < len(items) for items in lists)
    return repeats or (len(lists) == len(rows) and set(map(len, lists)) == {2})


def _has_a_value_for_each_label(row: Row) -> bool:
    """Whether the row lists votes or chances: it repeats a number, or its fractions add up to 1."""
    numbers = [] if row.in_one_cell else list(map(float, filter(_NUMBER.fullmatch, _items(row))))
    are_chances = abs(sum(numbers) - 1) < 0.02 and any(0 < number < 1 for number in numbers)
    return are_chances or len(set(numbers)) < len(numbers)


def _refuse_other_values(rows: Sequence[Row]) -> None:
    """Raise if the lists have a place for each label, but hold other values than 1 and 0."""
    if sum(map(_has_a_value_for_each_label, rows)) > len(rows) / 2:
        row = next((row for row in rows if set(_items(row)) - _FLAGS.keys()), rows[0])
        raise DataError(
            f"{row.place}: the label {quoted(row.labels)} seems to have a value for each label, "
            "but holds other values than 1 and 0. Use only 1 and 0, or list the labels that "
            "apply."
        )


def _read_by_position(rows: Sequence[Row], names: Sequence[str]) -> None:
    width = len(names) or len(_items(rows[0]))
    source = f"there are {width} label names" if names else f"{rows[0].place} has {width}"
    names = names or list(map(str, range(width)))
    log.info(f"Each row has a one or a zero for each of the labels {quoted(list(names), 200)}.")
    for row in rows:
        if len(flags := _items(row)) != width:
            raise DataError(
                f"{row.place}: the label has {len(flags)} ones and zeros, but {source}."
            )
        pairs = list(zip(names, flags, strict=True))
        row.labels = [name for name, flag in pairs if _FLAGS[flag]]
        row.denied = [name for name, flag in pairs if not _FLAGS[flag]]
        row.in_one_cell = False


def _read_by_number(row: Row, names: Sequence[str]) -> None:
    items = _items(row)
    if items != row.labels:
        if len(set(items)) < len(items):
            raise DataError(f"{row.place}: {quoted(row.labels)} has a label's number twice.")
        row.in_one_cell = False
    row.labels = list(filter(None, (name_of(item, names, row.place) for item in items))) or None


def resolve_numbers(rows: Sequence[Row], names: Sequence[str]) -> None:
    """Replace the numbers in the rows of one file by the labels that they stand for.

    `names` are those of the labels 0, 1, 2… Without them, a label is known by its number.
    """
    listed = [row for row in rows if row.labels is not None and row.denied is None]
    if _are_flags(listed):
        _read_by_position([row for row in listed if row.labels], names)
        return
    _refuse_other_values(listed)
    for row in rows if names else ():
        if row.labels:
            _read_by_number(row, names)
