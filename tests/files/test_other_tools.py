"""Files as other tools and public corpora write them."""

import io
import json
import math
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from spacy_uq.files.labelled.dataset import LabelledFile
from spacy_uq.files.reader import Reader
from spacy_uq.files.rows import DataError
from spacy_uq.files.write.records import json_line

from .files import dataset, entities, lines, pairs, saved, table
from .samples import as_parquet, short_export

INPUTS = Path(__file__).with_name("inputs")
EXPECTED = json.loads((INPUTS / "expected.json").read_text("utf-8"))
TEXTS = ["my parcel is late", "you charged me twice", "it came late and broken"]


def by_column(path):
    if path.suffix == ".csv":
        return pd.read_csv(path).to_json()
    return pd.read_json(path, lines=path.suffix == ".jsonl").to_json()


def with_numpys_arrays(path):
    """A data frame that came from Parquet holds arrays, and prints them into a CSV file."""
    frame = pd.read_json(io.StringIO(by_column(path)))
    if "ner" not in frame:  # Parquet cannot hold a list of both numbers and strings.
        frame = pd.read_parquet(io.BytesIO(frame.to_parquet()))
    return frame.to_csv(index=False)


@pytest.mark.parametrize("save", [Path.read_bytes, by_column, with_numpys_arrays])
@pytest.mark.parametrize("name", EXPECTED)
def test_a_sample_gives_its_expected_rows(name, save, tmp_path):
    data = dataset(tmp_path, save(INPUTS / name))
    found = entities(data) if data.task == "ner" else [row.labels for row in data.rows]
    assert [row.text for row in data.rows] == [row["text"] for row in EXPECTED[name]]
    assert json.loads(json.dumps(found)) == [x.get("ents", x.get("cats")) for x in EXPECTED[name]]


def labelled(cells):
    return table([("text", "label"), *zip(TEXTS, cells, strict=True)])


@pytest.mark.parametrize(
    "cells",
    [
        ["[0, 1, 0]", "[1, 0, 0]", "[0, 1, 1]"],
        ["[0. 1. 0.]", "[1. 0. 0.]", "[0. 1. 1.]"],
        ["[false, true, false]", "[1.0, 0.0, 0.0]", "[False, True, True]"],
        ["(0, 1, 0)", "tensor([1., 0., 0.])", "[np.int64(0), np.int64(1), np.int64(1)]"],
        ["[False  True False]", "[ True False False]", "[np.False_, np.True_, np.True_]"],
        ["0,1,0", "1,0,0", "0,1,1"],
        ["1", "0", "1,2"],
        ["[1]", "[0]", "[1, 2]"],
        ["1", "0", "1 | 2"],
    ],
)
def test_flags_and_numbers_take_their_names(cells, tmp_path):
    data = dataset(tmp_path, labelled(cells), label_names="fee,late,fault")
    assert [row.labels for row in data.rows] == [["late"], ["fee"], ["late", "fault"]]


def test_two_flags_are_told_from_two_label_numbers(tmp_path):
    def read(*cells):
        return [row.labels for row in dataset(tmp_path, labelled(cells)).rows]

    assert read("[0, 1]", "[1, 0]", "[0, 1]") == [["1"], ["0"], ["1"]]
    assert read("[0, 1]", "[1]", "[0]") == [["0", "1"], ["1"], ["0"]]
    with pytest.raises(DataError, match="row 3: the label has 2 ones and zeros, but .*row 2 has 3"):
        read("[0, 1, 0]", "[1, 0]", "[0, 1, 1]")


@pytest.mark.parametrize(
    "cells",
    [
        ["[0, 1, 0]", "[NaN, 0, 0]", "[0, 1, 1]"],
        ["[0, 1, 0]", "[3, 0, 0]", "[0, 2, 1]"],
        ["[0, 1, 0]", "[0.7, 0.2, 0.1]", "[0.1, 0.5, 0.4]"],
    ],
)
def test_votes_and_chances_are_not_taken_for_label_numbers(cells, tmp_path):
    with pytest.raises(DataError, match="row 3: .*other values than 1 and 0"):
        dataset(tmp_path, labelled(cells))


def test_a_long_name_heads_a_column_only_if_the_rows_below_differ(tmp_path):
    rows = [(f"el paquete no ha llegado a casa {'muy ' * i}", "AB"[i % 2]) for i in range(30)]
    header = ("¿Qué problema ha tenido con su pedido?", "Equipo")
    assert pairs(dataset(tmp_path, table([header, *rows]))) == rows
    few = [(rows[9][0], "C"), *rows[:6]]  # Here a first row with a rare label is no surprise.
    assert pairs(dataset(tmp_path, table(few))) == few


def test_a_csv_file_with_unknown_names_may_have_spaces_after_its_commas(tmp_path):
    content = (INPUTS / "long-header-name.csv").read_text("utf-8").replace(",", ", ")
    rows = LabelledFile(saved(tmp_path, content, "data.csv"), {}).rows
    expected = EXPECTED["long-header-name.csv"]
    assert [{"text": row.text, "cats": row.labels} for row in rows] == expected


def task(answer="accept", text="Ann Lee left Bern", **fields):
    return {"text": text, "_input_hash": len(text), "answer": answer, **fields}


def test_prodigys_labels_are_voted_on_and_then_joined(tmp_path, caplog):
    votes = {"a": ("accept", "accept", "reject"), "b": ("reject",), "c": ("accept", "reject")}
    tasks = [task(answer, label=x) for x, answers in votes.items() for answer in answers]
    tasks += [task(options=[{"id": "d"}, {"id": "e"}], accept=[x]) for x in "dde"]
    tasks += [task(answer, "a tie", label="a") for answer in ("accept", "reject")]
    (row,) = dataset(tmp_path, lines(tasks)).rows
    assert (row.labels, row.denied) == (["a", "d"], ["b", "e"])
    assert "Skipped 1 row whose annotations disagree" in caplog.text
    assert pairs(dataset(tmp_path, lines(task(accept=[x]) for x in "baa")))[0][1:] == ("a",)


ANN, ANN_LEE, BERN, BERN_ORG = (0, 3, "PER"), (0, 7, "PER"), (13, 17, "LOC"), (13, 17, "ORG")


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([("", [ANN]), ("", [BERN]), ("", [])], [ANN, BERN]),
        ([("a", [ANN]), ("a", [BERN]), ("b", [ANN]), ("c", [ANN_LEE])], [ANN, BERN]),
        ([("a", [ANN]), ("b", [ANN]), ("c", [ANN, BERN])], [ANN]),
        ([("a", []), ("b", []), ("c", [ANN])], []),
        ([("a", [BERN_ORG]), ("b", [BERN]), ("c", [BERN])], [BERN]),
        ([("a", [BERN_ORG]), ("b", [BERN])], None),
        ([("a", [ANN]), ("b", [ANN_LEE])], None),
    ],
)
def test_prodigys_spans_are_voted_on_and_then_joined(records, expected, tmp_path):
    path = saved(tmp_path, lines(task(_session_id=who, spans=spans) for who, spans in records))
    found = [row.entities for row in Reader(path, {}, "required")]
    assert found == ([] if expected is None else [expected])


def test_prodigys_single_spans_need_a_majority_and_leave_the_rest_unknown(tmp_path):
    answers = [(ANN_LEE, "accept"), (BERN, "accept"), *[(ANN, "reject")] * 2, (ANN, "accept")]
    keys = ("start", "end", "label")
    tasks = (task(x, _view_id="ner", spans=[dict(zip(keys, s, strict=True))]) for s, x in answers)
    (row,) = dataset(tmp_path, lines(tasks)).rows
    assert (row.entities, row.gaps) == ([ANN_LEE, BERN], [(0, 17)])


def test_a_name_is_marked_wherever_it_stands_as_whole_words(tmp_path):
    text = "York, New York and Yorkshire: york is not YORK. Ask ann."
    names = {"LOC": ["York", "New York"], "PER": ["Ann"], "ORG": []}
    found = entities(dataset(tmp_path, lines([{"text": text, "entities": names}])))
    assert found == [[("York", "LOC"), ("New York", "LOC"), ("ann", "PER")]]
    assert entities(dataset(tmp_path, lines([{"text": text, "answer": names}]))) == found
    with pytest.raises(DataError, match="line 1: the entity 'Rome' is not among the text's words"):
        dataset(tmp_path, lines([{"text": text, "entities": {"LOC": ["Rome"]}}]))
    with pytest.raises(DataError, match="line 1: the entity 'York' has an empty label"):
        dataset(tmp_path, lines([{"text": text, "entities": {" ": ["York"]}}]))


def test_one_name_needs_no_list_under_a_key_that_means_entities(tmp_path):
    def read(**more):
        rows = [{"text": "Ann left Bern", "label": label, **more} for label in "ab"]
        return [row.entities for row in LabelledFile(saved(tmp_path, lines(rows)), {}).rows]

    names, expected = {"LOC": "Bern", "ORG": ""}, [[(9, 13, "LOC")]] * 2
    assert read(entities=names) == read(ents=json.dumps(names)) == expected
    assert read(entities=names | {"PER": ["Ann"]}) == [[(0, 3, "PER"), (9, 13, "LOC")]] * 2
    wrapped = lines([{"text": "Ann left Bern", "output": {"entities": names}}])
    assert entities(dataset(tmp_path, wrapped)) == [[("Bern", "LOC")]]
    with pytest.raises(DataError, match="found no labels"):
        dataset(tmp_path, lines([{"text": "Ann left Bern", "address": {"city": "Bern"}}]))
    dated = lines({"text": x, "intent": x[0], "entities": {"date": "2020-01-01"}} for x in TEXTS)
    assert dataset(tmp_path, dated).task == "textcat"


def test_other_objects_of_lists_are_not_entities(tmp_path):
    extra = {"entities": {"urls": [{"url": "x"}]}, "sent": {"to": ["desk"]}}
    content = lines({"text": t, "team": "ab"[i % 2], **extra} for i, t in enumerate(TEXTS))
    assert dataset(tmp_path, content).labels == ["a", "b"]


def test_whether_a_token_span_includes_its_end(tmp_path):
    def read(spans, key="tokens", **more):
        return dataset(tmp_path, lines([{key: ["to", "New", "York", "!"], "ner": spans, **more}]))

    assert entities(read([[1, 3, "A"], [3, 4, "B"]])) == [[("New York", "A"), ("!", "B")]]
    assert entities(read([[1, 2, "A"], [3, 3, "B"]])) == [[("New York", "A"), ("!", "B")]]
    spaced = read([[1, 2, "A"]], "tokenized_text", text="to New  York!")
    assert entities(spaced) == [[("New  York", "A")]]
    assert entities(read([[3, 11, "A"]], text="to New York!")) == [[("New York", "A")]]
    with pytest.raises(DataError, match="nothing shows whether they include their end"):
        read([[1, 2, "A"]])
    with pytest.raises(DataError, match="line 1: the entity from token 2 to 4 is empty, or out"):
        read([[0, 0, "A"], [2, 4, "A"]])


def test_a_taxonomy_labels_a_span_unless_the_span_has_a_label(tmp_path):
    ann, bern = {"start": 0, "end": 3}, {"start": 13, "end": 17}
    spans = [ann | {"labels": ["PER"]}, ann | {"taxonomy": [["Kin", "Aunt"]]}]
    spans.append(bern | {"taxonomy": [["Place", "City"]]})
    text = task()["text"]
    full = {"data": {"text": text}, "annotations": [{"result": [{"value": x} for x in spans]}]}
    for export in (full, short_export(1, text, spans)):
        found = entities(dataset(tmp_path, json.dumps([export])))
        assert found == [[("Ann", "PER"), ("Bern", "Place/City")]]


def test_html_is_named_as_the_cause(tmp_path):
    full = (INPUTS / "label-studio-html.json").read_text("utf-8")
    span = json.loads(full)[0]["annotations"][0]["result"][0]["value"]
    short = json.dumps([short_export(1, "<p>The ferry</p>", [span])])
    for content in (full, full.replace('"labels"', '"hypertextlabels"'), short):
        with pytest.raises(DataError, match="item 1 .*marked in HTML"):
            dataset(tmp_path, content)


@pytest.mark.parametrize("reading", [{"task": "ner"}, {"format": "token-lists"}])
def test_an_option_that_was_given_is_not_advised(reading, tmp_path):
    with pytest.raises(DataError, match="'label'") as caught:
        dataset(tmp_path, labelled("aba"), label_column="label", **reading)
    assert "--label-column" not in str(caught.value)


def test_minus_infinity_is_read_and_is_written_to_json_as_null(tmp_path):
    record = {"text": "-Infinity", "p": -math.inf}
    for content in (lines([record]), as_parquet(pa.Table.from_pylist([record]))):
        (row,) = Reader(saved(tmp_path, content), {})
        assert row.other == {"p": -math.inf}
    assert json.loads(json_line(record)) == record | {"p": None}
