"""The records of a table or of a JSON file, before their columns have a meaning."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

from ..limits import MAX_LOADED_ROWS, sample_of, too_many
from ..rows import Record

_SAMPLED = 1000


@dataclass(frozen=True)
class Records:
    """A file's records, which can be read once.

    `sample` is the first few, or all if they are held.
    """

    name: str
    kind: str  # The kind of file, for messages.
    sample: list[Record]
    rest: Iterator[Record]
    tabular: bool = False
    # The names of the labels, for each column that holds them as numbers.
    class_names: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def of(
        cls, name: str, kind: str, records: Iterable[Record], *, held: bool, **more: Any
    ) -> "Records":
        """Read the sample. If `held`, that is every record, since a file may be sorted by label."""
        rest = iter(records)
        sample = list(islice(rest, MAX_LOADED_ROWS + 1)) if held else sample_of(rest, _SAMPLED)
        if len(sample) > MAX_LOADED_ROWS:
            raise too_many(sample[-1].place)
        return cls(name, kind, sample, rest, **more)

    def __iter__(self) -> Iterator[Record]:
        return chain(self.sample, self.rest)

    @property
    def first(self) -> dict[str, Any]:
        return self.sample[0].fields if self.sample else {}

    def start(self, count: int = _SAMPLED) -> list[dict[str, Any]]:
        return [record.fields for record in self.sample[:count]]

    def recast(self, kind: str, change: Callable[[Record], Iterable[Record]]) -> "Records":
        """Return these records with each one changed into none, one or many."""
        sample = [new for record in self.sample for new in change(record)]
        rest = chain.from_iterable(map(change, self.rest))
        return replace(self, kind=kind, sample=sample, rest=rest)
