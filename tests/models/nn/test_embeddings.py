"""The papers' word table, which corrects static vectors."""

import pytest
import torch

from spacy_uq.models.nn.embeddings import VocabularyEmbedding

N_WORDS = 4000


def table_of_ones(**settings):
    """Each known word's row holds ones, and the row for other words holds zeros."""
    module = VocabularyEmbedding(
        width=4, characters=None, n_words=N_WORDS, static_width=4, **settings
    )
    module.forms.copy_(torch.arange(N_WORDS))
    with torch.no_grad():
        module.table.weight[:N_WORDS] = 1
    return module


def test_only_training_treats_a_share_of_the_words_as_new():
    module = table_of_ones(word_dropout=0.5, vector_dropout=0.1)
    words, static = {"form": torch.arange(N_WORDS)}, torch.tensor([[1.0, -1, 1, -1]] * N_WORDS)

    def shares_kept():
        x = module.embed(words, static)  # The vector sums to zero, and the row is constant.
        return [float(kept.float().mean()) for kept in (x.sum(dim=1) > 2, x[:, 0] != x[:, 1])]

    assert shares_kept() == pytest.approx([0.5, 0.9], abs=0.03)
    module.eval()
    assert shares_kept() == [1, 1]


def test_a_new_word_has_its_vector_at_the_chosen_length_or_else_zeros():
    module = table_of_ones(vector_length=10.0).eval()
    static = torch.tensor([[0.3, -2, 5, 1], [0, 0, 0, 0]])
    x = module.embed({"form": torch.tensor([N_WORDS + 1, N_WORDS + 2])}, static)
    assert x.norm(dim=1).tolist() == pytest.approx([10, 0], abs=1e-4)
