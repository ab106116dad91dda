"""Dividing a dataset, with each label in proportion and no text on two sides."""

import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

from ..files.labelled.dataset import Dataset, labels_of
from ..files.rows import Entity, GivenTokens, Row


def rows_by(keys: Iterable[Hashable], rows: Sequence[Row]) -> list[list[Row]]:
    """Group the rows by their keys."""
    groups = defaultdict(list)
    for key, row in zip(keys, rows, strict=True):
        groups[key].append(row)
    return list(groups.values())


def distinct_texts(data: Dataset) -> int:
    """Count the texts, with each group of copies and near-copies counted once."""
    return len(set(data.copy_groups()))


def _sentences(row: Row) -> Iterator[Row]:
    """Cut the row into sentences, but never inside an entity."""
    if row.tokens is None or row.gaps:
        yield row
        return
    offsets = [0, *accumulate(len(w) + s for w, s in zip(*row.tokens[:2], strict=True))]
    inside = {at for entity in row.entities or () for at in range(entity.start + 1, entity.end)}
    starts = (i for i, s in enumerate(row.tokens.sent_starts) if s and offsets[i] not in inside)
    for first, last in pairwise(sorted({0, *starts, len(row.tokens.words)})):
        tokens = GivenTokens(*(values and values[first:last] for values in row.tokens))  # type: ignore[arg-type, index]
        start, end = offsets[first], offsets[last]
        entities = row.entities and [
            Entity(a - start, b - start, label) for a, b, label in row.entities if start <= a < end
        ]
        yield Row(row.place, tokens.text, entities=entities, tokens=tokens, customer=row.customer)


def by_sentence(data: Dataset) -> Dataset:
    """Make a row of each sentence, so that even a few long articles can be divided."""
    if data.task.startswith("textcat"):
        return data
    return data.subset(sentence for row in data.rows for sentence in _sentences(row))


def split(
    data: Dataset,
    shares: Sequence[float],
    seed: int,
    *,
    first_sees_all: bool,
    units: Sequence[Hashable] | None = None,
    already_seen: Iterable[str] = (),
) -> list[Dataset]:
    """Divide the rows into parts with these `shares`, keeping each label in proportion.

    Rows with the same value in `units` stay together. By default, near-copies do.
    With `first_sees_all`, the first part gets every label that is not `already_seen`, however rare.
    """
    rng, groups = random.Random(seed), rows_by(units or data.copy_groups(), data.rows)
    labels = [{x for row in group for x in labels_of(row, data.task) or ()} for group in groups]
    counts = Counter(label for some in labels for label in some)
    rarest = [min(((counts[x], x) for x in some), default=(len(groups), "")) for some in labels]
    order = sorted(range(len(groups)), key=lambda i: (rarest[i], rng.random()))
    parts: list[list[Row]] = [[] for _ in shares]
    dealt = [0] * len(shares)
    seen = set(already_seen)
    for turn, i in enumerate(order, start=1):
        # Go through the groups in label order. Each goes to the part furthest behind its share.
        part = max(range(len(shares)), key=lambda p: shares[p] * turn - dealt[p])
        if first_sees_all and not labels[i] <= seen:
            part = 0
            seen |= labels[i]
        dealt[part] += 1
        parts[part] += groups[i]
    for rows in parts:
        rng.shuffle(rows)
    return [data.subset(rows) for rows in parts]
