"""The labelling page: how accurate a model its user ends with, and how long that user waits.

The times need `chromium` and `chromedriver`, and use every core.
"""

import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from selenium import webdriver

from scripts.corpora import top_label
from spacy_uq.files.write.records import json_line
from spacy_uq.labelling.page.background import Background
from spacy_uq.labelling.page.folder import WorkFolder
from spacy_uq.labelling.page.starting import Start, open_desk
from spacy_uq.models.few_shot.vector_cache import FOLDER_VARIABLE, keeping_vectors
from spacy_uq.training.run import TrainingResult

from . import labelling
from .runs import Workspace, kept
from .tables import figure, table

CORPORA = ("hwu64", "clinc150")
_LEVEL, _LABELS, _SITTINGS = 0.9, 600, 3
_LABELS_A_FIT = 25  # The script labels faster than the model fits.
_TIMED_KEYS = 15
Record = dict[str, Any]

# Give the true label by the search box. Returns the seconds until the next text is painted, and
# until the figures are those of a model that knows the label.
_TIME_A_KEY = """
const [label, done] = arguments;
const until = async (isSo) => { while (!isSo()) await new Promise((go) => setTimeout(go, 4)); };
const before = card.key, count = known.given, box = byId("search");
box.focus();
box.value = label;
box.dispatchEvent(new Event("input"));
const started = performance.now(), seconds = () => (performance.now() - started) / 1000;
box.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
(async () => {
  await until(() => card.key !== before && !isBusy);
  await new Promise(requestAnimationFrame);
  const next = seconds();
  await until(() => known.given > count && known.is_current);
  done([next, seconds()]);
})();
"""


def _folder(workspace: Workspace) -> Path:
    (folder := workspace.models / "page").mkdir(parents=True, exist_ok=True)
    return folder


def _write_inputs(folder: Path, truth: Mapping[str, str], texts: list[str]) -> tuple[Path, Path]:
    inbox, labels = folder / "inbox.jsonl", folder / "labels.txt"
    inbox.write_text("".join(json_line({"text": text}) for text in texts), "utf-8")
    labels.write_text("\n".join(sorted(set(truth.values()))), "utf-8")
    return inbox, labels


class _Saved(Exception):
    """Ends a sitting once its model is made, since answering the inbox shows nothing here."""


def _sitting(corpus: Any, seed: int) -> Record:
    """Give the true labels to the page's own desk and model, with no server or thread."""
    rows = labelling._inbox(corpus, seed)
    truth = {row.text: (row.labels or [""])[0] for row in rows}

    def save(result: TrainingResult) -> None:
        raise _Saved(result)

    with tempfile.TemporaryDirectory() as scratch, keeping_vectors():
        inbox, labels = _write_inputs(Path(scratch), truth, [row.text for row in rows])
        with (folder := WorkFolder(Path(scratch, "work"))).held():
            desk = open_desk(folder, Start(inbox, labels, precision=_LEVEL), {})
            background, shown = Background(desk, Path(scratch), save), {}
            for count in range(_LABELS):
                while count % _LABELS_A_FIT == 0 and background.step():
                    pass
                if count % 100 == 0:
                    shown[count] = vars(background.figures)
                key, entry = desk.current() or sys.exit("The inbox ran out.")
                desk.answer(key, [truth[entry.text]], None)
            background.ask_to_finish()
            try:
                background.step()
            except _Saved as saved:
                labelled = {entry.text for entry in desk.now.entries.values()}
                waiting = [row for row in rows if row.text not in labelled]
                tested = corpus.tested(saved.args[0], waiting[: labelling._INBOX_JUDGED])
    n_random = sum(bool(entry.draw) for entry in desk.now.entries.values())
    return tested | {"random": n_random, "shown": shown | {_LABELS: vars(background.figures)}}


def _accuracy_tables(workspace: Workspace) -> str:
    page, loop = (
        labelling._draws(workspace, "hwu64", run, _SITTINGS)
        for run in (_sitting, labelling._through_the_loop)
    )
    ours, theirs = labelling._column(page), labelling._column(loop)
    compared = table(["", "The page", "`review`"], [[x, ours[x], theirs[x]] for x in ours])
    counts = [str(count) for count in range(100, _LABELS + 1, 100)]
    rows = [
        [title, *(figure([x["shown"][at][key] or 0 for x in page], 1, 100) for at in counts)]
        for title, key in {"Answered": "answered", "Forecast gain": "gain"}.items()
    ]
    return f"{compared}\n{table(['Shown, in percent, at', *counts], rows)}"


def _inbox_of(workspace: Workspace, size: int) -> dict[str, str]:
    """CLINC150's texts, with their labels. Past its size, two texts of one intent are joined."""
    docs, rng = workspace.docs("clinc150", "train"), random.Random(0)
    truth = {doc.text: top_label(doc) for doc in docs}
    by_label = defaultdict(list)
    for text, label in truth.items():
        by_label[label].append(text)
    while len(truth) < size:
        label = rng.choice(list(by_label))
        truth[", and ".join(rng.sample(by_label[label], 2))] = label
    return dict(rng.sample(list(truth.items()), size))


@contextmanager
def _browser() -> Iterator[webdriver.Chrome]:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or sys.exit("This needs chromium.")
    for flag in ("headless", "no-sandbox", "disable-gpu", "disable-background-networking"):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as chrome:
        chrome.set_script_timeout(600)
        yield chrome


def _wait(chrome: webdriver.Chrome, condition: str) -> None:
    while not chrome.execute_script(f"return Boolean(known && card && {condition})"):
        time.sleep(0.2)


def _timed(folder: Path, truth: Mapping[str, str], *, until_read: bool) -> Record:
    """Start the command on the folder as it stands, and time its start and some keys."""
    inbox, labels = _write_inputs(folder, truth, list(truth))
    words = ["label", inbox, "-o", folder / "work", "--labels", labels, "--precision", _LEVEL]
    command = [sys.executable, "-m", "spacy_uq", *map(str, words), "--no-browser"]
    environment = {x: y for x, y in os.environ.items() if not x.endswith("_NUM_THREADS")}
    environment[FOLDER_VARIABLE] = str(folder)
    with _browser() as chrome:
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as run:
            try:
                chrome.get(next(iter(run.stdout or ())))
                _wait(chrome, "true")
                first = time.perf_counter() - started
                _wait(chrome, "known.has_hints")
                ready = time.perf_counter() - started
                _wait(chrome, "!known.activity" if until_read else "true")
                keys = []
                for _ in range(_TIMED_KEYS):
                    label = truth[chrome.execute_script("return card.text")]
                    keys.append(chrome.execute_async_script(_TIME_A_KEY, label))
            finally:
                run.terminate()
    return {"first": first, "ready": ready, "keys": keys}


def _label_quickly(folder: Path, truth: Mapping[str, str]) -> None:
    """Bring the folder up to `_LABELS`, with the inbox read, as if a sitting had been stopped."""
    os.environ[FOLDER_VARIABLE] = str(folder)
    with (work := WorkFolder(folder / "work")).held(), keeping_vectors():
        desk = open_desk(work, Start(folder / "inbox.jsonl"), {})
        background = Background(desk, folder, print)
        while background.step():
            pass
        desk.picks = [at for at, _ in desk.inbox.draws(())][::-1][:_LABELS]
        desk.lacks_random_rows = False
        while len(desk.now.entries) < _LABELS:
            key, entry = desk.current() or sys.exit("The inbox ran out.")
            desk.answer(key, [truth[entry.text]], None)


def _times(workspace: Workspace, size: int, *, resumed: bool) -> Record:
    def measure() -> Record:
        truth, folder = _inbox_of(workspace, size), _folder(workspace) / str(size)
        if resumed:
            _label_quickly(folder, truth)
        else:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        return _timed(folder, truth, until_read=resumed)

    return kept(_folder(workspace) / f"times-{size}-{resumed}.json", measure)


def _time_table(workspace: Workspace) -> str:
    cases = {
        "10,000 texts, new": _times(workspace, 10_000, resumed=False),
        f"10,000 texts, resumed at {_LABELS} labels": _times(workspace, 10_000, resumed=True),
        "100,000 texts, new": _times(workspace, 100_000, resumed=False),
    }

    def spread(times: list[float], scale: int, digits: int) -> str:
        return " / ".join(figure(x, digits, scale) for x in (statistics.median(times), max(times)))

    rows = []
    for title, found in cases.items():
        texts, figures = map(list, zip(*found["keys"], strict=True))
        starts = (figure(found[name], 1) for name in ("first", "ready"))
        rows.append([title, *starts, spread(texts, 1000, 0), spread(figures, 1, 1)])
    titles = ["First text, s", "First shortlist, s", "Next text, ms", "Figures, s"]
    return table(["Median / slowest", *titles], rows)


def train(workspace: Workspace) -> None:
    with labelling.keeping_encodings(workspace):
        _accuracy_tables(workspace)
    _time_table(workspace)


def report(workspace: Workspace) -> str:
    return "\n".join([_accuracy_tables(workspace), _time_table(workspace)])
