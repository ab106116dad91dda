"""Sampling unlabelled rows, and reading a list of labels."""

import pytest

from spacy_uq.files.label_list import read_label_list
from spacy_uq.files.rows import DataError, Row
from spacy_uq.files.unlabelled import Sample, add_unlabelled


def sampled(rows, most_rows, most_characters, seed=0):
    sample = Sample(most_rows, most_characters, seed)
    sample.add(rows)
    return sample


def test_a_sample_comes_from_the_whole_stream():
    sample = sampled((Row(str(i), "text") for i in range(50_000)), 2000, 10**9)
    places = [int(row.place) for row in sample.rows]
    assert sample.n_seen == 50_000 and len(set(places)) == 2000
    assert sum(places) / 2000 == pytest.approx(25_000, rel=0.05)
    assert sum(places[:500]) / 500 == pytest.approx(25_000, rel=0.1)  # They are shuffled too.


def test_a_limit_on_characters_does_not_favour_short_texts():
    rows = [Row(str(i), "a" * (100 if i % 2 else 1)) for i in range(5000)]
    samples = [sampled(rows, 5000, 3000, seed).rows for seed in range(20)]
    assert all(2900 <= sum(len(row.text) for row in some) <= 3000 for some in samples)
    is_long = [len(row.text) > 1 for some in samples for row in some]
    assert sum(is_long) / len(is_long) == pytest.approx(0.5, abs=0.05)


def test_options_for_the_labelled_file_are_used_where_they_fit(tmp_path):
    (tmp_path / "a.csv").write_text("text,note,who\nwrong,my parcel,7\nwrong,a refund,7\nx, ,8\n")
    (tmp_path / "b.csv").write_text("id,text\n1,where is it\n")
    sample, reading = Sample(9, 999, 0), {"text_column": "note", "label_column": "topic"}
    for name in ("a.csv", "b.csv"):
        add_unlabelled(sample, tmp_path / name, reading | {"group_column": "who"})
    found = {row.text: row.customer for row in sample.rows}
    assert found == {"my parcel": "7", "a refund": "7", "where is it": None}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_list_of_labels_as_people_save_it(tmp_path, encoding, ending):
    lines = [" refund ", "", "faq:billing", "späť: it is late: very", "other:", "0\tthe rest"]
    (tmp_path / "labels.txt").write_bytes(ending.join(lines).encode(encoding))
    assert read_label_list(tmp_path / "labels.txt") == {
        "refund": "",
        "faq:billing": "",
        "späť": "it is late: very",
        "other": "",
        "0": "the rest",
    }


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("l.txt", "a\nb\na: again\n", "line 3: the label 'a' is listed twice"),
        ("l.txt", "a\n: no name\n", "line 2: .* names no label"),
        ("l.txt", "\n \n", "no labels in it"),
        ("l.csv", "label,description\na,b\n", "one name a line"),
        ("l.txt", "\n".join(map(str, range(3000))), "line 2001: over the limit"),
    ],
    ids=["twice", "no name", "empty", "table", "too many"],
)
def test_a_faulty_list_of_labels_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(DataError, match=message):
        read_label_list(tmp_path / name)
