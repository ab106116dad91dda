"""Writing results."""

import csv
import json

import pytest

from spacy_uq.files.formulas import escape_cell, unescape_cell
from spacy_uq.files.write.output import Output
from spacy_uq.files.write.records import write_records


@pytest.mark.parametrize("text", ["=1+1", "+a", "-a", "@a", "\t=a", " =a", "'=a", "''+a", "\ra"])
def test_a_formula_is_escaped_reversibly(text):
    assert escape_cell(text) == f"'{text}"
    assert unescape_cell(escape_cell(text)) == text


def test_a_table_has_every_column_and_no_formula(tmp_path):
    records = [
        {"text": "=A1", "label": "x", "input": {"label": "old", "sum": "-5"}},
        {"text": "'tis\né", "label": None, "input": {"@late": [1]}},
    ]
    write_records(records, Output(tmp_path / "out.csv", force=False, source="-"))
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as stream:
        assert list(csv.reader(stream)) == [
            ["row", "text", "label", "input.label", "sum", "'@late"],
            ["1", "'=A1", "x", "old", "-5", ""],
            ["2", "'tis\né", "", "", "", "[1]"],
        ]


@pytest.mark.parametrize("name", ["out.jsonl", "out.json", "out.csv"])
def test_a_failure_leaves_the_earlier_output(name, tmp_path):
    def records():
        yield {"text": "a"}
        raise OSError("No space left on device")

    (tmp_path / name).write_text("earlier")
    with pytest.raises(OSError, match="No space"):
        write_records(records(), Output(tmp_path / name, force=True, source="-"))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "earlier"}


def test_a_line_of_json_is_one_line_for_every_reader(tmp_path):
    record = {"text": "a\u2028b\x85c\ud800"}
    write_records([record], Output(tmp_path / "out", force=False, source="-"))
    assert [*map(json.loads, (tmp_path / "out").read_text("utf-8").splitlines())] == [record]


def test_force_replaces_only_a_pipeline_and_never_the_input(tmp_path):
    (tmp_path / "thesis.txt").write_text("years of work")
    (tmp_path / "meta.json").write_text("{}")
    with pytest.raises(FileExistsError, match="not a pipeline"):
        Output(tmp_path, force=True, source="-", folder=True)
    with pytest.raises(ValueError, match="would destroy the input"):
        Output(tmp_path / "thesis.txt", force=True, source=tmp_path)
    (tmp_path / "config.cfg").write_text("")
    with pytest.raises(FileExistsError, match="Pass --force"):
        Output(tmp_path, force=False, source="-", folder=True)
    with pytest.raises(ValueError, match="would destroy the input"):
        Output(tmp_path, force=True, source=tmp_path / "thesis.txt", folder=True)
    with (
        pytest.raises(KeyboardInterrupt),
        Output(tmp_path, force=True, source="-", folder=True).folder(),
    ):
        raise KeyboardInterrupt
    assert (tmp_path / "thesis.txt").exists() and not list(tmp_path.parent.glob(".*.part"))


@pytest.mark.parametrize("folder", [False, True])
def test_what_takes_the_name_during_a_run_is_kept_and_so_is_the_output(folder, tmp_path):
    output = Output(tmp_path / "out", force=False, source="-", folder=folder)
    with (
        pytest.raises(FileExistsError, match="finished output is in"),
        (output.folder if folder else output.file)(),
    ):
        (tmp_path / "out").mkdir()
        (tmp_path / "out/notes").touch()
    assert (tmp_path / "out/notes").exists() and len(list(tmp_path.glob("out.*"))) == 1


def test_a_replaced_file_keeps_its_permissions_and_a_link_picks_the_format(tmp_path):
    (tmp_path / "private").touch(0o600)
    (tmp_path / "out.csv").symlink_to("private")
    write_records([{"text": "a"}], Output(tmp_path / "out.csv", force=True, source="-"))
    assert (tmp_path / "private").read_text("utf-8-sig") == "row,text\n1,a\n"
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600
