"""A pipeline's folder and its report. The report quotes texts, so it is never inside the folder."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from ..rows import log
from .output import Output

_REPORT_INSIDE = "report.html"  # Where earlier releases wrote it.


class ModelOutput:
    """Both outputs are checked when this is made. The options are those of `Output`.

    report: True to write one as MODEL.report.html, or another place for it.
    """

    def __init__(
        self,
        path: str | Path,
        *,
        report: bool | str | Path,
        force: bool,
        source: str | Path | Sequence[str | Path | None],
        models: Sequence[object] = (),
    ) -> None:
        if not isinstance(path, str | os.PathLike):
            raise TypeError("Pass `output`, the folder to save the pipeline in.")
        self._folder = Output(path, force=force, source=source, models=models, folder=True)
        self.path, self._report = self._folder.path, None
        self._stem = Path(path) if Path(path).name not in ("", "..") else os.path.abspath(path)
        self._beside = Path(f"{self._stem}.report.html")
        if report is not False:
            place = self._beside if report is True else report
            self._report = Output(place, force=force, source=source, models=models)
            if self._report.path.is_relative_to(self.path):
                raise ValueError(f"html_path (--html) must name a file outside {path}.")

    def covers(self, path: Path) -> bool:
        """Whether writing the folder or the report could replace a file there."""
        outputs = filter(None, (self._folder, self._report))
        return any(path.resolve().is_relative_to(output.path) for output in outputs)

    def _move_old_report_out(self) -> None:
        old = self.path / _REPORT_INSIDE
        if not old.is_file():
            return
        places = (Path(f"{self._stem}.old-report-{number}.html") for number in count(1))
        free = next(place for place in places if not os.path.lexists(place))
        shutil.copy2(old, free)
        log.warning(f"Moved the earlier pipeline's {_REPORT_INSIDE} out of the folder, to {free}.")

    @contextmanager
    def folder(self, page: Callable[[], str] = str) -> Iterator[Path]:
        """Yield the place to save the pipeline in, and then write `page()` as the report."""
        with self._folder.folder(superseded=[_REPORT_INSIDE]) as unfinished:
            yield unfinished
            if self._report is None:  # A new report replaces the old one.
                self._move_old_report_out()
        log.info(f"Wrote {self._folder.name}.")
        if self._report is not None:
            with self._report.file() as stream:
                stream.write(page())
            log.info(f"Wrote its report, {self._report.name}.")
        is_rewritten = self._report is not None and self._report.path == self._beside.resolve()
        if self._beside.exists() and not is_rewritten:
            log.warning(
                f"{self._beside} describes an earlier pipeline and its promises. `evaluate --html` "
                "writes a new report."
            )
