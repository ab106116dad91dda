"""Gaussian process regression on unit vectors, of bounded size (Csató and Opper, 2002)."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

_SHARPNESS = 2.0  # how fast the kernel falls with the cosine
LEAST_NOISE = 0.02
_ROWS_A_STEP = 512


class Posterior(NamedTuple):
    mean: Tensor  # (rows, outputs)
    variance: Tensor  # (rows,): 1 far from all that was observed, and near 0 among it


def kernel(cosines: Tensor) -> Tensor:
    return (cosines - 1).mul_(_SHARPNESS).exp_()


def fixed(values: Tensor) -> nn.Parameter:
    """Wrap `values` as a frozen parameter, so that a calibration's fingerprint includes it."""
    return nn.Parameter(values, requires_grad=False)


def _inverse(covariance: Tensor, noise: float) -> Tensor:
    noisy = covariance.to(torch.float64, copy=True)
    noisy.diagonal().add_(noise)
    return torch.cholesky_inverse(torch.linalg.cholesky(noisy))


class HeldOutBlock(NamedTuple):
    """Rows that are left out together. Only the first `n_estimated` of them are estimated."""

    held: Tensor
    n_estimated: int


def _by_known_rows(
    covariance: Tensor, noise: float, inverse: Tensor, known: Tensor
) -> Iterator[tuple[Tensor, Tensor]]:
    """Group the outputs by the rows on which they are known.

    Yields each group's outputs, and the inverse covariance over those rows, with zeros elsewhere.
    """
    patterns, pattern_of = known.unique(dim=1, return_inverse=True)
    for number, rows in enumerate(patterns.T):
        partial = inverse
        if not rows.all():
            partial, index = torch.zeros_like(inverse), rows.nonzero()
            partial[index, index.T] = _inverse(covariance[rows][:, rows], noise)
        yield (pattern_of == number).nonzero()[:, 0], partial


def _solve(
    covariance: Tensor, noise: float, targets: Tensor, known: Tensor
) -> tuple[Tensor, Tensor]:
    """The inverse over all rows, and the weights of each output, fitted where it is known."""
    inverse, weights = _inverse(covariance, noise), torch.zeros_like(targets, dtype=torch.float64)
    for outputs, partial in _by_known_rows(covariance, noise, inverse, known):
        weights[:, outputs] = partial @ targets[:, outputs].double()
    return inverse, weights


def leave_one_out(
    cosines: Tensor,
    noise: float,
    targets: Tensor,
    known: Tensor,
    blocks: Sequence[HeldOutBlock] = (),
) -> Posterior:
    """Each row's estimate from all the others, or from those that its block does not hold.

    See Rasmussen and Williams, section 5.4.2. For a block, the inverse of its part of the inverse
    takes the place of one over the diagonal.
    """
    covariance, targets = kernel(cosines), targets.double()
    inverse, mean = _inverse(covariance, noise), torch.zeros_like(targets)
    for outputs, partial in _by_known_rows(covariance, noise, inverse, known):
        own, rows = targets[:, outputs], known[:, outputs[0]]
        weights = partial @ own
        errors = weights / partial.diagonal()[:, None]
        for held, count in blocks:
            estimated, held = held[:count][rows[held[:count]]], held[rows[held]]
            solved = torch.linalg.solve(partial[held[:, None], held], weights[held])
            errors[estimated] = solved[: len(estimated)]
        estimates = own - errors
        estimates[~rows] = covariance[~rows].double() @ weights
        mean[:, outputs] = estimates
    variance = 1 / inverse.diagonal()
    for held, count in blocks:
        variance[held[:count]] = inverse[held[:, None], held].inverse().diagonal()[:count]
    return Posterior(mean.float(), (variance - noise).clamp(min=0).float())


class GaussianProcess(nn.Module):
    """Regression that is exact for its first `max_anchors` rows.

    Later rows are approximated as combinations of those anchors, so the model's size is bounded.
    """

    def __init__(self, width: int, outputs: int, noise: float, max_anchors: int) -> None:
        super().__init__()
        self.noise, self.max_anchors = noise, max_anchors
        self.anchors = fixed(torch.zeros(0, width))
        self.weights = fixed(torch.zeros(0, outputs))
        # With k a row's kernel against the anchors, its variance is 1 - k @ explained @ k.
        self.explained = fixed(torch.zeros(0, 0))

    def forward(self, x: Tensor) -> Posterior:
        near = kernel(x @ self.anchors.T)
        variance = 1 - ((near @ self.explained) * near).sum(dim=1)
        return Posterior(near @ self.weights, variance.clamp(min=0))

    def observe(self, x: Tensor, targets: Tensor, known: Tensor) -> None:
        """Update the posterior with more rows."""
        room = max(self.max_anchors - len(self.anchors), 0)
        if len(x[:room]):
            self._add_anchors(x[:room], targets[:room], known[:room])
        if len(x) > room:
            # The little noise keeps this stable where anchors are nearly the same.
            inverse = _inverse(kernel(self.anchors @ self.anchors.T), LEAST_NOISE)
            steps = (rows[room:].split(_ROWS_A_STEP) for rows in (x, targets, known))
            for some, their_targets, their_known in zip(*steps, strict=True):
                near = kernel(some @ self.anchors.T).double()
                self._condition(near, inverse @ near.T, their_targets, their_known)

    def _add_anchors(self, x: Tensor, targets: Tensor, known: Tensor) -> None:
        old, new = len(self.anchors), len(x)
        self.anchors.data = torch.cat([self.anchors, x])
        self.weights.data = nn.functional.pad(self.weights, (0, 0, 0, new))
        self.explained.data = nn.functional.pad(self.explained, (0, new, 0, new))
        near = kernel(x @ self.anchors.T).double()
        if old:
            as_anchors = torch.eye(old + new, dtype=near.dtype, device=near.device)[:, old:]
            self._condition(near, as_anchors, targets, known)
        else:  # This is `_condition` for the first rows, without the work on an identity matrix.
            inverse, weights = _solve(near, self.noise, targets, known)
            self.weights.data, self.explained.data = weights.float(), inverse.float()

    def _condition(self, near: Tensor, as_anchors: Tensor, targets: Tensor, known: Tensor) -> None:
        """`as_anchors` (anchors, rows) gives each new row as a combination of the anchors."""
        weights, explained = self.weights.double(), self.explained.double()
        gain = as_anchors - explained @ near.T
        inverse, surprise = _solve(near @ gain, self.noise, targets - near @ weights, known)
        self.weights.data = (weights + gain @ surprise).float()
        self.explained.data = explained.addmm_(gain @ inverse, gain.T).float()
