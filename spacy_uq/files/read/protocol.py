"""What a format is, and what the formats share while an input is read."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from os import PathLike
from typing import Any, Literal, TypedDict

from ..rows import Row, Skipped, log
from .records import Records
from .streams import ByteStream, Folder
from .table import EMPTY, Headings
from .text import Text

# The kinds of input, from the outermost in. A format takes one, and yields rows or more inputs.
Input = Folder | ByteStream | Text | Records
# With "ignored", annotation stays among the other columns. With "optional", it is read where it is
# obvious, and with "required" it is searched for.
Annotation = Literal["ignored", "optional", "required"]


class Reading(TypedDict, total=False):
    """Overrides for what is otherwise inferred. A column is a name, or a position from 1."""

    format: str | None
    text_column: str | Sequence[str] | None  # Several columns are joined by line breaks.
    # Several columns are each one label, with a yes or a no in each row.
    label_column: str | Sequence[str] | None
    group_column: str | None  # The name of the column of customers or threads, or "none".
    label_names: str | Sequence[str] | None  # The names of the labels 0, 1, 2…, split at commas.
    header: bool | None
    delimiter: str | None
    encoding: str | None
    sheet: str | None


def listed(given: str | PathLike | Iterable[Any] | None) -> list[Any]:
    """Turn an option that takes one name or path, several, or none into a list."""
    return [given] if isinstance(given, str | PathLike) else list(given or ())


def label_names_of(reading: Reading) -> list[str]:
    return [name.strip() for some in listed(reading.get("label_names")) for name in some.split(",")]


class Sureness(IntEnum):
    NO = 0
    LAST_RESORT = 1  # The format can read any input of its kind.
    PLAUSIBLE = 2
    LIKELY = 3
    CERTAIN = 4  # The input has a mark that only this format has.

    def when(self, condition: object) -> "Sureness":
        return self if condition else Sureness.NO


@dataclass
class ReadContext:
    """The options and the state that all formats share while one file or folder is read."""

    options: Reading
    format_of: Callable[[Input], "Format"]
    annotation: Annotation = "ignored"
    known_labels: Collection[str] = ()
    skipped: Skipped = field(default_factory=Skipped)
    held_predictions: bool = False
    held_corrections: bool = False
    # The rows of `predict`'s files in which no reviewer has filled in `corrected`.
    uncorrected: list[Row] = field(default_factory=list)
    is_weak: bool = False  # A model's answers are wanted, and will never count as true.
    whole_rows: bool = False  # Every column is wanted, so that the rows can be written back.

    def __post_init__(self) -> None:
        self.text_columns = listed(self.options.get("text_column"))
        self.label_columns = listed(self.options.get("label_column"))
        self.label_names = label_names_of(self.options)
        self.headings = Headings([*self.text_columns, *self.label_columns])
        self._said: set[str] = set()

    @property
    def annotated(self) -> bool:
        return self.annotation != "ignored"

    def filled_lines(self, text: Text) -> Iterator[tuple[str, str]]:
        """Yield the place and the content of each line, and count the empty lines as skipped."""
        for number, line in text.lines():
            place = f"{text.name}, line {number}"
            if line.strip():
                yield place, line
            else:
                self.skipped.add(EMPTY, place)

    def say(self, name: str, what: str, tell: Callable[[str], None] = log.info) -> None:
        """Log a message about a file, but only once for a folder of files that are alike."""
        if what not in self._said:
            self._said.add(what)
            tell(f"{name}: {what}.")


@dataclass(frozen=True)
class Format:
    names: tuple[str, ...]  # The values of --format that choose it.
    takes: type | tuple[type, ...]  # The kinds of `Input` that it reads.
    # This may look only at the start of the input.
    sureness: Callable[[Any, ReadContext], Sureness]
    read: Callable[[Any, ReadContext], Iterable[Row | Input]]
    is_container: bool = False  # It yields inputs, and leaves their meaning to other formats.


def last_resort(given: Input, context: ReadContext) -> Sureness:
    return Sureness.LAST_RESORT
