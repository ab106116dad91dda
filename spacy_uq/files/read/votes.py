"""One row for each text that several people annotated."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from ..rows import Row, Skipped, counted, log
from . import passes


def _answer(row: Row) -> Hashable:
    spans = row.entities or row.overlapping or ()
    return frozenset(row.labels or ()), tuple(spans), row.entity_fault


def _is_annotated(row: Row) -> bool:
    return row.labels is not None or row.entities is not None or row.entity_fault is not None


def _most_given(rows: Sequence[Row]) -> Row:
    seen = [row for row in rows if _is_annotated(row)]
    voters = [row for row in seen if row.ballot and not row.ballot.may_be_unseen] or seen or rows
    answer, _ = passes.majority(list(map(_answer, voters)))
    return next(row for row in voters if _answer(row) == answer)


def agreed(rows: Sequence[Row], skipped: Skipped) -> Iterator[Row]:
    """Yield each text once, at its first place, with the majority's annotation.

    A tie is skipped.
    """
    copies: dict[Hashable, list[Row]] = defaultdict(list)
    for row in rows:
        if row.ballot:
            copies[row.ballot.item, row.text].append(row)
    if merged := sum(len(some) > 1 for some in copies.values()):
        log.info(
            f"Found {counted(merged, 'text')} with several annotations. The majority's answer is "
            "used."
        )
    types = passes.types_by_session(rows)
    for row in rows:
        if not row.ballot:
            yield row
        elif some := copies.pop((row.ballot.item, row.text), None):
            is_in_passes = row.ballot.session is not None and len(some) > 1
            try:
                yield passes.merged(some, types) if is_in_passes else _most_given(some)
            except passes.Tie:
                skipped.add("whose annotations disagree", row.place)
