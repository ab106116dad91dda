"""What a format is, and what the formats share while an input is read."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal, TypedDict

from ..rows import Row, Skipped, log
from .records import Records
from .streams import ByteStream, Folder
from .table import Headings
from .text import Text

# From the outside in. A format takes one of these, and gives rows or more of these.
Input = Folder | ByteStream | Text | Records
# What to make of annotation: leave it among the other columns, take what is plainly there, or
# find it.
Annotation = Literal["ignored", "optional", "required"]


class Reading(TypedDict, total=False):
    """Overrides for what is otherwise inferred. A column is a name, or a position from 1."""

    format: str | None
    text_column: str | Sequence[str] | None  # several are joined by line breaks
    label_column: str | Sequence[str] | None  # several are each a label, holding yes or no
    group_column: str | None  # The name of the column of customers or threads, or "none".
    label_names: str | Sequence[str] | None  # of the numbers 0, 1, 2…, split at commas
    header: bool | None
    delimiter: str | None
    encoding: str | None
    sheet: str | None


def listed(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


class Sureness(IntEnum):
    NO = 0
    LAST_RESORT = 1  # it can read any input of its kind
    PLAUSIBLE = 2
    LIKELY = 3
    CERTAIN = 4  # the input has a mark that only this format has

    def when(self, condition: object) -> "Sureness":
        return self if condition else Sureness.NO


@dataclass
class ReadContext:
    """The reading of one location."""

    options: Reading
    format_of: Callable[[Input], "Format"]
    annotation: Annotation = "ignored"
    known_labels: Collection[str] = ()
    skipped: Skipped = field(default_factory=Skipped)
    held_predictions: bool = False
    whole_rows: bool = False  # every column is wanted, to be written back

    def __post_init__(self) -> None:
        self.text_columns = listed(self.options.get("text_column"))
        self.label_columns = listed(self.options.get("label_column"))
        names = listed(self.options.get("label_names"))
        self.label_names = [name.strip() for some in names for name in some.split(",")]
        self.headings = Headings([*self.text_columns, *self.label_columns])
        self._said: set[str] = set()

    @property
    def annotated(self) -> bool:
        return self.annotation != "ignored"

    def say(self, name: str, what: str, tell: Callable[[str], None] = log.info) -> None:
        """Once for a folder of like files."""
        if what not in self._said:
            self._said.add(what)
            tell(f"{name}: {what}.")


@dataclass(frozen=True)
class Format:
    names: tuple[str, ...]  # for --format
    takes: type | tuple[type, ...]  # which kinds of Input
    sureness: Callable[[Any, ReadContext], Sureness]  # it may look only at the start of the input
    read: Callable[[Any, ReadContext], Iterable[Row | Input]]
    is_container: bool = False  # it gives inputs, and leaves their meaning to other formats


def last_resort(given: Input, context: ReadContext) -> Sureness:
    return Sureness.LAST_RESORT
