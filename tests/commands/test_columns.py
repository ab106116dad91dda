"""Results as Arrow columns: Ray Data's `Predictor`, and Parquet files."""

import json
from pathlib import Path

import numpy as np
import pandas
import pyarrow as pa
import pytest
from pyarrow import parquet

from spacy_uq.integrations.ray import Predictor
from spacy_uq.pipeline.annotation.export import results

from ..support import NER, TEXTS, assert_close, calibrated, every_kind
from .shell import records, run, saved_model, saved_rows


@every_kind
def test_columns_have_one_type_whatever_the_batch_holds(case):
    predict, texts = Predictor(calibrated(case), text_column="body"), [None, *TEXTS]
    batch = {"id": list(range(len(texts))), "body": texts, "label": ["x"] * len(texts)}
    table = predict(batch)
    assert predict(pa.table(batch)[:1]).schema == table.schema
    expected = results(calibrated(case), ["", *TEXTS])
    expected = [{"id": i, **row, "input": {"label": "x"}} for i, row in enumerate(expected)]
    assert_close(table.to_pylist(maps_as_pydicts="strict"), expected)
    with pytest.raises(ValueError, match="no column 'id'. Set id_column"):
        predict({"body": ["a"]})
    with pytest.raises(ValueError, match="Row 7: 'body' must be a text"):
        predict({"id": [7], "body": [3]})


def test_pandas_and_numpy_batches_give_what_arrow_gives():
    predict, pictures = Predictor(calibrated(NER)), np.arange(12, dtype="f").reshape(3, 2, 2)
    texts, ragged = [TEXTS[0], None, TEXTS[1]], np.empty(3, object)
    ragged[:] = [np.ones((n, 2), int) for n in (1, 2, 3)]
    arrays = {"id": np.arange(3), "text": np.array(texts), "vector": pictures[:, 0]}
    arrays |= {"picture": pictures, "ragged": ragged}
    lists = {name: values.tolist() for name, values in arrays.items()}
    expected = predict(pa.table(lists | {"ragged": [row.tolist() for row in ragged]})).to_pylist()
    assert expected[0]["input"] == {
        "vector": [0, 1],
        "picture": [[0, 1], [2, 3]],
        "ragged": [[1, 1]],
    }
    frame = pandas.DataFrame({name: list(values) for name, values in arrays.items()}, [7, 3, 9])
    for batch in (arrays, frame):
        assert predict(batch).to_pylist() == expected
    assert predict(arrays).schema.field("input").type["vector"].type.value_type == pa.float32()
    assert "input" not in predict(frame[["id", "text"]]).column_names
    assert len(predict(frame[:0])) == len(predict({k: v[:0] for k, v in arrays.items()})) == 0
    with pytest.raises(ValueError, match="column 'odd' fits no Arrow type"):
        predict(frame.assign(odd=[1, "a", 2]))


def test_parquet_out_keeps_every_column():
    others = [
        {"n": 1, "mixed": 1, "ents": "x", "big": 2**70},
        {"n": 2.5, "mixed": "a", "late": [1]},
    ]
    model = saved_model(calibrated(NER))
    data = saved_rows({"text": text, **other} for text, other in zip(TEXTS, others, strict=False))
    run("predict", model, data, "-o", "out.parquet")
    first, second = parquet.read_table("out.parquet").to_pylist()
    assert_close(first["ents"], records(run("predict", model, data))[0]["ents"])
    assert (first["row"], first["n"], first["input.ents"], first["late"]) == (1, 1.0, "x", None)
    assert [json.loads(x) for x in (first["big"], second["mixed"], second["late"])] == [
        2**70,
        "a",
        [1],
    ]


def test_parquet_out_takes_values_that_no_column_type_holds():
    odd = [{"n": 2**60, "long": 2**60, "s": "x\ud83d", "\ud83d": 1}, {"n": 1.5, "long": 1}]
    data = saved_rows({"text": "a", **other} for other in odd)
    run("predict", saved_model(calibrated(NER)), data, "-o", "out.parquet")
    first, _ = parquet.read_table("out.parquet").to_pylist()
    assert (json.loads(first["n"]), first["long"], json.loads(first["s"])) == (
        2**60,
        2**60,
        "x\ud83d",
    )


def test_a_cut_off_parquet_file_is_named():
    parquet.write_table(pa.table({"text": TEXTS}), "in.parquet")
    Path("in.parquet").write_bytes(Path("in.parquet").read_bytes()[:-20])
    error = run("predict", saved_model(calibrated(NER)), "in.parquet", status=1).stderr
    assert "in.parquet: a damaged or cut-off Parquet file" in error
