"""Records as CSV or TSV."""

import codecs
import csv
import json
from collections.abc import Collection, Mapping, Sequence
from typing import IO, Any

from .table import as_text, has_header


class Separated:
    def __init__(self, delimiter: str) -> None:
        self._delimiter = delimiter

    def note(self, number: int, cells: Mapping[str, Any], names: Collection[str]) -> None:
        """Any row fits."""

    def write(
        self, rows: IO[str], names: Sequence[str], results: Collection[str], stream: IO[bytes]
    ) -> None:
        # Excel reads UTF-8 only after a byte-order mark.
        text = codecs.getwriter("utf-8-sig")(stream, "backslashreplace")
        writer = csv.writer(text, delimiter=self._delimiter)
        if has_header(names):
            writer.writerow(map(as_text, names))
        for cells in map(json.loads, rows):
            writer.writerow(as_text(cells.get(name)) for name in names)
