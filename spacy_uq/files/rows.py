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

    item: str  # The id of the text.
    # The annotation is empty, which its tool also writes for an unvisited text.
    may_be_unseen: bool = False
    # Prodigy's session, or "" if the record names none. Only with Prodigy may an annotation cover
    # just some of the labels.
    session: str | None = None


class Record(NamedTuple):
    """A row of a table, or a JSON object, before its columns have a meaning."""

    place: str
    fields: dict[str, Any]
    after_gap: bool = False  # An empty row came before this one.
    ballot: Ballot | None = None
    is_partial: bool = False  # The text may have more entities than these spans.


class Origin(NamedTuple):
    """How a row's columns were chosen, so that `labelled/sense.py` can doubt a guess."""

    label_column: str
    text_is_guessed: bool  # The column was chosen by its contents, and not by its name.
    labels_are_guessed: bool  # The column is neither called `label` nor named by the user.
    labels_come_second: bool  # The rows also have entities, which are the likelier task.


class Entity(NamedTuple):
    start: int  # Offsets count characters.
    end: int
    label: str


class GivenTokens(NamedTuple):
    words: list[str]
    spaces: list[bool]
    sent_starts: list[bool | None]
    tags: list[str] | None = None  # An untagged token has "".

    @property
    def text(self) -> str:
        return "".join(f"{w} " if s else w for w, s in zip(self.words, self.spaces, strict=True))


@dataclass(slots=True)
class Row:
    """A text with its annotation.

    None means not annotated, and an empty list means that it has none.
    """

    place: str
    text: str
    labels: list[str] | None = None
    # The labels that are known to be false. If this is set, any other label is unknown.
    denied: list[str] | None = None
    entities: list[Entity] | None = None
    gaps: list[tuple[int, int]] | None = None  # Ranges of characters that nobody annotated.
    tokens: GivenTokens | None = None
    in_one_cell: bool = False  # The label came from one cell, so it may be several that are joined.
    entity_fault: DataError | None = None  # This is raised only if the entities are needed.
    # The entities are here, and not in `entities`, if they overlap.
    overlapping: list[Entity] | None = None
    groups: dict[str, list[Entity]] | None = None  # The span groups of a Doc.
    group: str | None = None  # If set, `entities` are this span group's, and may overlap.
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
