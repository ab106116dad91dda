"""One head for each uncertainty mode (Yu et al.), behind one interface."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .network import Loss
from .sampling import Normals

_TRAINING_SAMPLES = 8
LOG_STD_RANGE = (-8, 4)


class TextTargets(NamedTuple):
    values: Tensor  # (texts, labels), 0 or 1, or a teacher's probabilities
    known: Tensor  # (texts, labels), True where annotated
    exclusive: bool

    def _are_soft(self) -> bool:
        return bool(self.values.frac().any())

    def nll(self, logits: Tensor) -> Tensor:
        """Minus the log of the mean probability of the truth, over (texts, samples, labels)."""
        log_count = math.log(logits.shape[1])
        if self._are_soft():
            return self._cross_entropy(logits, log_count)
        if self.exclusive:
            truth = (logits.log_softmax(dim=2) * self.values[:, None]).sum(dim=2)
            return (log_count - truth.logsumexp(dim=1)).mean()
        truth = F.logsigmoid(logits * (2 * self.values[:, None] - 1))
        return ((log_count - truth.logsumexp(dim=1)) * self.known).sum(dim=1).mean()

    def _cross_entropy(self, logits: Tensor, log_count: float) -> Tensor:
        """The same loss, as expected over truths that are drawn from `values`."""
        if self.exclusive:
            surprise = log_count - logits.log_softmax(dim=2).logsumexp(dim=1)
            return (surprise * self.values).sum(dim=1).mean()
        yes, no = (log_count - F.logsigmoid(x).logsumexp(dim=1) for x in (logits, -logits))
        return ((yes * self.values + no * (1 - self.values)) * self.known).sum(dim=1).mean()


class HardTargets(TextTargets):
    """Targets that are known to be 0 or 1, which saves a slow check on the GPU."""

    def _are_soft(self) -> bool:
        return False


@dataclass(frozen=True)
class CVAESettings:
    latent_width: int
    beta: float
    beta_warmup_epochs: float
    free_bits: float
    prior_weight: float

    def beta_at(self, epoch: float) -> float:
        if epoch >= self.beta_warmup_epochs:
            return self.beta
        return self.beta * epoch / self.beta_warmup_epochs


class Head(nn.Module):
    def logits(self, x: Tensor, n_samples: int) -> Tensor:
        """(texts, width) -> (texts, samples, labels). One sample if `n_samples` is 0."""
        raise NotImplementedError

    def loss(self, x: Tensor, targets: TextTargets, epoch: float) -> Loss:
        return Loss(targets.nll(self.logits(x, _TRAINING_SAMPLES)))


class PlainHead(Head):
    """Also the head of MC dropout, which samples the network before it."""

    def __init__(self, width: int, n_labels: int) -> None:
        super().__init__()
        self.output = nn.Linear(width, n_labels)

    def logits(self, x: Tensor, n_samples: int) -> Tensor:
        return self.output(x)[:, None]


class AleatoricHead(Head):
    """Gaussian noise on the logits, with a spread that depends on the text."""

    def __init__(self, width: int, n_labels: int) -> None:
        super().__init__()
        self.output = nn.Linear(width, n_labels)
        self.mean = nn.Linear(n_labels, n_labels)
        self.spread = nn.Linear(n_labels, n_labels)
        # Start as the plain head: two random affine maps in a row learn slowly.
        nn.init.eye_(self.mean.weight)
        nn.init.zeros_(self.spread.weight)
        self.normals = Normals(n_labels)

    def logits(self, x: Tensor, n_samples: int) -> Tensor:
        raw = self.output(x)
        if not n_samples:
            return self.mean(raw)[:, None]
        return self.normals(self.mean(raw), F.softplus(self.spread(raw)), n_samples)


class Gaussian(NamedTuple):
    mean: Tensor
    log_std: Tensor

    def kl_to(self, other: "Gaussian") -> Tensor:
        """KL(self ‖ other) in each dimension."""
        log_ratio = self.log_std - other.log_std
        distance = (self.mean - other.mean) * (-other.log_std).exp()
        return 0.5 * ((2 * log_ratio).exp() + distance.square() - 1) - log_ratio


class _GaussianNetwork(nn.Module):
    def __init__(self, width: int, latent_width: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(width, latent_width)
        self.output = nn.Linear(latent_width, 2 * latent_width)

    def forward(self, x: Tensor) -> Gaussian:
        mean, log_std = self.output(self.hidden(x).tanh()).chunk(2, dim=1)
        return Gaussian(mean, log_std.clamp(*LOG_STD_RANGE))


class CVAEHead(Head):
    """A latent z with prior p(z|x) and posterior q(z|x, y); the decoder sees both z and x."""

    def __init__(self, width: int, n_labels: int, settings: CVAESettings) -> None:
        super().__init__()
        self.settings = settings
        self.prior = _GaussianNetwork(width, settings.latent_width)
        self.posterior = _GaussianNetwork(width + n_labels, settings.latent_width)
        # One affine decoder in two parts, so that the text's part is computed once for all draws.
        self.decode_text = nn.Linear(width, n_labels)
        self.decode_latent = nn.Linear(settings.latent_width, n_labels, bias=False)
        self.normals = Normals(settings.latent_width)

    def _decode(self, text_logits: Tensor, latent: Gaussian, n_samples: int) -> Tensor:
        mean = latent.mean
        z = self.normals(mean, latent.log_std.exp(), n_samples) if n_samples else mean[:, None]
        return self.decode_latent(z).add_(text_logits[:, None])

    def logits(self, x: Tensor, n_samples: int) -> Tensor:
        prior = self.prior(x)
        centre = self._decode(self.decode_text(x), prior, 0)
        if not n_samples:
            return centre
        # The decoder is linear, so the fixed draws can go through it once for all the texts.
        draws = self.normals.bank[:n_samples, None] * self.decode_latent.weight
        spread = F.linear(prior.log_std.exp(), draws.flatten(0, 1))
        return spread.unflatten(1, (n_samples, -1)).add_(centre)

    def loss(self, x: Tensor, targets: TextTargets, epoch: float) -> Loss:
        settings, text_logits, prior = self.settings, self.decode_text(x), self.prior(x)
        posterior = self.posterior(torch.cat([x, targets.values * targets.known], dim=1))
        kl = posterior.kl_to(prior).sum(dim=1).mean()
        total = targets.nll(self._decode(text_logits, posterior, 1))
        total = total + settings.beta_at(epoch) * kl.clamp(min=settings.free_bits)
        if settings.prior_weight:
            # Train the path that prediction takes as well (Sohn, Lee and Yan 2015).
            from_prior = targets.nll(self._decode(text_logits, prior, _TRAINING_SAMPLES))
            total = torch.lerp(total, from_prior, settings.prior_weight)
        return Loss(total, kl.detach())
