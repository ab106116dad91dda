"""The context that unlabelled texts give to a text."""

import torch
from torch.nn.functional import normalize

from spacy_uq.models.few_shot.architecture import MAX_ANCHORS, MAX_UNLABELLED
from spacy_uq.models.nn.neighbourhood import WIDTH, Neighbourhood


def fitted(vectors):
    neighbourhood = Neighbourhood(vectors.shape[1], len(vectors))
    neighbourhood.fit(vectors.__getitem__)
    return neighbourhood


def clouds(count):
    """Two loose clouds in 40 dimensions, whose points take turns."""
    return normalize(torch.eye(40)[torch.arange(count) % 2] + 0.2 * torch.randn(count, 40), dim=1)


def test_texts_of_one_region_are_drawn_together_and_others_are_not():
    new = clouds(40)
    context = fitted(clouds(600))(new)
    before, after = new @ new.T, context @ context.T
    assert before[::2, ::2].mean() < 0.5 and after[::2, ::2].mean() > 0.9
    assert after[::2, 1::2].mean() < 0.3
    torch.testing.assert_close(context.norm(dim=1), torch.ones(40))


def test_the_context_does_not_jump_where_the_neighbours_change():
    neighbourhood, (start, end) = fitted(normalize(torch.randn(200, 8), dim=1)), torch.eye(8)[:2]
    path = neighbourhood(start.lerp(end, torch.linspace(0, 1, 20_000)[:, None]))
    assert (path[0] - path[-1]).norm() > 0.5
    assert path.diff(dim=0).norm(dim=1).max() < 0.002


def test_a_hidden_text_has_no_say():
    vectors = clouds(200)
    neighbourhood, keys = fitted(vectors), torch.arange(200) // 10
    before = neighbourhood.apart_from(vectors[:3], keys[:3], keys)
    assert not torch.allclose(before, neighbourhood(vectors[:3]))
    neighbourhood.averaged[:10] = torch.randn(10, WIDTH)
    torch.testing.assert_close(neighbourhood.apart_from(vectors[:3], keys[:3], keys), before)


def test_fitting_repeats_itself_and_leaves_the_random_generator_alone():
    vectors, state = clouds(100), torch.get_rng_state()
    first = fitted(vectors)
    assert torch.equal(torch.get_rng_state(), state)
    torch.rand(1)
    assert torch.equal(fitted(vectors).averaged, first.averaged)


def test_the_most_texts_add_under_50_mb_even_to_a_wide_encoder():
    own = sum(p.numel() for p in Neighbourhood(3 * 4096, MAX_UNLABELLED).parameters())
    assert 4 * (own + MAX_ANCHORS * WIDTH) < 50e6
