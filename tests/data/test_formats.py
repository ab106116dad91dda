"""Each kind of file gives the same small corpus, with no options."""

import gzip
import io
import json
import logging
import tarfile
import zipfile

import pyarrow as pa
import pytest
import spacy
from pyarrow import parquet

from spacy_uq.data.dataset import LabelledFile
from spacy_uq.data.reader import FORMAT_NAMES, Reader
from spacy_uq.data.rows import DataError

from .files import dataset, entities, lines, pairs, saved, table, workbook

TAGGED = [
    [("Ann", "B-PER"), ("Lee", "I-PER"), ("left", "O"), ("Bern", "B-LOC"), (".", "O")],
    [("It", "O"), ("rained", "O"), (",", "O"), ("again", "O"), (".", "O")],
    [("Ask", "O"), ("Bo", "B-PER"), ("now", "O"), (".", "O")],
]
WORDS = [[word for word, _ in sentence] for sentence in TAGGED]
TAGS = [[tag for _, tag in sentence] for sentence in TAGGED]
TEXTS = [" ".join(words) for words in WORDS]
SPANS = [[(0, 7, "PER"), (13, 17, "LOC")], [], [(4, 6, "PER")]]
FOUND = [[("Ann Lee", "PER"), ("Bern", "LOC")], [], [("Bo", "PER")]]
TOKENS = [(n, i, w, t) for n, some in enumerate(TAGGED, 1) for i, (w, t) in enumerate(some, 1)]
LISTS, MARKED = list(zip(WORDS, TAGS, strict=True)), list(zip(TEXTS, SPANS, strict=True))
NAMES = ["O", "B-PER", "I-PER", "B-LOC"]
NUMBERS = [list(map(NAMES.index, tags)) for tags in TAGS]
CLASSES = [
    ("is it late", "delay"),
    ("where is it", "delay"),
    ("pay me", "fee"),
    ("too dear", "fee"),
]


def conll(line, gap="\n", change=lambda tag: tag):
    return gap.join(
        "".join(f"{line.format(w=w, t=change(t), i=i, n=n)}\n" for i, (w, t) in enumerate(some, 1))
        for n, some in enumerate(TAGGED, 1)
    )


def hugging_face(columns, **names):
    features = {x: {"feature": {"names": v, "_type": "ClassLabel"}} for x, v in names.items()}
    return pa.table(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})


def as_parquet(data):
    parquet.write_table(data, out := io.BytesIO())
    return out.getvalue()


def as_arrow(data):
    with pa.ipc.new_stream(out := io.BytesIO(), data.schema) as stream:
        stream.write_table(data)
    return out.getvalue()


def zipped(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content.encode())
            archive.addfile(entry, io.BytesIO(content.encode()))
    return gzip.compress(out.getvalue())


def results(text, spans):
    return [{"start": a, "end": b, "text": text[a:b], "labels": [x]} for a, b, x in spans]


def short_export(i, text, answer, by=1):
    """As Label Studio writes it, with no key for a question that has no answer."""
    done = {"annotator": by, "annotation_id": by and 10 * i + by, "lead_time": 2.0}
    return (
        {"text": text, "source": "ab"[i % 2], "id": i} | ({"mine": answer} if answer else {}) | done
    )


def brat(text, spans):
    found = (f"T{i}\t{x} {a} {b}\t{text[a:b]}\n" for i, (a, b, x) in enumerate(spans))
    return "".join(found) + "#1\tAnnotatorNotes T0\tcheck\n"


def per_user(shares):
    return {
        f"{user}.jsonl": lines(
            {"id": i, "text": text, "label": spans if i in seen else [], "Comments": []}
            for i, (text, spans) in enumerate(MARKED)
        )
        for user, seen in shares.items()
    }


BRAT = {f"{i}.txt": text for i, text in enumerate(TEXTS)}
BRAT |= {f"{i}.ann": brat(*each) for i, each in enumerate(MARKED)} | {"annotation.conf": "[x]"}
FOLDERS = {f"mail/{label}/{i}.txt": f"{text}\n" for i, (text, label) in enumerate(CLASSES)}
PAIRS_OF_SPACY = [(text, {"entities": spans}) for text, spans in MARKED]
SAME_ENTITIES = {
    "conll: tag first": conll("{t}\t{w}"),
    "conll: a header": "word pos ner\n" + conll("{w} X {t}"),
    "conll: later columns": conll("{i}\t{w}\t{t}\t-\t-"),
    "conll: chunks after": conll("{w} {t} B-NP").replace("O B-NP", "O B-VP"),
    "conll: no empty lines": conll("{w} {t}", ""),
    "conll: counted": conll("{i} {w} {t}", ""),
    "conll: ids": conll("s{n}\t{w}\t{t}", ""),
    "conll: blank ids": "".join(f"{f's{n}' * (i == 1)}\t{w}\t{t}\n" for n, i, w, t in TOKENS),
    "conll: a space for a token": conll("{w} -X- _ {t}").replace("left", "  -X- _ O\nleft"),
    "conll: zero for O": conll("{w} {t}", change=lambda t: t.replace("O", "0") if t == "O" else t),
    "conll: suffixes": conll("{w} {t}", change=lambda t: t if t == "O" else f"{t[2:]}-{t[0]}"),
    "conll: fenced": f"```\n{conll('{w} {t}')}```\n",
    "conllu: MISC": conll("{i}\t{w}\t_\tX\t_\t_\t0\tdep\t_\tCorrectSpaceAfter=No|name={t}"),
    "conllu: only entities marked": conll("{i}\t{w}\t_\tX\t_\t_\t0\t_\t_\tNE={t}").replace(
        "NE=O", "_"
    ),
    "conllu: an eleventh column": conll("{i}\t{w}\t_\tX\t_\t_\t0\tdep\t_\t_\t{t}"),
    "conllu: its own columns": "# global.columns = ID FORM NE\n" + conll("{i}\t{w}\t{t}"),
    "iob: bars": "".join(" ".join(f"{w}|X|{t}" for w, t in some) + "\n" for some in TAGGED),
    "iob: slashes": "".join(" ".join(f"{w}/{t}" for w, t in some) + "\n" for some in TAGGED),
    "token-table: ids": table([("sentence_id", "n", "word", "label"), *TOKENS]),
    "token-table: blank ids": table(
        [("Sentence #", "Word", "POS", "Tag")]
        + [(f"Sentence: {n}" * (i == 1), w, "X", t) for n, i, w, t in TOKENS]
    ),
    "token-table: pandas's index": table(
        [("", "sent", "token", "ner"), *((k, n, w, t) for k, (n, _, w, t) in enumerate(TOKENS))]
    ),
    "token-table: no header": table((w, t) for _, _, w, t in TOKENS),
    "token-table: empty rows": table(
        [("word", "tag"), *(x for s in TAGGED for x in (*s, ("", "")))]
    ),
    "token-table: beside the text": table(
        [("text", "token", "tag"), *((TEXTS[n - 1], w, t) for n, _, w, t in TOKENS)]
    ),
    "token-table: excel": workbook(
        A=[("Satz", "Wort", "Klasse"), *((n, w, t) for n, _, w, t in TOKENS)]
    ),
    "token-table: json": lines({"doc_id": n, "word": w, "tag": t} for n, _, w, t in TOKENS),
    "token-lists: json": lines({"id": 1, "words": w, "pos": w, "ner": t} for w, t in LISTS),
    "token-lists: pairs": json.dumps(TAGGED),
    "token-lists: two lists": lines(LISTS),
    "token-lists: python": table([("tokens", "tags"), *LISTS]),
    "token-lists: numpy": table([("tokens", "tags"), *LISTS]).replace("', '", "' '"),
    "token-lists: commas": table(
        [("sentence", "word_labels"), *((" ".join(w), ",".join(t)) for w, t in LISTS)]
    ),
    "token-lists: spaces": "".join(f"{' '.join(w)}\t{' '.join(t)}\n" for w, t in LISTS),
    "parquet: class names": as_parquet(
        hugging_face(
            {"tokens": WORDS, "chunk_tags": NUMBERS, "ner_tags": NUMBERS},
            ner_tags=NAMES,
            chunk_tags=["O", "B-NP", "I-NP", "B-VP"],
        )
    ),
    "datasets: saved": zipped(
        {
            "state.json": "{}",
            "data-0.arrow": as_arrow(hugging_face({"tokens": WORDS, "tags": NUMBERS}, tags=NAMES)),
        }
    ),
    "brat: zipped": zipped(BRAT),
    "python: a script": f"import spacy\n\nTYPES = []\nTRAIN_DATA = {PAIRS_OF_SPACY}\nspacy.x()\n",
    "python: a bare list": repr(PAIRS_OF_SPACY),
    "ner-annotator: a gap": json.dumps(
        {"classes": ["PER"], "annotations": [None, *PAIRS_OF_SPACY]}
    ),
    "dataturks: lines": lines(
        {
            "content": t,
            "annotation": [{"label": [x], "points": [{"start": a, "end": b - 1}]} for a, b, x in s],
        }
        for t, s in MARKED
    ),
    "doccano: zip": zipped(per_user({"all": [0, 1, 2]})),
    "doccano: a file each": zipped(per_user({"admin": [], "ann": [0], "bo": [0, 2]})),
    "doccano: old": lines(
        {
            "id": i,
            "text": t,
            "meta": {},
            "annotations": [
                {"label": x, "start_offset": a, "end_offset": b, "user": u}
                for a, b, x in s
                for u in (1, 2)
            ],
        }
        for i, (t, s) in enumerate(MARKED)
    ),
    "doccano: unvisited": lines(
        {"id": i, "text": t, "label": s} for i, (t, s) in enumerate(MARKED + [("Ann", [])] * 9)
    ),
    "label-studio-min: json": json.dumps(
        [short_export(i, t, results(t, s), by) for i, (t, s) in enumerate(MARKED) for by in (1, 2)]
        + [short_export(9, "Ann is not done", None, None)]
    ),
    "label-studio-min: csv": table(
        [("annotation_id", "annotator", "id", "mine", "text")]
        + [(i, 1, i, json.dumps(results(t, s)) if s else "", t) for i, (t, s) in enumerate(MARKED)]
    ),
    "prodigy: rejected spans": lines(
        {
            "text": t,
            "answer": "accept",
            "spans": [
                {"start": 0, "end": 2, "label": "LOC", "answer": "reject"},
                *({"start": a, "end": b, "label": x, "answer": "accept"} for a, b, x in s),
            ],
        }
        for t, s in MARKED
    ),
    "columns: any name": lines({"text": t, "by": 1, "mentions": results(t, s)} for t, s in MARKED),
    "columns: spans that are tags": lines(
        {"text": t, "spans": [(t.index(w), t.index(w) + len(w), tag) for w, tag in some]}
        for t, some in zip(TEXTS, TAGGED, strict=True)
    ),
}
INTENTS = {"delay": ["is it late", "where is it"], "fee": ["pay me", "too dear"]}
SAME_CLASSES = {
    "fasttext: first": "".join(f"__label__{x} {t}\n" for t, x in CLASSES),
    "fasttext: a comma": "".join(f"__label__{x} , {t}\n" for t, x in CLASSES),
    "fasttext: last": "".join(f"{t}\t__label__{x}\n" for t, x in CLASSES),
    "folders: zip": zipped(FOLDERS | {"mail/README": "About", "mail/unsup/9.txt": "hm"}),
    "folders: tar": tarred(FOLDERS),
    "rasa: yaml": 'version: "3.1"\nnlu:\n- intent: delay\n  examples: |\n    - is it late\n'
    "    - where is it\n- synonym: it\n  examples: |\n    - that\n- intent: fee\n  examples:\n"
    "  - text: |\n      pay me\n    metadata: {mood: cross}\n  - text: too dear\n",
    "rasa: markdown": "## intent:delay\n- is it late <!-- new -->\n* where is it\n\n"
    "## lookup:x\n- that\n\n## intent:fee\n- pay me\n- too dear\n",
    "rasa-json: examples": json.dumps(
        {"rasa_nlu_data": {"common_examples": [{"text": t, "intent": x} for t, x in CLASSES]}}
    ),
    "intents: wrapped": json.dumps(
        {"intents": [{"tag": x, "patterns": t, "responses": ["Hm"]} for x, t in INTENTS.items()]}
    ),
    "intents: bare": json.dumps([{"intent": x, "examples": t} for x, t in INTENTS.items()]),
    "python: cats": "DATA = " + repr([(t, {"cats": {x: 1.0}}) for t, x in CLASSES]),
    "dataturks: labels": lines({"content": t, "annotation": {"labels": [x]}} for t, x in CLASSES),
    "doccano: unvisited": lines(
        {"id": i, "text": t, "label": x, "Comments": []}
        for i, (t, x) in enumerate([("unseen", []), *((t, [x]) for t, x in CLASSES)])
    ),
    "label-studio-min: choices": json.dumps(
        [short_export(i, t, x, 1 + i % 2) for i, (t, x) in enumerate(CLASSES)]
    ),
    "parquet: class names": as_parquet(
        hugging_face(
            {"text": [t for t, _ in CLASSES] + ["hm"], "label": [0, 0, 1, 1, -1]},
            label=["delay", "fee"],
        )
    ),
    "columns: no entities": lines({"text": t, "intent": x, "entities": []} for t, x in CLASSES),
    "columns: an annotator": table(
        [("text", "annotator", "team"), *((t, i % 2, x) for i, (t, x) in enumerate(CLASSES))]
    ),
    "csv: spare columns": "v1,v2,,\ndelay,is it late,,\ndelay,where is it,then,\n"
    "fee,pay me,,\nfee,too dear,,\n",
    "csv: fenced": f"```csv\n{table([('text', 'label'), *CLASSES])}```\n",
}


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


@pytest.mark.parametrize(
    "form", [x for x in SAME_ENTITIES if "doccano" not in x and "min" not in x]
)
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
