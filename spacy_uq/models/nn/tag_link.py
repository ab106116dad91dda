"""From a regression's estimates of one-hot tags to the tags' probabilities.

A tag's logit is a weighted sum of a few terms, such as the estimate for its entity type and whether
the token before leaves such an entity open. All entity types share the weights, so a hundred
sentences are enough to learn them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

_ENTITY_TERMS, _OUTSIDE_TERMS, _TAG_TERMS = 15, 5, 2
# For the tags B, I, L and U: whether the entity began earlier, and whether it goes on.
_CONTINUES, _GOES_ON = torch.tensor([0.0, 1, 1, 0]), torch.tensor([1.0, 1, 0, 0])
_MOST_HALVINGS = 20


class Surroundings(NamedTuple):
    """How the tokens of a flat batch belong together."""

    first: Tensor  # True at the first token of each Doc.
    word: Tensor  # The same for every mention of a word in one Doc.

    def before(self, values: Tensor) -> Tensor:
        """Give each token the row of the token before it, or zeros if there is none."""
        return values.roll(1, 0) * ~self.first[:, None]

    def after(self, values: Tensor) -> Tensor:
        return values.roll(-1, 0) * ~self.first.roll(-1)[:, None]

    def elsewhere(self, values: Tensor) -> Tensor:
        """The mean row of the word's other mentions, or the token's own if there are none."""
        totals = torch.zeros_like(values).index_add_(0, self.word, values)[self.word]
        others = self.word.bincount()[self.word, None] - 1
        return torch.where(others > 0, (totals - values) / others.clamp(min=1), values)


def _stretched(estimates: Tensor) -> Tensor:
    """Spread out the small estimates, as a logarithm would if none were negative."""
    return torch.asinh(10 * estimates)


def _terms_inside(tags: Tensor, around: Surroundings) -> Iterator[Tensor]:
    """Yield the terms of the entity tags. Each broadcasts to `tags`, (tokens, types, BILU)."""
    of_type = tags.sum(dim=2)
    continues, goes_on = tags @ _CONTINUES, tags @ _GOES_ON

    def each(values: Tensor) -> Tensor:
        return _stretched(values)[:, :, None]

    yield _stretched(tags)
    yield tags
    yield each(of_type)
    yield of_type[:, :, None]
    yield _stretched(tags.sum(dim=1, keepdim=True))
    # This is the document memory: what the other mentions of the word say of its type.
    yield each(around.elsewhere(of_type)) - each(of_type)
    for joined, own, beside, theirs in (
        (_CONTINUES, continues, around.before, goes_on),
        (_GOES_ON, goes_on, around.after, continues),
    ):
        yield each(own) * joined + each(of_type - own) * (1 - joined)
        yield each(beside(of_type)) * joined
        yield each(beside(theirs.sum(dim=1, keepdim=True))) * joined
        yield joined
    yield each(around.before(goes_on)) * _CONTINUES + each(around.after(continues)) * _GOES_ON


def _terms(estimates: Tensor, around: Surroundings, entities: bool) -> Iterator[Tensor]:
    """Yield each term of the logits, as (tokens, tags)."""
    if not entities:
        yield from (_stretched(estimates), estimates)
        return
    outside, tags = estimates[:, :1], estimates[:, 1:].unflatten(1, (-1, 4))
    for term in _terms_inside(tags, around):
        yield F.pad(term.expand_as(tags).flatten(1), (1, 0))
    inside, memory = _stretched(1 - outside), _stretched(1 - around.elsewhere(outside))
    for term in (_stretched(outside), outside, torch.ones_like(outside), inside, memory - inside):
        yield F.pad(term, (0, estimates.shape[1] - 1))


def prior_weights(entities: bool) -> Tensor:
    """The weights to use with no evidence: each tag goes by its own estimate alone."""
    weights = torch.zeros(_ENTITY_TERMS + _OUTSIDE_TERMS if entities else _TAG_TERMS)
    weights[[0, _ENTITY_TERMS] if entities else 0] = 2.0
    return weights


def tag_probabilities(
    estimates: Tensor, around: Surroundings, weights: Tensor, entities: bool
) -> Tensor:
    logits = torch.zeros_like(estimates)
    for weight, term in zip(weights, _terms(estimates, around, entities), strict=True):
        logits += weight * term
    return logits.softmax(dim=1)


def all_terms(estimates: Tensor, around: Surroundings, entities: bool) -> Tensor:
    """Every term of the logits, as (tokens, tags, terms)."""
    return torch.stack(list(_terms(estimates, around, entities)), dim=2)


def fit_link(terms: Tensor, targets: Tensor, prior: Tensor, start: Tensor, steps: int) -> Tensor:
    """Take Newton steps towards the likeliest weights, which are normal around `prior`."""

    def loss(weights: Tensor) -> Tensor:
        surprise = F.cross_entropy(terms @ weights, targets, reduction="sum")
        return surprise + (weights - prior).square().sum() / 2

    weights, of_truth = start, terms[torch.arange(len(targets)), targets]
    for _ in range(steps):
        probs = (terms @ weights).softmax(dim=1)[:, :, None]
        expected = (probs * terms).sum(dim=1)
        spread = ((terms - expected[:, None]) * probs.sqrt()).flatten(0, 1)
        gradient = (expected - of_truth).sum(dim=0) + weights - prior
        step = torch.linalg.solve(spread.T @ spread + torch.eye(len(prior)), gradient)
        before = loss(weights)
        for _ in range(_MOST_HALVINGS):  # Far from the best weights, a whole step overshoots.
            if loss(weights - step) <= before:
                break
            step = step / 2
        weights = weights - step
    return weights
