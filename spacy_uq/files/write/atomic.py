"""Files and folders that appear whole or not at all, even if the process is killed."""

import glob
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Lock a path. Raises OSError if a living process has the lock, or there are no such locks."""
    if sys.platform == "win32":
        raise OSError("Windows cannot lock a folder.")
    import fcntl

    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _put_in_place(unfinished: Path, path: Path) -> None:
    if not (path.is_dir() and unfinished.is_dir()):
        unfinished.replace(path)
        return
    # A folder cannot be renamed over another, so the old one is moved aside first.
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
    """Yield a hidden place to write to, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".{path.name[:50]}."
    for abandoned in path.parent.glob(f"{glob.escape(prefix)}{'[0-9a-f]' * 8}.part"):
        with suppress(OSError), _locked(abandoned):
            _remove(abandoned)
    unfinished = path.with_name(f"{prefix}{secrets.token_hex(4)}.part")
    with ExitStack() as cleanup:
        cleanup.callback(_remove, unfinished)
        (unfinished.mkdir if folder else unfinished.touch)()
        with suppress(OSError):  # A private output stays private when it is replaced.
            unfinished.chmod(path.stat().st_mode & 0o777 | 0o600)
        with suppress(OSError):
            cleanup.enter_context(_locked(unfinished))
        yield unfinished
        # Some file systems report a full disk only now.
        for file in filter(Path.is_file, unfinished.rglob("*") if folder else [unfinished]):
            # A file that was kept from the old folder may be read-only.
            with suppress(PermissionError), file.open("r+b") as stream:
                os.fsync(stream.fileno())
        _put_in_place(unfinished, path)
