"""The configs that use a Hugging Face model, with a real small one."""

import numpy as np
import pytest
import spacy
import srsly
import torch
from spacy.util import load_config, load_model_from_config
from thinc.api import Adam

import spacy_uq
from spacy_uq import commands
from spacy_uq.models.pretrained import reading
from spacy_uq.models.pretrained.hub import ModelFiles

from ..support import (
    HELD_OUT,
    ROOT,
    STOCK_NER_MODEL,
    TEXTS,
    TRAIN,
    assert_same,
    examples_for,
    hugging_face_model,
    train,
)
from ..tiny_models import save_tiny

transformers = pytest.importorskip("transformers")
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def from_config(name, encoder=MINILM):
    config = load_config(ROOT / f"configs/{name}.cfg", overrides={"paths.transformer": encoder})
    return load_model_from_config(config, auto_fill=True)


def encoder_weight(model):
    return model.transformer.encoder.layer[0].output.dense.weight.detach().clone()


@pytest.mark.parametrize("name", ["textcat_trf", "ner_trf"])
def test_fine_tuning(name, tmp_path):
    nlp = from_config(name)
    component = nlp.pipe_names[-1]
    examples = examples_for(nlp, [*TRAIN[:4], {"text": "", "label": "other", "spans": []}])
    train(nlp, examples, epochs=0)
    encoder, optimizer = nlp.get_pipe("transformer").model, Adam(5e-5, use_averages=False)
    before = encoder_weight(encoder)
    nlp.update(examples, sgd=optimizer, exclude=["transformer"], annotates=["transformer"])
    assert torch.equal(encoder_weight(encoder), before)
    losses = [nlp.update(examples, sgd=optimizer)[component] for _ in range(3)]
    assert losses[-1] < losses[0]
    assert not torch.equal(encoder_weight(encoder), before)

    texts = ["", " ", *TEXTS[:3]]
    expected = [nlp(text) for text in texts]
    assert_same(nlp.pipe(texts), expected)
    nlp.replace_listeners("transformer", component, ["model.tok2vec"])
    nlp.remove_pipe("transformer")
    nlp.to_disk(tmp_path)
    assert_same(spacy.load(tmp_path).pipe(texts), expected)


def test_fine_tuning_an_encoder_at_a_revision(tmp_path, monkeypatch):
    name, folder = "some/encoder@v2", save_tiny(tmp_path / "hub", "BertModel")
    monkeypatch.setattr(reading, "locate", {name: ModelFiles(str(folder))}.get)
    srsly.write_jsonl(data := tmp_path / "rows.jsonl", TRAIN[:80])
    commands.train(data, tmp_path / "model", task="textcat", encoder=name, steps=1)
    nlp = spacy.load(tmp_path / "model")
    assert nlp.config.interpolate()["components"]["transformer"]["model"]["name"] == name
    assert encoder_weight(nlp.get_pipe("transformer").model).shape == (16, 16)


def test_a_stock_recogniser_on_a_transformer():
    nlp = from_config("ner_trf", hugging_face_model("ner"))
    listener = nlp.config["components"]["uanet_ner"]["model"]["tok2vec"]
    nlp.remove_pipe("uanet_ner")
    nlp.add_pipe("ner", config={"model": STOCK_NER_MODEL | {"tok2vec": listener}})
    nlp.add_pipe("uq_confidence")
    train(
        nlp,
        examples_for(nlp, TRAIN[:48]),
        epochs=12,
        rate=0.02,
        exclude=["transformer"],
        annotates=["transformer"],
    )
    spacy_uq.calibrate(nlp, examples_for(nlp, HELD_OUT[:40]))
    docs = list(nlp.pipe(["", *TEXTS[:8]]))
    assert {ent._.uq["ner"]["calibrated"] for doc in docs for ent in doc.ents} == {True}
    assert_same(docs, map(nlp, ["", *TEXTS[:8]]))


def test_a_frozen_encoder_learns_from_few_examples(tmp_path):
    """No shipped config has this encoder, but saved pipelines do."""
    model = {
        "@architectures": "spacy-uq.TextClassifier.v1",
        "input_dropout": 0.0,
        "dropout": 0.2,
        "tok2vec": {"@architectures": "spacy-uq.FrozenSentenceEncoder.v1", "name": MINILM},
        "encoder": {"@architectures": "spacy-uq.TextMean.v1"},
    }
    nlp = spacy.blank("en")
    nlp.add_pipe("uq_textcat", config={"model": model, "mode": "cvae", "n_samples": 16})
    assert nlp.meta["requirements"] == ["spacy-transformers"]  # for `spacy package`
    nlp = train(nlp, None, epochs=0)
    layer = nlp.get_pipe("uq_textcat").model.get_ref("tok2vec")
    before = encoder_weight(layer.layers[0])
    train(nlp, examples_for(nlp, TRAIN[:100]), epochs=15, rate=0.002, initialize=False)
    assert torch.equal(encoder_weight(layer.layers[0]), before)
    assert nlp.evaluate(examples_for(nlp, HELD_OUT))["cats_score"] > 0.6

    nlp.to_disk(tmp_path)
    texts = ["", " ", *TEXTS[:3], " ".join(TEXTS)]
    assert_same(spacy.load(tmp_path).pipe(texts), map(nlp, texts))

    pieces = transformers.AutoTokenizer.from_pretrained(MINILM)(TEXTS[0], return_tensors="pt")
    expected = transformers.AutoModel.from_pretrained(MINILM)(**pieces).last_hidden_state.mean(
        dim=1
    )
    np.testing.assert_allclose(
        layer.predict([nlp.make_doc(TEXTS[0])])[0], expected.detach(), atol=1e-4
    )
