"""What every reader gives: a text, its annotation, and where it came from."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..core.quoting import quoted as quoted  # The readers import it from here.

log = logging.getLogger("spacy_uq")


class DataError(ValueError):
    """A file is broken, ambiguous or too large. The message names the file, row and cause."""


class Ballot(NamedTuple):
    """Marks one person's annotation of a text that others may have annotated too."""

    item: str  # the text's id
    may_be_unseen: bool = False  # it says "none", which its tool also writes for "not visited"


class Record(NamedTuple):
    """A row of a table, or a JSON object, before its columns have a meaning."""

    place: str
    fields: dict[str, Any]
    after_gap: bool = False  # an empty row came before it
    ballot: Ballot | None = None
    is_partial: bool = False  # its spans may not be all of its entities


class Origin(NamedTuple):
    """How a row's columns were found, for the check of the result."""

    text_column: str
    label_column: str
    text_is_guessed: bool  # by what the column holds, and not by its name
    labels_are_guessed: bool  # by anything but --label-column or the name `label`
    labels_come_second: bool  # they were found beside entities, which are the usual task


class Entity(NamedTuple):
    start: int  # in characters
    end: int
    label: str


class Tokens(NamedTuple):
    words: list[str]
    spaces: list[bool]
    sent_starts: list[bool | None]
    tags: list[str] | None = None  # "" for an untagged token

    @property
    def text(self) -> str:
        return "".join(f"{w} " if s else w for w, s in zip(self.words, self.spaces, strict=True))


@dataclass(slots=True)
class Row:
    """None stands for not annotated, and an empty list for annotated as having none."""

    place: str
    text: str
    labels: list[str] | None = None
    denied: list[str] | None = None  # if set, a label in neither list is unknown, not false
    entities: list[Entity] | None = None
    gaps: list[tuple[int, int]] | None = None  # characters that nobody looked for entities in
    tokens: Tokens | None = None
    in_one_cell: bool = False  # so the one label may be several, joined
    entity_fault: DataError | None = None  # raised only if the entities are wanted
    overlapping: list[Entity] | None = None  # in place of `entities`, where that is their fault
    groups: dict[str, list[Entity]] | None = None  # a Doc's span groups
    group: str | None = None  # if set, `entities` stand for that span group, and may overlap
    other: dict[str, Any] = field(default_factory=dict)
    ballot: Ballot | None = None
    origin: Origin | None = None
    customer: str | None = None  # Who wrote the text, or the thread that it is in.


class Skipped:
    """Counts the rows that are left out, by reason."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, reason: str, place: str) -> None:
        self.counts[reason] += 1
        self._first.setdefault(reason, place)

    def forget(self, reason: str) -> None:
        self.counts.pop(reason, None)

    def report(self) -> None:
        for reason, count in self.counts.items():
            log.warning(f"Skipped {counted(count, 'row')} {reason} (first: {self._first[reason]}).")


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
