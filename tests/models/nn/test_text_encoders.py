"""Each encoder against torch's own layer, run on one text at a time."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from spacy_uq.models.nn.classifier import ClassifierNetwork
from spacy_uq.models.nn.heads import CVAESettings
from spacy_uq.models.nn.ragged import Ragged
from spacy_uq.models.nn.text_encoders import (
    CNNEncoder,
    LSTMEncoder,
    MeanEncoder,
    TransformerEncoder,
    sinusoids,
)

LENGTHS = [3, 1, 300, 7, 2]  # uneven enough to need several blocks
ENCODERS = {
    "cnn": lambda width, rate: CNNEncoder(width, rate, sizes=[1, 2, 3], channels=5, with_mean=True),
    "lstm": lambda width, rate: LSTMEncoder(width, rate, hidden_width=5),
    "transformer": lambda width, rate: TransformerEncoder(width, rate, heads=2, inner_width=12),
    "mean": MeanEncoder,
}


def check(encoder, one_text):
    x = torch.randn(sum(LENGTHS), 8)
    expected = torch.stack([one_text(text) for text in x.split(LENGTHS)])
    torch.testing.assert_close(
        encoder.eval()(x, Ragged(torch.tensor(LENGTHS))), expected, atol=1e-4, rtol=1e-4
    )


def test_cnn():
    encoder = ENCODERS["cnn"](8, 0.5)

    def one_text(x):
        parts = []
        for size, layer in zip((1, 2, 3), encoder.convolutions, strict=True):
            kernel = layer.weight.view(5, size, 8).transpose(1, 2)
            padded = F.pad(x.T, (size // 2, (size - 1) // 2))
            parts.append(F.conv1d(padded, kernel, layer.bias).relu().amax(dim=1))
        return torch.cat([*parts, x.mean(dim=0)])

    check(encoder, one_text)


def test_lstm():
    encoder, both_ways = ENCODERS["lstm"](8, 0.5), nn.LSTM(8, 5, bidirectional=True)
    leftward = {f"{name}_reverse": value for name, value in encoder.leftward.state_dict().items()}
    both_ways.load_state_dict(encoder.rightward.state_dict() | leftward)
    check(encoder, lambda x: both_ways(x)[1][0].flatten())


def test_transformer():
    encoder, layer = ENCODERS["transformer"](8, 0.5), nn.TransformerEncoderLayer(8, 2, 12).eval()
    layer.self_attn.in_proj_weight.data = torch.cat(
        [encoder.query.weight, encoder.key_value.weight]
    )
    layer.self_attn.in_proj_bias.data = torch.cat([encoder.query.bias, encoder.key_value.bias])
    layer.self_attn.out_proj, layer.linear1, layer.linear2 = (
        encoder.merge,
        encoder.expand,
        encoder.contract,
    )

    def one_text(x):
        x = torch.cat([encoder.begin_and_end[:1], x, encoder.begin_and_end[1:]]) * 8**0.5
        return layer(x + sinusoids(torch.arange(len(x)), 8))[0]

    check(encoder, one_text)


def classifier(encoder, mode):
    return ClassifierNetwork(
        encoder=ENCODERS[encoder],
        cvae=CVAESettings(4, 1, 0, 0, 0.5),
        input_dropout=0.1,
        dropout=0.1,
        mc_dropout=0.5,
        width=8,
        n_labels=3,
        mode=mode,
        exclusive=True,
    ).eval()


@pytest.mark.parametrize("encoder", ENCODERS)
@pytest.mark.parametrize("mode", ["cvae", "aleatoric", "mc", "plain"])
def test_every_pair_samples_as_it_should(encoder, mode):
    network, x, passes = classifier(encoder, mode), torch.randn(sum(LENGTHS), 8), []
    network.encoder.register_forward_hook(lambda *_: passes.append(1))
    together = network(tokens=x, lengths=torch.tensor(LENGTHS), n_samples=4).probs
    assert len(passes) == (4 if mode == "mc" else 1)
    assert len(together[0, :, 0].unique()) == (1 if mode == "plain" else 4)
    alone = [
        network(tokens=t, lengths=torch.tensor([len(t)]), n_samples=4).probs
        for t in x.split(LENGTHS)
    ]
    torch.testing.assert_close(together, torch.cat(alone))

    # The meta device stands in for a GPU: a tensor made on the CPU would not mix with it.
    network, x, lengths = network.to("meta"), x[:7].to("meta"), torch.tensor([2, 1, 1, 1, 2])
    assert network(tokens=x, lengths=lengths, n_samples=2).probs.is_meta
    values, known = torch.eye(3)[[0, 1, 2, 0, 1]], torch.ones(5, 3) > 0
    assert network.train()(
        tokens=x, lengths=lengths, values=values, known=known, epoch=0
    ).total.is_meta
