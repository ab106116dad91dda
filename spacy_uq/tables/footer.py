"""Leaving out the summary rows at the foot of a table, such as "Accuracy: 93%"."""

import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator

from ..files.read.columns import is_blank
from ..files.rows import Record, Skipped

_MOST_ROWS = 5
_SUMMARY = re.compile(
    r"\W*(grand )?(totals?|sum|summary|mean|average|avg|median|overall|count|accuracy)\b",
    re.IGNORECASE,
)


def _filled(record: Record) -> list[str]:
    return [name for name, value in record.fields.items() if not is_blank(value)]


def _first_cell(record: Record) -> str:
    return next((str(x).strip(" :") for x in record.fields.values() if not is_blank(x)), "")


def _is_summary(record: Record, always_filled: set[str], headings: Counter[str]) -> bool:
    """Whether a row lacks most of the cells that all the others have.

    If the row starts with a word such as "Total", it need lack only one. It need lack none if that
    word is its whole first cell and no other row's, which `headings` counts.
    """
    lacking, first = len(always_filled.difference(_filled(record))), _first_cell(record)
    return headings[first] == 1 or lacking > (
        0 if _SUMMARY.match(first) else len(always_filled) / 2
    )


def without_footer(records: Iterable[Record], labels: Collection[str] = ()) -> Iterator[Record]:
    """Yield the records, except for summary rows at the end, which are reported.

    A complete row that starts with one of the `labels`, such as "average", is never a summary.
    """
    last: deque[Record] = deque()
    always_filled: set[str] | None = None
    headings: Counter[str] = Counter()
    for record in records:
        last.append(record)
        if _SUMMARY.fullmatch(first := _first_cell(record)) and first not in labels:
            headings[first] += 1
        if len(last) > _MOST_ROWS:
            filled = _filled(last[0])
            always_filled = set(filled) if always_filled is None else always_filled & set(filled)
            yield last.popleft()
    footer: list[Record] = []
    while last and always_filled and _is_summary(last[-1], always_filled, headings):
        footer.insert(0, last.pop())
    yield from last
    skipped = Skipped()
    for record in footer:
        skipped.add("of summary at the foot of the table", record.place)
    skipped.report()
