"""Fitting the few-shot tagger in closed form, on all its Docs and without each fold of them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from spacy.tokens import Doc
from thinc.api import Model
from torch import Tensor

from ...core.batching import batched
from ..nn.few_shot_tagger import N_FOLDS, FewShotTagger, Readout, TokenInputs
from ..nn.tag_link import all_terms, fit_link, prior_weights
from ..pretrained.frozen import encoder_of
from .architecture import annotation_hashes, head_of
from .folds import Fold, as_new_texts, runs_of
from .reading import StateCache, read

MAX_TOKENS = 300_000  # Their states are held in memory, at about 5 kB each.
_NOISE = 0.1  # The variance of a tag around its estimate, in a Doc of weight 1.
_TOKENS_A_BATCH = 4096
_FEW_TOKENS = 0.4  # As a share of the number of features.
_LINK_SCORES = 500_000  # The link is fitted on about this many pairs of a token and a tag, at most.
_LINK_STEPS, _STEPS_FOR_A_FOLD = 12, 2
# What a weak Doc may weigh, and what it weighs if there are too few true Docs to choose by.
_WEAK_WEIGHTS, _USUAL_WEAK_WEIGHT, _DOCS_TO_CHOOSE = (1.0, 0.3, 0.1, 0.03, 0.01, 0.001), 0.3, 20
_TOKENS_TO_CHOOSE = 5000


class TaggedDocs(NamedTuple):
    """The training Docs. Each field has an item for each Doc."""

    docs: Sequence[Doc]
    targets: Sequence[NDArray]  # Each token's tag, or a negative number if it has none.
    is_weak: NDArray  # Whether another model gave the tags.
    groups: NDArray  # The same for near-copies.
    units: NDArray  # The Doc's customer, or else its group.


class _LinkRows(NamedTuple):
    """Left-out tokens on which to fit the link."""

    terms: Tensor
    targets: Tensor
    doc: Tensor


class TaggerFit:
    """Fits a model, and then gives the readouts of fits that leave out some of its Docs.

    The regression needs only two sums over the tokens, so a fold is left out by subtracting its
    part of them. The scale of the encoder's states is shared by all folds, since it uses no label.
    """

    def __init__(self, model: Model, data: TaggedDocs, *, n_tags: int, entities: bool) -> None:
        if (count := sum(map(len, data.docs))) > MAX_TOKENS:
            raise ValueError(
                f"The few-shot tagger is fitted on at most {MAX_TOKENS:,} tokens, and these texts "
                f"have {count:,}. Train a network on them, such as with --config ner."
            )
        self.model, self.data = model, data
        can_choose = (~data.is_weak).sum() >= _DOCS_TO_CHOOSE
        # These Docs are left out in turn, and tune the link. They include the weakly labelled Docs
        # only if there are too few others.
        self._tested = ~data.is_weak | ~can_choose
        self.runs = runs_of(data.units, self._tested)
        self.folds = as_new_texts(self.runs, N_FOLDS, data.groups)
        self.cache: StateCache = {}
        self._annotated = np.array([(tags >= 0).any() for tags in data.targets])
        encoder_of(model).load()
        width = encoder_of(model).checkpoint.width
        head_of(model).create(width=width, n_labels=n_tags, entities=entities)
        self._network: FewShotTagger = head_of(model).module
        model.attrs["observed"] = np.unique(annotation_hashes(data.docs, data.targets)).tobytes()

        self._standardise()
        self.weak_weight = 1.0  # The noise of a weak Doc's tags is divided by this.
        if data.is_weak.any():
            self._weigh_weak_docs(_WEAK_WEIGHTS if can_choose else [_USUAL_WEAK_WEIGHT])
        else:
            self._solve(*self._sums(self._annotated))
        self._link_rows: _LinkRows | None = None
        self.readouts: list[Readout] = []  # One for each of `folds`.
        if len(self.folds) > 1 and self._annotated.any():
            self._fit_folds()

    def without(self, unseen: NDArray) -> Readout:
        """Fit without the Docs in the mask `unseen`."""
        return Readout(self._weights_without(unseen), self._link_without(unseen))

    def _batches(self, mask: NDArray) -> Iterator[tuple[list[int], TokenInputs]]:
        """Yield the annotated Docs in `mask` in batches, as their numbers and their tokens."""
        docs, numbers = self.data.docs, np.flatnonzero(mask & self._annotated).tolist()
        for batch in batched(numbers, lambda number: len(docs[number]), _TOKENS_A_BATCH):
            yield batch, read(self.model, [docs[number] for number in batch], self.cache)

    def _by_token(self, batch: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Each token's target, and the number of its Doc."""
        targets = [self.data.targets[number] for number in batch]
        doc = np.repeat(batch, list(map(len, targets)))
        return torch.from_numpy(np.concatenate(targets)).long(), torch.from_numpy(doc)

    def _standardise(self) -> None:
        network, count = self._network, 0
        total, squares = torch.zeros(2, *network.centre.shape, dtype=torch.float64)
        for _, tokens in self._batches(self._annotated):
            count += len(tokens.states)
            total += tokens.states.sum(dim=0)
            squares += tokens.states.square().sum(dim=0)
        if count > 1:
            network.centre.data = (total / count).float()
            variance = squares / count - (total / count) ** 2
            network.spread.data = variance.clamp(min=1e-4).sqrt().float()

    def _observations(self, mask: NDArray) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield the annotated tokens' features and one-hot tags, scaled to have equal noise."""
        one_hot = torch.eye(self._network.weights.shape[1])
        root_weights = torch.where(torch.from_numpy(self.data.is_weak), self.weak_weight**0.5, 1.0)
        for batch, tokens in self._batches(mask):
            (targets, doc), done = self._by_token(batch), 0
            for features in self._network.features(tokens):
                rows = slice(done, done := done + len(features))
                known = targets[rows] >= 0
                scale = root_weights[doc[rows][known], None]
                yield features[known].mul_(scale), one_hot[targets[rows][known]] * scale

    def _sums(self, mask: NDArray) -> tuple[Tensor, Tensor]:
        """Sum the products of the features with themselves, and with the one-hot tags."""
        n_features, n_tags = self._network.weights.shape
        gram, moments = torch.zeros(n_features, n_features), torch.zeros(n_features, n_tags)
        for features, tags in self._observations(mask):
            # Unlike torch, numpy computes only half of a symmetric product.
            gram += torch.from_numpy(features.numpy().T @ features.numpy())
            moments.addmm_(features.T, tags)
        return gram, moments

    def _solve(self, gram: Tensor, moments: Tensor) -> None:
        self._totals, self._factor = (gram, moments), _factorised(gram.clone())
        self._network.weights.data = torch.cholesky_solve(moments, self._factor).contiguous()

    def _weigh_weak_docs(self, choices: Sequence[float]) -> None:
        """Lower the weak Docs' weight for as long as left-out true Docs are predicted better."""
        true, weak = self._sums(~self.data.is_weak), self._sums(self.data.is_weak)

        def solve_at(weight: float) -> None:
            self.weak_weight = weight
            self._solve(*(a.add(b, alpha=weight) for a, b in zip(true, weak, strict=True)))

        least = math.inf
        for weight in choices:
            before = self.weak_weight
            solve_at(weight)
            if (error := self._left_out_error()) >= least:
                solve_at(before)
                return
            least = error

    def _left_out_error(self) -> float:
        """The squared error of some thousands of true tags, each with its fold left out."""
        error, count = 0.0, 0
        for fold in self.folds:
            if count < _TOKENS_TO_CHOOSE:
                weights = self._weights_without(fold.unseen)
                for features, tags in self._observations(fold.predicted & ~self.data.is_weak):
                    error += float((features @ weights - tags).square().sum())
                    count += len(tags)
        return error

    def _weights_without(self, unseen: NDArray) -> Tensor:
        n_tokens = sum(map(len, compress(self.data.docs, unseen)))
        if n_tokens < _FEW_TOKENS * len(self._factor):
            return self._weights_without_a_few(unseen)
        pairs = zip(self._totals, self._sums(unseen), strict=True)
        gram, moments = (part.neg_().add_(total) for total, part in pairs)
        return torch.cholesky_solve(moments, _factorised(gram)).contiguous()

    def _weights_without_a_few(self, unseen: NDArray) -> Tensor:
        """Correct the weights by Woodbury's identity, which is quicker than solving again."""
        weights, factor = self._network.weights.data, self._factor
        if not (parts := list(self._observations(unseen))):
            return weights
        features, tags = map(torch.cat, zip(*parts, strict=True))
        whitened = torch.linalg.solve_triangular(factor, features.T, upper=False)
        unexplained = torch.eye(len(features)) - whitened.T @ whitened
        errors = torch.linalg.solve(unexplained, tags - features @ weights)
        return weights - torch.linalg.solve_triangular(factor.T, whitened @ errors, upper=True)

    def _link_without(self, unseen: NDArray) -> Tensor:
        link = self._network.link.data
        if self._link_rows is None:
            return link
        terms, targets, doc = self._link_rows
        kept, prior = ~torch.from_numpy(unseen)[doc], prior_weights(self._network.entities)
        return fit_link(terms[kept], targets[kept], prior, link, _STEPS_FOR_A_FOLD)

    def _fit_folds(self) -> None:
        network, folds = self._network, self.folds
        weights = [self._weights_without(fold.unseen) for fold in folds]
        if parts := list(self._left_out_tokens(zip(folds, weights, strict=True))):
            self._link_rows = rows = _LinkRows(*map(torch.cat, zip(*parts, strict=True)))
            prior = prior_weights(network.entities)
            network.link.data = fit_link(rows.terms, rows.targets, prior, prior, _LINK_STEPS)
        links = [self._link_without(fold.unseen) for fold in folds]
        self.readouts = list(map(Readout, weights, links))
        each = torch.stack(weights)
        deviations = (each - each.mean(dim=0)) * (len(folds) - 1) ** 0.5
        network.deviations.data = deviations[torch.arange(N_FOLDS) % len(folds)]

    def _left_out_tokens(self, fitted: Iterable[tuple[Fold, Tensor]]) -> Iterator[_LinkRows]:
        """Yield a sample of the trusted tokens, as models that did not see them estimate them."""
        network, trusted = self._network, self._tested
        n_tokens = sum(map(len, compress(self.data.docs, trusted)))
        share = _LINK_SCORES / max(n_tokens * network.weights.shape[1], 1)
        generator = torch.Generator().manual_seed(0)
        for fold, weights in fitted:
            for batch, tokens in self._batches(fold.predicted & trusted):
                targets, doc = self._by_token(batch)
                kept = (targets >= 0) & (torch.rand(len(doc), generator=generator) < share)
                estimates = network.estimates(tokens, weights)
                terms = all_terms(estimates, tokens.around, network.entities)
                yield _LinkRows(terms[kept], targets[kept], doc[kept])


def _factorised(gram: Tensor) -> Tensor:
    """Add the noise to `gram`, in place, and return its Cholesky factor."""
    gram.diagonal().add_(_NOISE)
    return torch.linalg.cholesky(gram)
