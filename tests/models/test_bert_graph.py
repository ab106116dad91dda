"""The converted model, against transformers and against exact arithmetic."""

import numpy as np
import pytest
import torch

from spacy_uq.models.pretrained import bert_graph
from spacy_uq.models.pretrained.checkpoint import Checkpoint
from spacy_uq.models.pretrained.onnx_model import OnnxModel

from ..tiny_models import save_tiny
from .test_checkpoint import TEXTS, logits

WIDE = {"hidden_size": 256, "initializer_range": 0.05}  # Its products are in 8 bits.


@pytest.mark.parametrize("family", ["Bert", "DistilBert", "Roberta"])
def test_each_familys_head_gives_the_logits_of_transformers(family, tmp_path):
    save_tiny(tmp_path, f"{family}ForSequenceClassification", pad_token_id=0)
    fast, plain = (load(tmp_path, classifier=True) for load in (Checkpoint.load, Checkpoint.read))
    assert isinstance(fast.model, OnnxModel)
    np.testing.assert_allclose(logits(fast, TEXTS), logits(plain, TEXTS), atol=1e-4)


def test_eight_bits_are_close_and_the_same_in_any_batch_on_any_number_of_threads(tmp_path):
    save_tiny(tmp_path, "BertForSequenceClassification", **WIDE)
    fast, plain = (load(tmp_path, classifier=True) for load in (Checkpoint.load, Checkpoint.read))
    alone, exact = np.concatenate([logits(fast, [text]) for text in TEXTS]), logits(plain, TEXTS)
    assert 1e-4 < np.abs(alone - exact).max() < 0.2 * exact.std(axis=0).min()
    torch.set_num_threads(3)
    again = Checkpoint.load(tmp_path, classifier=True)
    assert torch.get_num_threads() == 3 and again.fingerprint() == fast.fingerprint()
    np.testing.assert_array_equal(logits(again, TEXTS * 5), np.tile(alone, (5, 1)))


def test_a_model_that_eight_bits_would_harm_stays_on_transformers(tmp_path):
    save_tiny(tmp_path, "BertModel", hidden_size=256, initializer_range=1.0, num_hidden_layers=3)
    assert not isinstance(Checkpoint.load(tmp_path).model, OnnxModel)


def test_no_two_neighbouring_products_can_overflow_16_bits():
    weights = np.random.default_rng(0).standard_normal((200, 33))
    weights[0], weights[1] = 1, 0
    whole, scale = bert_graph.in_8_bits(weights)
    assert (np.abs(whole * scale[:, None] - weights) <= 0.501 * scale[:, None]).all()
    pairs = np.pad(whole.astype(int), ((0, 0), (0, 1))).reshape(200, -1, 2)
    for worst in (pairs.clip(min=0), -pairs.clip(max=0)):
        assert 250 * 127 < 255 * worst.sum(axis=2).max() < 2**15
