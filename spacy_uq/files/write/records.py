"""Records as JSON lines, JSON or a table."""

import importlib
import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any

from .excel import Workbook
from .output import Output
from .parquet import Parquet
from .separated import Separated
from .table import TableWriter, as_json, write_table

_TABLES: dict[str, Callable[[], TableWriter]] = {
    "csv": partial(Separated, ","),
    "tsv": partial(Separated, "\t"),
    "xlsx": Workbook,
    "parquet": Parquet,
}


def json_line(value: Any) -> str:
    line = as_json(value)
    if not line.isascii():  # Some readers take these characters for line endings.
        line = re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", line)
    return f"{line}\n"


def form_of(path: str | Path | None) -> str:
    suffix = Path(path or "").suffix.lower().lstrip(".")
    if suffix in ("xls", "gz", "spacy", "html", "xml", "pdf"):
        raise ValueError(
            f"Cannot write {path}: name a .jsonl, .json, .csv, .tsv, .xlsx or .parquet file."
        )
    if suffix == "parquet":  # If pyarrow is missing, fail now and not after the work.
        importlib.import_module("spacy_uq.pipeline.annotation.arrow")
    return suffix if suffix in (*_TABLES, "json") else "jsonl"


def write_records(
    records: Iterable[Mapping[str, Any]],
    output: Output,
    *,
    as_is: bool = False,
    columns: Iterable[str] = (),
) -> int:
    """Write the records in the form that the output's suffix names, by default JSON lines.

    With `as_is`, a table gets the records' own columns and no others, or `columns` if there
    are no records. Returns the number of records.
    """
    form = form_of(output.name)
    if form in _TABLES:
        with output.file("wb") as stream:
            return write_table(
                records, _TABLES[form](), stream, output.path.parent, as_is=as_is, columns=columns
            )
    with output.file() as stream:
        return (_write_array if form == "json" else _write_lines)(records, stream)


def _write_lines(records: Iterable[Mapping[str, Any]], stream: IO[str]) -> int:
    count = 0
    for record in records:
        count += 1
        stream.write(json_line(record))
    stream.flush()
    return count


def _write_array(records: Iterable[Mapping[str, Any]], stream: IO[str]) -> int:
    count = 0
    stream.write("[")
    for count, record in enumerate(records, start=1):
        separator = "," if count > 1 else ""
        stream.write(f"{separator}\n{as_json(record)}")
    stream.write("\n]\n")
    return count
