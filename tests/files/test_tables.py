"""Classification data, in every form that people save it in."""

import gzip
import io
import json
import logging

import pytest

from spacy_uq.files import limits
from spacy_uq.files.formats import delimited
from spacy_uq.files.labelled.dataset import LabelledFile
from spacy_uq.files.read import streams
from spacy_uq.files.reader import Reader
from spacy_uq.files.rows import DataError

from .files import PAIRS, dataset, lines, pairs, saved, table, workbook

HEADER = ("text", "label")
CLEAN = table([HEADER, *PAIRS])
RECORDS = [{"text": text, "label": label} for text, label in PAIRS]


def label_studio(text, *choices, cancelled=False):
    results = [[{"from_name": "topic", "value": {"choices": [choice]}}] for choice in choices]
    annotations = [{"result": result, "was_cancelled": cancelled} for result in results]
    return {"id": 1, "data": {"text": text, "category": "mail"}, "annotations": annotations}


SAME = {
    "clean": CLEAN,
    "semicolons": table([HEADER, *PAIRS], ";"),
    "tabs": table([HEADER, *PAIRS], "\t"),
    "bars": table([HEADER, *PAIRS], "|"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac line endings": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": table([HEADER, *PAIRS], "\t").encode("utf-16"),
    "utf-16 with no mark": CLEAN.encode("utf-16-le"),
    "gzip": gzip.compress(CLEAN.encode()),
    "excel's hint": "sep=;\n" + table([HEADER, *PAIRS], ";"),
    "header's case": table([(" TEXT", "Label "), *PAIRS]),
    "title": "Tickets\nExported:,2026-01-05\n\n" + CLEAN,
    "title over other names": "Exported:,2026-01-05\n" + table([("Message", "Team"), *PAIRS]),
    "title with a column's name": "Description,March export\n\n" + CLEAN,
    "title over unknown names": "Exported by,Desk\n\n" + table([("Complaint", "Team"), *PAIRS]),
    "a label for a name": table([("text", "refund"), *PAIRS]),
    "another kind of entities": table([(*HEADER, "Entities"), *((*p, "Acme") for p in PAIRS)]),
    "broken entities": lines(record | {"spans": [[0, 999, "X"]]} for record in RECORDS),
    "json with other data": lines(
        {"message": t, "label": x, "data": {"a": "b c"}} for t, x in PAIRS
    ),
    "json in a wrapper": json.dumps({"name": "export", "rows": RECORDS}),
    "padded title": "Text,\n,\n" + CLEAN,
    "empty rows": table([HEADER, (), *PAIRS[:3], ("", ""), *PAIRS[3:], ()]),
    "empty columns": table([("", *row, "") for row in (HEADER, *PAIRS)]),
    "repeated header": table([HEADER, *PAIRS[:3], HEADER, *PAIRS[3:]]),
    "space after commas": "text, label\n"
    + "".join(f"{table([[t]])[:-1]}, {x}\n" for t, x in PAIRS),
    "no header": table([(label, text) for text, label in PAIRS]),
    "other names": table([("Nr", "Anliegen", "Team"), *((i, *p) for i, p in enumerate(PAIRS))]),
    "pandas's index": table([("", "body", "intent"), *((i, *p) for i, p in enumerate(PAIRS))]),
    "excel": workbook(Notes=[["Exported on Monday"]], Data=[["Tickets"], [], HEADER, *PAIRS]),
    "json lines": lines(RECORDS),
    "json under a comment": "// exported\n" + lines(RECORDS),
    "json array": json.dumps(RECORDS, indent=2),
    "json pairs": lines(PAIRS),
    "cats": lines({"text": t, "cats": {x: 1.0, "spam": 0}} for t, x in PAIRS),
    "doccano": lines({"id": 1, "data": t, "label": [x]} for t, x in PAIRS),
    "prodigy": lines(
        [{"text": t, "accept": [x], "answer": "accept", "_input_hash": 1} for t, x in PAIRS]
        + [{"text": "unsure", "accept": ["other"], "answer": a} for a in ("ignore", "reject")]
    ),
    "label studio": json.dumps(
        [label_studio(t, x, "spam", x) for t, x in PAIRS]
        + [label_studio("tie", "a", "b"), label_studio("skipped", "a", cancelled=True)]
    ),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_clean_files_rows(form, tmp_path):
    data = dataset(tmp_path, SAME[form])
    assert (data.task, pairs(data)) == ("textcat", PAIRS)


@pytest.mark.parametrize("form", ["windows", "utf-16", "json array", "json lines", "clean"])
def test_a_row_may_straddle_blocks(form, tmp_path, monkeypatch):
    for size in range(152, 172, 2 if form == "utf-16" else 1):
        monkeypatch.setattr(streams, "_BLOCK", size)
        assert pairs(dataset(tmp_path, SAME[form])) == PAIRS


def test_a_folder_and_standard_input(tmp_path, monkeypatch):
    saved(tmp_path, table([HEADER, *PAIRS[:3]]), "a")
    saved(tmp_path, lines(RECORDS[3:]), "b")
    saved(tmp_path, b"\0\0\0\1Bud1", ".DS_Store")
    assert pairs(LabelledFile(tmp_path, {})) == PAIRS
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SAME["gzip"])))
    assert pairs(LabelledFile("-", {})) == PAIRS


def test_quotes_in_an_unquoted_tsv_are_text(tmp_path):
    rows = [('"Hi" she said', "a"), ('"never closed', "b"), ("plain", "a"), ('5 feet 3"', "b")]
    assert pairs(dataset(tmp_path, "".join(f"{t}\t{x}\n" for t, x in [HEADER, *rows]))) == rows


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_tsv_is_judged_by_its_first_telling_quote_however_late(ending, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_SAMPLED_CHARACTERS", 50)
    plain = [("plain", "a")] * 30
    for late in (
        [('"never closed', "b"), ('5 feet 3"', "b")],
        [('"Hi" she said', "b")],
        [('a 5" nail', "b"), *plain, ('"never closed', "b")],
    ):
        content = "".join(f"{t}\t{x}{ending}" for t, x in [HEADER, *plain, *late])
        assert pairs(dataset(tmp_path, content)) == plain + late
        enclosed = content.replace("plain", '"plain"', 1)  # This shows nothing either way.
        assert pairs(dataset(tmp_path, enclosed)) == plain + late
    for count in range(20, 28):  # A quoted cell may begin in one sample and end in the next.
        rows = plain[:count] + PAIRS
        assert pairs(dataset(tmp_path, table([HEADER, *rows], "\t", ending))) == rows


@pytest.mark.parametrize(
    "texts",
    [
        ["Hello, world", "Yes, please", "No, thanks"],
        ["[urgent] call me", "{name} is missing"],
        ["a;b", "nothing else here", "nor here", "or here"],
        ["review"],
        ["I never got the confirmation E-mail"],
        ["I rent U-Haul", "Jam on I-95", "My lost E-ticket"],
        ["I was charged $1,200 twice", "Refund $2,500 today", "It was 3,000"],
        ["Hi, question", "Where is my order, please"],
        ['"Fine", she said', "Yes, it is"],
    ],
)
def test_prose_is_not_taken_for_a_table(texts, tmp_path):
    assert [row.text for row in Reader(saved(tmp_path, "\n".join(texts)), {})] == texts


def test_long_quoted_texts_under_unknown_names(tmp_path):
    rows = [(f"{'well, ' * 20}number {i}", "ab"[i % 2]) for i in range(6)]
    assert pairs(dataset(tmp_path, table([("Complaint", "Product"), *rows]))) == rows


@pytest.mark.parametrize("header", [None, True])
@pytest.mark.parametrize("names", ["id,customer,channel,message", "Nr,Kunde,Kanal,Nachricht"])
@pytest.mark.parametrize(
    "row", ["3,Priya Nair,text,Please ring me on 415-555-0122", "T-3,Priya Nair,text,Ring me"]
)
def test_a_cell_that_reads_like_a_heading_does_not_move_the_header(row, names, header, tmp_path):
    rows = ["1,Ann Lee,mail,It is late", "2,Bo Chen,chat,It broke", row, "4,Cy Roe,mail,Thanks"]
    path = saved(tmp_path, "\n".join([names, *rows]))
    found = [x.fields for x in Reader(path, {"header": header}).records(bounded=True)]
    assert [",".join(found[0]), *(",".join(x.values()) for x in found)] == [names, *rows]


@pytest.mark.parametrize(
    ("title", "names"),
    [
        ("Exported by,Ann", "id,text,team"),
        ("Exported,2026-01-05,Ann", "id,text,team"),
        ("Report,March,Private\n", "id,text,team"),
        ("Report,March,Private", "id,text,label"),
    ],
)
def test_a_header_is_still_found_below_a_wide_title(title, names, tmp_path):
    content = f"{title}\n{names}\n" + table((i, *pair) for i, pair in enumerate(PAIRS))
    assert [row.text for row in Reader(saved(tmp_path, content), {})] == [x for x, _ in PAIRS]


def test_positions_count_an_empty_column(tmp_path):
    content = table([("", "note", "team", "desk"), *(("", *pair, "x") for pair in PAIRS)])
    assert pairs(dataset(tmp_path, content, text_column="2", label_column="3")) == PAIRS


@pytest.mark.parametrize(
    "content",
    [
        'Text\n"a\nb"\none, two\n',
        'Our mail\ntext\n"a\nb"\none, two',
        'Complaint\n"a\nb"\n"one, two"',
    ],
)
def test_one_column_keeps_its_commas_and_loses_its_header(content, tmp_path):
    path = saved(tmp_path, content)
    assert [row.text for row in Reader(path, {})] == ["a\nb", "one, two"]


@pytest.mark.parametrize(
    "content",
    [
        table([HEADER, ("t1", "a|b"), ("t2", "a"), ("t3", "b")]),
        table([HEADER, ("t1", "a, b"), ("t2", "a"), ("t3", "b")]),
        table([HEADER, ("t1", "['a', 'b']"), ("t2", '["a"]'), ("t3", "b")]),
        table([("text", "a", "b"), ("t1", 1, 1), ("t2", 1, 0), ("t3", "", "TRUE")]),
        lines({"text": t, "labels": list(x)} for t, x in [("t1", "ab"), ("t2", "a"), ("t3", "b")]),
    ],
)
def test_several_labels_a_text(content, tmp_path):
    data = dataset(tmp_path, content)
    assert data.task == "textcat_multilabel"
    assert pairs(data) == [("t1", "a", "b"), ("t2", "a"), ("t3", "b")]


def test_a_label_may_hold_a_comma(tmp_path):
    rows = [("t1", "Food, drink"), ("t2", "Travel")]
    assert pairs(dataset(tmp_path, table([HEADER, *rows]))) == rows
    listed = lines({"text": text, "labels": [label]} for text, label in rows)
    assert pairs(dataset(tmp_path, listed, "textcat_multilabel")) == rows


def test_overrides(tmp_path):
    rows = [("тема", "тело", "x", "y"), ("Счёт", "дважды списали", "a", "b")]
    content = table(rows, ":").encode("cp1251")
    options = {"encoding": "cp1251", "delimiter": ":", "text_column": ["ТЕМА", "2"]}
    assert pairs(dataset(tmp_path, content, label_column="y", **options)) == [
        ("Счёт\nдважды списали", "b")
    ]
    assert pairs(dataset(tmp_path, workbook(A=[HEADER], B=[HEADER, *PAIRS]), sheet="B")) == PAIRS
    assert len(dataset(tmp_path, CLEAN, header=False).rows) == len(PAIRS) + 1


def test_what_is_inferred_and_skipped_is_said(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    rows = [HEADER, *PAIRS, ("", "other"), ("x", ""), ("y", ""), ("z", "Billing"), ("w", "other ")]
    data = dataset(tmp_path, table(rows, ";"))
    assert data.labels == ["Billing", "billing", "other", "refund"]
    for expected in (
        "separated by semicolons; text from 'text', labels from 'label'",
        "The task is textcat",
        "Skipped 1 row with no text",
        "Skipped 2 rows with no label",
        "row 12 (line 13)) differ only in case or spacing",
        "the label 'other ' is read as 'other'",
    ):
        assert expected in caplog.text


BROKEN = [
    ("", "no rows of data"),
    ("text,label\n", "no rows of data"),
    ("text,label\na,x\nb, c,y\n", r"row 3: 3 cells, but the table has 2"),
    ('text,label\na,x\n"b,y\nc,z\n', "row 3: a quoted cell is never closed"),
    ("text,label,label\na,x,y\n", "row 1: two columns are named 'label'"),
    ("text,intent,topic\na,x,y\n", "label could be in any of .*'intent', 'topic'.*--label-column"),
    ("aa,bb,label\nsome words,more words,x\n", "text could be in any of .*--text-column"),
    ("text,id\na,1\nb,2\n", "found no labels.*--label-column"),
    (
        "é,x\n".encode() * 2**18 + "é,y\n".encode("cp1252"),
        "line 262145: not valid utf-8.*--encoding",
    ),
    ('{"text": "a", "label": "x"}\n{"text": "b\n', "line 2: not valid JSON"),
    ('xt": "a"}\n{"text": "b"}\n{"text": "c"}\n', "line 1: not valid JSON"),
    ('[{"text": "a", "label": "x"},', r"item 2 \(line 1\): the file ends before"),
    ('{"text": "a", "label": "x"}\n{"label": "y"}', "line 2: the key 'text'.* is missing"),
    ('{"text": "a", "label": "x"}\n7', "line 2: expected an object"),
    ('{"text": ["a"], "label": "x"}', "line 1: the text must be a string"),
    ('{"text": "\\ud800", "label": "x"}', "line 1: the text holds half of a UTF-16"),
    ('{"text": "a", "cats": {"x": 0.5}}', "line 1: 'x' is 0.5. Use 1 or 0"),
    ('{"data": {"text": "a"}, "annotations": [{}]}', "line 1: not a Label Studio annotation"),
    (gzip.compress(CLEAN.encode())[:-20], "cut-off gzip"),
    (SAME["excel"][:-50], "damaged Excel file"),
    (workbook(A=[HEADER], B=[HEADER]), "Pick one with --sheet"),
    (b"\xd0\xcf\x11\xe0 rest", "an old .xls file"),
    (bytes(range(256)), "a binary file"),
    ('{"text": "a", "x": ' + "[" * 101 + "]" * 101 + "}", "line 1: .*deeper than the limit"),
    ('{"text": "a", "x": ' + "[" * 10**5, "line 1: .*deeper than the limit"),
    ("a" * (limits.MAX_TEXT + 1), "line 1: the text has 1,000,001 characters"),
    (gzip.compress(b"ab" * limits.MAX_ROW, 1), "line 1: the row is over the limit"),
    (table([HEADER, *(("a", i) for i in range(2001))]), "row 2002: over the limit of 2,000"),
]


@pytest.mark.parametrize(("content", "message"), BROKEN, ids=[m for _, m in BROKEN])
def test_a_broken_file_is_named_with_its_row_and_cause(content, message, tmp_path):
    with pytest.raises(DataError, match=message) as caught:
        dataset(tmp_path, content)
    assert str(caught.value).startswith(str(tmp_path / "data"))


@pytest.mark.parametrize(("cell", "labels"), [("[0 1]", ["0", "1"]), ("['a' 'b']", ["a", "b"])])
def test_several_labels_as_numpy_prints_them(cell, labels, tmp_path):
    content = table([("text", "labels"), ("so good a film", cell), ("a film it is", "[]")])
    assert [row.labels for row in dataset(tmp_path, content).rows] == [labels, []]
