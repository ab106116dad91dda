"""Saving and loading."""

import pickle

import pytest
import spacy
import srsly
import torch

from ..support import (
    CASCADES,
    NER,
    ONE_OF_EACH_CLASS,
    OTHER_MODES,
    STOCK_NER,
    TEXTCAT,
    TEXTS,
    assert_same,
    blank,
    calibrated,
    clone,
    every_case,
    every_class,
    every_factory,
    trained,
    twin,
)


@pytest.mark.parametrize("case", [*ONE_OF_EACH_CLASS, *OTHER_MODES, *CASCADES], ids=str)
def test_loads_without_initialize(case, tmp_path):
    """`test_calibration.py` does the same for every kind of model, once it is calibrated."""
    nlp = trained(case)
    nlp.to_disk(tmp_path)
    expected = list(nlp.pipe(TEXTS))
    for loaded in (spacy.load(tmp_path), clone(nlp), pickle.loads(pickle.dumps(nlp))):
        assert_same(loaded.pipe(TEXTS), expected)


@every_factory
def test_an_untrained_pipeline_saves(case, tmp_path):
    nlp = blank(case)
    nlp.get_pipe(case.factory).add_label("A")
    nlp.to_disk(tmp_path)
    assert spacy.load(tmp_path).get_pipe(case.factory).labels == ("A",)


@every_case
def test_n_samples_can_be_overridden(case):
    def epistemic(n_samples):
        nlp = twin(trained(case), n_samples=n_samples)
        return nlp(TEXTS[0])._.uq[case.factory]["epistemic"]

    assert len({epistemic(n) for n in (0, 2, 32)}) == (1 if case.mode == "plain" else 3)
    with pytest.raises(ValueError, match="n_samples must be from 0 to 512"):
        epistemic(513)


def test_mode_cannot_be_overridden():
    with pytest.raises(ValueError, match="trained as uq_textcat with mode='cvae'"):
        clone(trained(TEXTCAT), mode="mc")


@every_class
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


@every_class
def test_a_newer_format_is_refused(case, tmp_path):
    trained(case).to_disk(tmp_path)
    path = tmp_path / case.factory / "cfg"
    srsly.write_json(path, srsly.read_json(path) | {"format_version": 99})
    with pytest.raises(ValueError, match=f"{path}.*version is 99.*Upgrade"):
        spacy.load(tmp_path)
