"""The frozen encoder's states, against those that transformers itself gives."""

import onnx
import pytest
import spacy
import torch

from spacy_uq.models.few_shot.architecture import few_shot_classifier, read
from spacy_uq.models.pretrained.checkpoint import Checkpoint
from spacy_uq.models.pretrained.frozen import FrozenEncoder, encoder_of
from spacy_uq.models.pretrained.graph import pruned
from spacy_uq.models.pretrained.onnx_model import OnnxModel
from spacy_uq.models.pretrained.token_features import token_states

from ..tiny_models import WINDOW, save_tiny

WORDS = ["my", "parcel", "is", "late"]
TEXTS = ["my parcel", "late ox", "is late", " ", "parcel is late, my ox"]


def loaded(folder, architecture="BertModel"):
    encoder = FrozenEncoder(str(save_tiny(folder, architecture, words=WORDS, num_hidden_layers=3)))
    encoder.load()
    return encoder


def plain_states(encoder, text):
    """(pieces, layers, width), from one call with no padding."""
    ids = torch.tensor([encoder.checkpoint.tokenizer.encode(text).ids])
    with torch.no_grad():
        layers = Checkpoint.read(encoder.name).model(ids, output_hidden_states=True).hidden_states
    return torch.stack(layers, dim=2)[0]


@pytest.mark.parametrize("family", ["Bert", "DistilBert", "Roberta", "Electra"])
def test_each_layer_is_as_the_model_gives_it(family, tmp_path):
    encoder = loaded(tmp_path, f"{family}Model")
    assert isinstance(encoder.checkpoint.model, OnnxModel) == (family != "Electra")
    found = list(encoder.states(encoder.checkpoint.windows(TEXTS), [0, 2, -1]))
    assert sorted(window.text for window, _ in found) == list(range(len(TEXTS)))
    for window, states in found:
        expected = plain_states(encoder, TEXTS[window.text])[:, [0, 2, -1]]
        torch.testing.assert_close(states, expected, atol=1e-4, rtol=0)


def test_a_converted_encoder_stops_at_the_last_layer_that_is_wanted(tmp_path):
    encoder = loaded(tmp_path)
    for window, states in encoder.states(encoder.checkpoint.windows(TEXTS[:2]), [1, 2]):
        expected = plain_states(encoder, TEXTS[window.text])[:, [1, 2]]
        torch.testing.assert_close(states, expected, atol=1e-4, rtol=0)
    operators = onnx.load_from_string(
        pruned(encoder.checkpoint.model.graph, ["layer_2"])
    ).graph.node
    assert [node.op_type for node in operators].count("Softmax") == 2


def test_a_text_longer_than_the_window_is_read_whole(tmp_path):
    model, nlp = few_shot_classifier("unused"), spacy.blank("en")
    encoder_of(model).hold(loaded(tmp_path).checkpoint)
    halves = ["my " * (WINDOW - 2), "late " * (WINDOW - 2)]
    docs = [*map(nlp, halves), nlp("".join(halves))]
    first, second, both = read(model, docs, spelling=False).layers
    assert not torch.allclose(first, second, atol=0.1)
    torch.testing.assert_close(both, (first + second) / 2, atol=1e-4, rtol=0)


def test_a_token_gets_the_mean_of_its_pieces(tmp_path):
    encoder, nlp = loaded(tmp_path), spacy.blank("en")
    short, long = token_states(encoder, [nlp("late  ox"), nlp("my parcel " * WINDOW)])
    pieces = plain_states(encoder, "late  ox")[:, 1:].flatten(1)  # [CLS] late o ##x [SEP]
    expected = torch.stack([pieces[1], torch.zeros_like(pieces[1]), pieces[2:4].mean(dim=0)])
    torch.testing.assert_close(short, expected, atol=1e-4, rtol=0)
    assert len(long) == 2 * WINDOW and long.abs().sum(dim=1).min() > 0
