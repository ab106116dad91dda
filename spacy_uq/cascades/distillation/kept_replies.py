"""A costly model's answers, kept on disk as they come, so that no text is paid for twice."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path
from zlib import crc32

import numpy as np
import srsly

from ...core.saving import from_plain, to_plain
from ...files.rows import log
from ..replies import ERROR, Question, Reply
from ..strong_stage import StrongStage

_TABLES = """
    create table if not exists models (about blob);
    create table if not exists replies (key blob primary key, reply blob, words real, seconds real);
"""
_FIRST_BATCH, _LARGEST_BATCH = 8, 256
_SECONDS_AT_STAKE = 5.0  # about the most work that an interruption should lose
# A change to the model's code or prompt cannot be seen, so a share of its kept answers is asked
# for again, within these bounds. 60 answers catch 95% of the changes that touch one answer in 20.
_SHARE_CHECKED, _FEWEST_CHECKED, _MOST_CHECKED = 0.2, 60, 300
_SAME_PROBABILITY = 0.02  # Rounding on other hardware moves a probability by much less.


def _agree(kept: Reply, new: Reply) -> bool:
    spans = [[tuple(entity[:3]) for entity in reply.entities] for reply in (kept, new)]
    if new.failure or spans[0] != spans[1] or not np.array_equal(kept.places, new.places):
        return False
    if list(kept.labels) != list(new.labels):
        # A recogniser of the user's own lists its labels as it meets them.
        return new.places is not None
    is_close = np.allclose(kept.probs, new.probs, rtol=0, atol=_SAME_PROBABILITY)
    return is_close and (new.places is not None or kept.probs.argmax() == new.probs.argmax())


class KeptReplies(StrongStage):
    """A strong stage that keeps its replies in a file, under a hash of each text.

    The file holds no text and no failed reply.

    No answer of an earlier run is used until the model has repeated a sample of them. That sample
    is the first that are asked for, so ask in random order. If one differs, all are dropped.
    """

    def __init__(self, stage: StrongStage, path: Path) -> None:
        super().__init__(stage.nlp, stage.component, stage.known)
        self.batch_size, self.n_reused, self._path = _FIRST_BATCH, 0, path
        self._fresh: set[bytes] = set()  # The keys of the answers that were given in this run.
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._naming_the_file():
            self._file = sqlite3.connect(path)
            self._file.executescript(_TABLES)
            self._model = self._number_of_model()
            (n_kept,) = self._file.execute("select count(*) from replies").fetchone()
        self._to_check = min(max(int(_SHARE_CHECKED * n_kept), _FEWEST_CHECKED), _MOST_CHECKED)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise OSError(
                f"Cannot keep the teacher's answers in {self._path}: {error}. If the disk is full, "
                "free some space and run again: the answers that are in the file will be reused."
            ) from None

    def close(self) -> None:
        self._file.close()

    def _number_of_model(self) -> int:
        """Find or add this model in the file. A changed model gets a new number and new keys."""
        config = crc32(self.nlp.config.to_bytes())
        now = replace(self.fingerprint(), inputs=self.source.calibration.inputs())
        for number, about in self._file.execute("select rowid, about from models").fetchall():
            then, fingerprint = from_plain(srsly.msgpack_loads(about))
            if then == config and not fingerprint.differences(now):
                return number
        about = srsly.msgpack_dumps(to_plain([config, now]))
        with self._file:
            return self._file.execute("insert into models values (?)", [about]).lastrowid or 0

    def _drop_kept_answers(self) -> None:
        """Give the model a new number. Every key is made from it, so no old answer is found."""
        renumber = "update models set rowid = ? where rowid = ?"
        with self._file:
            (highest,) = self._file.execute("select max(rowid) from models").fetchone()
            self._file.execute(renumber, [highest + 1, self._model])
        self._model, self._to_check = highest + 1, 0
        log.warning(
            f"The teacher no longer gives the answers that are kept in {self._path}, so they are "
            "dropped and every text is asked again."
        )

    def _key(self, question: Question) -> bytes:
        return blake2b(json.dumps([self._model, *question]).encode(), digest_size=16).digest()

    def _kept(self, key: bytes) -> tuple[Reply, float, float] | None:
        """Look up a kept reply, with the words and the seconds that it took."""
        query = "select reply, words, seconds from replies where key = ?"
        if (row := self._file.execute(query, [key]).fetchone()) is None:
            return None
        return Reply(*srsly.msgpack_loads(row[0])), row[1], row[2]

    def _check(self, questions: dict[bytes, Question]) -> dict[bytes, Reply]:
        """Ask again for kept answers until enough have been repeated. Returns the new replies."""
        found: dict[bytes, Reply] = {}
        due = [key for key in questions if self._to_check and key not in self._fresh]
        kept = [(key, each[0]) for key in due if (each := self._kept(key)) is not None]
        while kept and self._to_check:
            size = min(self._to_check, self.batch_size)
            batch, kept = dict(kept[:size]), kept[size:]
            replies = super().ask([questions[key] for key in batch])
            pairs = zip(batch.values(), replies, strict=True)
            agreed = [_agree(old, new) for old, new in pairs if new.failure != ERROR]
            if not all(agreed):
                self._drop_kept_answers()
                return {}
            self._to_check -= len(agreed)
            found.update(zip(batch, replies, strict=True))
        self._fresh.update(key for key, reply in found.items() if reply.failure is None)
        return found

    def _ask_and_keep(self, questions: dict[bytes, Question]) -> dict[bytes, Reply]:
        watch = self.stopwatch
        words, seconds = watch.words, watch.seconds
        replies = dict(zip(questions, super().ask(list(questions.values())), strict=True))
        cost = (watch.words - words) / len(replies), (watch.seconds - seconds) / len(replies)
        sound = ((key, reply) for key, reply in replies.items() if reply.failure is None)
        rows = [(key, srsly.msgpack_dumps(list(reply)), *cost) for key, reply in sound]
        with self._file:
            self._file.executemany("insert or replace into replies values (?, ?, ?, ?)", rows)
        self._fresh.update(key for key, *_ in rows)
        affordable = int(_SECONDS_AT_STAKE / max(cost[1], 1e-9))
        self.batch_size = max(min(2 * self.batch_size, affordable, _LARGEST_BATCH), 1)
        return replies

    def ask(self, questions: Sequence[Question]) -> list[Reply]:
        with self._naming_the_file():
            found = self._check({self._key(question): question for question in questions})
            keys = list(map(self._key, questions))  # The check may have changed every key.
            new = []
            for key, question in dict(zip(keys, questions, strict=True)).items():
                if key in found:
                    continue
                if (kept := self._kept(key)) is None:
                    new.append((key, question))
                    continue
                found[key], words, seconds = kept
                self.n_reused += 1
                # The speed that is reported must be the model's, and not the disk's.
                self.stopwatch.words += round(words)
                self.stopwatch.seconds += seconds
            while new:
                batch, new = new[: self.batch_size], new[self.batch_size :]
                found |= self._ask_and_keep(dict(batch))
        return [found[key] for key in keys]
