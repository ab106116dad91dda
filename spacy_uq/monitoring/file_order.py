"""Putting several files in order of time, by their names."""

import re
from collections.abc import Collection

from ..files.rows import DataError

_NUMBER = re.compile(r"\d+")
_YEAR = re.compile(r"(19|20)\d\d((0[1-9]|1[0-2])\d*)?")  # The month and day may follow the year.
_DIGITS_IN_A_DATE = 8
_PARTS = {"year": r"\d\d", "month": "0[1-9]|1[0-2]", "day": r"0[1-9]|[12]\d|3[01]"}
_SHORT_DATES = [
    re.compile("".join(f"(?P<{part}>{_PARTS[part]})" for part in form.split()))
    for form in ("day month year", "month day year", "day month", "month year")
]


def _may_be_a_count(values: Collection[str]) -> bool:
    """Whether the numbers can be sorted as counts.

    310126 and 010226 cannot, because they may be 31 January and 1 February.
    """
    if any(len(value) == _DIGITS_IN_A_DATE for value in values):
        return False
    for form in _SHORT_DATES:
        found = [date.groupdict() for date in map(form.fullmatch, sorted(values)) if date]
        times = [[date.get(part) for part in _PARTS] for date in found]
        if len(times) == len(values) and times != sorted(times):
            return False
    return True


def _tell_the_time(names: Collection[str]) -> bool:
    """Whether the names differ only in one number, or in a date that starts with its year."""
    if len({_NUMBER.sub("0", name) for name in names}) > 1:
        return False
    numbers = list(zip(*map(_NUMBER.findall, names), strict=True))
    first, *others = [i for i, values in enumerate(numbers) if len(set(values)) > 1]
    if not others and _may_be_a_count(numbers[first]):
        return True
    years = [i for i, values in enumerate(numbers) if all(map(_YEAR.fullmatch, values))]
    return bool(years) and years[0] <= first and not first < years[-1] <= first + 2


def oldest_first(names: Collection[str]) -> list[str]:
    """Sort the names by time, or raise if they do not show it.

    A guess would be unsafe: a repair that took old rows for the latest would make a false promise.
    """
    if len(names) > 1 and not _tell_the_time(names):
        first, *_, last = names
        raise DataError(
            f"{first}: the names of the files from this one to {last} do not tell their order in "
            "time. Name each by its date, year first, as in 2026-01-26.csv. If they are parts of "
            "one run of `predict`, join them in one file."
        )
    return sorted(names, key=lambda name: [int(number) for number in _NUMBER.findall(name)])
