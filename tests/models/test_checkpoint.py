"""Loading, saving and batching Hugging Face models."""

import json
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from spacy_uq.models.pretrained.checkpoint import Checkpoint, Unreachable

from ..tiny_models import WINDOW, save_tiny

TEXTS = ["", " ", "a b", "Zoë 😀 went [SEP] home", "so " * 40, "x" * 60, "one two", "c d"]


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    folder = save_tiny(tmp_path_factory.mktemp("hf"), "BertForSequenceClassification")
    return Checkpoint.load(folder, classifier=True)


def logits(checkpoint, texts):
    outputs = sorted(checkpoint.run(checkpoint.windows(texts), []), key=lambda each: each.number)
    return np.stack([output.logits for output in outputs])


@pytest.mark.parametrize("family", ["Bert", "GPT2", "ConvBert"])
def test_an_answer_does_not_depend_on_its_batch(family, tmp_path):
    save_tiny(tmp_path, f"{family}ForSequenceClassification", embedding_size=16)
    checkpoint = Checkpoint.load(tmp_path, classifier=True)
    alone = np.concatenate([logits(checkpoint, [text]) for text in TEXTS])
    assert alone.std(axis=0).min() > 1e-3
    np.testing.assert_allclose(logits(checkpoint, TEXTS), alone, atol=1e-5)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.text("abc", min_size=1, max_size=30), max_size=20), st.integers(0, 8))
def test_each_piece_is_owned_once_and_fits(classifier, words, context):
    text = "  ".join(words)
    windows = classifier.windows([text], context=context)
    assert all(len(w.ids) <= WINDOW and (w.ids[0], w.ids[-1]) == (2, 3) for w in windows)
    read = [classifier.tokenizer.id_to_token(i)[-1] for w in windows for i in w.ids[w.own]]
    located = [text[start:end] for w in windows for start, end in w.offsets]
    assert read == located == list("".join(words))
    if words and max(map(len, words)) <= WINDOW - 2 - 2 * context:
        assert all(f" {text}"[w.offsets[0, 0]] == " " for w in windows)


def test_a_special_piece_in_a_text_is_text(classifier):
    (window,) = classifier.windows(["a [SEP] b"])
    assert 3 not in window.ids[window.own]


@pytest.mark.parametrize("load", [Checkpoint.load, Checkpoint.read])
def test_saving_keeps_the_answers_and_the_fingerprint(load, tmp_path):
    original = load(save_tiny(tmp_path, "BertForSequenceClassification"), classifier=True)
    generator = torch.get_rng_state()
    for copy in (Checkpoint.from_bytes(original.to_bytes()), pickle.loads(pickle.dumps(original))):
        np.testing.assert_allclose(logits(copy, TEXTS), logits(original, TEXTS), atol=1e-6)
        assert (copy.labels, copy.fingerprint()) == (["no", "yes"], original.fingerprint())
    assert torch.equal(generator, torch.get_rng_state())
    save_tiny(tmp_path, "BertForSequenceClassification", initializer_range=0.31)
    assert load(tmp_path, classifier=True).fingerprint() != original.fingerprint()


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_what_cannot_be_loaded_says_why(tmp_path):
    with pytest.raises(ValueError, match="is neither a folder"):
        Checkpoint.load(tmp_path / "absent")
    save_tiny(tmp_path, "BertModel")
    assert Checkpoint.load(tmp_path).width == 16
    with pytest.raises(ValueError, match="no classification head .it is a BertModel"):
        Checkpoint.load(tmp_path, classifier=True)
    edit_config(tmp_path, architectures=["BertForTokenClassification"])
    with pytest.raises(ValueError, match="weights lack classifier.bias"):
        Checkpoint.load(tmp_path, classifier=True)
    for path in tmp_path.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(ValueError, match="tokenizer"):
        Checkpoint.load(tmp_path)


def test_a_models_own_code_is_never_run(tmp_path):
    save_tiny(tmp_path, "BertModel")
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    edit_config(tmp_path, model_type="custom", auto_map={"AutoConfig": "custom.Config"})
    with pytest.raises(ValueError, match="code of its own"):
        Checkpoint.load(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_no_network_is_found_out_by_one_request(monkeypatch):
    requests = []

    def refuse(url, timeout):
        requests.append(timeout)
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", refuse)
    with pytest.raises(Unreachable, match="hub does not answer"):
        Checkpoint.load("spacy-uq/not-in-the-cache")
    assert requests == [5]
