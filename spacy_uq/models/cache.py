"""What was computed for each word, kept for its next mention."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_WORDS_A_CALL = 1024
_SLOTS = 2**17


class WordCache:
    """Tables with a row for each word. Row 0 is zeros, and stands for no word.

    When the tables are full, or `stamp` changes, new ones take their place. Rows are never
    overwritten, so another thread can go on reading those that it was given.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._lock, self._process = threading.Lock(), os.getpid()
        self.clear()

    def clear(self, stamp: object = None, room: int = 0) -> None:
        self._stamp, self._room = stamp, max(room, self.capacity)
        self._row_of: dict[int, int] = {}
        self._tables: Sequence[NDArray] = ()
        # In front of the dict: the last word seen with each hash's low bits, and its row.
        self._recent = np.zeros((_SLOTS, 2), np.uint64)

    def __len__(self) -> int:
        return len(self._row_of)

    def __reduce__(self) -> tuple[Any, ...]:
        return WordCache, (self.capacity,)

    def rows(
        self, words: NDArray, stamp: object, compute: Callable[[list[int]], Sequence[NDArray]]
    ) -> tuple[Sequence[NDArray], NDArray]:
        """The tables, and the row of each of `words`, which are spaCy's hashes.

        `compute` gives each table's rows for new words.
        """
        if self._process != os.getpid():  # a fork may have come while another thread had the lock
            self._lock, self._process = threading.Lock(), os.getpid()
            self.clear()
        with self._lock:
            if stamp != self._stamp or self._room > self.capacity:
                self.clear(stamp)
            recent = self._recent.take((words % _SLOTS).view(np.int64), axis=0)
            rows, missed = recent[:, 1].astype(int), (recent[:, 0] != words).nonzero()[0]
            if not len(missed):
                return self._tables, rows
            wanted = words[missed].tolist()
            new = [word for word in dict.fromkeys(wanted) if word not in self._row_of]
            if len(self) + len(new) > self._room:
                missed, wanted = np.arange(len(words)), words.tolist()
                new = list(dict.fromkeys(wanted))
                self.clear(stamp, len(new))
            for start in range(0, len(new), _WORDS_A_CALL):
                some = new[start : start + _WORDS_A_CALL]
                self._add(some, compute(some))
            found = np.empty((len(missed), 2), np.uint64)
            found[:, 0], found[:, 1] = words[missed], list(map(self._row_of.__getitem__, wanted))
            rows[missed] = found[:, 1]
            self._recent[found[:, 0] % _SLOTS] = found
            return self._tables, rows

    def _add(self, words: list[int], parts: Sequence[NDArray]) -> None:
        if not self._tables:  # the system gives memory only as rows are written
            self._tables = [np.zeros((self._room + 1, p.shape[1]), np.float32) for p in parts]
        start, end = len(self) + 1, len(self) + 1 + len(words)
        for table, part in zip(self._tables, parts, strict=True):
            table[start:end] = part
        self._row_of.update(zip(words, range(start, end), strict=True))
