"""Reading texts that have no labels, and taking a random sample of them in bounded memory."""

import contextlib
import heapq
import random
from collections.abc import Iterable
from pathlib import Path

from .labelled.customers import mark_customers
from .reader import Reader, Reading
from .rows import DataError, Row

_ABOUT_LABELS = ("label_column", "label_names", "group_column")


class Sample:
    """A random sample of the rows that it is shown, of at most so many rows and characters."""

    def __init__(self, most_rows: int, most_characters: int, seed: int) -> None:
        self.n_seen = 0
        self._most_rows, self._spare_characters = most_rows, most_characters
        self._random = random.Random(seed)
        # Each row draws a number, and those with the highest numbers are kept. Once a row has been
        # dropped, no lower one gets in, or else short texts would be favoured.
        self._heap: list[tuple[float, int, Row]] = []
        self._highest_dropped = -1.0

    def add(self, rows: Iterable[Row]) -> None:
        """Give each row that has a text its chance to be in the sample."""
        for row in rows:
            if not row.text.strip():
                continue
            self.n_seen += 1
            if (number := self._random.random()) > self._highest_dropped:
                heapq.heappush(self._heap, (number, self.n_seen, row))
                self._spare_characters -= len(row.text)
                while len(self._heap) > self._most_rows or self._spare_characters < 0:
                    self._highest_dropped, _, dropped = heapq.heappop(self._heap)
                    self._spare_characters += len(dropped.text)

    @property
    def rows(self) -> list[Row]:
        """The sample, in random order."""
        return [row for _, _, row in sorted(self._heap, reverse=True)]


def add_unlabelled(sample: Sample, location: str | Path, reading: Reading) -> None:
    """Stream a file's rows through `sample`, and mark the customers of those that it keeps.

    `reading` may have been meant for a labelled file with other columns. If it does not fit this
    file, the file is read as if no options had been given.
    """
    options: Reading = {k: v for k, v in reading.items() if k not in _ABOUT_LABELS}  # type: ignore[assignment]
    earlier, n_earlier = {id(row): row for row in sample.rows}, sample.n_seen
    try:
        sample.add(Reader(location, options))
    except DataError as error:
        if sample.n_seen > n_earlier or str(location) == "-":
            raise
        try:
            sample.add(Reader(location, {}))
        except DataError:
            raise error from None
    if sample.n_seen == n_earlier:
        raise DataError(f"{location}: there are no texts in it.")
    with contextlib.suppress(DataError):  # The file need not have the column of customers.
        own = [row for row in sample.rows if id(row) not in earlier]
        mark_customers(own, reading.get("group_column"), str(location))
