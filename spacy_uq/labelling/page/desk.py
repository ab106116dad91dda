"""The labels so far, and which text comes next. Nothing here waits for the model."""

import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import count, islice
from typing import NamedTuple

from ...files.labels import spelt_plainly
from ...files.limits import MAX_LABELS
from ...files.rows import Row, quoted
from ...models.few_shot.architecture import MAX_ANCHORS
from ...stats.selection import random_count
from ...training.config import FEW_WORDS
from ..inbox import Inbox
from .entries import Answer, Entry, label_name
from .folder import PageSettings, WorkFolder


class Conflict(Exception):
    """The tab that asked for a change had not seen the latest answer."""


class Snapshot(NamedTuple):
    """What is on disk. A change makes a new snapshot, so any thread can read one with no lock."""

    entries: Mapping[int, Entry]  # By a key that lasts as long as the process does.
    labels: Mapping[str, str]  # Each label's description.


def why_full(entries: Collection[Entry], labels: Mapping[str, str]) -> str | None:
    """Say why the page can take no more labels, if that is so. Its model must refit in seconds."""
    if len(entries) + len(labels) + sum(map(bool, labels.values())) >= MAX_ANCHORS:
        return f"The page holds at most {MAX_ANCHORS:,} labelled texts, counting the labels' names."
    if sum(len(entry.text) for entry in entries if entry.task == "ner") >= 5 * FEW_WORDS:
        return f"The page holds entities in at most {FEW_WORDS:,} words."
    return None


class Desk:
    """Only the server's thread may call the methods that change it."""

    def __init__(
        self,
        folder: WorkFolder,
        settings: PageSettings,
        entries: Sequence[Entry],
        all_rows: Sequence[Row],
        inbox: Inbox,
        lang: str,
    ) -> None:
        self.folder, self.settings, self.inbox, self.lang = folder, settings, inbox, lang
        self.task, self.all_rows = settings.task, all_rows
        self.rows = [row for row in all_rows if row.text.strip()]  # Those of `inbox`.
        self.now = Snapshot(dict(enumerate(entries)), settings.labels)
        self.changed = threading.Event()
        # The model's thread sets these two.
        self.picks: Sequence[int] = ()  # Positions in the inbox, with the best first.
        self.lacks_random_rows = True
        self._texts = set(inbox.texts)
        self._keys = count(len(entries))
        # The texts on offer, of which the last is shown. Every tab is shown the same one, so the
        # random rows are answered in the order of their draws.
        self._waiting: dict[int, Entry] = {}

    def current(self) -> tuple[int, Entry] | None:
        """The text to label now, with its key. None if there is no more to label."""
        if not self._waiting and (entry := self._next()):
            self._waiting[next(self._keys)] = entry
        return next(reversed(self._waiting.items()), None)

    def open_picks(self) -> list[int]:
        taken = {entry.text for entry in self.now.entries.values()}
        return [position for position in self.picks if self.inbox.texts[position] not in taken]

    def next_draws(self, how_many: int) -> list[Entry]:
        draws = self.inbox.draws({x.draw for x in self.now.entries.values() if x.draw})
        return [Entry.of_row(self.task, self.rows[at], x) for at, x in islice(draws, how_many)]

    def _next(self) -> Entry | None:
        """Mix picks and random rows as `review` does. A random row needs no model."""
        entries = list(self.now.entries.values())
        is_done = not self.lacks_random_rows and {x.text for x in entries} >= self._texts
        if is_done or why_full(entries, self.now.labels):
            return None
        drawn = [bool(entry.draw and entry.draw.inbox == self.inbox.name) for entry in entries]
        wants_random = random_count(self.settings.precision, sum(drawn), drawn.count(False), 1)
        if self.lacks_random_rows and drawn[-1:] == [False]:
            wants_random = True
        if not wants_random and (picks := self.open_picks()):
            return Entry.of_row(self.task, self.rows[picks[0]])
        return next(iter(self.next_draws(1)), None)

    def answer(self, key: int, answer: Answer, was: Answer) -> bool:
        """Save an answer in place of the one that the tab saw. None puts the text back on offer.

        Returns False if the text has that answer already.
        """
        if (entry := self.now.entries.get(key) or self._waiting.get(key)) is None:
            raise Conflict("That text is no longer on offer.")
        new = entry.answered(answer, self.now.labels)
        if entry.answer == new.answer:
            return False
        if entry.answer != entry.answered(was).answer:
            raise Conflict("Another tab has answered that text, and its answer stands.")
        entries = {**self.now.entries, key: new}
        if answer is None:
            del entries[key]
        self.folder.write_entries(entries.values())
        self._waiting.pop(key, None)
        if answer is None:
            self._waiting[key] = new
        self._publish(entries, self.now.labels)
        return True

    def add_label(self, typed: str) -> str:
        """Return the label's name. If one differs only in case or spacing, that one is used."""
        name, labels = label_name(typed), self.now.labels
        if name in labels:
            return name
        if twin := next((x for x in labels if spelt_plainly(x) == spelt_plainly(name)), None):
            return twin
        if len(labels) >= MAX_LABELS or why_full(self.now.entries.values(), labels):
            raise ValueError("The page has no room for another label.")
        self._save_labels({**labels, name: ""})
        return name

    def rename_label(self, old: str, typed: str, *, merge: bool) -> None:
        """Only with `merge` may the new name be another label's, since that cannot be undone."""
        labels = self.now.labels
        new = typed if typed in labels else label_name(typed)
        if old not in labels:
            raise Conflict(f"There is no longer a label {quoted(old)}.")
        if new == old:
            return
        if new in labels and not merge:
            raise Conflict(f"There is already a label {quoted(new)}.")
        entries = {key: entry.renamed(old, new) for key, entry in self.now.entries.items()}
        self.folder.write_entries(entries.values())
        renamed = {new if name == old else name: text for name, text in labels.items()}
        renamed[new] = labels.get(new) or labels[old]
        self._publish(entries, renamed)
        self._save_labels(renamed)

    def remove_label(self, name: str) -> None:
        if any(name in entry.labels for entry in self.now.entries.values()):
            raise Conflict(f"Some texts have the label {quoted(name)}. Merge it into another.")
        self._save_labels({x: text for x, text in self.now.labels.items() if x != name})

    def _save_labels(self, labels: dict[str, str]) -> None:
        self.folder.write_settings(replace(self.settings, labels=labels))
        self._publish(self.now.entries, labels)

    def _publish(self, entries: Mapping[int, Entry], labels: Mapping[str, str]) -> None:
        self.now = Snapshot(entries, labels)
        self.changed.set()
