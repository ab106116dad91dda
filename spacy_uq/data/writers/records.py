"""Records as JSON lines, JSON, CSV, TSV or Parquet."""

import csv
import importlib
import json
import re
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any

from ..formulas import escape_cell
from . import parquet
from .output import Output

_json = json.JSONEncoder(ensure_ascii=False).encode


def json_line(value: Any) -> str:
    line = _json(value)
    if not line.isascii():  # some readers take these for line endings
        line = re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", line)
    return f"{line}\n"


def form_of(path: str | Path | None) -> str:
    suffix = Path(path or "").suffix.lower().lstrip(".")
    if suffix in ("xlsx", "xls", "gz", "spacy", "html", "xml", "pdf"):
        raise ValueError(f"Cannot write {path}: name a .jsonl, .json, .csv, .tsv or .parquet file.")
    if suffix == "parquet":  # to fail now, and not after the work
        importlib.import_module("spacy_uq.pipeline.extensions.arrow")
    return suffix if suffix in ("csv", "tsv", "json", "parquet") else "jsonl"


def write_records(records: Iterable[Mapping[str, Any]], output: Output) -> int:
    """As the output's suffix says, and by default as JSON lines."""
    form = form_of(output.name)
    # Excel reads UTF-8 only after a byte-order mark.
    encoding = "utf-8-sig" if form in ("csv", "tsv") else "utf-8"
    with output.file("wb" if form == "parquet" else "w", encoding) as stream:
        if form == "jsonl":
            return _write_lines(records, stream)
        if form == "json":
            return _write_array(records, stream)
        return _write_table(records, stream, form, output.path.parent)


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
        stream.write(f"{',' * (count > 1)}\n{_json(record)}")
    stream.write("\n]\n")
    return count


def _cell(value: Any) -> str:
    if value is None:
        return ""
    return escape_cell(value) if isinstance(value, str) else _json(value)


def _flat(number: int, record: Mapping[str, Any]) -> dict[str, Any]:
    cells = {"row": number, **record}
    for name, value in cells.pop("input", {}).items():
        while name in cells:
            name = f"input.{name}"
        cells[name] = value
    return cells


def _write_table(records: Iterable[Mapping[str, Any]], stream: IO, form: str, scratch: Path) -> int:
    """A late row may bring a new column, so the rows wait on disk until the header is known."""
    names: dict[str, None] = {}
    ours: set[str] = set()
    count, types = 0, parquet.ColumnTypes()
    with tempfile.TemporaryFile("w+", encoding="ascii", dir=scratch) as waiting:
        for count, record in enumerate(records, start=1):
            cells = _flat(count, record)
            names.update(dict.fromkeys(cells))
            if form == "parquet":
                ours.update(record)
                types.note(cells)
            waiting.write(f"{json.dumps(cells)}\n")
        waiting.seek(0)
        if form == "parquet":
            types.write(waiting, ours, stream)
            return count
        writer = csv.writer(stream, delimiter="\t" if form == "tsv" else ",")
        writer.writerow(map(escape_cell, names or ["row", "text"]))
        for cells in map(json.loads, waiting):
            writer.writerow(_cell(cells.get(name)) for name in names)
    return count
