"""Each kind of file is read rightly, or refused with its cause."""

import json
import logging
import re

import pytest
import spacy

from spacy_uq.files.labelled.dataset import LabelledFile
from spacy_uq.files.reader import FORMAT_NAMES, Reader
from spacy_uq.files.rows import DataError

from .files import dataset, entities, lines, pairs, saved, table
from .samples import (
    BRAT,
    CLASSES,
    FOLDERS,
    FOUND,
    LISTS,
    MARKED,
    SAME_CLASSES,
    SAME_ENTITIES,
    TEXTS,
    TOKENS,
    as_parquet,
    conll,
    hugging_face,
    short_export,
    zipped,
)


@pytest.mark.parametrize("is_named", [False, True], ids=["guessed", "named"])
@pytest.mark.parametrize("form", SAME_ENTITIES)
def test_entities_in_every_shape(form, is_named, tmp_path):
    data = dataset(tmp_path, SAME_ENTITIES[form], format=form.split(":")[0] if is_named else None)
    assert (data.task, [row.text for row in data.rows], entities(data)) == ("ner", TEXTS, FOUND)


@pytest.mark.parametrize("is_named", [False, True], ids=["guessed", "named"])
@pytest.mark.parametrize("form", SAME_CLASSES)
def test_classes_in_every_shape(form, is_named, tmp_path):
    data = dataset(tmp_path, SAME_CLASSES[form], format=form.split(":")[0] if is_named else None)
    assert (data.task, pairs(data)) == ("textcat", CLASSES)


@pytest.mark.parametrize("form", [x for x in SAME_ENTITIES if not re.search("doccano|min|pass", x)])
def test_predict_gets_the_same_texts(form, tmp_path):
    assert [row.text for row in Reader(saved(tmp_path, SAME_ENTITIES[form]), {})] == TEXTS


@pytest.mark.parametrize("name", FORMAT_NAMES)
def test_a_named_format_reads_a_strange_file_or_names_it(name, tmp_path):
    path = saved(tmp_path, "Just a line of prose.\n")
    try:
        assert len(list(Reader(path, {"format": name}, "required"))) <= 1
    except DataError as error:
        assert str(error).startswith(str(path))


def on_disk(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        saved(folder, content, name)
    return folder


def test_folders_on_disk(tmp_path):
    folder = on_disk(tmp_path / "brat", BRAT)
    assert entities(LabelledFile(folder, {})) == FOUND
    assert entities(LabelledFile(folder / "0.ann", {})) == FOUND[:1]
    assert pairs(LabelledFile(on_disk(tmp_path / "classes", FOLDERS), {})) == CLASSES
    project = {
        "nlu.yml": SAME_CLASSES["rasa: yaml"],
        "rules.yml": "version: '3'\nrules:\n- rule: a",
    }
    assert pairs(LabelledFile(on_disk(tmp_path / "rasa", project), {})) == CLASSES


def test_folders_of_tables_or_of_months_are_not_classes(tmp_path):
    tables = {f"{year}/{i}": table([("text", "label"), *CLASSES]) for year in "ab" for i in "12"}
    assert pairs(LabelledFile(on_disk(tmp_path / "tables", tables), {})) == CLASSES * 4
    months = on_disk(tmp_path / "inbox", {f"{m}/{i}.txt": "a b\nc d" for m in "ab" for i in "12"})
    assert [row.text for row in Reader(months, {})] == ["a b", "c d"] * 4


def test_an_archive_is_never_unpacked(tmp_path):
    files = {"../up.jsonl": lines(CLASSES[:2]), f"{tmp_path}/abs.jsonl": lines(CLASSES[2:])}
    (tmp_path / "in").mkdir()
    assert pairs(dataset(tmp_path / "in", zipped(files))) == CLASSES
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["data", "in"]


def test_python_is_never_run(tmp_path):
    mark = tmp_path / "ran"
    content = f"TRAIN_DATA = [\n(str(open({str(mark)!r}, 'w')), {{'entities': []}})]"
    with pytest.raises(DataError, match="line 2: expected only strings.*never run"):
        dataset(tmp_path, content)
    assert not mark.exists()


def test_the_first_word_as_the_label(tmp_path):
    content = "".join(f"ASK:{x} {t}\n" for t, x in CLASSES)
    assert pairs(dataset(tmp_path, content)) == [(t, f"ASK:{x}") for t, x in CLASSES]
    assert pairs(dataset(tmp_path, content.replace("ASK:", ""), format="trec")) == CLASSES
    numbered = "0 so dull\n1 good fun\n1 a joy\n0 no good\n"
    assert dataset(tmp_path, numbered).labels == ["0", "1"]
    assert next(iter(Reader(saved(tmp_path, numbered), {}))).text == "0 so dull"


def test_spaces_in_tokens_and_labels(tmp_path):
    content = conll("{w} -X- _ {t}").replace("Bern", "San Remo").replace("LOC", "Big City")
    assert entities(dataset(tmp_path, content))[0] == [("Ann Lee", "PER"), ("San Remo", "Big City")]


def test_tags_with_no_type_and_types_with_no_prefix(tmp_path):
    bare = entities(dataset(tmp_path, conll("{w}\t{t}", change=lambda tag: tag[0])))
    assert bare[0] == [("Ann Lee", "ENTITY"), ("Bern", "ENTITY")]
    rows = [("sentence", "word", "tag"), *((n, w, t.split("-")[-1]) for n, _, w, t in TOKENS)]
    assert entities(dataset(tmp_path, table(rows))) == FOUND


def test_a_taggers_column_can_be_named(tmp_path):
    data = dataset(tmp_path, SAME_ENTITIES["token-table: blank ids"], label_column="POS")
    assert (data.task, data.labels, len(data.rows)) == ("tagger", ["X"], 3)


def test_tokens_keep_the_spacing_of_their_text(tmp_path):
    record = {"text": "Ann  Lee's\nin", "tokens": ["Ann", "Lee", "'s", "in"], "intent": "tell"}
    data = dataset(tmp_path, lines([record | {"tags": ["B-PER", "I-PER", "O", "O"]}]), "ner")
    (doc,) = data.references(spacy.blank("en"))
    assert (doc.text, doc.ents[0].text, doc.cats) == (record["text"], "Ann  Lee", {"tell": 1})


def test_numbered_tags_take_names_and_minus_one_is_unknown(tmp_path):
    content = lines([{"tokens": ["Ann", "left", "Bern"], "ner_tags": [1, 0, -1]}])
    (doc,) = dataset(tmp_path, content, label_names="O,B-PER").references(spacy.blank("en"))
    assert [token.ent_iob_ for token in doc] == ["B", "O", ""]
    features = {"ner_tags": {"feature": {"names": ["O", "B-X"]}}}
    saved(tmp_path, json.dumps({"features": features}), "dataset_info.json")
    assert entities(LabelledFile(tmp_path, {})) == [[("Ann", "X")]]


def test_a_model_that_knows_labels_by_number_keeps_them(tmp_path):
    path = saved(tmp_path, SAME_CLASSES["parquet: class names"])
    assert LabelledFile(path, {}, known={"0", "1"}).rows[0].labels == ["0"]


def test_multiword_tokens_keep_the_real_text(tmp_path):
    words = [("1-2", "don't", "_"), (1, "do", "AUX"), (2, "n't", "PART"), ("2.1", "go", "VERB")]
    words += [("3-4", "au", "_"), (3, "à", "ADP"), (4, "le", "DET"), (5, "port", "NOUN")]
    content = "".join(f"{i}\t{w}\t_\t{t}\t_\t_\t_\t_\t_\t_\n" for i, w, t in words)
    (row,) = dataset(tmp_path, content).rows
    assert (row.text, row.tokens.tags) == ("don't au port", ["AUX", "PART", "ADP_DET", "NOUN"])


def test_rasas_entities(tmp_path):
    example = 'to [Bern](city:BE) or [Rome]{"entity": "city", "role": "x"} [now][{"entity": "t"}]'
    data = dataset(tmp_path, f"nlu:\n- intent: no\n  examples: |\n    - {example}\n", "ner")
    assert pairs(data) == [("to Bern or Rome now", "no")]
    assert entities(data) == [[("Bern", "city"), ("Rome", "city"), ("now", "t")]]


def test_an_intent_beside_entities_is_kept_and_comes_second(tmp_path):
    content = lines({"text": t, "intent": "tell", "entities": s} for t, s in MARKED)
    data = dataset(tmp_path, content)
    assert (data.task, data.rows[0].labels) == ("ner", ["tell"])


def test_brats_entities_in_pieces(tmp_path, caplog):
    spans = "T1\tLOC 0 3;4 8\tNew York\nT2\tX 9 12;17 20\told inn\nR1\tIn Arg1:T2 Arg2:T1\n"
    data = dataset(tmp_path, zipped({"a.txt": "New\nYork old red inn", "a.ann": spans}))
    assert entities(data) == [[("New\nYork", "LOC"), ("old", "X"), ("inn", "X")]]
    assert "1 span in several pieces" in caplog.text


def test_label_studios_none_applies_and_skipped(tmp_path):
    def task(text, choices, **more):
        result = [{"from_name": "q", "value": {"choices": choices}}] * bool(choices)
        return {"data": {"text": text}, "completions": [{"result": result, **more}]}

    full = [task("t 1", ["a", "b"]), task("t 2", []), task("t 3", [], skipped=True)]
    short = [short_export(1, "t 1", {"choices": ["a", "b"]}), short_export(2, "t 2", None)]
    for export in (full, [*short, short_export(3, "t 3", None, None)]):
        assert pairs(dataset(tmp_path, json.dumps(export))) == [("t 1", "a", "b"), ("t 2",)]


def test_annotators_who_disagree(tmp_path, caplog):
    votes = [("t 1", "a"), ("t 1", "b"), ("t 1", "a"), ("t 2", "a"), ("t 2", "b")]
    content = lines({"id": t, "text": t, "label": [x], "Comments": []} for t, x in votes)
    assert pairs(dataset(tmp_path, content)) == [("t 1", "a")]
    assert "Skipped 1 row whose annotations disagree" in caplog.text


@pytest.mark.parametrize(
    ("text", "start", "said"),
    [
        ("😀😀 to Bern now", 8, "in UTF-16 units"),
        ("a\r\nb\r\nto Bern now", 7, "with CRLF as one"),
        ("😀😀😀\r\nto Bern now", 10, "in UTF-16 units, and with CRLF as one"),
        ("a\nb\nto Bern now", 9, "with each line ending as two"),
        ("😀😀 to Bern now", 6, None),
    ],
)
def test_offsets_are_repaired_when_one_counting_fits(text, start, said, tmp_path, caplog):
    rows = [{"text": text, "label": [(start, start + 4, "LOC")]}]
    data = dataset(tmp_path, lines([*rows, {"text": "Rome", "label": [(0, 4, "LOC")]}]))
    assert entities(data) == [[("Bern", "LOC")], [("Rome", "LOC")]]
    assert f"counted {said}" in caplog.text if said else "Repaired" not in caplog.text


def test_offsets_stay_if_the_other_counting_would_break_others(tmp_path):
    rows = [{"text": "😀 to Bern now", "label": [(start, start + 4, "LOC")]} for start in (5, 5, 6)]
    assert [row.entities[0].start for row in dataset(tmp_path, lines(rows)).rows] == [5, 5, 6]


@pytest.mark.parametrize("text", ["It cost \ufffd5", "привет", "§§ ±± ©®™ ½", "😀😀😀", "我的包裹"])
def test_utf_8_is_never_taken_for_anything_else(text, tmp_path):
    for padding in ("", "x"):  # an even count of bytes would also do for UTF-16
        content = f"text,label\n{text},y{padding}\n"
        assert pairs(dataset(tmp_path, content)) == [(text, f"y{padding}")]


def test_a_guessed_code_page_is_shown(tmp_path, caplog):
    caplog.set_level(logging.WARNING)
    dataset(tmp_path, "text,label\nsay привет,y\n".encode("cp1251"))
    assert "read as cp1252, which gives ['ïðèâåò,y']. If that is garbled" in caplog.text


BROKEN = [
    (SAME_ENTITIES["token-table: ids"].replace("I-PER", "I+PER"), r"row 3: .*'I\+PER' is not one"),
    (
        lines({"tokens": w, "tags": t[: 5 - (w[0] == "It")]} for w, t in LISTS),
        "line 2: 5 tokens but 4",
    ),
    (lines([{"tokens": ["a", "b"], "ner_tags": [0, 1]}]), "line 1: .* are numbers.*--label-names"),
    (
        as_parquet(hugging_face({"text": ["a"], "label": [5]}, label=["x"])),
        "row 1: the label 5 has no",
    ),
    (zipped({"a.txt": "Ann", "a.ann": "T1\tPER 0 2\tBo"}), "a.txt: the entity 'Bo' is not at 0"),
    (zipped({"a.txt": "Ann", "a.ann": "T1\tPER 0"}), "a.ann, line 1: expected an entity"),
    (zipped(BRAT | {"b.ann": ""}), "b.ann has no .txt file"),
    (zipped({f"{x}/{y}": t for x in ("train", "test") for y, t in FOLDERS.items()}), "the splits"),
    (zipped({"a.zip": zipped({"a.txt": "a"})}), "an archive inside an archive"),
    (zipped(BRAT)[:-30], "a damaged archive"),
    ("nlu:\n- intent: a\n examples: [", "line 3: not valid YAML"),
    ("nlu:\n- intent: a\n  examples: |\n    - [x]{no}\n", "line 4: expected .*after the brackets"),
    ("TRAIN_DATA = [\n('a', {'entities': [}]", "line 2: neither JSON nor valid Python"),
    ("A = [('a', 'x')]\nB = [('b', 'y')]", r"expected one list.*'A', 'B'"),
]


@pytest.mark.parametrize(("content", "message"), BROKEN, ids=[m for _, m in BROKEN])
def test_a_broken_file_is_named_with_its_row_and_cause(content, message, tmp_path):
    with pytest.raises(DataError, match=message) as caught:
        dataset(tmp_path, content)
    assert str(caught.value).startswith(str(tmp_path / "data"))
