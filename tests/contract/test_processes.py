"""Pipelines in other processes. Starting one takes seconds, so each does all that it can."""

import json
import os
import subprocess
import sys

import pytest
import spacy
import srsly
from spacy.cli.package import package

from ..support import (
    CASCADES,
    CUSTOM_SPANS,
    FACTORIES,
    HF_TEXTCAT,
    SPANCAT,
    STOCK_NER,
    TEXTS,
    assert_same,
    calibrated,
    clone,
    trained,
)


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    """All components in one pipeline, and where it is saved."""
    nlp = spacy.blank("en")
    for case in FACTORIES:
        nlp.add_pipe(case.factory, source=clone(calibrated(case)))
    nlp.add_pipe("ner", source=clone(trained(STOCK_NER)), first=True)
    nlp.add_pipe("uq_confidence", after="ner")
    nlp.add_pipe("uq_huggingface", source=clone(calibrated(HF_TEXTCAT)), first=True)
    nlp.add_pipe("spancat", source=clone(trained(SPANCAT)))
    nlp.add_pipe("uq_confidence", "of_spans", config={"component": "spancat"})
    nlp.add_pipe("uq_cascade", source=clone(trained(CASCADES[0])))
    path = tmp_path_factory.mktemp("everything")
    nlp.to_disk(path)
    return nlp, path


def run_python(*arguments, **options):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=300,
        **options,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_entropies(printed, nlp):
    expected = [record["entropy"] for doc in nlp.pipe(TEXTS) for record in doc._.uq.values()]
    assert json.loads(printed) == pytest.approx(expected, abs=1e-4)


PACKAGED = """
import gc, json, multiprocessing, sys
gc.disable()

def show(docs):
    print(json.dumps([record["entropy"] for doc in docs for record in doc._.uq.values()]))

if __name__ == "__main__":
    import spacy, torch

    torch.set_num_threads(2)
    nlp, texts = spacy.load("en_packaged"), json.loads(sys.argv[1])
    show(nlp.pipe(texts))
    list(nlp.pipe(texts * 8))
    for method, times in (("fork", 16), ("spawn", 1)):  # a fork hangs only on a large batch
        multiprocessing.set_start_method(method, force=True)
        batch_size = times * len(texts) // 2
        show(list(nlp.pipe(texts * times, n_process=2, batch_size=batch_size))[: len(texts)])
"""


@pytest.fixture(scope="module")
def packaged(everything, tmp_path_factory):
    """The package's folder, and the line that each use of it printed once it was installed."""
    folder = tmp_path_factory.mktemp("packaged")
    package(everything[1], folder, name="packaged", create_sdist=False)
    (source,) = folder.glob("en_packaged-*")
    site = folder / "site"
    run_python(
        "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", site, source
    )
    (site / "main.py").write_text(PACKAGED)
    # Threads that spin while they wait would starve each other on a busy machine.
    calm = os.environ | {"OMP_WAIT_POLICY": "PASSIVE"}
    printed = run_python("main.py", json.dumps(TEXTS), env=calm, cwd=site).splitlines()
    return source, dict(zip(("alone", "fork", "spawn"), printed, strict=True))


def test_a_package_loads_with_no_import(everything, packaged):
    source, printed = packaged
    requirements = srsly.read_json(source / "meta.json")["requirements"]
    assert any(name.startswith(("spacy-uq", "spacy_uq")) for name in requirements)
    assert_entropies(printed["alone"], everything[0])


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_two_processes_after_two_threads(method, everything, packaged):
    assert_entropies(packaged[1][method], everything[0])


def test_two_processes_for_a_users_own_component():
    nlp = calibrated(CUSTOM_SPANS)
    assert_same(nlp.pipe(TEXTS, n_process=2, batch_size=12), nlp.pipe(TEXTS))
