"""Choosing a `FewShotClassifier`'s settings, and measuring it, by leaving each row out in turn."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .few_shot import Texts, TextSpace
from .gaussian_process import LEAST_NOISE, GaussianProcess, HeldOutBlock, Posterior, leave_one_out
from .heads import TextTargets

_SEARCHED_ROWS = 1000
_NOISES = (LEAST_NOISE, 0.4, 1.5)
_SPELLING_SHARES = (0.5, 0.85)
# A setting must cut the error to this share to be chosen. The same rows later set the promises, so
# chasing small gains would make the model look better on them than it is.
_CLEAR_GAIN = 0.98
_CURVE_PARTS = (8, 4, 2)


class Settings(NamedTuple):
    spelling_share: float = 0.0
    noise: float = 0.1
    uses_names: bool = False


class FewShotRows(NamedTuple):
    """The training rows. The first `n_names` are the labels' names, used as examples."""

    texts: Texts
    targets: TextTargets
    n_names: int
    # Rows that are left out together, such as near-copies. They are numbered from the first row
    # that is not a name.
    blocks: Sequence[HeldOutBlock] = ()

    def take(self, start: int, stop: int | None = None) -> "FewShotRows":
        """Select a range of rows. `start` must be at most `n_names`."""
        rows, (values, known, exclusive) = slice(start, stop), self.targets
        targets = TextTargets(values[rows], known[rows], exclusive)
        blocks = self.blocks if stop is None else list(self._blocks_before(stop - self.n_names))
        return FewShotRows(self.texts.take(rows), targets, self.n_names - start, blocks)

    def _blocks_before(self, stop: int) -> Iterator[HeldOutBlock]:
        for held, count in self.blocks:
            kept = held < stop
            if kept[:count].any() and kept.sum() > 1:
                yield HeldOutBlock(held[kept], int(kept[:count].sum()))

    @property
    def examples(self) -> "FewShotRows":
        return self.take(self.n_names)

    @property
    def base_rates(self) -> Tensor:
        values, known, _ = self.examples.targets
        return ((values * known).sum(dim=0) + 1 / values.shape[1]) / (known.sum(dim=0) + 1)


def left_out(rows: FewShotRows, cosines: Tensor, noise: float) -> Posterior:
    """Estimate each example from the other rows. The labels' names get no estimate."""
    values, known, _ = rows.targets
    blocks = [HeldOutBlock(held + rows.n_names, count) for held, count in rows.blocks]
    mean, variance = leave_one_out(cosines, noise, values - rows.base_rates, known, blocks)
    return Posterior(mean[rows.n_names :] + rows.base_rates, variance[rows.n_names :])


def agreement(mean: Tensor, targets: TextTargets) -> float:
    """Accuracy or, where labels are independent, micro-F1 at which precision equals recall."""
    values, known, exclusive = targets
    if exclusive:
        return float(values.gather(1, mean.argmax(dim=1, keepdim=True)).mean())
    chosen = mean[known].topk(max(round(float(values[known].sum())), 1)).indices
    return float(values[known][chosen].mean())


class Search:
    """Searches for settings on the first rows, so the rows must be in random order."""

    def __init__(self, rows: FewShotRows, space: TextSpace) -> None:
        self.rows = rows.take(0, rows.n_names + _SEARCHED_ROWS)
        meaning, spelling = space.meaning(self.rows.texts), space.spelling(self.rows.texts)
        self._meaning, self._spelling = meaning @ meaning.T, spelling @ spelling.T

    def _error(self, settings: Settings) -> float:
        first = 0 if settings.uses_names else self.rows.n_names
        cosines = self._meaning.lerp(self._spelling, settings.spelling_share)[first:, first:]
        mean = left_out(self.rows.take(first), cosines, settings.noise).mean
        values, known, _ = self.rows.examples.targets
        return float(((mean - values)[known] ** 2).sum())

    def best(self, usual: Settings) -> Settings:
        """Start from `usual`, and try to improve one setting at a time."""
        error = functools.cache(self._error)

        def improved(best: Settings, others: list[Settings], gain: float) -> Settings:
            return min(best, *others, key=lambda s: error(s) * (gain if s == best else 1))

        best = usual
        if self.rows.n_names:
            best = improved(best, [best._replace(uses_names=True)], 1.0)
        if best.spelling_share < 1:
            shares = [best._replace(spelling_share=share) for share in _SPELLING_SHARES]
            best = improved(best, shares, _CLEAR_GAIN)
        return improved(best, [best._replace(noise=noise) for noise in _NOISES], _CLEAR_GAIN)


def learning_curve(
    rows: FewShotRows, placed: Tensor, noise: float, scored: Tensor
) -> dict[int, float]:
    """Map numbers of examples to the mean score of a fit on that many, on the `scored` rest."""
    values, known, exclusive = rows.targets
    number = torch.arange(len(values), device=values.device)
    tried_rows, dealt_by = number[rows.n_names :][scored], number.clone()
    for held, count in rows.blocks:  # The rows of a block are seen together, or not at all.
        dealt_by[held[:count] + rows.n_names] = held[0] + rows.n_names

    curve = {}
    for parts in _CURVE_PARTS:
        results = []
        for part in range(parts):
            seen = (dealt_by % parts == part) | (number < rows.n_names)
            if len(tried := tried_rows[~seen[tried_rows]]):
                process = GaussianProcess(placed.shape[1], values.shape[1], noise, len(values))
                process.to(placed.device)
                process.observe(placed[seen], values[seen] - rows.base_rates, known[seen])
                mean = process(placed[tried]).mean + rows.base_rates
                results.append(agreement(mean, TextTargets(values[tried], known[tried], exclusive)))
        if results:
            curve[len(scored) // parts] = sum(results) / len(results)
    return curve
