"""Outputs that are written whole or not at all, and replace nothing unasked."""

import csv
import json
import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

_FORMULA = re.compile(r"'*([\t\r]|\s*[=+\-@＝＋－＠])")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")


def escape_cell(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unescape_cell(text: str) -> str:
    return text[1:] if text[:1] == "'" and _FORMULA.match(text, 1) else text


class Output:
    """Checked when it is made, so that a long run does not end in a refusal."""

    def __init__(
        self, path: str | Path, *, force: bool, source: str | Path, folder: bool = False
    ) -> None:
        self.path = Path(path).resolve()
        self._device = Path(path) if _is_device(Path(path)) else None
        if self._device and folder:
            raise ValueError(f"A pipeline is a folder, and cannot be written to {path}.")
        if self._device:
            return
        if self.path.exists():
            origin = Path(source).resolve()
            nested = origin.is_relative_to(self.path) or self.path.is_relative_to(origin)
            if nested and str(source) != "-":
                raise ValueError(f"Writing {path} would destroy the input {source}. Name another.")
            self._check_replaceable(path, force, folder)
        parent = next(parent for parent in self.path.parents if parent.exists())
        if not parent.is_dir() or not os.access(parent, os.W_OK):
            raise PermissionError(f"Cannot write {path}: {parent} is not a writable folder.")

    def _check_replaceable(self, path: str | Path, force: bool, folder: bool) -> None:
        if self.path.is_dir() != folder:
            kinds = ("file", "folder") if folder else ("folder", "file")
            raise FileExistsError("{} is a {}, but the output is a {}.".format(path, *kinds))
        if folder and not any(self.path.iterdir()):
            return
        if folder and not all((self.path / name).is_file() for name in ("meta.json", "config.cfg")):
            raise FileExistsError(
                f"{path} exists and is not a pipeline, so not even --force replaces it."
            )
        if not force:
            raise FileExistsError(f"{path} exists. Pass --force to replace it.")

    def _beside(self, state: str) -> Path:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        return self.path.with_name(f".{self.path.name[:100]}.{secrets.token_hex(4)}.{state}")

    @contextmanager
    def file(self, mode: str = "w", encoding: str = "utf-8") -> Iterator[IO[Any]]:
        # Half of a surrogate pair cannot be encoded; written as an escape, it is valid JSON.
        options: Any = {"encoding": encoding, "newline": "", "errors": "backslashreplace"}
        options = {} if "b" in mode else options
        if self._device == Path("-"):
            yield sys.stdout.buffer if "b" in mode else sys.stdout
            return
        if self._device:
            with self._device.open(mode, **options) as stream:
                yield stream
            return
        unfinished = self._beside("part")
        try:
            with unfinished.open(mode, **options) as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            unfinished.replace(self.path)
        finally:
            unfinished.unlink(missing_ok=True)

    @contextmanager
    def folder(self) -> Iterator[Path]:
        unfinished, old = self._beside("part"), self._beside("old")
        try:
            unfinished.mkdir()
            yield unfinished
            if self.path.exists():
                self.path.rename(old)
            unfinished.rename(self.path)
        finally:
            if old.exists() and not self.path.exists():
                old.rename(self.path)
            for leftover in (unfinished, old):
                shutil.rmtree(leftover, ignore_errors=True)


def _is_device(path: Path) -> bool:
    """Such as /dev/stdout or a named pipe, which must not be replaced by a file."""
    special = str(path) == "-" or path.is_char_device() or path.is_fifo()
    return special or path.parent in (Path("/dev"), Path("/dev/fd"))


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def json_line(value: Any) -> str:
    line = _json(value)
    if not line.isascii():  # some readers take these for line endings
        line = re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", line)
    return f"{line}\n"


def form_of(path: str | Path | None) -> str:
    suffix = Path(path or "").suffix.lower().lstrip(".")
    if suffix in ("xlsx", "xls", "parquet", "gz", "spacy", "html", "xml", "pdf"):
        raise ValueError(f"Cannot write {path}: name a .jsonl, .json, .csv or .tsv file.")
    return suffix if suffix in ("csv", "tsv", "json") else "jsonl"


def write_records(records: Iterable[Mapping[str, Any]], output: Output) -> int:
    """As the output's suffix says, and by default as JSON lines."""
    form = form_of(output.path)
    # Excel reads UTF-8 only after a byte-order mark.
    with output.file(encoding="utf-8-sig" if form in ("csv", "tsv") else "utf-8") as stream:
        if form == "jsonl":
            return _write_lines(records, stream)
        if form == "json":
            return _write_array(records, stream)
        return _write_table(records, stream, "\t" if form == "tsv" else ",", output.path.parent)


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


def _write_table(
    records: Iterable[Mapping[str, Any]], stream: IO[str], delimiter: str, scratch: Path
) -> int:
    """A late row may bring a new column, so the rows wait on disk until the header is known."""
    names: dict[str, None] = {}
    count = 0
    with tempfile.TemporaryFile("w+", encoding="ascii", dir=scratch) as waiting:
        for count, record in enumerate(records, start=1):
            cells = {"row": count} | {key: record[key] for key in record if key != "input"}
            for name, value in record.get("input", {}).items():
                while name in cells:
                    name = f"input.{name}"
                cells[name] = value
            names.update(dict.fromkeys(cells))
            waiting.write(f"{json.dumps(cells)}\n")
        waiting.seek(0)
        writer = csv.writer(stream, delimiter=delimiter)
        writer.writerow(map(escape_cell, names or ["row", "text"]))
        for cells in map(json.loads, waiting):
            writer.writerow(_cell(cells.get(name)) for name in names)
    return count
