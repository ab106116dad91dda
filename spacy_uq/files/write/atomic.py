"""Files and folders that appear whole or not at all, even if the process is killed."""

import ctypes
import glob
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Raises OSError if a living process has the lock, or the system has no such locks."""
    if sys.platform == "win32":
        raise OSError("Windows cannot lock a folder.")
    import fcntl

    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _exchange(first: Path, second: Path) -> bool:
    """In one step, where Linux and the file system can."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    arguments = _AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE
    return rename is not None and rename(*arguments) == 0


def _put_in_place(unfinished: Path, path: Path) -> None:
    if not (path.is_dir() and unfinished.is_dir()):
        unfinished.replace(path)
    elif not _exchange(unfinished, path):
        old = unfinished.with_suffix(".old")
        try:
            path.rename(old)
            unfinished.rename(path)
        finally:
            if not path.exists():
                old.rename(path)
            _remove(old)


@contextmanager
def replacing(path: Path, *, folder: bool) -> Iterator[Path]:
    """A hidden place to write to, which then becomes `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".{path.name[:50]}."
    for abandoned in path.parent.glob(f"{glob.escape(prefix)}{'[0-9a-f]' * 8}.part"):
        with suppress(OSError), _locked(abandoned):
            _remove(abandoned)
    unfinished = path.with_name(f"{prefix}{secrets.token_hex(4)}.part")
    with ExitStack() as cleanup:
        cleanup.callback(_remove, unfinished)
        (unfinished.mkdir if folder else unfinished.touch)()
        with suppress(OSError):  # what was private stays so
            unfinished.chmod(path.stat().st_mode & 0o777 | 0o600)
        with suppress(OSError):
            cleanup.enter_context(_locked(unfinished))
        yield unfinished
        # Some file systems report a full disk only now.
        for file in filter(Path.is_file, unfinished.rglob("*") if folder else [unfinished]):
            with suppress(PermissionError), file.open("r+b") as stream:  # a kept file may be locked
                os.fsync(stream.fileno())
        _put_in_place(unfinished, path)
