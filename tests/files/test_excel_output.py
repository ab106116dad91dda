"""Results in a workbook."""

import random

import openpyxl
import pytest

from spacy_uq.files.reader import Reader
from spacy_uq.files.rows import DataError
from spacy_uq.files.write import excel
from spacy_uq.files.write.output import Output
from spacy_uq.files.write.records import write_records


def written(folder, records):
    write_records(records, Output(folder / "out.xlsx", force=False, source="-"))
    return folder / "out.xlsx"


def test_a_text_is_never_a_formula_an_error_or_a_number(tmp_path):
    row = {"text": "=A1", "sure": 0.25, "abstain": True, "ents": [1], "corrected": None}
    other = {"code": "007", "fault": "#N/A", "id": 10**17 + 1, "half": "\ud800", "=late": 3}
    names, cells = openpyxl.load_workbook(written(tmp_path, [row | {"input": other}])).active.rows
    assert {n.value: (c.value, c.data_type) for n, c in zip(names, cells, strict=True)} == {
        "row": (1, "n"),
        "text": ("'=A1", "s"),
        "sure": (0.25, "n"),
        "abstain": (True, "b"),
        "ents": ("[1]", "s"),
        "corrected": (None, "n"),
        "code": ("007", "s"),
        "fault": ("#N/A", "s"),
        "id": ("100000000000000001", "s"),
        "half": ("\\ud800", "s"),
        "'=late": (3, "n"),
    }
    assert cells[5].number_format == "@"


def test_any_text_is_read_back_as_it_was(tmp_path):
    parts = [*"\0\x0b\x1f\r\n\t '=-_<&é😀\uffff", "_x000D_", "_x005F", "x0041_", "_x0001", "007"]
    rng = random.Random(0)
    texts = ["".join(rng.sample([*rng.choices(parts, k=5), "a"], 6)) for _ in range(300)]
    results = {"uncertainty": 0.1, "confidence": 0.9, "abstain": False}
    path = written(tmp_path, [{"text": text, **results} for text in texts])
    assert [row.text for row in Reader(path, {})] == [x.replace("\r\n", "\n") for x in texts]


@pytest.mark.parametrize(
    "record, cause",
    [
        ({"text": "😀" * 16_384}, "Result 2 .* 32,767 characters in a cell: its 'text' has more"),
        ({"input": dict.fromkeys(map(str, range(2**14)))}, "Result 2 .* 16,384 columns"),
        ({"text": "a"}, "Result 4 .* 3 rows"),
    ],
)
def test_what_excel_cannot_hold_is_refused_at_once(tmp_path, monkeypatch, record, cause):
    monkeypatch.setattr(excel, "_MAX_ROWS", 3)
    with pytest.raises(DataError, match=cause):
        written(tmp_path, [{"text": "a" * 32_767}, *[record] * 9])
    assert not any(tmp_path.iterdir())
