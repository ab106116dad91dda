"""The converters, on small files written here in each corpus's format."""

import gzip
import hashlib
import json

import pytest
import spacy
from spacy.tokens import DocBin

from scripts.corpora import convert, top_label
from scripts.downloads import fetch
from spacy_uq.files.rows import DataError

CONLL = """-DOCSTART- -X- O O

Al NNP X I-PER
Bo NNP X B-PER
left VB X O
Zürich NNP X I-LOC

Bern NNP X I-LOC

-DOCSTART- -X- O O

No DT X O
"""
CONLLU = "".join(
    line.replace(" ", "\t") + "\n" if line[:1].isdigit() else line + "\n"
    for line in [
        "# newdoc id = 1",
        "1-2 Don't _ _ _ _ _ _ _ _",
        "1 Do do AUX VB _ 3 aux _ _",
        "2 n't not PART RB _ 3 advmod _ _",
        "3 go go VERB VB _ 0 root _ SpaceAfter=No",
        "3.1 go go VERB VB _ _ _ _ _",
        "4 . . PUNCT . _ 3 punct _ _",
        "",
    ]
)
ONTONOTES = """#begin document (nw/x); part 000
nw/x 0 0 New NNP (TOP(NP* - - - - (GPE* -
nw/x 0 1 York NNP *) - - - - *) -
nw/x 0 2 today NN *) - - - - (DATE) -

nw/x 0 0 Yes UH (TOP*) - - - - * -

#end document
"""
TREES = """( (S (NP-SBJ (-NONE- *))
  (VP (VB Go) (-LRB- -LRB-) (RB now)) (. .)) )
( (INTJ (UH Yes)) )
"""


def converted(corpus, files, folder, split="test"):
    for name, content in files.items():
        path = folder / corpus / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    convert(corpus, str(folder), folder / "out")
    return list(
        DocBin().from_disk(folder / "out" / f"{split}.spacy").get_docs(spacy.blank("en").vocab)
    )


def thrice(suffix, content):
    return {f"{split}.{suffix}": content for split in ("train", "dev", "test")}


def entities(doc):
    return [(ent.text, ent.label_) for ent in doc.ents]


def test_conll(tmp_path):
    files = thrice("conll.gz", gzip.compress(CONLL.encode()))
    first, second = converted("conll2003", files, tmp_path)
    assert entities(first) == [("Al", "PER"), ("Bo", "PER"), ("Zürich", "LOC"), ("Bern", "LOC")]
    assert [len(sentence) for sentence in first.sents] == [4, 1]
    assert second[0].ent_iob_ == "O"


def test_conllu(tmp_path):
    (doc,) = converted("ud_english_ewt", thrice("conllu", CONLLU), tmp_path)
    assert (doc.text, [token.tag_ for token in doc]) == ("Don't go.", ["VB", "RB", "VB", "."])


def test_ontonotes(tmp_path):
    folders = ("train/nw", "development/nw", "test/nw", "test/pt")
    (doc,) = converted("ontonotes", {f"{f}/x.v4_gold_conll": ONTONOTES for f in folders}, tmp_path)
    assert entities(doc) == [("New York", "GPE"), ("today", "DATE")]
    assert [len(sentence) for sentence in doc.sents] == [3, 1]


def test_wsj(tmp_path):
    (doc,) = converted("wsj", {f"{n}/wsj_{n}01.mrg": TREES for n in ("00", "19", "22")}, tmp_path)
    assert [[token.tag_ for token in s] for s in doc.sents] == [["VB", "-LRB-", "RB", "."], ["UH"]]


def test_a_dev_split_is_stratified(tmp_path):
    rows = "".join(f'"{1 + i % 2}","Title","one\\\\two, {i}"\n' for i in range(20))
    dev = converted("ag_news", {"train.csv": rows, "test.csv": rows}, tmp_path, "dev")
    assert sorted(map(top_label, dev)) == ["Sports", "Sports", "World", "World"]
    assert dev[0].text.startswith("Title one two, ")


def test_intents_and_emotions(tmp_path):
    data = dict.fromkeys(("train", "val", "test"), [["hi", "greet"], ["bye", "leave"]])
    assert converted("clinc150", {"data_full.json": json.dumps(data)}, tmp_path)[1].cats == {
        "greet": 0,
        "leave": 1,
    }
    files = thrice("tsv", '"a ""b"""\t0,2\tid\n') | {"emotions.txt": "joy\nfear\nlove"}
    (doc,) = converted("goemotions", files, tmp_path)
    assert (doc.text, doc.cats) == ('a "b"', {"joy": 1, "fear": 0, "love": 1})


@pytest.mark.parametrize(
    ("corpus", "files", "message"),
    [
        ("wnut17", {}, "train.conll: no such file"),
        (
            "wnut17",
            {"train.conll": "a O\nb\n"},
            "train.conll, line 2: expected a token and a tag",
        ),
        ("wnut17", thrice("conll", "\n"), "train.conll: there are no rows"),
        (
            "ag_news",
            {"train.csv": '"1","a","b"\n"9","a","b"\n'},
            "train.csv, row 2: the class '9'",
        ),
        ("clinc150", {"data_full.json": "{"}, "data_full.json: .*line 1"),
        ("wsj", {"00/a.mrg": "( (S (UH Yes)"}, "a.mrg, line 1: the file ends inside a tree"),
        (
            "assets",
            {"support.jsonl": '{"text": "a"}'},
            "support.jsonl: found no labels",
        ),
    ],
)
def test_bad_files_are_named(corpus, files, message, tmp_path):
    with pytest.raises(DataError, match=message):
        converted(corpus, files, tmp_path)
    assert not (tmp_path / "out").exists()


def test_a_download_is_kept_only_if_its_checksum_matches(tmp_path):
    source, target = tmp_path / "source", tmp_path / "target"
    source.write_bytes(b"corpus")
    with pytest.raises(DataError, match="MD5 is .* but 0 was expected"):
        fetch(source.as_uri(), "0", target)
    assert not target.exists()
    target.write_bytes(b"cut o")
    fetch(source.as_uri(), hashlib.md5(b"corpus").hexdigest(), target)
    assert target.read_bytes() == b"corpus"
    with pytest.raises(DataError, match="conll2003 has no public download"):
        convert("conll2003", "", tmp_path)
