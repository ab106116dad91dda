"""A cache of what the network computes for each word, so that repeated words cost nothing."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import kernels

_MOST_WORDS, _MOST_VALUES = 2**16, 2**25  # 128 MB
# This many words are computed at once, so that their arrays fit in the CPU's cache.
_WORDS_A_CALL = 256
Compute = Callable[[list[int]], Sequence[NDArray]]  # each table's rows for some new words


class _Store:
    """Tables with a row for each of `room` words, and a hash table that finds the rows."""

    def __init__(self, shapes: Sequence[tuple[int, ...]], room: int) -> None:
        # The operating system commits memory only as rows are written.
        self.tables = [kernels.products.aligned_empty(room, *shape) for shape in shapes]
        self.index = kernels.hashing.empty_table(room)
        self.room, self.count = room, 0
        # One item for each reader. A list can be appended to and popped without a lock.
        self.readers: list[None] = []

    def rows(self, words: NDArray, compute: Compute) -> NDArray | None:
        """Return each word's row, computing the new ones, or None if they do not fit.

        After returning None, the store accepts no words until it is emptied.
        """
        # Mark the store as full for now, so that it stays unusable if `compute` raises.
        first, self.count = self.count, self.room + 1
        if first > self.room:
            return None
        rows, new = kernels.hashing.number_keys(self.index, first, self.room, words)
        if first + len(new) > self.room:
            return None
        for start in range(0, len(new), _WORDS_A_CALL):
            parts = compute(new[start : start + _WORDS_A_CALL].tolist())
            for table, part in zip(self.tables, parts, strict=True):
                table[first + start : first + start + len(part)] = part
        self.count = first + len(new)
        return rows

    def empty(self) -> None:
        self.index[:], self.count = 0, 0


class Lease:
    """A context manager that gives the tables and each word's row, and keeps them from reuse."""

    def __init__(self, store: _Store, rows: NDArray) -> None:
        self._store, self._rows = store, rows
        store.readers.append(None)

    def __enter__(self) -> tuple[Sequence[NDArray], NDArray]:
        return self._store.tables, self._rows

    def __exit__(self, *_: object) -> None:
        self._store.readers.pop()


class WordCache:
    """A thread-safe cache of per-word arrays.

    It is emptied when it is full, or when `stamp` changes. A full cache reuses its memory, unless
    another thread is still reading it.
    """

    def __init__(self, most_words: int = _MOST_WORDS) -> None:
        self.most_words = most_words
        self._lock, self._process = threading.Lock(), os.getpid()
        self.clear()

    def clear(self, stamp: object = None) -> None:
        self._stamp = stamp
        self._store: _Store | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return WordCache, (self.most_words,)

    def look_up(self, words: NDArray, stamp: object, compute: Compute) -> Lease:
        """Lease the rows of `words`, a non-empty array of hashes. `compute` fills any misses."""
        # After a fork, the lock may be held by a thread that no longer exists.
        if self._process != os.getpid():
            self._lock, self._process = threading.Lock(), os.getpid()
            self.clear()
        with self._lock:
            if stamp != self._stamp:
                self.clear(stamp)
            if (store := self._store) is None:
                parts = compute(words[:1].tolist())
                room = min(self.most_words, _MOST_VALUES // sum(part.size for part in parts))
                store = self._store = _Store([part.shape[1:] for part in parts], room)
            if (rows := store.rows(words, compute)) is None:
                store = self._with_room_for(len(np.unique(words)), store)
                rows = store.rows(words, compute)
                assert rows is not None
            return Lease(store, rows)

    def _with_room_for(self, count: int, full: _Store) -> _Store:
        shapes = [table.shape[1:] for table in full.tables]
        if count > full.room:  # The batch is larger than the cache, so it gets a temporary store.
            return _Store(shapes, count)
        if full.readers:
            self._store = _Store(shapes, full.room)
            return self._store
        full.empty()
        return full
