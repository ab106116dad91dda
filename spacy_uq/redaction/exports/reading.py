"""The rows of an export, as `redact` reads them: every column, and a header that is surely one."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ...core.batching import batched
from ...files.limits import MAX_TEXT
from ...files.read.columns import plain_name
from ...files.read.records import Records
from ...files.reader import Reader, Reading, listed
from ...files.rows import DataError, Record, log
from .cells import cells_of, embedded_json
from .header import may_be_data
from .name_finder import NameFinder

_BATCH_ROWS, _BATCH_CHARACTERS = 1000, 2_000_000
_TOKEN_COLUMNS = ("tokens", "words")


def _is_only_a_header(table: Records) -> bool:
    """Whether the table has no rows. The reader then gives it one record of empty cells."""
    is_blank = all(value == "" for value in table.first.values())
    return table.tabular and is_blank and len(table.sample) == 1


class ExportRows:
    def __init__(self, data: str | Path, reading: Reading, finder: NameFinder) -> None:
        self._reading, self._finder = reading, finder
        self._tables = (table for table in Reader(data, reading).tables() if table.sample)
        self._first = next(self._tables, None)
        self._dropped: set[str] = set()
        self.headings: list[str] = []  # of the tables that have been reached
        if self._first is not None:
            self._check_header(self._first)

    def columns_named(self, wanted: str | Sequence[str] | None, flag: str) -> list[str]:
        """Find the columns given by name, by position from 1, or by a path like `user.plan`."""
        if self._first is None or not listed(wanted):
            return []
        names = list(dict.fromkeys(name for fields in self._first.start() for name in fields))
        rows = (cells_of(fields, lambda key, _: key) for fields in self._first.start())
        columns = {cell.column for cells in rows for cell in cells}
        paths = {".".join(keys[:n]) for keys in columns for n in range(2, len(keys) + 1)}
        found = []
        for name in listed(wanted):
            alike = [x for x in (*names, *sorted(paths)) if plain_name(x) == plain_name(name)]
            if name.isdecimal() and 1 <= int(name) <= len(names):
                alike.append(names[int(name) - 1])
            if not alike:
                raise DataError(
                    f"{self._first.name}: {flag} names {name!r}, but no column is called that. "
                    f"Give a name from the header, or a position from 1 to {len(names)}."
                )
            found.append(name if name in alike else alike[0])
        return found

    def _check_header(self, table: Records) -> None:
        is_guessed = table.tabular and self._reading.get("header") is None
        if is_guessed and may_be_data(table.start(), self._finder):
            raise DataError(
                f"{table.name}: its first row could be data, and a header is not redacted. Pass "
                "--header if that row names the columns, and --no-header if it does not."
            )
        if table.tabular:
            self.headings += (name for name in table.first if name not in self.headings)

    def _drops(self, key: object, value: Any) -> bool:
        """Whether a field is a list of tokens. A warning is logged once for each such name."""
        name = str(key).rpartition(".")[2].lower()  # A flattened table has paths as headings.
        is_list = isinstance(value, list) or (isinstance(value, str) and value.startswith("["))
        if not is_list or name not in _TOKEN_COLUMNS:
            return False
        if name not in self._dropped:
            log.warning(f"The column {name!r} is left out, since its tokens repeat the text.")
            self._dropped.add(name)
        return True

    def _without_tokens(self, value: Any, *, is_row: bool = False) -> Any:
        """Drop lists of tokens at any depth: they repeat the text, and no pattern matches them."""
        if isinstance(value, dict):
            is_only_column = is_row and len(value) == 1
            kept = (item for item in value.items() if is_only_column or not self._drops(*item))
            return {key: self._without_tokens(item) for key, item in kept}
        if isinstance(value, list | tuple):
            return [self._without_tokens(item) for item in value]
        if (parsed := embedded_json(value)) is not None:
            changed = self._without_tokens(parsed)
            return value if changed == parsed else json.dumps(changed, ensure_ascii=False)
        return value

    def _records(self) -> Iterator[Record]:
        table = self._first
        while table is not None:
            if table is not self._first:
                self._check_header(table)
            if not _is_only_a_header(table):
                yield from table
            table = next(self._tables, None)

    def batches(self) -> Iterator[list[Record]]:
        records = (
            row._replace(fields=self._without_tokens(row.fields, is_row=True))
            for row in self._records()
        )
        return batched(records, lambda row: len(str(row.fields)), _BATCH_CHARACTERS, _BATCH_ROWS)


def check_length(place: str, prose: str) -> None:
    if len(prose) > MAX_TEXT:
        raise DataError(
            f"{place}: its texts have {len(prose):,} characters, and the limit is {MAX_TEXT:,}. "
            "Split them."
        )
