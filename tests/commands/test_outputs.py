"""An output destroys nothing, even with --force, and `convert` drops no annotation."""

import shutil
from pathlib import Path

import pytest
import spacy
from spacy.tokens import DocBin

from spacy_uq import commands

from ..support import HELD_OUT, TEXTCAT, calibrated
from .shell import run, saved_model, saved_rows


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def model():
    Path("in").mkdir()
    saved_rows(HELD_OUT, "in/rows.jsonl")
    return saved_model(calibrated(TEXTCAT), "m")


def test_calibrating_in_place_keeps_the_users_files_and_moves_the_report_out(model):
    Path("m/notes").mkdir()
    mine = {Path(name): name.encode() for name in ("m.report.html", "m/notes/a.txt", "m/.keep")}
    for path, content in mine.items():
        path.write_bytes(content)
    Path("m/link").symlink_to("notes")
    Path("m/report.html").write_text("as an earlier release wrote it")
    before = everything()
    done = run("calibrate", model, "in", "-o", model, "--force", "--coverage", "0.8")
    assert mine.items() < everything().items() != before.items()
    assert Path("m/link").is_symlink() and spacy.load(model).pipe_names == ["uq_textcat"]
    assert "m.report.html describes an earlier pipeline" in done.stderr
    assert not Path("m/report.html").exists()
    assert Path("m.old-report-1.html").read_text() == "as an earlier release wrote it"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("evaluate m in --json m/meta.json", "damage the pipeline in"),
        ("evaluate m in --html m/uq_textcat/model", "damage the pipeline in"),
        ("predict m in -o m/vocab/strings.json", "damage the pipeline in"),
        ("scores in/rows.jsonl --save m/config.cfg", "damage the pipeline in"),
        ("distill m in -o out --answers m/tokenizer", "damage the pipeline in"),
        ("predict hf:in m/meta.json -o in/rows.jsonl", "destroy in, which this command reads"),
        ("cascade m m in -o m", "destroy m, which this command reads"),
        ("distill m in -o m", "destroy m, which this command reads"),
        ("distill m in -o out --answers in/rows.jsonl", "destroy the input"),
        ("predict m in -o in/out.jsonl", "the next run would read it"),
        ("redact m in -o in/out.jsonl", "the next run would read it"),
        ("review m in -o in/more/out.csv", "the next run would read it"),
        ("train in -o in/model", "the next run would read it"),
    ],
)
def test_force_is_no_licence(command, message, model):
    before = everything()
    assert message in run(*command.split(), "--force", status=1).stderr
    assert everything() == before


def test_the_shells_redirections_are_seen(model, monkeypatch):
    before, path = everything(), Path("in/rows.jsonl")
    with path.open() as stdin, path.open("a") as stdout, monkeypatch.context() as patched:
        patched.setattr("sys.stdin", stdin)
        with pytest.raises(ValueError, match="destroy standard input's file"):
            commands.convert("-", path, force=True)
        patched.setattr("sys.stdout", stdout)
        with pytest.raises(ValueError, match="Standard output goes into the input"):
            commands.predict(model, "in")
    assert everything() == before


@pytest.mark.parametrize(
    "part",
    [
        "meta.json",
        "config.cfg",
        "tokenizer",
        "vocab/strings.json",
        "vocab/vectors",
        "uq_textcat/cfg",
    ],
)
def test_a_damaged_models_error_names_the_file(part, model):
    path = Path(model, part)
    path.write_bytes(path.read_bytes()[:30])
    assert f"Cannot load {path}" in run("predict", model, "in", status=1).stderr


def test_a_missing_part_is_named(model):
    shutil.rmtree("m/uq_textcat")
    assert str(Path("m/uq_textcat")) in run("predict", model, "in", status=1).stderr


def test_convert_says_what_it_read_and_shows_two_examples():
    Path("a").write_text("__label__x so it goes\n__label__x on it goes\n__label__y it stops\n")
    said = run("convert", "a", "-o", "a.spacy").stderr
    assert "a: fastText." in said and said.count("For example") == 2
    assert "'so it goes', labels ['x']" in said and "line 3: 'it stops', labels ['y']" in said


@pytest.mark.parametrize(
    ("content", "option"),
    [
        ('{"text": "Ann left", "found": [{"who": "Ann"}]}\n', "--text-column=text"),
        ("text,entities\nAnn left,PER: Ann\nBo came,PER: Bo\n", "--text-column=text"),
        ("ASK:late where is it\nASK:pay how much\nand a stray line\n", "--format=text"),
        ("<START:person> Ann <END> left\n", "--format=text"),
    ],
)
def test_convert_refuses_to_drop_annotation_unless_told(content, option):
    Path("a").write_text(content)
    assert "annotation, which was not read" in run("convert", "a", "-o", "b", status=1).stderr
    assert not Path("b").exists()
    run("convert", "a", "-o", "b", option)


def test_convert_warns_of_a_name_that_promises_another_format():
    Path("a.csv").write_text("text,label\nThe parcel is late,delivery\nPay me back,refund\n")
    assert "is a DocBin" in run("convert", "a.csv", "-o", "b.jsonl").stderr
    assert "is a DocBin" not in run("convert", "a.csv", "-o", "b.spacy").stderr


def test_convert_keeps_plain_texts_and_span_groups():
    Path("a").write_text("id,text\n1,Ann left\n2,Bo came\n")
    assert commands.convert("a", "a.spacy") == 2
    doc = (nlp := spacy.blank("xx"))("Ann Lee left")
    doc.spans["sc"] = [doc.char_span(0, 7, "PER"), doc.char_span(0, 3, "FIRST")]
    DocBin(docs=[doc]).to_disk("b.spacy")
    commands.convert("b.spacy", "c.spacy")
    (again,) = DocBin().from_disk("c.spacy").get_docs(nlp.vocab)
    assert [(span.text, span.label_) for span in again.spans["sc"]] == [
        ("Ann", "FIRST"),
        ("Ann Lee", "PER"),
    ]
