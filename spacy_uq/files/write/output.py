"""Outputs that are written whole or not at all, and replace nothing unasked."""

import errno
import os
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, Any

from ..rows import log, quoted
from . import guards
from .atomic import replacing


class Output:
    """A place to write to, checked at once so that a long run does not end in a refusal.

    `source` is the data that the command reads, and `models` are its models and configs.
    """

    def __init__(
        self,
        path: str | Path,
        *,
        force: bool,
        source: str | Path | Sequence[str | Path | None],
        models: Sequence[object] = (),
        folder: bool = False,
    ) -> None:
        self.name, self.path, self._force = path, Path(path).resolve(), force
        self._device = Path(path) if _is_device(Path(path)) else None
        if self._device and folder:
            raise ValueError(f"A pipeline is a folder, and cannot be written to {path}.")
        for each in filter(None, [source] if isinstance(source, str | os.PathLike) else source):
            if not self._device:
                guards.refuse_over_input(path, self.path, each)
            elif str(path) in ("-", "/dev/stdout"):
                guards.refuse_printing_into(each)
        if self._device:
            return
        guards.refuse_inside_pipeline(path, self.path)
        for model in models:
            guards.refuse_over_model(path, self.path, model)
        if self.path.exists():
            self._check_replaceable(folder)
        parent = next(parent for parent in self.path.parents if parent.exists())
        if not parent.is_dir() or not os.access(parent, os.W_OK):
            raise PermissionError(f"Cannot write {path}: {parent} is not a writable folder.")

    def _check_replaceable(self, folder: bool) -> None:
        path = self.name
        if self.path.is_dir() != folder:
            kinds = ("file", "folder") if folder else ("folder", "file")
            raise FileExistsError("{} is a {}, but the output is a {}.".format(path, *kinds))
        if folder and not any(self.path.iterdir()):
            return
        if folder and not guards.is_pipeline(self.path):
            raise FileExistsError(
                f"{path} exists and is not a pipeline, so not even --force replaces it."
            )
        if not self._force:
            raise FileExistsError(f"{path} exists. Pass --force to replace it.")

    def _check_again(self, finished: Path, folder: bool) -> None:
        """Check the name again, since something may have taken it during a long run."""
        try:
            if self.path.exists():
                self._check_replaceable(folder)
        except FileExistsError as error:
            kept = finished.rename(finished.with_name(finished.stem.lstrip(".")))
            raise FileExistsError(f"{error} The finished output is in {kept}.") from None

    @contextmanager
    def _replacing(self, *, folder: bool, superseded: Collection[str] = ()) -> Iterator[Path]:
        try:
            with replacing(self.path, folder=folder) as unfinished:
                yield unfinished
                self._check_again(unfinished, folder)
                is_replaced = folder and self.path.is_dir()
                if is_replaced and (kept := guards.carry_over(self.path, unfinished, superseded)):
                    log.info(f"Kept {quoted(kept, 200)} in {self.name}.")
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise OSError(
                f"Cannot write {self.path}: {error.strerror}. Nothing was replaced."
            ) from None

    @contextmanager
    def file(self, mode: str = "w") -> Iterator[IO[Any]]:
        # Half of a surrogate pair cannot be encoded; written as an escape, it is valid JSON.
        options: Any = {"encoding": "utf-8", "newline": "", "errors": "backslashreplace"}
        options = {} if "b" in mode else options
        if self._device == Path("-"):
            yield sys.stdout.buffer if "b" in mode else sys.stdout
            return
        if self._device:
            with self._device.open(mode, **options) as stream:
                yield stream
            return
        with self._replacing(folder=False) as path, path.open(mode, **options) as stream:
            yield stream

    def folder(self, superseded: Collection[str] = ()) -> AbstractContextManager[Path]:
        """Yield a place to save a pipeline in.

        The old folder's other files stay, unless they are `superseded`.
        """
        return self._replacing(folder=True, superseded=superseded)


def _is_device(path: Path) -> bool:
    """Whether the path is a device or a named pipe, which must not be replaced by a file."""
    special = str(path) == "-" or path.is_char_device() or path.is_fifo()
    return special or path.parent in (Path("/dev"), Path("/dev/fd"))
