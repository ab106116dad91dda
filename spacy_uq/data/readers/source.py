"""The bytes of a file, of a folder's files or of standard input, unpacked."""

import gzip
import io
import sys
import zlib
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from ..limits import MAX_LOADED_BYTES
from ..rows import DataError

_BLOCK = 2**20


def too_large(name: str) -> DataError:
    return DataError(
        f"{name}: over the limit of {MAX_LOADED_BYTES // 2**20} MB, unpacked, for data that is "
        "held in memory. Use a part of it. `predict` streams CSV, JSON and text of any size."
    )


class Source:
    """Can be read once. `head` is its first block, for telling the format."""

    def __init__(
        self, name: str, stream: Any, *, bounded: bool = False, path: Path | None = None
    ) -> None:
        self.name, self.bounded = name, bounded
        self.size = 0  # read so far, with that of earlier files that are still held
        stream = stream if hasattr(stream, "peek") else io.BufferedReader(stream)
        packed = stream.peek(2)[:2] == b"\x1f\x8b"
        self._stream: IO[bytes] | gzip.GzipFile = gzip.open(stream) if packed else stream  # noqa: SIM115
        self.path = None if packed else path  # for a format that is not read from its start
        self.head = self._read()

    def _read(self) -> bytes:
        try:
            return self._stream.read(_BLOCK)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise DataError(f"{self.name}: a damaged or cut-off gzip file ({error}).") from None

    def _stream_blocks(self) -> Iterator[bytes]:
        block = self.head
        while block:
            self.size += len(block)
            yield block
            block = self._read()

    def _held_blocks(self) -> Iterator[bytes]:
        """All is read first, so that too much is refused before any of it is parsed."""
        blocks: deque[bytes] = deque()
        for block in self._stream_blocks():
            if self.size > MAX_LOADED_BYTES:
                raise too_large(self.name)
            blocks.append(block)
        while blocks:
            yield blocks.popleft()

    def blocks(self) -> Iterator[bytes]:
        return self._held_blocks() if self.bounded else self._stream_blocks()

    def whole(self) -> bytes:
        return b"".join(self._held_blocks())


def _files_in(folder: Path) -> list[Path]:
    """Without hidden files, and the files that Office, Spark and the system leave."""
    ignored = (".", "~$", "__MACOSX", "_SUCCESS", "Thumbs.db", "desktop.ini")
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(p.startswith(ignored) for p in path.relative_to(folder).parts)
    ]
    if not files:
        raise DataError(f"{folder}: the folder holds no file.")
    return files


def sources(location: str | Path, *, bounded: bool = False) -> Iterator[Source]:
    """`-` is standard input. `bounded` refuses what is too large to hold."""
    if str(location) == "-":
        yield Source("standard input", sys.stdin.buffer, bounded=bounded)
        return
    path = Path(location)
    if not path.exists():
        raise DataError(f"{path}: no such file or folder.")
    files, held = _files_in(path) if path.is_dir() else [path], 0
    if bounded and sum(file.stat().st_size for file in files) > MAX_LOADED_BYTES:
        raise too_large(str(path))
    for file in files:
        with file.open("rb") as stream:
            source = Source(
                str(file), stream, bounded=bounded, path=file if file.is_file() else None
            )
            source.size = held
            yield source
            held = source.size * bounded
