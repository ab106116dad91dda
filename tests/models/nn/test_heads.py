import numpy as np
import pytest
import torch
from scipy import integrate, special, stats
from torch.distributions import Bernoulli, Categorical, Normal, kl_divergence

from spacy_uq.models.nn.heads import AleatoricHead, CVAEHead, CVAESettings, Gaussian, TextTargets
from spacy_uq.models.nn.sampling import Normals, SampledDropout, drop


def settings(**changes):
    base = {
        "latent_width": 3,
        "beta": 1.0,
        "beta_warmup_epochs": 0.0,
        "free_bits": 0.0,
        "prior_weight": 0.0,
    }
    return CVAESettings(**base | changes)


def test_kl_matches_torch():
    q, p = (Gaussian(torch.randn(5, 4), torch.randn(5, 4)) for _ in range(2))
    expected = kl_divergence(Normal(q.mean, q.log_std.exp()), Normal(p.mean, p.log_std.exp()))
    torch.testing.assert_close(q.kl_to(p), expected)


def test_exclusive_loss_is_of_the_mean_probability():
    logits, truth = torch.randn(6, 5, 3) * 3, torch.randint(3, (6,))
    targets = TextTargets(torch.eye(3)[truth], torch.ones(6, 3, dtype=torch.bool), exclusive=True)
    expected = -Categorical(logits.softmax(2).mean(1)).log_prob(truth).mean()
    torch.testing.assert_close(targets.nll(logits), expected)


def test_independent_loss_masks_missing_labels():
    logits, values, known = (
        torch.randn(6, 5, 3),
        (torch.rand(6, 3) > 0.5).float(),
        torch.rand(6, 3) > 0.3,
    )
    expected = -Bernoulli(logits.sigmoid().mean(1)).log_prob(values)[known].sum() / 6
    torch.testing.assert_close(TextTargets(values, known, exclusive=False).nll(logits), expected)


def test_fixed_draws_integrate_the_aleatoric_noise():
    head, x = AleatoricHead(4, 1).eval(), torch.randn(1, 4)
    with torch.no_grad():
        head.spread.bias.fill_(2)
        mean, std = head.logits(x, 0).item(), np.log1p(np.exp(2))
        sampled = head.logits(x, 512).sigmoid().mean().item()
    exact, _ = integrate.quad(lambda z: special.expit(z) * stats.norm.pdf(z, mean, std), -30, 30)
    assert sampled == pytest.approx(exact, abs=2e-3)


def test_fixed_normals_are_standard():
    bank = Normals(6).bank.numpy()
    assert all(stats.kstest(column, "norm").pvalue > 0.5 for column in bank.T)
    np.testing.assert_allclose(np.corrcoef(bank.T), np.eye(6), atol=0.1)


def test_dropout_keeps_the_mean():
    dropout = SampledDropout(200, 0.3)
    for masked in (drop(torch.ones(100_000), 0.3), dropout.masks(slice(None))):
        assert masked.mean().item() == pytest.approx(1, abs=0.01)
        assert (masked == 0).float().mean().item() == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize(
    ("changes", "betas"),
    [({}, [1, 1, 1, 1]), ({"beta": 0.2}, [0.2] * 4), ({"beta_warmup_epochs": 5}, [0, 0.5, 1, 1])],
)
def test_the_three_schedules_weigh_the_kl_term(changes, betas):
    head = CVAEHead(4, 2, settings(**changes)).eval()
    x, targets = (
        torch.randn(8, 4),
        TextTargets(torch.eye(2).repeat(4, 1), torch.ones(8, 2) > 0, True),
    )
    losses = [head.loss(x, targets, epoch) for epoch in (0, 2.5, 5, 9)]
    head.settings = settings(beta=0.0)
    reconstruction = head.loss(x, targets, 0).total
    assert [((loss.total - reconstruction) / loss.kl).item() for loss in losses] == pytest.approx(
        betas, abs=1e-4
    )


def test_unsampled_cvae_decodes_the_prior_mean():
    head, x = CVAEHead(4, 3, settings()).eval(), torch.randn(5, 4)
    decoder = torch.cat([head.decode_latent.weight, head.decode_text.weight], dim=1)
    expected = torch.cat([head.prior(x).mean, x], dim=1) @ decoder.T + head.decode_text.bias
    torch.testing.assert_close(head.logits(x, 0)[:, 0], expected)
    drawn = head._decode(head.decode_text(x), head.prior(x), 6)
    torch.testing.assert_close(head.logits(x, 6), drawn)
