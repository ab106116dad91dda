"""The command line is made from the functions' signatures, and starts quickly."""

import inspect
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import pytest
import typer
from typer.testing import CliRunner

from spacy_uq import commands
from spacy_uq.commands.shell import flags
from spacy_uq.commands.shell.app import load_command
from spacy_uq.commands.shell.declaration import Command, Flag
from spacy_uq.commands.shell.options import options_of, typer_function
from spacy_uq.files.reader import Reading

from ..support import ROOT
from .shell import run, saved_rows


def keywords_of(name):
    return {option.keyword for option in options_of(load_command(name))}


@pytest.mark.parametrize("flag, shown", [("--help", "calibrate"), ("--version", "spacy-uq 0.")])
def test_help_and_version_import_neither_spacy_nor_torch(flag, shown):
    arguments = [sys.executable, "-X", "importtime", "-m", "spacy_uq", flag]
    result = subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert shown in result.stdout and "typer" in imported
    assert imported.isdisjoint({"spacy", "thinc", "torch", "numba", "numpy"})


@pytest.mark.parametrize("name", commands.COMMANDS)
def test_each_command_is_a_function_whose_keywords_are_its_flags(name):
    command = load_command(name)
    assert getattr(commands, name) is command.function
    in_python = inspect.signature(command.function).parameters.keys() - {"reading", *command.fixed}
    assert keywords_of(name) - {"code", *flags.READING} == in_python
    assert f"Example: spacy-uq {name}" in run(name, "--help").output


def test_each_way_to_override_the_reading_of_a_file_has_a_flag():
    assert flags.READING.keys() == Reading.__annotations__.keys()


def test_only_the_commands_that_group_rows_offer_to():
    offering = {name for name in commands.COMMANDS if "group_column" in keywords_of(name)}
    judging = {"calibrate", "evaluate", "review", "scores", "monitor", "compare"}
    assert offering == judging | {"train", "label", "cascade", "distill"}
    rows = [{"text": f"Text {i}", "label": "ab"[i % 2], "customer": i // 4} for i in range(20)]
    assert "--group-column" not in run("convert", saved_rows(rows), "-o", "rows.spacy").output


def test_a_signature_gives_the_flags_their_names_types_and_defaults():
    calls = []

    def count(
        data: flags.Input,
        *,
        max_rows: Annotated[int, Flag("")] = 10,
        strict: Annotated[bool | None, Flag("")] = None,
        precision: flags.Precision = None,
        json_path: flags.Json = None,
    ):
        calls.append((data, max_rows, strict, precision, json_path))
        return "counted"

    app = typer.Typer()
    app.command()(typer_function(Command(count, "", show=lambda result, _: result)))

    def invoke(line):
        result = CliRunner().invoke(app, line.split())
        return result.exit_code, result.stdout

    assert invoke("a.csv") == (0, "counted\n")
    assert invoke("- --max-rows 3 --no-strict --precision a=0.9 --json -") == (0, "")
    assert invoke("a.csv --max-rows many")[0] == invoke("a.csv --precision high")[0] == 2
    assert calls == [("a.csv", 10, None, None, None), ("-", 3, False, {"a": 0.9}, "-")]


def test_a_parameter_with_no_flag_is_refused():
    def count(data: Path): ...

    with pytest.raises(TypeError, match="parameter data"):
        options_of(Command(count, ""))


@pytest.mark.parametrize("name", ["train", "calibrate"])
def test_the_output_is_required_though_the_data_before_it_is_not(name):
    assert "Missing option" in run(name, "model", status=2).stderr
    with pytest.raises(TypeError, match="Pass `output`"):
        getattr(commands, name)("model")
