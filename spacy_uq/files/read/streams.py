"""The bytes of a file or of standard input, unpacked, and the files of a folder or archive."""

import gzip
import io
import sys
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from ..limits import MAX_LOADED_BYTES, too_large
from ..rows import DataError

_BLOCK = 2**20
_LEFT_BY_PROGRAMS = (".", "~$", "__MACOSX", "_SUCCESS", "Thumbs.db", "desktop.ini")


class ByteStream:
    """A file's bytes, which can be read once. `head` is the first block, for telling the format."""

    def __init__(
        self, name: str, stream: Any, *, bounded: bool = False, path: Path | None = None
    ) -> None:
        self.name, self.bounded = name, bounded
        # The bytes read so far, including those of earlier files that are still held.
        self.size = 0
        self.is_in_archive = False
        stream = stream if hasattr(stream, "peek") else io.BufferedReader(stream)
        packed = stream.peek(2)[:2] == b"\x1f\x8b"
        self._stream: IO[bytes] | gzip.GzipFile = gzip.open(stream) if packed else stream  # noqa: SIM115
        # Some formats need the path, to read from the middle of the file.
        self.path = None if packed else path
        self.head = self._read()

    def _read(self) -> bytes:
        """Read a block. It ends with a whole character, so that it can be decoded alone."""
        try:
            parts = [self._stream.read(_BLOCK)]
            while not parts[-1][-1:].isascii() and len(parts) < 10_000:
                parts.append(self._stream.read(4))
            return b"".join(parts)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise DataError(f"{self.name}: a damaged or cut-off gzip file ({error}).") from None

    def _stream_blocks(self) -> Iterator[bytes]:
        block = self.head
        while block:
            self.size += len(block)
            yield block
            block = self._read()

    def _held_blocks(self) -> Iterator[bytes]:
        """Read all blocks first, so that too large a file is refused before it is parsed."""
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


@dataclass
class Folder:
    """The files of a folder or an archive.

    Their paths are only names, and nothing is written there.
    """

    name: str
    openers: Mapping[PurePosixPath, Callable[[], IO[bytes]]]
    bounded: bool
    path: Path | None = None  # This is None for an archive.
    size: int = 0  # The bytes that have been read and are still held.

    def __post_init__(self) -> None:
        self.files = sorted(
            file
            for file in self.openers
            if not any(part.startswith(_LEFT_BY_PROGRAMS) for part in file.parts if part != "..")
        )
        if not self.files:
            raise DataError(
                f"{self.name}: the {'folder' if self.path else 'archive'} holds no file."
            )

    @classmethod
    def on_disk(cls, root: Path, files: list[Path], *, bounded: bool) -> "Folder":
        names: dict[PurePosixPath, Callable] = {
            PurePosixPath(*x.relative_to(root).parts): partial(x.open, "rb") for x in files
        }
        folder = cls(str(root), names, bounded, root)
        if bounded and sum((root / x).stat().st_size for x in folder.files) > MAX_LOADED_BYTES:
            raise too_large(str(root))
        return folder

    @contextmanager
    def open(self, file: PurePosixPath) -> Iterator[ByteStream]:
        path = self.path and self.path / file
        with self.openers[file]() as stream:
            source = ByteStream(
                str(path or f"{self.name}, file {file}"), stream, bounded=self.bounded, path=path
            )
            source.size, source.is_in_archive = self.size, path is None
            yield source
            self.size = source.size if self.bounded else 0


@contextmanager
def opened(location: str | Path, *, bounded: bool) -> Iterator[ByteStream | Folder]:
    """Open a file, a folder or `-` for standard input.

    `bounded` refuses what is too large to hold.
    """
    path = Path(location)
    if str(location) == "-":
        yield ByteStream("standard input", sys.stdin.buffer, bounded=bounded)
    elif not path.exists():
        raise DataError(f"{path}: no such file or folder.")
    elif path.is_dir():
        yield Folder.on_disk(path, [x for x in path.rglob("*") if x.is_file()], bounded=bounded)
    elif bounded and path.stat().st_size > MAX_LOADED_BYTES:
        raise too_large(str(path))
    else:
        with path.open("rb") as stream:
            yield ByteStream(
                str(path), stream, bounded=bounded, path=path if path.is_file() else None
            )
