"""Tables of arrays whose rows belong to Docs, so that any of them can be sliced and joined."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Table = TypeVar("Table", bound="Rows")


@dataclass(frozen=True, kw_only=True, eq=False)
class Rows:
    """A table whose fields are columns, and whose rows each belong to a Doc.

    An array field is one column, and a dict of arrays is several named columns. A field that is
    itself `Rows` is an inner table, with its own rows for the same Docs. Any other field applies to
    the whole table.
    """

    doc: NDArray  # each row's Doc, numbered from 0

    def __len__(self) -> int:
        return len(self.doc)

    def _mapped(self: Table, rows: NDArray, inner: Callable[["Rows"], "Rows"]) -> Table:
        changes: dict[str, Any] = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, np.ndarray):
                changes[field.name] = value[rows]
            elif isinstance(value, dict):
                changes[field.name] = {name: column[rows] for name, column in value.items()}
            elif isinstance(value, Rows):
                changes[field.name] = inner(value)
        return replace(self, **changes)

    def take(self: Table, rows: NDArray) -> Table:
        """Some rows, by mask or position. Inner tables stay whole."""
        return self._mapped(rows, lambda table: table)

    def of_docs(self: Table, kept: NDArray) -> Table:
        """Keep only the Docs where `kept` is True, in inner tables too, and renumber them."""
        if kept.all():
            return self
        some = self._mapped(kept[self.doc], lambda table: table.of_docs(kept))
        return replace(some, doc=(np.cumsum(kept) - 1)[some.doc].astype(self.doc.dtype))


def _with_docs(table: Table, numbers: NDArray) -> Table:
    """Give Doc i the number `numbers[i]`, in inner tables too."""
    inner = table._mapped(np.arange(len(table)), lambda each: _with_docs(each, numbers))
    return replace(inner, doc=numbers[table.doc].astype(table.doc.dtype))


def _in_order_of_docs(table: Table) -> Table:
    return table._mapped(np.argsort(table.doc, kind="stable"), _in_order_of_docs)


def rejoined(parts: Sequence[Table], masks: Sequence[NDArray]) -> Table:
    """Undo `of_docs`: join tables that each have the Docs of one mask, in the order of the Docs."""
    pairs = zip(parts, masks, strict=True)
    numbered = [_with_docs(part, np.flatnonzero(mask)) for part, mask in pairs]
    return _in_order_of_docs(joined(numbered, [0] * len(parts)))


def _equally_wide(arrays: list[NDArray]) -> list[NDArray]:
    """Pad arrays with zero columns, for labels that a source first met in a later batch."""
    if arrays[0].ndim == 1 or arrays[0].shape[1] == (width := max(a.shape[1] for a in arrays)):
        return arrays
    return [np.pad(array, [(0, 0), (0, width - array.shape[1])]) for array in arrays]


def joined(parts: Sequence[Table], first_docs: Sequence[int]) -> Table:
    """Concatenate tables. `first_docs` gives the new number of each part's first Doc."""
    docs = [part.doc + first for part, first in zip(parts, first_docs, strict=True)]
    changes: dict[str, Any] = {"doc": np.concatenate(docs)}
    for field in fields(parts[0])[1:]:
        values = [getattr(part, field.name) for part in parts]
        if isinstance(values[0], np.ndarray):
            changes[field.name] = np.concatenate(_equally_wide(values))
        elif isinstance(values[0], dict):
            changes[field.name] = {x: np.concatenate([v[x] for v in values]) for x in values[0]}
        elif isinstance(values[0], tuple):  # labels, to which a source may add as it meets them
            changes[field.name] = max(values, key=len)
        elif isinstance(values[0], Rows):  # later parts may lack it
            present = [i for i, value in enumerate(values) if value is not None]
            inner = [values[i] for i in present]
            changes[field.name] = joined(inner, [first_docs[i] for i in present])
    return replace(parts[0], **changes)
