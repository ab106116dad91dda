"""A zip or tar archive, read as a folder. It stays in memory, and is never unpacked to disk."""

import io
import tarfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import PurePosixPath
from typing import IO, Any

from ..limits import MAX_ARCHIVED_FILES, MAX_LOADED_BYTES, too_large
from ..read.protocol import Format, ReadContext, Sureness
from ..read.streams import ByteStream, Folder
from ..rows import DataError

ZIP_MAGIC = b"PK\x03\x04"
_Member = tuple[str, int, Callable[[], bytes]]  # A file's name, size and reader.


def sureness(source: ByteStream, context: ReadContext) -> Sureness:
    is_tar = source.head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in source.head[:257]
    return Sureness.CERTAIN.when(is_tar or source.head.startswith(ZIP_MAGIC))


def _unpacked(open_member: Callable[[Any], Any], member: Any, size: int) -> bytes:
    """Read a member, but no more bytes than the archive declared for it."""
    with open_member(member) as stream:
        return stream.read(size)


def _members(content: bytes) -> Iterator[_Member]:
    if content.startswith(ZIP_MAGIC):
        packed = zipfile.ZipFile(io.BytesIO(content))
        for part in packed.infolist():
            if not part.is_dir():
                size = part.file_size
                yield part.filename, size, partial(_unpacked, packed.open, part, size)
    else:
        tar = tarfile.TarFile(fileobj=io.BytesIO(content))
        for entry in filter(tarfile.TarInfo.isfile, tar):  # Links are never followed.
            yield entry.name, entry.size, partial(_unpacked, tar.extractfile, entry, entry.size)


def _damaged(name: str, error: Exception) -> DataError:
    return DataError(f"{name}: a damaged archive, or one with a password ({error}).")


def _open(name: str, read_member: Callable[[], bytes]) -> IO[bytes]:
    try:
        return io.BytesIO(read_member())
    except Exception as error:  # zipfile and each decompressor raise their own kinds.
        raise _damaged(name, error) from None


def _check(name: str, members: Sequence[_Member]) -> None:
    if len(members) > MAX_ARCHIVED_FILES:
        raise DataError(f"{name}: over the limit of {MAX_ARCHIVED_FILES:,} files. Unpack it.")
    if sum(size for _, size, _ in members) > MAX_LOADED_BYTES:
        raise too_large(name)


def read(source: ByteStream, context: ReadContext) -> Iterator[Folder]:
    name, content = source.name, source.whole()
    if source.is_in_archive:
        raise DataError(f"{name}: an archive inside an archive. Unpack the outer one.")
    try:
        members = list(islice(_members(content), MAX_ARCHIVED_FILES + 1))
    except Exception as error:
        raise _damaged(name, error) from None
    _check(name, members)
    openers = {
        PurePosixPath(file.replace("\\", "/").lstrip("/")): partial(_open, name, read_member)
        for file, _, read_member in members
    }
    if len(openers) < len(members):
        raise DataError(f"{name}: two of its files have the same name. Unpack it.")
    if PurePosixPath("mimetype") in openers or PurePosixPath("[Content_Types].xml") in openers:
        raise DataError(
            f"{name}: an office document, but not .xlsx. Save it as .xlsx, CSV or text."
        )
    context.say(name, "an archive")
    yield Folder(name, openers, bounded=True, size=source.size - len(content))


FORMAT = Format(("zip", "tar"), ByteStream, sureness, read, is_container=True)
