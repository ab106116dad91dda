"""Hugging Face models that differ from a plain BERT, against what transformers computes."""

import json
import string

import numpy as np
import pytest
import spacy
import srsly
import torch
from safetensors.torch import load_file, save_file

from spacy_uq.models.few_shot.architecture import few_shot_classifier, read
from spacy_uq.models.pretrained import checkpoint as checkpoints
from spacy_uq.models.pretrained import hub
from spacy_uq.models.pretrained.checkpoint import Checkpoint
from spacy_uq.models.pretrained.classifier import CheckpointClassifier
from spacy_uq.models.pretrained.frozen import encoder_of
from spacy_uq.training import model_choice
from spacy_uq.training.recipes import RECIPES

from ..pipeline.components.test_huggingface import by_word, found, pipeline_of  # noqa: F401
from ..tiny_models import WINDOW, save_tiny, tiny_model, tiny_tokenizer
from .test_checkpoint import edit_config, logits
from .test_frozen import plain_states


@pytest.mark.parametrize(
    ("labels", "types"),
    [
        (("0", "B-PER", "I-PER", "B-LOC", "I-LOC"), ("PER", "LOC")),
        (("O", "PER-B", "PER-I", "LOC-B", "LOC-I"), ("PER", "LOC")),
        (("o", "b-per", "i-per", "b-loc", "i-loc"), ("per", "loc")),
        (("O", "B", "I", "S", "[PAD]"), ("ENTITY", "ENTITY")),
        (("o", "b", "i", "s", "UNK"), ("ENTITY", "ENTITY")),
        (("other", "per_b", "per_i", "loc_b", "loc_i"), ("per", "loc")),
    ],
)
def test_tags_in_any_scheme_give_entities(by_word, labels, types, tmp_path):  # noqa: F811
    for path in by_word.iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    edit_config(tmp_path, id2label=dict(enumerate(labels)), label2id=None)
    nlp = pipeline_of(tmp_path)
    assert found(nlp("Ann Lee went to Quito")) == [("Ann Lee", types[0]), ("Quito", types[1])]
    # A calibration of the earlier reading has no such setting, and so is withdrawn.
    assert nlp.get_pipe("uq_huggingface").fingerprint().settings
    assert not pipeline_of(by_word).get_pipe("uq_huggingface").fingerprint().settings


def test_a_tagger_may_have_a_tag_called_zero(tmp_path):
    nlp = pipeline_of(save_tiny(tmp_path, "BertForTokenClassification", ("0", ".", ",", "?")))
    assert nlp.get_pipe("uq_huggingface").task == "tagger"


@pytest.mark.parametrize(
    ("weight", "as_classifier", "as_encoder"),
    [
        ("crf.transitions", False, True),
        ("bert.encoder.layer.0.attention.self.distance_embedding.weight", False, False),
        ("bert.pooler.dense.bias", True, True),
        ("cls.predictions.bias", True, True),
    ],
)
def test_weights_that_would_go_unused_are_refused(weight, as_classifier, as_encoder, tmp_path):
    path = save_tiny(tmp_path, "BertForTokenClassification") / "model.safetensors"
    weights = {name: value.clone() for name, value in load_file(path).items()}
    save_file(weights | {weight: torch.zeros(16)}, path, {"format": "pt"})
    for classifier, loads in ((True, as_classifier), (False, as_encoder)):
        if loads:
            assert Checkpoint.load(tmp_path, classifier=classifier).width == 16
        else:
            with pytest.raises(ValueError, match=f"no place for its weights .*{weight[-18:]}"):
                Checkpoint.load(tmp_path, classifier=classifier)


@pytest.mark.parametrize("mark", ["▁", "Ġ"])
def test_a_word_is_tagged_by_its_first_piece_even_a_lone_mark(mark, tmp_path):
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    pieces = ["<pad>", mark, *string.ascii_lowercase, f"{mark}a"]
    backend = Tokenizer(models.BPE({x: i for i, x in enumerate(pieces)}, [(mark, "a")]))
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    if mark == "Ġ":
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
        backend.post_processor = processors.ByteLevel(trim_offsets=True)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="<pad>")
    model = tiny_model("BertForTokenClassification", tokenizer, ("NOUN", "VERB", "ADJ"))
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)

    words = ["ox", "at", "by", "a", "zoo"]
    encoding = backend.encode(words, is_pretokenized=True)
    firsts = [encoding.word_ids.index(i) for i in range(len(words))]
    assert [encoding.tokens[i] for i in firsts].count(mark) == 3
    with torch.no_grad():
        probs = model(torch.tensor([encoding.ids])).logits[0, firsts].softmax(dim=1)
    nlp = pipeline_of(tmp_path)
    doc = nlp(" ".join(words))
    np.testing.assert_allclose([x._.confidence for x in doc], probs.amax(dim=1), atol=1e-4)

    # A model that formats 1 and 2 saved keeps the reading that it was calibrated on.
    pipe = nlp.get_pipe("uq_huggingface")
    saved = srsly.msgpack_loads(pipe.load().classifier.checkpoint.to_bytes())
    assert saved.pop("reads_word_marks")
    old = Checkpoint.from_bytes(srsly.msgpack_dumps(saved))
    pipe.use(CheckpointClassifier(Checkpoint.from_bytes(old.to_bytes())))
    lettered = [i + (encoding.tokens[i] == mark) for i in firsts]
    with torch.no_grad():
        probs = model(torch.tensor([encoding.ids])).logits[0, lettered].softmax(dim=1)
    confidences = [x._.confidence for x in nlp(doc.text)][1:]
    np.testing.assert_allclose(confidences, probs.amax(dim=1)[1:], atol=1e-4)
    assert not pipe.fingerprint().settings


def test_a_models_own_tokens_stay_whole(tmp_path):
    tokenizer = tiny_tokenizer()
    tokenizer.add_tokens(["[URL]"], special_tokens=True)
    tiny_model("BertModel", tokenizer).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    loaded = Checkpoint.load(tmp_path)
    for checkpoint in (loaded, Checkpoint.from_bytes(loaded.to_bytes())):
        (window,) = checkpoint.windows(["a [URL] [SEP]"])
        pieces = [checkpoint.tokenizer.id_to_token(i) for i in window.ids[window.own]]
        assert pieces == ["a", "[URL]", "[", "S", "##E", "##P", "]"]


def sentence_encoder(folder, pooling, **config):
    """A few-shot classifier, saved and loaded, on an encoder with sentence-transformers' files."""
    save_tiny(folder, "BertModel", words=["my", "parcel", "topic"], num_hidden_layers=2)
    (folder / "1_Pooling").mkdir()
    for name, content in {
        "modules.json": [{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}],
        "1_Pooling/config.json": pooling,
        "config_sentence_transformers.json": config,
    }.items():
        (folder / name).write_text(json.dumps(content))
    model = few_shot_classifier(str(folder))
    encoder_of(model).load()
    encoder_of(model).from_bytes(encoder_of(model).to_bytes())
    return model


@pytest.mark.parametrize(
    ("declared", "pool"),
    [
        ({"pooling_mode_mean_tokens": True}, lambda states: states.mean(dim=0)),
        ({"pooling_mode_cls_token": True}, lambda states: states[0]),
        ({"pooling_mode": "lasttoken"}, lambda states: states[-1]),
        ({"pooling_mode": ["mean", "max"]}, lambda states: states.amax(dim=0)),
        ({"pooling_mode": "weightedmean"}, lambda x: torch.tensor([0.1, 0.2, 0.3, 0.4]) @ x),
    ],
)
def test_the_last_layer_is_pooled_as_declared(declared, pool, tmp_path):
    model = sentence_encoder(tmp_path, declared, prompts={"query": "topic: "})
    (layers,) = read(model, [spacy.blank("en")("my parcel")], spelling=False).layers
    states = plain_states(encoder_of(model), "my parcel")
    expected = torch.cat([states[:, :2].mean(dim=0), pool(states[:, 2])[None]])
    torch.testing.assert_close(layers, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("included", [True, False])
def test_a_declared_prompt_goes_before_each_window(included, tmp_path):
    prompts = {"prompts": {"mine": "topic: "}, "default_prompt_name": "mine"}
    model = sentence_encoder(tmp_path, {"include_prompt": included}, **prompts)
    text = "my " * (WINDOW - 4)
    docs = list(spacy.blank("en").pipe([text, text * 2]))
    states = plain_states(encoder_of(model), f"topic: {text}")[0 if included else 3 :]
    for layers in read(model, docs, spelling=False).layers:
        torch.testing.assert_close(layers, states.mean(dim=0), atol=1e-4, rtol=0)


def test_bigbird_answers_the_same_after_a_short_text(tmp_path):
    save_tiny(tmp_path, "BigBirdForSequenceClassification", block_size=2, num_random_blocks=1)
    checkpoint, long = Checkpoint.load(tmp_path, classifier=True), string.ascii_lowercase[:22]
    before = logits(checkpoint, [long])
    logits(checkpoint, ["a"])
    np.testing.assert_allclose(logits(checkpoint, [long]), before, atol=1e-6)


def test_robertas_reserved_positions_are_left_out_of_its_window(tmp_path):
    save_tiny(tmp_path, "RobertaForSequenceClassification", pad_token_id=1)
    checkpoint = Checkpoint.load(tmp_path, classifier=True)
    assert checkpoint.window == WINDOW - 2
    assert np.isfinite(logits(checkpoint, ["x" * (WINDOW - 2)])).all()


def test_weights_too_long_for_one_value_are_saved_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_LONGEST_PART", 1000)
    model, again = (few_shot_classifier(str(save_tiny(tmp_path, "BertModel"))) for _ in "ab")
    encoder_of(model).load()
    assert max(map(len, encoder_of(model).to_bytes())) == 1000
    again.from_bytes(model.to_bytes())
    assert encoder_of(again).checkpoint.fingerprint() == encoder_of(model).checkpoint.fingerprint()


def test_a_revision_is_named_or_pinned_where_the_hub_has_it(monkeypatch):
    name, pinned = next(iter(hub.PINNED.items()))
    monkeypatch.setattr(hub, "_status", lambda name, revision: 200)
    assert hub.locate("some/model@v2").options["revision"] == "v2"
    assert [hub.locate(x)[:2] for x in (name, f"{name}@main")] == [(name, pinned), (name, "main")]
    monkeypatch.setattr(hub, "_status", lambda name, revision: 404)
    assert [hub.locate(x).revision for x in (name, f"{name}@v9")] == [None, "v9"]


def test_every_default_encoder_is_pinned():
    defaults = {model_choice.ENGLISH_ENCODER, model_choice.MULTILINGUAL_ENCODER}
    defaults |= {x for kind in RECIPES for x in (kind.english_encoder, kind.multilingual_encoder)}
    assert defaults - {None} == hub.PINNED.keys()
