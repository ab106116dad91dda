"""Entities and tags, from CoNLL, annotation tools and DocBins."""

import json
import logging

import pytest
import spacy
from spacy.tokens import DocBin

from spacy_uq.files.rows import DataError
from spacy_uq.files.secrecy import keeping_data_secret

from .files import dataset, entities, lines, table

WORDS = ["Al", "Bo", "Lee", "left", "New", "York", "#"]
TEXT = " ".join(WORDS)
SPANS = [(0, 2, "PER"), (3, 9, "PER"), (15, 23, "LOC")]
EXPECTED = [("Al", "PER"), ("Bo Lee", "PER"), ("New York", "LOC")]
DICTS = [{"start": start, "end": end, "label": label} for start, end, label in SPANS]
RESULTS = [{"start": a, "end": b, "text": TEXT[a:b], "labels": [x]} for a, b, x in SPANS]


def conll(tags, separator=" "):
    return "".join(f"{w}{separator}{t}\n" for w, t in zip(WORDS, tags.split(), strict=True))


IOB2 = "B-PER B-PER I-PER O B-LOC I-LOC O"
SAME = {
    "iob1": conll("I-PER B-PER I-PER O I-LOC I-LOC O", " NNP I-NP "),
    "iob2": "-DOCSTART- -X- O\n\n# id = 1\n" + conll(IOB2, "\t") + "\t\n",
    "lower case": conll("b-PER b-PER i-PER o b-LOC i-LOC o"),
    "an entity a row": table([("text", "start", "end", "label"), *((TEXT, *x) for x in SPANS)]),
    "an entity a row, with its words": lines(
        {"sentence": TEXT * (a == 0), "text": TEXT[a:b], "start_char": a, "end_char": b, "type": x}
        for a, b, x in SPANS
    ),
    "python that adds to its list": "".join(
        f"{line}\n" for line in ("DATA = []", f"DATA.append({(TEXT, {'entities': SPANS})})")
    ),
    "bioes": conll("S-PER B-PER E-PER O B-LOC E-LOC O"),
    "biluo": conll("U-PER B-PER L-PER O B-LOC L-LOC O").replace("\n", "\r\n").encode("utf-16"),
    "numbered, with nested tags": "".join(
        f"{i}\t{line}\tO\n" for i, line in enumerate(conll(IOB2, "\t").splitlines(), start=1)
    ),
    "prodigy": lines([{"text": TEXT, "spans": DICTS, "answer": "accept"}]),
    "doccano": lines([{"id": 1, "text": TEXT, "label": SPANS}]),
    "doccano with relations": lines(
        [
            {
                "text": TEXT,
                "entities": [{"start_offset": a, "end_offset": b, "label": x} for a, b, x in SPANS],
            }
        ]
    ),
    "spacy's pairs": json.dumps([[TEXT, {"entities": SPANS}]]),
    "loose offsets": lines([{"text": TEXT, "spans": [(0.0, "3", "PER"), *SPANS[1:], SPANS[2]]}]),
    "label studio": json.dumps(
        [{"data": {"text": TEXT}, "annotations": [{"result": [{"value": v} for v in RESULTS]}]}]
    ),
    "label studio's csv": table([("text", "label"), (TEXT, json.dumps(RESULTS))]),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_entities(form, tmp_path):
    data = dataset(tmp_path, SAME[form])
    assert (data.task, data.rows[0].text, entities(data)) == ("ner", TEXT, [EXPECTED])
    (doc,) = data.references(spacy.blank("en"))
    assert [(ent.text, ent.label_) for ent in doc.ents] == EXPECTED


TOKEN_ROWS = [
    (number, word, tag) for number in "123" for word, tag in zip(WORDS, IOB2.split(), strict=True)
]
TOKEN_HEADER = ("sentence_id", "word", "tag")


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    "rows",
    [
        [TOKEN_HEADER, *TOKEN_ROWS[:2], ("", "", ""), *TOKEN_ROWS[2:]],
        [("Our export", "", ""), ("", "", ""), TOKEN_HEADER, *TOKEN_ROWS],
        [(first, f" {word}", f" {tag}") for first, word, tag in [TOKEN_HEADER, *TOKEN_ROWS]],
    ],
    ids=["a stray empty row", "a title", "padding"],
)
def test_a_token_table_as_people_save_it(rows, delimiter, tmp_path):
    data = dataset(tmp_path, table(rows, delimiter))
    assert ([row.text for row in data.rows], entities(data)) == ([TEXT] * 3, [EXPECTED] * 3)


def test_sentences_whose_rows_are_mixed_are_refused_but_joined_tables_are_read(tmp_path):
    mixed = sorted(TOKEN_ROWS, key=lambda row: WORDS.index(row[1]))
    with pytest.raises(DataError, match="row 8: the sentence '1' began earlier"):
        dataset(tmp_path, table([TOKEN_HEADER, *mixed]))
    assert entities(dataset(tmp_path, table([TOKEN_HEADER, *TOKEN_ROWS * 3]))) == [EXPECTED] * 9


def test_times_are_not_taken_for_offsets(tmp_path):
    rows = [(60 * i, 60 * i + 9, f"line {i} of the call", "ab"[i % 2]) for i in range(9)]
    assert dataset(tmp_path, table([("start", "end", "text", "label"), *rows])).task == "textcat"


@pytest.mark.parametrize("more", ["A.append({})", "A.extend([{}])", "A += [{}]", "A = A + [{}]"])
def test_what_python_adds_to_a_list_is_read_or_refused(more, tmp_path):
    example = TEXT, {"entities": SPANS}
    start = f"A = [{example}]\n"
    assert entities(dataset(tmp_path, start + more.format(example))) == [EXPECTED] * 2
    for code in (more.format("other()"), f"for x in y: {more.format(example)}"):
        with pytest.raises(DataError, match="line 2: code adds to A"):
            dataset(tmp_path, start + code)


def test_empty_rows_divide_the_sentences_of_a_document_that_has_an_id(tmp_path):
    rows = [("doc_id", "word", "tag")]
    for name in ("d1", "d1", "d2", "d2"):
        rows += [*((name, *row[1:]) for row in TOKEN_ROWS[: len(WORDS)]), ("", "", "")]
    assert entities(dataset(tmp_path, table(rows))) == [EXPECTED] * 4


@pytest.mark.parametrize(
    ("layout", "sentences"),
    [("SSS", [1, 1, 1]), ("DSSS", [1, 1, 1]), ("DSSDS", [2, 1]), ("SSDSD", [2, 1])],
)
def test_articles_are_kept_where_marks_divide_them(layout, sentences, tmp_path):
    content = "\n".join({"S": conll(IOB2), "D": "-DOCSTART- O\n"}[part] for part in layout)
    assert [sum(row.tokens.sent_starts) for row in dataset(tmp_path, content).rows] == sentences


def test_tags(tmp_path):
    content = "\n".join([conll("NNP NNP NNP VBD NNP NNP SYM")] * 3)
    data = dataset(tmp_path, content)
    assert (data.task, data.labels) == ("tagger", ["NNP", "SYM", "VBD"])
    conllu = "# text = Go\n1\tGo\tgo\tVERB\tVB\t_\t0\troot\t_\t_\n"
    assert dataset(tmp_path, conllu).labels == ["VB"]
    full = conllu.replace("_", "Mood=Imp") + "2\t!\t!\tPUNCT\t.\t_\t1\tpunct\t_\t_\n"
    assert dataset(tmp_path, full).labels == [".", "VB"]
    assert dataset(tmp_path, conllu, label_column="UPOS").labels == ["VERB"]
    assert dataset(tmp_path, conllu.replace("VB", "_")).labels == ["VERB"]


def test_a_browsers_offsets_count_an_emoji_twice(tmp_path):
    span = {"start": 3, "end": 5, "text": "Al", "labels": ["PER"]}
    assert entities(dataset(tmp_path, lines([{"text": "😀 Al left", "label": [span]}]))) == [
        [("Al", "PER")]
    ]


def test_offsets_into_a_cell_count_its_carriage_returns(tmp_path):
    content = table(
        [("text", "spans"), ("Hi\r\nfrom Paris now", '[[9, 14, "LOC"]]')], ending="\r\n"
    )
    assert entities(dataset(tmp_path, content)) == [[("Paris", "LOC")]]


def test_an_entity_inside_a_token_is_not_lost(tmp_path):
    data = dataset(tmp_path, lines([{"text": "ask AlBo now", "spans": [(4, 6, "PER")]}]))
    (doc,) = data.references(spacy.blank("en"))
    assert (doc.text, [ent.text for ent in doc.ents]) == ("ask AlBo now", ["Al"])


def test_unannotated_is_not_the_same_as_none(tmp_path):
    rows = [{"text": TEXT, "spans": SPANS}, {"text": "none", "spans": []}, {"text": "unknown"}]
    rows += [{"text": TEXT, "spans": DICTS[:1], "answer": "accept", "_view_id": "ner"}]
    docs = list(dataset(tmp_path, lines(rows)).references(spacy.blank("en")))
    expected = ["BBIOBIO", "O", "B"]
    assert ["".join(token.ent_iob_ for token in doc) for doc in docs] == expected
    again = dataset(tmp_path, DocBin(docs=docs).to_bytes()).references(spacy.blank("en"))
    assert ["".join(token.ent_iob_ for token in doc) for doc in again] == expected


def test_a_yes_or_no_answer_says_nothing_of_other_labels(tmp_path):
    answers = [("a", "accept"), ("b", "reject"), ("b", "accept")]
    content = lines({"text": "t", "label": x, "answer": answer} for x, answer in answers)
    docs = list(dataset(tmp_path, content).references(spacy.blank("en")))
    assert [doc.cats for doc in docs] == [{"a": 1}, {"b": 0}, {"b": 1}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (conll(IOB2.replace("B-LOC", "LOC")), "line 5: expected a token and a tag"),
        (conll(IOB2) + "alone\n", "line 8: expected a token and a tag"),
        ("1\ta\t_\tX\tX\t_\t0\t_\t_\t_\n2\tb\n", "line 2: expected 10 tab-separated"),
        (lines([{"text": TEXT, "spans": [(0, 5, "A"), (3, 9, "B")]}]), "line 1: .* overlap"),
        (lines([{"text": "ab", "spans": [(0, 5, "A")]}]), "line 1: .*outside the text of 2"),
        (lines([{"text": "ab", "spans": [{"start": 0}]}]), "line 1: an entity needs a start"),
        (lines([{"text": "ab c", "label": RESULTS[:1]}]), "line 1: the entity 'Al' is not at 0"),
        (DocBin(docs=[spacy.blank("en")(TEXT * 9)]).to_bytes()[:-9], "not a whole .spacy file"),
    ],
    ids=range(8),
)
def test_broken_annotation_is_named(content, message, tmp_path):
    with pytest.raises(DataError, match=message):
        dataset(tmp_path, content)


@pytest.mark.parametrize(
    "content",
    [
        # In both tables, the first row is taken for the header.
        table(
            [
                ("Zofia sang", "B-PER O"),
                *[(TEXT, IOB2), ("a b c d", "O O O O")] * 3,
                ("a b c", "O O"),
            ],
            ";",
        ),
        table([("Zofia", "S-ORG"), *zip(WORDS * 9, IOB2.split() * 9, strict=True), ("Al", "PER")]),
        "nlu:\n- intent: *Zofia\n",
    ],
    ids=["token lists", "token table", "yaml"],
)
def test_no_message_quotes_secret_data(content, tmp_path, caplog):
    caplog.set_level(logging.INFO, "spacy_uq")
    with pytest.raises(DataError) as error:
        dataset(tmp_path, content)
    assert "Zofia" in f"{error.value} {caplog.text}"
    caplog.clear()
    with pytest.raises(DataError) as error, keeping_data_secret():
        dataset(tmp_path, content)
    assert "Zofia" not in f"{error.value} {caplog.text}"
