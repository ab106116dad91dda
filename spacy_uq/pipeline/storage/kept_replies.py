"""A costly model's answers, kept on disk as they come, so that no text is paid for twice."""

import json
import sqlite3
import time
from collections.abc import Sequence
from hashlib import blake2b
from pathlib import Path
from zlib import crc32

import srsly

from ...core.saving import from_plain, to_plain
from ..sources.stages import Question, Reply, StrongStage

_TABLES = """
    create table if not exists models (about blob);
    create table if not exists replies (key blob primary key, reply blob, words real, seconds real);
"""
_FIRST_BATCH, _LARGEST_BATCH = 8, 256
_SECONDS_AT_STAKE = 5.0  # about the most work that an interruption should lose


class KeptReplies(StrongStage):
    """The file holds a hash of each text, and not the text. A failure is not kept."""

    def __init__(self, stage: StrongStage, path: Path) -> None:
        super().__init__(stage.nlp, stage.component, stage.known)
        self.batch_size, self.n_reused = _FIRST_BATCH, 0
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._file = sqlite3.connect(path)
            self._file.executescript(_TABLES)
            self._model = self._number_of_model()
        except sqlite3.Error as error:
            raise OSError(f"Cannot keep the teacher's answers in {path}: {error}.") from None

    def close(self) -> None:
        self._file.close()

    def _number_of_model(self) -> int:
        """Another model, or this one changed, gets answers of its own."""
        config, now = crc32(self.nlp.config.to_bytes()), self.fingerprint()
        for number, about in self._file.execute("select rowid, about from models").fetchall():
            then, fingerprint = from_plain(srsly.msgpack_loads(about))
            if then == config and not fingerprint.differences(now):
                return number
        about = srsly.msgpack_dumps(to_plain([config, now]))
        with self._file:
            return self._file.execute("insert into models values (?)", [about]).lastrowid or 0

    def _kept(self, key: bytes) -> Reply | None:
        query = "select reply, words, seconds from replies where key = ?"
        if (row := self._file.execute(query, [key]).fetchone()) is None:
            return None
        self.n_reused += 1
        self.words += row[1]  # so that its speed is still the model's, and not the disk's
        self.seconds += row[2]
        return Reply(*srsly.msgpack_loads(row[0]))

    def _ask_and_keep(self, questions: dict[bytes, Question]) -> dict[bytes, Reply]:
        words, started = self.words, time.perf_counter()
        replies = dict(zip(questions, super().ask(list(questions.values())), strict=True))
        seconds = time.perf_counter() - started
        cost = (self.words - words) / len(replies), seconds / len(replies)
        sound = ((key, reply) for key, reply in replies.items() if reply.failure is None)
        rows = [(key, srsly.msgpack_dumps(list(reply)), *cost) for key, reply in sound]
        with self._file:
            self._file.executemany("insert or replace into replies values (?, ?, ?, ?)", rows)
        affordable = int(_SECONDS_AT_STAKE / max(cost[1], 1e-9))
        self.batch_size = max(min(2 * self.batch_size, affordable, _LARGEST_BATCH), 1)
        return replies

    def ask(self, questions: Sequence[Question]) -> list[Reply]:
        encoded = (json.dumps([self._model, *question]).encode() for question in questions)
        keys = [blake2b(each, digest_size=16).digest() for each in encoded]
        distinct = dict(zip(keys, questions, strict=True))
        found = {key: reply for key in distinct if (reply := self._kept(key)) is not None}
        new = [(key, question) for key, question in distinct.items() if key not in found]
        while new:
            batch, new = new[: self.batch_size], new[self.batch_size :]
            found |= self._ask_and_keep(dict(batch))
        return [found[key] for key in keys]
