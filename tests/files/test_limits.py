"""Each limit, made small."""

import gzip
import io
import zipfile

import pyarrow as pa
import pytest
import spacy
from pyarrow import parquet
from spacy.tokens import DocBin

from spacy_uq.files import limits, reader
from spacy_uq.files.formats import archive, delimited, docbin, excel
from spacy_uq.files.formats import parquet as parquet_reader
from spacy_uq.files.read import records, streams, tags
from spacy_uq.files.reader import Reader
from spacy_uq.files.rows import DataError

from .files import lines, saved, table, workbook
from .samples import tarred, zipped

ROWS = [("text", "label"), *((f"a text, number {i}", "ab"[i % 2]) for i in range(3000))]


def as_parquet(texts):
    out = io.BytesIO()
    parquet.write_table(pa.table({"text": texts}), out, compression="gzip")
    return out.getvalue()


def with_padding(archive):
    out = io.BytesIO(archive)
    with zipfile.ZipFile(out, "a", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("xl/padding", " " * 50_000)
    return out.getvalue()


TOO_LARGE = {
    "plain": lambda: table(ROWS),
    "gzip": lambda: gzip.compress(table(ROWS).encode()),
    "xlsx": lambda: with_padding(workbook(Sheet=ROWS[:5])),
    "zip": lambda: zipped({"a": table(ROWS[:1000]), "b": table(ROWS[:1000])}),
    "gzip in a zip": lambda: zipped({"a": gzip.compress(table(ROWS).encode())}),
    "tar": lambda: tarred({"a": table(ROWS)}),
    "spacy": lambda: DocBin(docs=[spacy.blank("en")("a " * 5000)]).to_bytes(),
    "parquet": lambda: as_parquet([f"{i} {'a' * 1000}" for i in range(99)]),
    "one text many times": lambda: as_parquet(["a" * 1000] * 99),
}


@pytest.fixture
def forty_kilobytes(monkeypatch):
    for module in (limits, archive, streams, excel, docbin, parquet_reader, reader):
        monkeypatch.setattr(module, "MAX_LOADED_BYTES", 40_000)


@pytest.mark.parametrize("kind", TOO_LARGE)
def test_unpacked_size(kind, tmp_path, forty_kilobytes):
    with pytest.raises(DataError, match="data.*: over the limit of 0 MB, unpacked"):
        list(Reader(saved(tmp_path, TOO_LARGE[kind]()), {}, "required"))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_folder_counts_as_a_whole_and_predict_streams_it(pack, tmp_path, forty_kilobytes):
    for name in "abc":
        saved(tmp_path, pack(table(ROWS[:1001]).encode()), name)
    assert len(list(Reader(tmp_path / "a", {}, "required"))) == 1000
    with pytest.raises(DataError, match="over the limit"):
        list(Reader(tmp_path, {}, "required"))
    assert len(list(Reader(tmp_path, {}))) == 3000


@pytest.mark.parametrize("content", [table(ROWS), "a text\n" * 200], ids=["table", "text"])
def test_rows(content, tmp_path, monkeypatch):
    for module in (limits, reader, records):
        monkeypatch.setattr(module, "MAX_LOADED_ROWS", 100)
    with pytest.raises(DataError, match="(row 102|line 101): over the limit of 100 rows"):
        list(Reader(saved(tmp_path, content), {}, "optional"))


def test_columns(tmp_path):
    with pytest.raises(DataError, match="row 1: over the limit of 16,384 columns"):
        list(Reader(saved(tmp_path, "text" + ",a" * limits.MAX_COLUMNS), {}))


def test_a_row_of_many_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_ROW", 1000)
    with pytest.raises(DataError, match="row 6: the row is over the limit.*never closed"):
        list(Reader(saved(tmp_path, table([*ROWS[:5], ["a\n" * 100] * 9])), {"format": "csv"}))


def test_a_sentence_that_never_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(tags, "MAX_TEXT", 1000)
    with pytest.raises(DataError, match="line 1: the sentence is over the limit.*empty line"):
        list(Reader(saved(tmp_path, "Ann B-PER\nsang O\n" * 999), {}))


def test_large_rows_are_not_all_held_to_find_the_columns(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROW", 10_000)
    content = lines([{"text": "a b", "other": [1] * 3000}] * 20) + "{broken"
    assert next(iter(Reader(saved(tmp_path, content), {}))).text == "a b"


def test_a_number_too_large_for_a_float_is_a_gap(tmp_path):
    (row,) = Reader(saved(tmp_path, '{"text": "a", "n": 1e999, "m": [NaN, 1.5]}'), {})
    assert row.other == {"n": None, "m": [None, 1.5]}
