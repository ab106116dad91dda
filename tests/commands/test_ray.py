"""Many workers, on a real local Ray."""

import os
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import islice
from pathlib import Path
from threading import Thread
from urllib.request import build_opener

import psutil
import pyarrow as pa
import pytest
from pyarrow import parquet

import spacy_uq
from spacy_uq.files.secrecy import keeping_data_secret
from spacy_uq.integrations.ray import Predictor
from spacy_uq.integrations.workers import connected, predict_on_ray
from spacy_uq.pipeline.annotation.export import results

from ..pipeline.sources.test_custom_readers import behind
from ..redaction.test_promise import made_up, redactor
from ..support import NER, ROWS, TEXTS, assert_close, calibrated
from .shell import records, run, saved_model, saved_rows


@pytest.fixture(scope="module")
def ray():
    with connected(None) as module:
        yield module


def busy_workers():
    children = psutil.Process().children(recursive=True)
    return [child for child in children if child.name().startswith("ray::Worker")]


def test_killing_workers_loses_and_repeats_no_row(ray):
    """The pipeline is a cascade of a user's own components, which must reach each new worker."""
    fast = behind(lambda doc: doc.cats.update(a=1 / len(doc), b=1 - 1 / len(doc)), "cats")
    strong = behind(lambda doc: doc.cats.update(a=0.8, b=0.2), "cats")
    nlp, texts = spacy_uq.cascade(fast, strong, TEXTS, budget=0.5), [row["text"] for row in ROWS]
    batches = [texts[i : i + 10] for i in range(0, len(texts), 10)]
    stream = predict_on_ray(nlp, batches, list, address=None, workers=2, gpu=False)
    done = list(islice(stream, 4))
    victims = busy_workers()
    assert victims
    for victim in victims:
        victim.kill()
    done += stream
    assert [batch for batch, _ in done] == batches
    found = [result for _, some in done for result in some]
    assert_close(found, results(nlp, texts))
    assert {result["stage"] for result in found} == {"fast", "strong"}


def test_the_command_gives_what_one_process_gives(ray):
    model = saved_model(calibrated(NER))
    parquet.write_table(pa.table({"n": range(len(TEXTS)), "text": TEXTS}), "in.parquet")
    found = records(run("predict", model, "in.parquet", "--explain", "--ray", "--workers", 1))
    assert [row.pop("id") for row in found] == [
        f"in.parquet, row {i + 1}" for i in range(len(TEXTS))
    ]
    assert_close(found, records(run("predict", model, "in.parquet", "--explain")))
    assert (
        "Ray has" in run("predict", model, "in.parquet", "--ray", "--workers", 999, status=1).stderr
    )
    assert "pass --ray" in run("predict", model, "in.parquet", "--workers", 2, status=1).stderr


def test_redacting_gives_what_one_process_gives(ray):
    given = saved_model(redactor()), saved_rows(made_up(20, 1))
    found = [row["text"] for row in records(run("redact", *given, "--ray", "--workers", 1))]
    assert found == [row["text"] for row in records(run("redact", *given))]
    assert "[WHO]" in found[0]


def test_a_users_own_component_cannot_have_a_gpu():
    nlp = behind(lambda doc: doc.cats.update(a=0.8, b=0.2), "cats")
    with pytest.raises(ValueError, match="stays on the CPU"):
        next(predict_on_ray(nlp, [TEXTS], list, address=None, workers=1, gpu=True))


class ScoreServer(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"0.75")


def test_a_users_component_reaches_its_own_server(ray, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), ScoreServer) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setenv("http_proxy", url)  # The server is its own proxy.
        monkeypatch.delenv("no_proxy", raising=False)

        def ask(doc):
            assert (os.environ["http_proxy"], os.environ.get("no_proxy")) == (url, None)
            with build_opener().open(url, timeout=10) as answer:
                doc.cats.update(a=float(answer.read()), b=0.25)

        nlp = behind(ask, "cats", probe=False)
        try:
            ((_, found),) = predict_on_ray(nlp, [["a"]], list, address=None, workers=1, gpu=False)
        finally:
            server.shutdown()
    assert found[0]["confidence"] == pytest.approx(0.75)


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


def test_a_worker_keeps_secret_data_out_of_its_errors(ray):
    """Ray writes a worker's errors to its log files, so the worker itself must withhold them."""
    nlp = behind(lambda doc: doc.cats.update(a=float(doc.text), b=0.0), "cats")
    with keeping_data_secret(), pytest.raises(OSError, match="A Ray worker failed") as caught:
        list(predict_on_ray(nlp, [["Quillfeather"]], list, address=None, workers=1, gpu=False))
    assert "Quillfeather" not in str(caught.value) and "Stopped by ValueError" in str(caught.value)
