"""Saving, loading and other processes."""

import json
import os
import pickle
import subprocess
import sys

import pytest
import spacy
import srsly
import torch

from ..support import (
    CASCADES,
    CUSTOM_SPANS,
    FACTORIES,
    HF_TEXTCAT,
    NER,
    SPANCAT,
    STOCK_NER,
    TEXTCAT,
    TEXTS,
    assert_same,
    blank,
    calibrated,
    clone,
    every_case,
    every_factory,
    every_kind,
    every_scorer,
    trained,
)


@every_scorer
def test_loads_without_initialize(case, tmp_path):
    nlp = trained(case)
    nlp.to_disk(tmp_path)
    for loaded in (spacy.load(tmp_path), clone(nlp), pickle.loads(pickle.dumps(nlp))):
        assert_same(loaded.pipe(TEXTS), nlp.pipe(TEXTS))


@every_factory
def test_an_untrained_pipeline_saves(case, tmp_path):
    nlp = blank(case)
    nlp.get_pipe(case.factory).add_label("A")
    nlp.to_disk(tmp_path)
    assert spacy.load(tmp_path).get_pipe(case.factory).labels == ("A",)


@every_case
def test_n_samples_can_be_overridden(case, tmp_path):
    trained(case).to_disk(tmp_path)

    def epistemic(n_samples):
        nlp = spacy.load(tmp_path, config={f"components.{case.factory}.n_samples": n_samples})
        return nlp(TEXTS[0])._.uq[case.factory]["epistemic"]

    assert len({epistemic(n) for n in (0, 2, 32)}) == (1 if case.mode == "plain" else 3)
    with pytest.raises(ValueError, match="n_samples must be from 0 to 512"):
        epistemic(513)


def test_mode_cannot_be_overridden():
    with pytest.raises(ValueError, match="trained as uq_textcat with mode='cvae'"):
        clone(trained(TEXTCAT), mode="mc")


@every_kind
def test_a_cut_off_file_is_named(case, tmp_path):
    calibrated(case).to_disk(tmp_path)
    for part in ("calibration", *["model"] * (not case.scores), "cfg"):  # the last read comes first
        path = tmp_path / case.factory / part
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        with pytest.raises(ValueError, match=f"{path}.*cut off"):
            spacy.load(tmp_path)


@pytest.mark.parametrize("case", [NER, STOCK_NER], ids=str)
def test_spans_key_can_be_overridden(case, tmp_path):
    trained(case).to_disk(tmp_path)
    nlp = spacy.load(tmp_path, config={f"components.{case.factory}.spans_key": "sure"})
    doc = nlp(" ".join(TEXTS))
    assert list(doc.spans["sure"]) == list(doc.ents) != []
    scores = doc.spans["sure"].attrs["scores"]
    assert scores == pytest.approx([ent._.confidence for ent in doc.ents], abs=1e-6)


@every_factory
def test_weights_saved_on_a_gpu_load_on_the_cpu(case, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:0")
        saved = trained(case).to_bytes()
    assert b"cuda:0" in saved
    assert_same(blank(case).from_bytes(saved).pipe(TEXTS), trained(case).pipe(TEXTS))


@every_kind
def test_a_newer_format_is_refused(case, tmp_path):
    trained(case).to_disk(tmp_path)
    path = tmp_path / case.factory / "cfg"
    srsly.write_json(path, srsly.read_json(path) | {"format_version": 99})
    with pytest.raises(ValueError, match=f"{path}.*version is 99.*Upgrade"):
        spacy.load(tmp_path)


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


MULTIPROCESSING = """
import json, multiprocessing, sys, spacy, torch
if __name__ == "__main__":
    multiprocessing.set_start_method(sys.argv[1])
    torch.set_num_threads(2)
    nlp, texts = spacy.load(sys.argv[2]), json.loads(sys.argv[3])
    list(nlp.pipe(texts * 20))
    docs = list(nlp.pipe(texts * 20, n_process=2, batch_size=200))[: len(texts)]
    print(json.dumps([record["entropy"] for doc in docs for record in doc._.uq.values()]))
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_two_processes_after_two_threads(method, everything, tmp_path):
    nlp, path = everything
    (tmp_path / "main.py").write_text(MULTIPROCESSING)
    # Threads that spin while they wait would starve each other on a busy machine.
    calm = os.environ | {"OMP_WAIT_POLICY": "PASSIVE"}
    printed = run_python(tmp_path / "main.py", method, path, json.dumps(TEXTS), env=calm)
    assert_entropies(printed, nlp)


def test_two_processes_for_a_users_own_component():
    nlp = calibrated(CUSTOM_SPANS)
    assert_same(nlp.pipe(TEXTS, n_process=2, batch_size=12), nlp.pipe(TEXTS))


PACKAGED = """
import json, sys, spacy
docs = spacy.load("en_packaged").pipe(json.loads(sys.argv[1]))
print(json.dumps([record["entropy"] for doc in docs for record in doc._.uq.values()]))
"""


def test_a_package_loads_with_no_import(everything, tmp_path):
    nlp, path = everything
    run_python("-m", "spacy", "package", path, tmp_path, "--name", "packaged", "--build", "none")
    (package,) = tmp_path.glob("en_packaged-*")
    assert any(
        r.startswith(("spacy-uq", "spacy_uq"))
        for r in srsly.read_json(package / "meta.json")["requirements"]
    )
    site = tmp_path / "site"
    run_python("-m", "pip", "install", "--no-deps", "--target", site, package)
    environment = os.environ | {"PYTHONPATH": str(site)}
    assert_entropies(run_python("-c", PACKAGED, json.dumps(TEXTS), env=environment, cwd=site), nlp)


WITHOUT_EXTRAS = """
import importlib.metadata as metadata, pathlib, sys
for name in ("spacy_transformers", "transformers"):
    sys.modules[name] = None  # importing it now fails
installed = metadata.distributions
metadata.distributions = lambda **kw: (d for d in installed(**kw) if "transformers" not in d.name)
import spacy
for path in pathlib.Path(sys.argv[1]).rglob("*.cfg"):
    if "_trf" not in path.name:
        try:
            spacy.util.load_model_from_config(spacy.util.load_config(path), auto_fill=True)
        except ImportError as error:
            print(path.name, error)
"""


def test_cpu_configs_need_no_extra(pytestconfig):
    (line,) = run_python("-c", WITHOUT_EXTRAS, pytestconfig.rootpath / "configs").splitlines()
    assert line.startswith("textcat_frozen.cfg") and "'transformers' extra" in line
