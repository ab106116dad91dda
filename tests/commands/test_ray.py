"""Many workers, on a real local Ray."""

import json
from itertools import islice
from pathlib import Path

import numpy as np
import pandas
import psutil
import pyarrow as pa
import pytest
from pyarrow import parquet

import spacy_uq
from spacy_uq.integrations.ray import Predictor
from spacy_uq.integrations.workers import connected, predict_on_ray
from spacy_uq.pipeline.extensions.export import results

from ..pipeline.test_any_component import behind
from ..pipeline.test_redaction import made_up, redactor
from ..support import NER, ROWS, TEXTS, calibrated, every_kind, leaves
from .shell import records, run, saved_model, saved_rows


@pytest.fixture(scope="module")
def ray():
    with connected(None) as module:
        yield module


def assert_close(got, expected):
    assert dict(leaves(got)) == pytest.approx(dict(leaves(expected)), abs=1e-4)


def busy_workers():
    children = psutil.Process().children(recursive=True)
    return [child for child in children if child.name().startswith("ray::Worker")]


def test_killing_workers_loses_and_repeats_no_row(ray):
    nlp, texts = calibrated(NER), [row["text"] for row in ROWS]
    batches = [texts[i : i + 10] for i in range(0, len(texts), 10)]
    stream = predict_on_ray(nlp, batches, list, address=None, workers=2, gpu=False)
    done = list(islice(stream, 4))
    victims = busy_workers()
    assert victims
    for victim in victims:
        victim.kill()
    done += stream
    assert [batch for batch, _ in done] == batches
    assert_close([result for _, found in done for result in found], results(nlp, texts))


def test_a_cascade_takes_a_users_component_with_it(ray):
    fast = behind(lambda doc: doc.cats.update(a=1 / len(doc), b=1 - 1 / len(doc)), "cats")
    strong = behind(lambda doc: doc.cats.update(a=0.8, b=0.2), "cats")
    nlp = spacy_uq.cascade(fast, strong, TEXTS, budget=0.5)
    ((_, found),) = predict_on_ray(nlp, [TEXTS], list, address=None, workers=1, gpu=False)
    assert_close(found, results(nlp, TEXTS))
    assert {result["stage"] for result in found} == {"fast", "strong"}


def test_the_command_gives_what_one_process_gives(ray):
    model = saved_model(calibrated(NER))
    parquet.write_table(pa.table({"n": range(len(TEXTS)), "text": TEXTS}), "in.parquet")
    found = records(run("predict", model, "in.parquet", "--ray", "--workers", 1))
    assert [row.pop("id") for row in found] == [
        f"in.parquet, row {i + 1}" for i in range(len(TEXTS))
    ]
    assert_close(found, records(run("predict", model, "in.parquet")))
    assert (
        "Ray has" in run("predict", model, "in.parquet", "--ray", "--workers", 999, status=1).stderr
    )
    assert "pass --ray" in run("predict", model, "in.parquet", "--workers", 2, status=1).stderr


def test_redacting_gives_what_one_process_gives(ray):
    given = saved_model(redactor()), saved_rows(made_up(20, 1))
    found = [row["text"] for row in records(run("redact", *given, "--ray", "--workers", 1))]
    assert found == [row["text"] for row in records(run("redact", *given))]
    assert "[WHO]" in found[0]


def test_a_users_own_component_reaches_the_workers(ray):
    nlp = behind(lambda doc: doc.cats.update(a=1 / len(doc), b=1 - 1 / len(doc)), "cats")
    ((_, found),) = predict_on_ray(nlp, [TEXTS], list, address=None, workers=1, gpu=False)
    assert_close(found, results(nlp, TEXTS))
    with pytest.raises(ValueError, match="stays on the CPU"):
        next(predict_on_ray(nlp, [TEXTS], list, address=None, workers=1, gpu=True))


def test_ray_data(ray):
    import ray.data

    model, rows = Path(saved_model(calibrated(NER))).resolve(), list(enumerate(TEXTS))
    data = ray.data.from_arrow(pa.Table.from_pylist([{"id": i, "text": text} for i, text in rows]))
    found = data.map_batches(
        Predictor,
        fn_constructor_args=[model],
        batch_size=5,
        compute=ray.data.ActorPoolStrategy(size=1),
    ).take_all()
    found.sort(key=lambda row: row.pop("id"))
    assert_close(found, results(calibrated(NER), TEXTS))


@every_kind
def test_columns_have_one_type_whatever_the_batch_holds(case):
    predict, texts = Predictor(calibrated(case), text_column="body"), [None, *TEXTS]
    batch = {"id": list(range(len(texts))), "body": texts, "label": ["x"] * len(texts)}
    table = predict(batch)
    assert predict(pa.table(batch)[:1]).schema == table.schema
    expected = results(calibrated(case), ["", *TEXTS])
    expected = [{"id": i, **row, "input": {"label": "x"}} for i, row in enumerate(expected)]
    assert_close(table.to_pylist(), expected)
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
