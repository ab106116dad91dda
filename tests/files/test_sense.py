"""The check of the result: it stops a guess, and only warns if the user said what to read."""

import pytest

from spacy_uq.files.rows import DataError

from .files import dataset, lines, table

TEXTS = [f"this is text number {i}" for i in range(30)]
WORDS = ["so", "it", "goes", ".", "and", "then", "it", "stops", ",", "at", "last", "."]


def classes(header, row):
    return table([header, *(row(i, text) for i, text in enumerate(TEXTS))])


def spans(*marks):
    return lines({"text": text, "spans": marks} for text in TEXTS)


GRAVE = {
    "look like entity tags": (
        classes(("text", "label"), lambda i, t: (t, ["O O B-X", "B-X I-X O"][i % 2])),
        {"label_column": "label"},
    ),
    "are single words": (
        table([("a", "category"), *((word, "xy"[i % 2]) for i, word in enumerate(WORDS))]),
        {"text_column": "a"},
    ),
    "look like ids": (
        classes(("file", "label"), lambda i, _: (f"scan_{i}.png", "xy"[i % 2])),
        {"text_column": "file"},
    ),
    "'annotator', a person's or a row's id": (
        classes(("text", "annotator"), lambda i, t: (t, i % 2)),
        {"label_column": "annotator"},
    ),
    "a label of its own": (
        classes(("text", "target"), lambda i, t: (t, f"row-{i}")),
        {"label_column": "target"},
    ),
    "the one class 'mail'": (
        classes(("text", "category", "team"), lambda i, t: (t, "mail", "xy"[i % 2])),
        {"label_column": "category"},
    ),
    "entities of the type 'O'": (
        spans((0, 4, "O"), (5, 7, "O"), (8, 12, "O")),
        {"format": "jsonl"},
    ),
    "30 of 30 entities cut through a word, as 'tex' does": (
        spans((8, 11, "X")),
        {"format": "jsonl"},
    ),
}
DOUBTFUL = {
    "are single words": table([("text", "label"), *((f"{x}na", x) for x in "AEIOAE")]),
    "the one class 'x'": classes(("text", "label"), lambda _, t: (t, "x")),
    "the type 'O'": spans((0, 4, "O"), (8, 12, "P")),
    "30 of 60 entities cut": spans((0, 4, "X"), (8, 11, "X")),
    "like people's addresses": classes(("text", "to"), lambda i, t: (t, f"{i % 2}@a.example")),
    "'#N/A' (10 times": classes(("text", "label"), lambda i, t: (t, ["a", "b", "#N/A"][i % 3])),
    "'NULL' (10 times": classes(("text", "label"), lambda i, t: (t, ["a", "b", "NULL"][i % 3])),
    "are the same number": classes(("text", "label"), lambda i, t: (t, ["0", "1", "1.0"][i % 3])),
}
SOUND = {
    "blood groups": classes(("text", "label"), lambda i, t: (t, ["O", "B-", "A", "O"][i % 4])),
    "ids of labels": classes(("text", "label_id"), lambda i, t: (t, i % 2)),
    "authors": classes(("text", "author"), lambda i, t: (t, ["Poe", "Shelley"][i % 2])),
    "minus one": classes(("text", "label"), lambda i, t: (t, i % 3 - 1)),
    "chinese": classes(("text", "label"), lambda i, _: (f"我的包裹在哪里{i}", "xy"[i % 2])),
    "korean particles": lines([{"text": "서울에서 왔다", "spans": [(0, 2, "LOC")]}] * 20),
}


@pytest.mark.parametrize("cause", GRAVE)
def test_a_guess_stops_and_the_option_that_it_names_only_warns(cause, tmp_path, caplog):
    content, options = GRAVE[cause]
    with pytest.raises(DataError) as caught:
        dataset(tmp_path, content)
    (option,) = options
    assert cause in str(caught.value) and f"--{option.replace('_', '-')}" in str(caught.value)
    assert dataset(tmp_path, content, **options).rows
    assert cause in caplog.text


@pytest.mark.parametrize("cause", DOUBTFUL)
def test_what_a_sound_file_may_have_only_warns(cause, tmp_path, caplog):
    assert dataset(tmp_path, DOUBTFUL[cause]).rows
    assert cause in caplog.text


@pytest.mark.parametrize("kind", SOUND)
def test_a_sound_file_gets_no_warning(kind, tmp_path, caplog):
    assert dataset(tmp_path, SOUND[kind]).rows
    assert not [record for record in caplog.records if record.levelname == "WARNING"]
