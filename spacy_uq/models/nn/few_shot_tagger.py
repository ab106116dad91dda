"""A linear regression from a frozen encoder's view of each token to its one-hot tag.

This is a Gaussian process with a linear kernel. On held-out sentences it scores within a point of a
curved kernel, and it keeps no training token: those vectors would give away the names in the data.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .gaussian_process import fixed
from .tag_link import Surroundings, prior_weights, tag_probabilities

N_LAYERS, N_SHAPES, N_FOLDS = 3, 7, 10
# Each part's share of a token's squared length: its own states, its two neighbours' middle layer,
# its shape, its neighbours' shapes, and a constant.
_OWN, _BESIDE, _SHAPE, _SHAPES_BESIDE, _CONSTANT = 0.65, 0.15, 0.1, 0.1, 0.5
_TOKENS_A_STEP = 4096


class TokenInputs(NamedTuple):
    """The tokens of some Docs, end to end."""

    states: Tensor  # (tokens, N_LAYERS, width)
    shapes: Tensor  # (tokens, N_SHAPES), each 1 or -1
    around: Surroundings


class Readout(NamedTuple):
    """What one fit has learnt."""

    weights: Tensor  # (features, tags)
    link: Tensor  # See `tag_link.py`.


class FewShotTagger(nn.Module):
    has_refiner = False  # The link does a refiner's work, for every token.

    def __init__(self, *, width: int, n_labels: int, entities: bool) -> None:
        super().__init__()
        self.entities = entities
        self.centre = fixed(torch.zeros(N_LAYERS, width))
        self.spread = fixed(torch.ones(N_LAYERS, width))
        n_features = (N_LAYERS + 2) * width + 3 * N_SHAPES + 1
        self.weights = fixed(torch.zeros(n_features, n_labels))
        self.link = fixed(prior_weights(entities))
        # How the weights would change with other training texts, by the jackknife.
        self.deviations = fixed(torch.zeros(N_FOLDS, n_features, n_labels))

    @property
    def has_learnt(self) -> bool:
        """Whether it has seen an example of any tag but the first, which is "outside"."""
        return bool(self.weights[:, 1:].any())

    def unit_states(self, states: Tensor) -> Tensor:
        """Standardise the states, and give each layer of each token a length of 1."""
        return F.normalize((states - self.centre) / self.spread, dim=2)

    def features(self, tokens: TokenInputs) -> Iterator[Tensor]:
        """Yield the tokens' features, some thousands of tokens at a time to bound memory."""
        for start in range(0, len(tokens.states), _TOKENS_A_STEP):
            rows = slice(max(start - 1, 0), start + _TOKENS_A_STEP + 1)  # With both neighbours.
            first = tokens.around.first[rows].clone()
            first[0] = True
            around = tokens.around._replace(first=first)
            states, shapes = self.unit_states(tokens.states[rows]), tokens.shapes[rows]
            middle = states[:, N_LAYERS // 2] * (_BESIDE / 2) ** 0.5
            shapes_beside = shapes * (_SHAPES_BESIDE / 2 / N_SHAPES) ** 0.5
            parts = [
                states.flatten(1) * (_OWN / N_LAYERS) ** 0.5,
                around.before(middle),
                around.after(middle),
                shapes * (_SHAPE / N_SHAPES) ** 0.5,
                around.before(shapes_beside),
                around.after(shapes_beside),
                torch.full((len(states), 1), _CONSTANT**0.5),
            ]
            yield torch.cat(parts, dim=1)[start - rows.start :][:_TOKENS_A_STEP]

    def estimates(self, tokens: TokenInputs, weights: Tensor) -> Tensor:
        return torch.cat([features @ weights for features in self.features(tokens)])

    def probabilities(self, tokens: TokenInputs, readout: Readout) -> Tensor:
        estimates = self.estimates(tokens, readout.weights)
        return tag_probabilities(estimates, tokens.around, readout.link, self.entities)

    def forward(self, tokens: TokenInputs, n_samples: int) -> tuple[Tensor, Tensor]:
        """Return the probabilities, and samples of them as (tokens, samples, tags)."""
        drawn = self.weights + self.deviations[: n_samples if n_samples > 1 else 0]
        estimates = self.estimates(tokens, torch.cat([self.weights, *drawn], dim=1))
        best, *samples = (
            tag_probabilities(each, tokens.around, self.link, self.entities)
            for each in estimates.split(self.weights.shape[1], dim=1)
        )
        return best, torch.stack(samples or [best], dim=1)
