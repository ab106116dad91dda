"""The sequence model's parts against the published formulas, written out token by token."""

import itertools
import math

import numpy as np
import pytest
import spacy
import torch
from spacy.tokens import Doc
from torch import nn

from spacy_uq.models.layout import lay_out
from spacy_uq.models.nn import embeddings
from spacy_uq.models.nn.attention import Queries, RelativeAttention
from spacy_uq.models.nn.crf import CRF
from spacy_uq.models.nn.memory import other_mentions
from spacy_uq.models.nn.ragged import Ragged
from spacy_uq.models.nn.refiner import Draft, Refiner
from spacy_uq.models.nn.sequence import SequenceLabeller
from spacy_uq.models.nn.token_encoders import (
    BiLSTM,
    RelativeTransformer,
    VariationalBiLSTM,
    VariationalLSTM,
)
from spacy_uq.models.words import spell
from spacy_uq.pipeline.sources.tokens import Tokens


def windows_of(lengths, max_length=1000):
    return lay_out(np.concatenate([np.arange(n) == 0 for n in lengths]), max_length).as_windows()


def make_refiner(width_in=6, state_width=4, n_labels=5):
    return Refiner(
        width_in,
        state_width,
        n_labels,
        width=8,
        heads=2,
        depth=2,
        dropout=0.1,
        attention_dropout=0.1,
        read_states=True,
        read_labels=True,
        memory_size=3,
        min_training_entropy=0.0,
    ).eval()


def test_windows_cover_every_token_once_with_context():
    lengths = [5, 1, 100, 33, 16]
    windows, sentence = windows_of(lengths, 16), np.repeat(np.arange(5), lengths)
    start, end = windows.start.numpy(), (windows.start + windows.length).numpy()
    assert (sentence[start] == sentence[end - 1]).all()
    assert windows.length.max() <= 32
    for token, owner in enumerate(windows.owner.tolist()):
        near = [
            t
            for t in range(len(sentence))
            if abs(t - token) <= 8 and sentence[t] == sentence[token]
        ]
        assert start[owner] <= near[0] and near[-1] < end[owner]


def test_bilstm_matches_torch():
    encoder, both_ways = BiLSTM(6, hidden_width=4), nn.LSTM(6, 4, bidirectional=True)
    leftward = {f"{name}_reverse": value for name, value in encoder.leftward.state_dict().items()}
    both_ways.load_state_dict(encoder.rightward.state_dict() | leftward)
    lengths = [3, 250, 1, 9]
    x = torch.randn(sum(lengths), 6)
    expected = torch.cat([both_ways(sentence)[0] for sentence in x.split(lengths)])
    torch.testing.assert_close(encoder(x, windows_of(lengths), 0)[:, 0], expected)


def test_variational_lstm_is_an_lstm_with_masked_weights():
    variational, x = VariationalLSTM(6, 4, 0.25).eval(), torch.randn(2, 7, 6)
    samples, lstm = variational(x, 3), nn.LSTM(6, 4, batch_first=True)
    for draw in range(3):
        lstm.weight_ih_l0.data = variational.from_input.weight * variational.input_dropout.masks(
            draw
        )
        lstm.weight_hh_l0.data = variational.from_state.weight * variational.state_dropout.masks(
            draw
        )
        lstm.bias_ih_l0.data, lstm.bias_hh_l0.data = variational.from_input.bias, torch.zeros(16)
        torch.testing.assert_close(samples[:, :, draw], lstm(x)[0])


def test_relative_attention_matches_the_formula():
    attention, lengths = RelativeAttention(12, 2, 0.0), [4, 220, 1]
    x, rows = torch.randn(sum(lengths), 12), torch.tensor([0, 3, 50, 224])
    got = attention(x[rows], x, Queries(Ragged(torch.tensor(lengths)), rows))
    key, value = attention.key_value(x).view(-1, 2, 2, 6).unbind(1)
    omega = torch.tensor([10000 ** (-t / 2) for t in range(3)])
    for out, i, others in zip(
        got, rows, [range(4), range(4), range(4, 224), range(224, 225)], strict=True
    ):
        for head, q in enumerate(attention.query(x[i]).view(2, 6)):
            a, g, scores = attention.content_bias[head], attention.offset_bias[head], []
            for j in others:
                r = attention.offset(torch.cat([((j - i) * omega).sin(), ((j - i) * omega).cos()]))
                scores.append((q @ key[j, head] + q @ r + a @ key[j, head] + g @ r) / math.sqrt(6))
            torch.testing.assert_close(
                out.view(2, 6)[head], torch.stack(scores).softmax(0) @ value[others, head]
            )


def test_a_refined_token_does_not_depend_on_which_others_are_refined():
    refiner, windows = make_refiner(), windows_of([5, 40, 2, 9], 16)
    x, draft, word = (
        torch.randn(56, 6),
        Draft(torch.randn(56, 4), torch.rand(56, 5)),
        torch.randint(9, (56,)),
    )
    some = torch.tensor([2, 18, 19, 55])
    everything = refiner(x, draft, windows, word, torch.arange(56))
    torch.testing.assert_close(refiner(x, draft, windows, word, some), everything[some])


def test_memory_offers_the_first_other_mentions_of_the_same_doc():
    lengths, lower = [40, 25], np.random.default_rng(0).integers(8, size=65)
    lower[7] = 99
    doc = np.repeat([0, 1], lengths)
    vocab = spacy.blank("en").vocab
    docs = [Doc(vocab, [f"w{n}" for n in lower[doc == i]]) for i in range(2)]
    mentions, found = other_mentions(torch.from_numpy(Tokens(docs).word), torch.arange(65), 3)
    for i in range(65):
        expected = [j for j in range(65) if j != i and lower[j] == lower[i] and doc[j] == doc[i]]
        assert mentions[i][found[i]].tolist() == expected[:3]


def test_only_memory_reaches_across_sentences():
    refiner, windows, x = make_refiner(), windows_of([3, 3]), torch.randn(6, 6)
    draft, word = Draft(torch.randn(6, 4), torch.rand(6, 5)), torch.tensor([0, 1, 2, 3, 0, 4])

    def first_token_after_changing(token):
        probs = draft.probs.index_fill(0, torch.tensor(token, dtype=torch.long), 0)
        return refiner(x, draft._replace(probs=probs), windows, word, torch.tensor([0]))

    assert torch.equal(first_token_after_changing([3, 5]), first_token_after_changing([]))
    assert not torch.allclose(first_token_after_changing([4]), first_token_after_changing([]))


def test_crf_matches_enumeration():
    crf, lengths, logits = CRF(3), [4, 1, 2], torch.randn(7, 3)
    nn.init.normal_(crf.transitions)
    targets, nll, marginals = torch.tensor([0, -1, 2, 1, 1, 2, 0]), 0, []
    for scores, truth in zip(logits.split(lengths), targets.split(lengths), strict=True):
        paths = torch.tensor(list(itertools.product(range(3), repeat=len(scores))))
        total = scores[torch.arange(len(scores)), paths].sum(1) + crf.transitions[
            paths[:, :-1], paths[:, 1:]
        ].sum(1)
        nll -= total.softmax(0)[((paths == truth) | (truth < 0)).all(1)].sum().log()
        marginals.append(torch.einsum("p,ptc->tc", total.softmax(0), torch.eye(3)[paths]))
    torch.testing.assert_close(crf.nll(logits, targets, windows_of(lengths)), nll)
    torch.testing.assert_close(crf.marginals(logits, windows_of(lengths)), torch.cat(marginals))


def test_draft_samples_are_masks_on_the_states():
    network = SequenceLabeller(
        encoder=lambda width: BiLSTM(width, hidden_width=4),
        refiner=None,
        crf=False,
        input_dropout=0.2,
        dropout=0.25,
        width=6,
        n_labels=5,
    ).eval()
    x, windows = torch.randn(9, 6), windows_of([9])
    samples = network(
        tokens=x, windows=windows, word=torch.arange(9), n_samples=3, threshold=0
    ).draft
    states = network.encoder(x, windows, 0)[:, 0]
    for draw in range(3):
        torch.testing.assert_close(
            samples[:, draw], network.output(network.dropout(states, draw)).softmax(1)
        )


@pytest.mark.parametrize(
    "make",
    [
        lambda: embeddings.CharacterCNN(embedding_width=4, channels=5, dropout=0.5),
        lambda: embeddings.IntNet(blocks=2, dropout=0.5),
    ],
)
def test_padding_does_not_reach_a_words_characters(make):
    encoder, characters = make().eval(), torch.tensor([[5, 9, 7]])
    assert encoder(characters).shape == (1, encoder.width)
    torch.testing.assert_close(encoder(nn.functional.pad(characters, (0, 6))), encoder(characters))


def test_no_part_makes_a_tensor_on_a_fixed_device():
    """The meta device stands in for a GPU. It holds no values, so the gate is opened by hand."""
    embedding = embeddings.TokenEmbedding(
        width=6,
        rows=50,
        subword_width=4,
        characters=lambda: embeddings.IntNet(blocks=1, dropout=0.5),
        word_dropout=0.1,
        vector_dropout=0.1,
        dropout=0.1,
        static_width=3,
    ).to("meta")
    spelling = {k: torch.from_numpy(v).to("meta") for k, v in spell("ab", embedding.reads).items()}
    x = embedding(torch.zeros(2, 3, device="meta"), torch.tensor([0, 1, 0, 1, 1]), **spelling)
    windows = windows_of([3, 2])
    for encoder in (
        BiLSTM(6, hidden_width=2),
        VariationalBiLSTM(6, hidden_width=2, dropout=0.25),
        RelativeTransformer(6, width=4, heads=2, depth=1, dropout=0.1, attention_dropout=0.1),
    ):
        states = encoder.to("meta").eval()(x, windows, 2)
        probs = CRF(4).to("meta").marginals(states[:, 0], windows)
        refiner = make_refiner(n_labels=4).to("meta").train()
        assert refiner(
            x,
            Draft(states[:, 0], probs),
            windows,
            torch.tensor([0, 1, 0, 1, 1]),
            torch.tensor([0, 4]),
        ).is_meta
