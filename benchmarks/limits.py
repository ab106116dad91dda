"""Input past each limit, under a cap of 2 GB; and the cost of ten times the usual size."""

import gzip
import json
import resource
import subprocess
import sys
import time
import zipfile
import zlib
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain, cycle, islice, repeat
from pathlib import Path

import openpyxl

from scripts.corpora import top_label
from spacy_uq.files import limits

from .headline import TEXTCAT
from .peers import ready
from .runs import Workspace, kept, measured
from .tables import figure, table

CORPORA = ("ag_news",)
_CAP, _MB, _USUAL_ROWS = 2 * 2**30, 2**20, 10_000
_ROW = b'{"text": "a short text", "label": "a"}\n'


def _gzipped(blocks: Iterable[bytes]) -> Callable[[Path], None]:
    def write(path: Path) -> None:
        with gzip.open(path, "wb", 1) as stream:
            stream.writelines(blocks)

    return write


def _workbook(path: Path) -> None:
    openpyxl.Workbook().save(path)
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/sharedStrings.xml", "w", force_zip64=True) as part,
    ):
        part.writelines(repeat(b" " * _MB, 3000))


def _docbin(path: Path) -> None:
    packer = zlib.compressobj(1)
    blocks = chain([b"\x81\xa5attrs"], repeat(b"\0" * _MB, 3000))
    path.write_bytes(b"".join(map(packer.compress, blocks)) + packer.flush())


def _too_large() -> dict[str, tuple[str, Callable[[Path], None]]]:
    """By title: the command, and what writes its input."""
    labels = (b'{"text": "a", "label": "%d"}\n' % i for i in range(100_000))
    return {
        "One line of 3 GB": ("predict", _gzipped(repeat(b"a" * _MB, 3000))),
        "One CSV row of 3 GB, on many lines": (
            "predict",
            _gzipped(chain([b'text,label\n"'], repeat(b"a few more words\n" * 61_000, 3000))),
        ),
        "One CoNLL sentence of 3 GB": (
            "predict",
            _gzipped(repeat(b"Ann B-PER\nis O\n" * 70_000, 3000)),
        ),
        "JSON nested ten million deep": (
            "predict",
            _gzipped([b'{"text": "a", "b": ', b"[" * 10**7]),
        ),
        "100,000 columns": ("predict", _gzipped([b"text" + b",a" * 100_000])),
        "100,000 labels": ("train", _gzipped(labels)),
        "Two million rows": ("train", _gzipped([_ROW * 2 * limits.MAX_LOADED_ROWS])),
        "3 GB of JSON lines": ("train", _gzipped(repeat(_ROW * 27_000, 3000))),
        "An Excel file that unpacks to 3 GB": ("predict", _workbook),
        "A `DocBin` that unpacks to 3 GB": ("predict", _docbin),
    }


def _refusal(folder: Path, model: Path, command: str, write: Callable[[Path], None]) -> list:
    write(data := folder / "input")
    arguments = [command, *[model] * (command == "predict"), data, "-o", folder / "output"]
    started = time.monotonic()
    done = subprocess.run(
        [sys.executable, "-m", "spacy_uq", *map(str, arguments)],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (_CAP, _CAP)),
    )
    message = done.stderr.splitlines()[-1]
    if done.returncode != 1 or "limit" not in message:
        raise SystemExit(f"Not refused: {done.stderr}")
    return [time.monotonic() - started, message]


def _growth(workspace: Workspace, folder: Path) -> dict[str, list[dict]]:
    rows = [{"text": d.text, "label": top_label(d)} for d in workspace.docs("ag_news", "train")]
    model = folder / "model-100"  # which has seen next to none of the larger files
    costs: dict[str, list[dict]] = {}
    for count in (100, _USUAL_ROWS, 10 * _USUAL_ROWS):
        some = (row | {"text": f"{row['text']} {i}"} for i, row in enumerate(cycle(rows)))
        data = folder / "rows.jsonl"
        data.write_text("".join(f"{json.dumps(row)}\n" for row in islice(some, count)))
        scratch = ["--encoder", "none", "--steps", "8", "-o", folder / f"model-{count}", "--force"]
        for arguments in (
            ["train", data, *scratch],
            ["calibrate", model, data, "-o", folder / "calibrated", "--force"],
            ["evaluate", model, data],
            ["predict", model, data, "-o", folder / "results.jsonl", "--force"],
        ):
            command = [sys.executable, "-m", "spacy_uq", *map(str, arguments)]  # type: ignore[call-overload]
            costs.setdefault(command[3], []).append(measured(command, folder / "log"))
    return costs


def train(workspace: Workspace) -> None:
    workspace.train(TEXTCAT)


def report(workspace: Workspace) -> str:
    folder, refusals = workspace.models / "limits", []
    folder.mkdir(exist_ok=True)
    for i, (title, (command, write)) in enumerate(_too_large().items()):
        refuse = partial(_refusal, folder, ready(workspace, TEXTCAT), command, write)
        refusals.append([title, f"`{command}`", figure(kept(folder / f"{i}.json", refuse)[0], 0)])
    growth = [
        [
            f"`{name}`",
            *(f"{c['cpu_minutes'] * 60:.0f} s, {c['peak_gb'] * 1024:,.0f} MB" for c in costs[1:]),
        ]
        for name, costs in kept(folder / "growth.json", partial(_growth, workspace, folder)).items()
    ]
    return "\n".join(
        [
            table(["Input", "Command", "Refused after, s"], refusals),
            table(["Command", "10,000 rows", "100,000 rows"], growth),
        ]
    )
