"""A file of the encoder's vectors, so that each round of labelling need not read the texts again.

It holds no text. A vector's key is a hash of its text, the encoder's weights and the window.
"""

import logging
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from pathlib import Path

import numpy as np
import torch
from platformdirs import user_cache_path
from torch import Tensor

from ..pretrained.checkpoint import Checkpoint
from .encodings import key

FOLDER_VARIABLE, OFF = "SPACY_UQ_CACHE", "off"
_MOST_VECTORS, _SECONDS_KEPT = 100_000, 30 * 24 * 3600
_SET_UP = """
PRAGMA auto_vacuum = FULL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, made REAL, states BLOB);
CREATE INDEX IF NOT EXISTS by_age ON vectors (made);
"""
_FORGET = "DELETE FROM vectors WHERE made < ? OR rowid <= (SELECT MAX(rowid) FROM vectors) - ?"

log = logging.getLogger("spacy_uq")


class _Cache:
    def __init__(self, path: Path) -> None:
        self._path, self._is_usable = path, True
        self._fingerprints: dict[Checkpoint, str] = {}

    def keys(self, checkpoint: Checkpoint, window: int, texts: Sequence[str]) -> list[bytes]:
        if checkpoint not in self._fingerprints:
            self._fingerprints[checkpoint] = checkpoint.fingerprint()
        return [key(f"{self._fingerprints[checkpoint]} {window}", text) for text in texts]

    def use(self, work: Callable[[sqlite3.Connection], object]) -> None:
        """Do `work` in one transaction. A cache that cannot be used only costs time."""
        if not self._is_usable:
            return
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.touch(mode=0o600)
            with closing(sqlite3.connect(self._path, timeout=30)) as database, database:
                database.executescript(_SET_UP)
                work(database)
                database.execute(_FORGET, (time.time() - _SECONDS_KEPT, _MOST_VECTORS))
        except (OSError, sqlite3.Error) as error:
            self._is_usable = False
            log.warning(
                f"Cannot keep the texts' vectors in {self._path} ({error}), so the next round will "
                f"read the texts again. Delete that file, or set {FOLDER_VARIABLE} to a folder."
            )


_CACHE: ContextVar[_Cache | None] = ContextVar("vector_cache", default=None)


@contextmanager
def keeping_vectors() -> Iterator[None]:
    """Within this block, few-shot classifiers keep their encoder's vectors in the user's cache."""
    folder = os.environ.get(FOLDER_VARIABLE) or user_cache_path("spacy-uq", appauthor=False)
    token = _CACHE.set(None if folder == OFF else _Cache(Path(folder, "vectors.sqlite")))
    try:
        yield
    finally:
        _CACHE.reset(token)


def encode(
    checkpoint: Checkpoint,
    window: int,
    run: Callable[[Sequence[str]], Tensor],
    texts: Sequence[str],
) -> Tensor:
    """Give `run(texts)`, as (texts, layers, width), but run only the texts that are not kept."""
    if (cache := _CACHE.get()) is None or not texts:
        return run(texts)
    keys, found = cache.keys(checkpoint, window, texts), dict[bytes, bytes]()

    def look_up(database: sqlite3.Connection) -> None:
        for each in keys:
            found.update(database.execute("SELECT key, states FROM vectors WHERE key = ?", (each,)))

    cache.use(look_up)
    if new := {each: text for each, text in zip(keys, texts, strict=True) if each not in found}:
        for each, states in zip(new, run(list(new.values())).numpy(), strict=True):
            found[each] = states.astype("<f4").tobytes()
        rows = [(each, time.time(), found[each]) for each in new]
        cache.use(lambda db: db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", rows))
    joined = np.frombuffer(bytearray().join(found[each] for each in keys), "<f4")
    return torch.from_numpy(joined).view(len(texts), -1, checkpoint.width)
