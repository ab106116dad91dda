"""A classifier for few labels: a Gaussian process on texts, and a link to probabilities."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from . import neighbourhood
from .gaussian_process import GaussianProcess, Posterior, fixed
from .heads import TextTargets
from .neighbourhood import Neighbourhood
from .sampling import MAX_SAMPLES

# The weight of each encoder layer. The embeddings (layer 0) identify the words themselves, which
# the last layers blur. This mix beats the last layer alone by about two points.
LAYER_SHARES = {0: 0.2, -2: 0.4, -1: 0.4}
SPELLING_WIDTH, FOLDED_WIDTH = 4096, 1024
_COUNTED_HASHES = 2**16
_USUAL_LINK = {True: (3.0, 10.0), False: (1.5, 10.0)}  # scale and bend, by `exclusive`


class Texts(NamedTuple):
    layers: Tensor  # (texts, layers, width): mean states, of no width if there is no encoder
    hashes: list[Tensor]  # of each text's distinct words and character n-grams

    def take(self, rows: slice) -> "Texts":
        return Texts(self.layers[rows], self.hashes[rows])

    @classmethod
    def joined(cls, parts: Sequence["Texts"]) -> "Texts":
        hashes = [each for part in parts for each in part.hashes]
        return cls(torch.cat([part.layers for part in parts]), hashes)


class TextSpace(nn.Module):
    """Maps texts to unit vectors that mix their meaning, their spelling and their context.

    A text has a context only if there are unlabelled texts, among which it has neighbours.
    """

    def __init__(self, width: int, n_unlabelled: int = 0) -> None:
        super().__init__()
        self.centre = fixed(torch.zeros(len(LAYER_SHARES), width))
        self.rarity = fixed(torch.ones(_COUNTED_HASHES))
        self.n_unlabelled, searched = n_unlabelled, self.centre.numel() or SPELLING_WIDTH
        self.neighbourhood = Neighbourhood(searched, n_unlabelled) if n_unlabelled else None

    def fit(self, texts: Texts, unlabelled: Texts | None = None) -> None:
        """`unlabelled` is in random order. It needs hashes only if there is no encoder."""
        if unlabelled is not None:
            texts = Texts.joined([texts, unlabelled])
        self.centre.data = texts.layers.mean(dim=0)
        self._count_spellings(texts)
        if self.neighbourhood is not None:
            assert unlabelled is not None
            self.neighbourhood.fit(lambda rows: self.searched(unlabelled.take(rows)))

    def fit_like(self, texts: Texts, earlier: "TextSpace") -> None:
        """Take over the neighbourhood of a space that was fitted with the same unlabelled texts."""
        self.centre.data, self.rarity.data = earlier.centre.data, earlier.rarity.data
        self.neighbourhood = earlier.neighbourhood
        if self.centre.numel():  # With no encoder, the neighbourhood rests on the earlier rarity.
            self._count_spellings(texts)

    def _count_spellings(self, texts: Texts) -> None:
        if texts.hashes:
            hashes = torch.cat(texts.hashes).remainder(_COUNTED_HASHES)
            counts = hashes.bincount(None, _COUNTED_HASHES)
            self.rarity.data = 1 + ((len(texts.hashes) + 1) / (counts + 1)).log()

    def searched(self, texts: Texts) -> Tensor:
        """The vectors by which neighbours are found: meaning, or spelling if that is all."""
        return self.meaning(texts) if self.centre.numel() else self.spelling(texts)

    def meaning(self, texts: Texts) -> Tensor:
        shares = texts.layers.new_tensor(list(LAYER_SHARES.values()))
        return (F.normalize(texts.layers - self.centre, dim=2) * shares.sqrt()[:, None]).flatten(1)

    def spelling(self, texts: Texts) -> Tensor:
        """Inverse document frequencies, hashed with signs so that collisions cancel."""
        vectors = texts.layers.new_zeros(len(texts.hashes), SPELLING_WIDTH)
        for vector, hashes in zip(vectors, texts.hashes, strict=True):
            signs = hashes // _COUNTED_HASHES % 2 * 2 - 1
            vector.index_add_(
                0, hashes % len(vector), signs * self.rarity[hashes % _COUNTED_HASHES]
            )
        return F.normalize(vectors, dim=1)

    def forward(
        self,
        texts: Texts,
        spelling_share: float,
        context_share: float = 0.0,
        context: Tensor | None = None,
    ) -> Tensor:
        """`context` replaces the one that the texts' neighbours would give them."""
        own_share = 1 - context_share
        parts = [self.meaning(texts) * math.sqrt(own_share * (1 - spelling_share))]
        if spelling_share:
            parts.append(self.spelling(texts) * math.sqrt(own_share * spelling_share))
        if context_share:
            assert self.neighbourhood is not None
            context = self.neighbourhood(self.searched(texts)) if context is None else context
            parts.append(context * math.sqrt(context_share))
        return torch.cat(parts, dim=1)


class Link(nn.Module):
    """Turns the Gaussian process's estimate of each label's 0 or 1 into a logit.

    An estimate is much like a probability, but it may be negative. So the link uses asinh, which
    behaves like a logarithm away from zero. That fits far better than a straight line.
    """

    order: Tensor

    def __init__(self, n_labels: int, exclusive: bool) -> None:
        super().__init__()
        self.exclusive = exclusive
        self.shape = fixed(torch.tensor(_USUAL_LINK[exclusive]))
        self.bias = fixed(torch.zeros(n_labels))
        self.spread = fixed(torch.full((1,), 0.1))  # an estimate's deviation, at a variance of 1
        draws = torch.rand(MAX_SAMPLES, n_labels, generator=torch.Generator().manual_seed(0))
        self.register_buffer("order", draws)
        self._noise: dict[tuple[int, torch.device], Tensor] = {}

    def _logits(self, mean: Tensor, shape: Tensor, bias: Tensor) -> Tensor:
        scale, bend = shape
        logits = (bend * mean).asinh()
        if self.exclusive:
            return scale * logits
        return scale * (logits - (bend * (1 - mean)).asinh()) + bias

    def forward(self, mean: Tensor) -> Tensor:
        return self._logits(mean, self.shape, self.bias)

    def draw(self, estimate: Posterior, n_samples: int) -> Tensor:
        """Sample (texts, samples, labels) values from the posterior.

        Every label gets the same normal quantiles in a different order, so that no label is
        favoured.
        """
        if (noise := self._noise.get((n_samples, self.order.device))) is None:
            ranks = self.order[:n_samples].argsort(dim=0, stable=True)
            noise = torch.special.ndtri((ranks + 0.5) / n_samples)
            self._noise[n_samples, ranks.device] = noise
        deviation = self.spread * estimate.variance.sqrt()
        return estimate.mean[:, None] + deviation[:, None, None] * noise

    def fit(self, estimate: Posterior, targets: TextTargets, noise: float) -> None:
        """Fit the link. Each estimate must have been made without seeing its own target."""
        errors = (estimate.mean - targets.values) ** 2 / (estimate.variance[:, None] + noise)
        self.spread.data = errors[targets.known].mean().sqrt().reshape(1)
        # The free parameters are the logs of the shape's ratio to its usual value, a shared bias,
        # and a bias for each label. A penalty pulls them all towards zero. Without it, a few rows
        # with no mistakes would give complete certainty.
        free = self.bias.new_zeros(3 + len(self.bias), requires_grad=True)
        usual = self.bias.new_tensor(_USUAL_LINK[self.exclusive])
        optimizer = torch.optim.LBFGS([free], tolerance_change=1e-5, line_search_fn="strong_wolfe")

        def shape_and_bias() -> tuple[Tensor, Tensor]:
            return usual * free[:2].exp(), free[2] + free[3:]

        def loss() -> Tensor:
            optimizer.zero_grad()
            logits = self._logits(estimate.mean, *shape_and_bias())
            total = targets.nll(logits[:, None]) + free @ free / len(logits)
            total.backward()
            return total.detach()

        optimizer.step(loss)
        self.shape.data, self.bias.data = (value.detach() for value in shape_and_bias())


class FewShotClassifier(nn.Module):
    def __init__(
        self,
        *,
        width: int,
        n_labels: int,
        exclusive: bool,
        max_anchors: int,
        noise: float = 0.1,
        spelling_share: float = 0.0,
        context_share: float = 0.0,
        n_unlabelled: int = 0,
    ) -> None:
        super().__init__()
        self.spelling_share, self.context_share = spelling_share, context_share
        self.space = TextSpace(width, n_unlabelled)
        self.base_rates = fixed(torch.full((n_labels,), 1 / n_labels if exclusive else 0.5))
        placed = len(LAYER_SHARES) * width + (SPELLING_WIDTH if spelling_share else 0)
        placed += neighbourhood.WIDTH if context_share else 0
        self.process = GaussianProcess(placed, n_labels, noise, max_anchors)
        self.link = Link(n_labels, exclusive)

    def view(self, texts: Texts) -> Tensor:
        """The unit vector of each text, as the Gaussian process sees it."""
        return self.space(texts, self.spelling_share, self.context_share)

    def observe(self, texts: Texts, values: Tensor, known: Tensor) -> None:
        self.process.observe(self.view(texts), values - self.base_rates, known)

    def estimate(self, texts: Texts) -> Posterior:
        mean, variance = self.process(self.view(texts))
        return Posterior(mean + self.base_rates, variance)

    def features(self, texts: Texts) -> Tensor:
        """Return features for novelty: the encoder's last layer, or else a compressed spelling."""
        if texts.layers.numel():
            return texts.layers[:, -1].contiguous()
        return self.space.spelling(texts).unflatten(1, (-1, FOLDED_WIDTH)).sum(dim=1)

    def probabilities(self, mean: Tensor) -> Tensor:
        logits = self.link(mean)
        return logits.softmax(dim=-1) if self.link.exclusive else logits.sigmoid()

    def load_state_dict(self, state_dict: Mapping[str, Tensor], *args: Any, **kwargs: Any) -> Any:
        """Resize the process to the saved number of anchors, and then load the weights."""
        for name, parameter in self.process.named_parameters("process"):
            parameter.data = parameter.new_empty(state_dict[name].shape)
        return super().load_state_dict(state_dict, *args, **kwargs)
