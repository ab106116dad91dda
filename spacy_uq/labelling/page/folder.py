"""The page's folder. Every change replaces a whole file, so a kill never leaves half a row."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from ...files.rows import DataError
from ...files.write.output import Output
from .entries import LABELS_FILE, Entry, PageTask


@dataclass(frozen=True)
class PageSettings:
    task: PageTask
    precision: float
    labels: dict[str, str] = field(default_factory=dict)  # Each has a description, which may be "".
    # The names that --labels has given. One that was since renamed is not added again.
    listed: list[str] = field(default_factory=list)


class WorkFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.labels, self.settings = self.path / LABELS_FILE, self.path / "page.json"
        self.model, self.report = self.path / "model", self.path / "model.report.html"
        self._labels_as_seen: tuple[int, int] | None = None

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep other processes out. The system lets go of the lock if this one is killed."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock", timeout=0).acquire()
        except Timeout:
            raise OSError(
                f"Another `spacy-uq label` is using {self.path}. Use its page, or stop it first."
            ) from None
        with lock:
            self._labels_as_seen = self._stamp()
            yield

    def _stamp(self) -> tuple[int, int] | None:
        found = self.labels.stat() if self.labels.exists() else None
        return found and (found.st_mtime_ns, found.st_size)

    def read_settings(self) -> PageSettings | None:
        """Return None if the page has not been used here."""
        if not self.settings.exists():
            return None
        try:
            return PageSettings(**json.loads(self.settings.read_bytes()))
        except (ValueError, TypeError) as error:
            raise DataError(
                f"{self.settings} is damaged ({error}). Delete it: the labels are in {self.labels}."
            ) from None

    def read_entries(self, task: PageTask) -> list[Entry]:
        entries = []
        lines = self.labels.read_bytes().splitlines() if self.labels.exists() else []
        for number, line in enumerate(lines, start=1):
            try:
                entries += [Entry.of_record(task, json.loads(line))] if line.strip() else []
            except (ValueError, KeyError, TypeError) as error:
                cause = f"it lacks {error}" if isinstance(error, KeyError) else error
                raise DataError(
                    f"{self.labels}, line {number}: this is not a row as the page writes them "
                    f"({cause}). Mend or delete that line. Nothing was changed."
                ) from None
        return entries

    def write_settings(self, settings: PageSettings) -> None:
        self._write(self.settings, json.dumps(asdict(settings), ensure_ascii=False, indent=2))

    def write_entries(self, entries: Iterable[Entry]) -> None:
        if self._stamp() != self._labels_as_seen:
            raise OSError(
                f"Another program has changed {self.labels}. To keep its changes, start "
                "`spacy-uq label` again."
            )
        self._write(self.labels, "".join(entry.line for entry in entries))
        self._labels_as_seen = self._stamp()

    def _write(self, path: Path, text: str) -> None:
        with Output(path, force=True, source=()).file() as stream:
            stream.write(text)
        if sys.platform != "win32":  # The new name must reach the disk too, to outlast a power cut.
            descriptor = os.open(self.path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
