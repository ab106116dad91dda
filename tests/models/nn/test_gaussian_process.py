"""The few-shot head's maths, against scikit-learn and brute force."""

import numpy as np
import pytest
import torch
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from torch.nn.functional import normalize

from spacy_uq.models.nn.few_shot import Link
from spacy_uq.models.nn.gaussian_process import (
    LEAST_NOISE,
    GaussianProcess,
    HeldOutBlock,
    Posterior,
    SummedRows,
    kernel,
    leave_one_out,
)
from spacy_uq.models.nn.heads import TextTargets

NOISE = 0.1


def points(count):
    x = normalize(torch.randn(count, 6), dim=1)
    return x, x[:, :3].sin() + 0.1 * torch.randn(count, 3), torch.ones(count, 3, dtype=torch.bool)


def reference(x, y, new):
    # For unit vectors, exp(2 (cosine - 1)) is exp(-distance ** 2).
    regressor = GaussianProcessRegressor(RBF(0.5**0.5), alpha=NOISE, optimizer=None)
    mean, deviation = regressor.fit(x.double(), y.double()).predict(new.double(), return_std=True)
    return mean, deviation**2


@pytest.mark.parametrize("step", [40, 7, 1])
def test_the_posterior_is_exact_however_the_rows_arrive(step):
    (x, y, known), (new, _, _) = points(40), points(9)
    process = GaussianProcess(6, 3, NOISE, 40)
    for some in zip(x.split(step), y.split(step), known.split(step), strict=True):
        process.observe(*some)
    mean, variance = reference(x, y, new)
    assert process(new).mean.numpy() == pytest.approx(mean, abs=1e-4)
    assert process(new).variance.numpy() == pytest.approx(variance[:, 0], abs=1e-4)


def test_rows_past_the_anchors_count_as_in_a_projected_process():
    (x, y, known), (new, _, _) = points(1200), points(9)
    process = GaussianProcess(6, 3, NOISE, 30)
    process.observe(x, y, known)
    assert len(process.anchors) == 30
    # The anchors' values have the prior below, and each row is a noisy reading of them.
    prior = kernel(x[:30] @ x[:30].T).double().numpy() + LEAST_NOISE * np.eye(30)
    readings = np.linalg.solve(prior, kernel(x[:30] @ x.T).double().numpy()).T
    readings[:30] = np.eye(30)
    weight = 1 / np.where(np.arange(1200) < 30, NOISE - LEAST_NOISE, NOISE)
    precision = np.linalg.inv(prior) + readings.T * weight @ readings
    values = np.linalg.solve(precision, readings.T * weight @ y.numpy())
    expected = kernel(new @ x[:30].T).numpy() @ np.linalg.solve(prior, values)
    assert process(new).mean.numpy() == pytest.approx(expected, abs=1e-3)


def test_leaving_one_out_equals_fitting_without_it_and_skips_what_is_unknown():
    x, y, known = points(14)
    known[[2, 5, 6], 1] = False
    mean, variance = leave_one_out(x @ x.T, NOISE, y.masked_fill(~known, 99), known)
    for row in range(len(x)):
        for output in range(3):
            others = known[:, output] & (torch.arange(len(x)) != row)
            expected, spread = reference(x[others], y[others, output], x[[row]])
            assert mean[row, output].item() == pytest.approx(expected[0], abs=1e-4)
        assert variance[row].item() == pytest.approx(spread[0], abs=1e-4)


def test_leaving_a_block_out_equals_fitting_without_all_that_it_holds():
    x, y, known = points(14)
    known[[2, 5, 6], 1] = False
    blocks = [HeldOutBlock(torch.tensor([3, 2, 9, 0, 5]), 3), HeldOutBlock(torch.tensor([0, 1]), 2)]
    mean, variance = leave_one_out(x @ x.T, NOISE, y.masked_fill(~known, 99), known, blocks)
    for held, count in blocks:
        kept = ~torch.isin(torch.arange(len(x)), held)
        for row in held[:count].tolist():
            for output in known[row].nonzero()[:, 0].tolist():
                others = known[:, output] & kept
                expected, spread = reference(x[others], y[others, output], x[[row]])
                assert mean[row, output].item() == pytest.approx(expected[0], abs=1e-4)
            assert variance[row].item() == pytest.approx(spread[0], abs=1e-4)


def test_each_row_can_have_a_noise_of_its_own():
    (x, y, known), (new, _, _), noise = points(30), points(9), 0.05 + torch.rand(30).double()
    process = GaussianProcess(6, 3, NOISE, 30)
    process.start(x, y, known, noise)
    regressor = GaussianProcessRegressor(RBF(0.5**0.5), alpha=noise.numpy(), optimizer=None)
    expected = regressor.fit(x.double(), y.double()).predict(new.double())
    assert process(new).mean.numpy() == pytest.approx(expected, abs=1e-4)


def test_summed_up_rows_count_as_in_a_projected_process():
    (x, _, _), (more, y, _), (new, _, _) = points(30), points(300), points(9)
    summary = SummedRows.of(x, zip(more.split(128), y.split(128), strict=True))
    mean, covariance = summary.belief(x @ x.T, NOISE).apply(kernel(x @ x.T), kernel(new @ x.T))
    # The summed-up rows covary with anything only through the anchors.
    to_x, to_more, to_new = (kernel(rows @ x.T).double().numpy() for rows in (x, more, new))
    through = np.linalg.solve(to_x + LEAST_NOISE * np.eye(30), to_more.T)
    gain = to_new @ through @ np.linalg.inv(to_more @ through + NOISE * np.eye(300))
    assert mean.numpy() == pytest.approx(gain @ y.numpy(), abs=1e-3)
    assert covariance.numpy() == pytest.approx(to_new - gain @ through.T @ to_x, abs=1e-3)


@pytest.mark.parametrize("has_earlier", [False, True])
def test_a_left_out_row_can_be_estimated_at_another_vector(has_earlier):
    (x, y, known), (moved, _, _), (more, their_y, _) = points(14), points(14), points(40)
    noise, block = 0.05 + torch.rand(14).double(), HeldOutBlock(torch.tensor([3, 2, 9]), 2)
    earlier = SummedRows.of(x, [(more, their_y)]).belief(x @ x.T, 0.5) if has_earlier else None
    mean, _ = leave_one_out(x @ x.T, noise, y, known, [block], earlier=earlier, moved=moved @ x.T)
    for row in range(len(x)):
        held = block.held if row in (2, 3) else torch.tensor([row])
        process = GaussianProcess(6, 3, NOISE, 14)
        process.start(x, y, known.index_fill(0, held, False), noise, earlier)
        assert mean[row].numpy() == pytest.approx(process(moved).mean[row].numpy(), abs=1e-4)


@pytest.mark.parametrize("exclusive", [True, False])
def test_the_link_gives_the_probabilities_that_made_the_labels(exclusive):
    mean = torch.rand(4000, 3)
    logits = 2 * (4 * mean).asinh()
    if not exclusive:
        logits += torch.tensor([0.0, -1.0, 1.0]) - 2 * (4 - 4 * mean).asinh()
    truth = logits.softmax(dim=1) if exclusive else logits.sigmoid()
    values = torch.eye(3)[truth.multinomial(1)[:, 0]] if exclusive else truth.bernoulli()
    link, estimate = Link(3, exclusive), Posterior(mean, torch.full((4000,), 1e-4))
    link.fit(estimate, TextTargets(values, values >= 0, exclusive), NOISE)
    fitted = link(mean).softmax(dim=1) if exclusive else link(mean).sigmoid()
    assert (fitted - truth).abs().mean() < 0.02


def test_sampling_spreads_with_the_variance_and_favours_no_label():
    estimate = Posterior(torch.zeros(2, 5), torch.tensor([0.25, 1.0]))
    near, far = Link(5, True).draw(estimate, 16)
    assert far.std(dim=0) == pytest.approx(2 * near.std(dim=0))
    assert far.exp().mean(dim=0) == pytest.approx(far.exp().mean().item(), rel=1e-5)
