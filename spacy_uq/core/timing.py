"""Measuring how fast a model reads."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Stopwatch:
    """Adds up the words that were read and the time that they took.

    It measures elapsed time rather than CPU time, because a remote model uses no CPU here.
    """

    words: float = 0
    seconds: float = 0.0

    @contextmanager
    def running(self, words: int = 0) -> Iterator[None]:
        """Time the block, and count `words` as read unless the block raises."""
        started = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - started
        self.words += words

    @property
    def words_a_second(self) -> float:
        return self.words / self.seconds
