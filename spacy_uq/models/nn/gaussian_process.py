"""Gaussian process regression on unit vectors, of bounded size (Csató and Opper, 2002)."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

SHARPNESS = 2.0  # how fast the kernel falls with the cosine
LEAST_NOISE = 0.02
_ROWS_A_STEP = 512
Noise = float | Tensor  # The variance of a target: one for all rows, or one for each.


class Posterior(NamedTuple):
    mean: Tensor  # (rows, outputs)
    variance: Tensor  # (rows,): 1 far from all that was observed, and near 0 among it


def kernel(cosines: Tensor) -> Tensor:
    return (cosines - 1).mul_(SHARPNESS).exp_()


def fixed(values: Tensor) -> nn.Parameter:
    """Wrap `values` as a frozen parameter, so that a calibration's fingerprint includes it."""
    return nn.Parameter(values, requires_grad=False)


def _factor(covariance: Tensor, noise: Noise) -> Tensor:
    noisy = covariance.to(torch.float64, copy=True)
    noisy.diagonal().add_(noise)
    return torch.linalg.cholesky(noisy)


def _inverse(covariance: Tensor, noise: Noise) -> Tensor:
    return torch.cholesky_inverse(_factor(covariance, noise))


class HeldOutBlock(NamedTuple):
    """Rows that are left out together. Only the first `n_estimated` of them are estimated."""

    held: Tensor
    n_estimated: int


class Belief(NamedTuple):
    """What earlier rows have shown, in the terms of `GaussianProcess`, over the same anchors."""

    weights: Tensor
    explained: Tensor

    def apply(self, covariance: Tensor, to_anchors: Tensor) -> tuple[Tensor, Tensor]:
        """The mean of some rows under this belief, and their covariance with the anchors.

        `covariance` is the kernel among the anchors, and `to_anchors` that from the rows to them.
        """
        near = to_anchors.double()
        return near @ self.weights, near - near @ self.explained @ covariance.double()


class SummedRows(NamedTuple):
    """Any number of rows that are not anchors, summed up by their kernel against the anchors."""

    products: Tensor  # (anchors, anchors)
    moments: Tensor  # (anchors, outputs)

    @classmethod
    def of(cls, anchors: Tensor, batches: Iterable[tuple[Tensor, Tensor]]) -> "SummedRows":
        """`batches` holds vectors with their targets, and must not be empty."""
        products = moments = torch.zeros((), dtype=torch.float64)
        for x, targets in batches:
            near = kernel(x @ anchors.T).double()
            products, moments = products + near.T @ near, moments + near.T @ targets.double()
        return cls(products, moments)

    def belief(self, cosines: Tensor, noise: float) -> Belief:
        """The projected process of Rasmussen and Williams, section 8.3.4."""
        covariance = kernel(cosines)
        after = _inverse(covariance + self.products / noise, LEAST_NOISE)
        return Belief(after @ self.moments / noise, _inverse(covariance, LEAST_NOISE) - after)


def _by_known_rows(
    covariance: Tensor, noise: Noise, inverse: Tensor, known: Tensor
) -> Iterator[tuple[Tensor, Tensor]]:
    """Group the outputs by the rows on which they are known.

    Yields each group's outputs, and the inverse covariance over those rows, with zeros elsewhere.
    """
    patterns, pattern_of = known.unique(dim=1, return_inverse=True)
    for number, rows in enumerate(patterns.T):
        partial = inverse
        if not rows.all():
            partial, index = torch.zeros_like(inverse), rows.nonzero()
            own_noise = noise[rows] if isinstance(noise, Tensor) else noise
            partial[index, index.T] = _inverse(covariance[rows][:, rows], own_noise)
        yield (pattern_of == number).nonzero()[:, 0], partial


def _solve(
    covariance: Tensor, noise: Noise, targets: Tensor, known: Tensor
) -> tuple[Tensor, Tensor]:
    """The inverse over all rows, and the weights of each output, fitted where it is known."""
    inverse, weights = _inverse(covariance, noise), torch.zeros_like(targets, dtype=torch.float64)
    for outputs, partial in _by_known_rows(covariance, noise, inverse, known):
        weights[:, outputs] = partial @ targets[:, outputs].double()
    return inverse, weights


def regress(covariance: Tensor, noise: Noise, targets: Tensor, known: Tensor) -> Tensor:
    """The weights by which a new row's covariance with these rows gives its estimate."""
    if not known.all():
        return _solve(covariance, noise, targets, known)[1]
    return torch.cholesky_solve(targets.double(), _factor(covariance, noise))


def leave_one_out(
    cosines: Tensor,
    noise: Noise,
    targets: Tensor,
    known: Tensor,
    blocks: Sequence[HeldOutBlock] = (),
    *,
    earlier: Belief | None = None,
    moved: Tensor | None = None,
) -> Posterior:
    """Each row's estimate from all the others, or from those that its block does not hold.

    See Rasmussen and Williams, section 5.4.2. For a block, the inverse of its part of the inverse
    takes the place of one over the diagonal.

    earlier: what other rows have shown, which are never left out.
    moved: for rows whose vector changes when they are left out, the cosines from each row's new
        vector to all the old ones. The variance is still that at the old vector.
    """
    covariance, targets = kernel(cosines), targets.double()
    asked = covariance if moved is None else kernel(moved)
    mean = torch.zeros_like(targets)
    if earlier is not None:
        expected, narrowed = earlier.apply(covariance, covariance)
        mean, asked = (expected, narrowed) if moved is None else earlier.apply(covariance, asked)
        covariance, targets = narrowed, targets - expected
    inverse, asked = _inverse(covariance, noise), asked.double()
    for outputs, partial in _by_known_rows(covariance, noise, inverse, known):
        rows, weights = known[:, outputs[0]], partial @ targets[:, outputs]
        # Without the rows B, the weights fall by partial[:, B] @ solve(partial[B, B], weights[B]).
        alone = (asked * partial).sum(dim=1) / partial.diagonal()
        falls = torch.where(rows, alone, 0)[:, None] * weights
        for held, count in blocks:
            estimated, held = held[:count], held[rows[held]]
            solved = torch.linalg.solve(partial[held[:, None], held], weights[held])
            falls[estimated] = asked[estimated] @ partial[held].T @ solved
        mean[:, outputs] += asked @ weights - falls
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

    def start(
        self, x: Tensor, targets: Tensor, known: Tensor, noise: Noise, earlier: Belief | None = None
    ) -> None:
        """Forget all rows, and take these as the anchors. `earlier` must be over them too."""
        self.anchors.data, near = x, kernel(x @ x.T).double()
        if earlier is None:  # This is `_condition`, without the work on an identity matrix.
            inverse, weights = _solve(near, noise, targets, known)
            self.weights.data, self.explained.data = weights.float(), inverse.float()
        else:
            self.weights.data, self.explained.data = earlier.weights, earlier.explained.clone()
            self._condition(near, torch.eye(len(x)).to(near), targets, known, noise)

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
                self._condition(near, inverse @ near.T, their_targets, their_known, self.noise)

    def _add_anchors(self, x: Tensor, targets: Tensor, known: Tensor) -> None:
        old, new = len(self.anchors), len(x)
        if not old:
            self.start(x.clone(), targets, known, self.noise)
            return
        self.anchors.data = torch.cat([self.anchors, x])
        self.weights.data = nn.functional.pad(self.weights, (0, 0, 0, new))
        self.explained.data = nn.functional.pad(self.explained, (0, new, 0, new))
        near = kernel(x @ self.anchors.T).double()
        as_anchors = torch.eye(old + new, dtype=near.dtype, device=near.device)[:, old:]
        self._condition(near, as_anchors, targets, known, self.noise)

    def _condition(
        self, near: Tensor, as_anchors: Tensor, targets: Tensor, known: Tensor, noise: Noise
    ) -> None:
        """`as_anchors` (anchors, rows) gives each new row as a combination of the anchors."""
        weights, explained = self.weights.double(), self.explained.double()
        gain = as_anchors - explained @ near.T
        inverse, surprise = _solve(near @ gain, noise, targets - near @ weights, known)
        self.weights.data = (weights + gain @ surprise).float()
        self.explained.data = explained.addmm_(gain @ inverse, gain.T).float()
