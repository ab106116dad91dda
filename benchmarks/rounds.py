"""Alternating rounds between pipelines of this version and of the release, on one pinned core."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from .peers import CALIBRATION_DOCS, promises_for, ready
from .runs import Run, Workspace

_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "MKL", "OPENBLAS")}


class Rival(NamedTuple):
    run: Run
    released: bool = False  # the release's code, with the run's weights
    n_docs: int | None = None  # for a slow one, which reads only the first Docs


class _Stopwatch:
    """The other end of `stopwatch.py`."""

    def __init__(self, process: subprocess.Popen) -> None:
        self._process = process
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(process.pid, {min(os.sched_getaffinity(0))})

    def ask(self, method: str, **arguments: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        print(json.dumps([method, arguments], default=str), file=self._process.stdin, flush=True)
        if not (reply := self._process.stdout.readline()):
            raise SystemExit(f"The stopwatch failed at {method}: {arguments}")
        return json.loads(reply)


@contextmanager
def _stopwatch(workspace: Workspace, released: bool) -> Iterator[_Stopwatch]:
    python = workspace.release if released else sys.executable
    # Isolated, so that the release cannot import this checkout.
    command = [python, "-I", str(Path(__file__).with_name("stopwatch.py")), str(workspace.gpu)]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | _ONE_THREAD,
        text=True,
    ) as process:
        yield _Stopwatch(process)


def saved(workspace: Workspace, rival: Rival) -> Path:
    """Where the rival's pipeline is, calibrated if it is ours."""
    run = rival.run
    if not rival.released:
        return ready(workspace, run)
    path = workspace.models / run.name / "released"
    if not path.exists():
        with _stopwatch(workspace, released=True) as stopwatch:
            stopwatch.ask(
                "adopt",
                config=run.config,
                trained=workspace.best(run),
                dev=workspace.split(run.corpus, "dev"),
                n_docs=CALIBRATION_DOCS,
                promises=promises_for(run),
                output=path.with_suffix(".part"),
            )
        path.with_suffix(".part").rename(path)
    return path


class Rounds:
    """Each version has one process, which keeps its pipelines loaded between rounds."""

    def __init__(self, workspace: Workspace, processes: ExitStack) -> None:
        self._workspace, self._processes = workspace, processes
        self._stopwatches: dict[bool, _Stopwatch] = {}

    def _time(self, rival: Rival, unit: str, raw: bool) -> dict[str, Any]:
        if rival.released not in self._stopwatches:
            started = self._processes.enter_context(_stopwatch(self._workspace, rival.released))
            self._stopwatches[rival.released] = started
        return self._stopwatches[rival.released].ask(
            "time",
            model=saved(self._workspace, rival),
            corpus=self._workspace.split(rival.run.corpus, "test"),
            unit=str(rival.n_docs) if unit == "docs" and rival.n_docs else unit,
            raw=raw,
        )

    def run(self, rivals: Mapping[str, Rival], count: int, unit: str, raw: bool) -> dict[str, list]:
        """For each rival, what `Stopwatch.time` gives in each round."""
        found: dict[str, list] = {title: [] for title in rivals}
        for _ in range(count):
            for title, rival in rivals.items():
                found[title].append(self._time(rival, unit, raw))
        return found
