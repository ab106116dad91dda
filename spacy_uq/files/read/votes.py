"""One row for each text that several people annotated."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from ..rows import Row, Skipped, counted, log


def _answer(row: Row) -> Hashable:
    spans = row.entities or row.overlapping or ()
    return frozenset(row.labels or ()), tuple(spans), row.entity_fault


def _is_annotated(row: Row) -> bool:
    return row.labels is not None or row.entities is not None or row.entity_fault is not None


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
            f"Found {counted(merged, 'text')} with several annotations: the majority's counts."
        )
    for row in rows:
        if not row.ballot:
            yield row
        elif some := copies.pop((row.ballot.item, row.text), None):
            seen = [x for x in some if _is_annotated(x)]
            voters = [x for x in seen if x.ballot and not x.ballot.may_be_unseen] or seen or some
            answer, count = Counter(map(_answer, voters)).most_common(1)[0]
            if count > len(voters) / 2:
                yield next(x for x in voters if _answer(x) == answer)
            else:
                skipped.add("whose annotations disagree", row.place)
