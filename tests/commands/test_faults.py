"""A kill or a full disk leaves no half-written output, and harms no earlier one."""

import multiprocessing
import os
import signal
import sys
from pathlib import Path

import pytest
from spacy.language import Language

from spacy_uq.commands.shell.app import main
from spacy_uq.files.write import atomic
from spacy_uq.integrations import pool

from ..support import HELD_OUT, ROWS, TEXTCAT, calibrated
from .shell import run, saved_model, saved_rows

resource = pytest.importorskip("resource")
COMMANDS = {
    "train": ["train", "rows.jsonl", "-o", "out/result", "--steps", "2", "--lang", "en"],
    "calibrate": ["calibrate", "model", "rows.jsonl", "-o", "out/result"],
    "predict": ["predict", "model", "many.jsonl", "-o", "out/result"],
}


def everything_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(params=COMMANDS)
def command(request):
    """Its output is there already, from an earlier run."""
    saved_model(calibrated(TEXTCAT))
    saved_rows(HELD_OUT), saved_rows(ROWS * 3, "many.jsonl")
    Path("out").mkdir()
    if request.param == "predict":
        Path("out/result").write_text("earlier")
    else:
        saved_model(calibrated(TEXTCAT), "out/result")
    return [*COMMANDS[request.param], "--force"]


def exit_code(arguments, prepare):
    """Of the real entry point, in a process of its own. A fork spares the imports."""

    def child():
        sys.argv = ["spacy-uq", *arguments]
        prepare()
        main()

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(120)
    return process.exitcode


def signal_while_writing(number):
    def to_disk(self, path, exclude):
        (path / "meta.json").write_text("half")
        os.kill(os.getpid(), number)

    def results(*arguments, real=pool.results):
        if any(path.stat().st_size for path in Path("out").glob(".*.part")):
            os.kill(os.getpid(), number)
        return real(*arguments)

    Language.to_disk, pool.results = to_disk, results


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
def test_a_kill(command, number):
    before = everything_in("out")
    code = exit_code(command, lambda: signal_while_writing(number))
    assert code == (128 + number if number == signal.SIGTERM else -number)
    if number == signal.SIGKILL:  # what it could not remove is hidden, and the next run removes it
        assert everything_in("out").items() > before.items()
        with pytest.raises(KeyboardInterrupt), atomic.replacing(Path("out/result"), folder=False):
            raise KeyboardInterrupt
    assert everything_in("out") == before


def test_a_full_disk(command, capfd):
    """A limit on a file's size makes the same writes fail."""
    before = everything_in("out")
    assert exit_code(command, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000,) * 2)) == 1
    assert "result: File too large. Nothing was replaced." in capfd.readouterr().err
    assert everything_in("out") == before


def test_an_interrupt_between_the_two_renames_puts_the_old_folder_back(monkeypatch):
    with atomic.replacing(Path("out/result"), folder=True) as first:
        (first / "first").touch()
    rename = Path.rename

    def interrupted(path, target):
        if path.suffix == ".part":
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt), atomic.replacing(Path("out/result"), folder=True) as new:
        (new / "second").touch()
    assert list(everything_in("out")) == [Path("out/result/first")]


def test_a_folder_is_replaced_and_a_living_run_is_left_alone():
    with atomic.replacing(Path("out/result"), folder=True) as slower:
        with atomic.replacing(Path("out/result"), folder=True) as faster:
            (faster / "first").touch()
        (slower / "second").touch()
    assert list(everything_in("out")) == [Path("out/result/second")]


def test_a_nan_loss_stops_the_command_with_a_cause():
    run("configs")
    config = Path("configs/textcat.cfg")
    config.write_text(config.read_text().replace("learn_rate = 0.002", "learn_rate = 1e30"))
    error = run("train", saved_rows(HELD_OUT), "-o", "out", "--config", config, status=1).stderr
    assert "NaN after step 1. Lower the learning rate" in error
    assert not Path("out").exists()
    assert "Pass --force" in run("configs", status=1).stderr
