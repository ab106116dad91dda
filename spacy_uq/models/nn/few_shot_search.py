"""Choosing a `FewShotClassifier`'s settings, and measuring it, by leaving each row out in turn."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .few_shot import Texts, TextSpace
from .gaussian_process import (
    LEAST_NOISE,
    Belief,
    GaussianProcess,
    HeldOutBlock,
    Posterior,
    SummedRows,
    kernel,
    leave_one_out,
    regress,
)
from .heads import TextTargets

_SEARCHED_ROWS = 1000
_NOISES = (LEAST_NOISE, 0.4, 1.5)
_SPELLING_SHARES = (0.5, 0.85)
# What a weak label has on top of a true label's noise. At the last, it counts for almost nothing.
_WEAK_NOISES = (0.15, 0.5, 1.5, 6.0, 50.0, 1e4)
# A setting must cut the error to this share to be chosen. The same rows later set the promises, so
# chasing small gains would make the model look better on them than it is.
_CLEAR_GAIN = 0.98
_CURVE_PARTS = (8, 4, 2)


class Settings(NamedTuple):
    spelling_share: float = 0.0
    noise: float = 0.1
    uses_names: bool = False
    context_share: float = 0.0
    weak_noise: float = _WEAK_NOISES[1]  # It is added to `noise`.


class FewShotRows(NamedTuple):
    """The anchors: the labels' names, then the weakly labelled texts, and then the examples."""

    texts: Texts
    targets: TextTargets
    n_names: int
    # Rows that are left out together, such as near-copies. They are numbered from the first
    # example.
    blocks: Sequence[HeldOutBlock] = ()
    n_weak: int = 0
    context: Tensor | None = None  # What the unlabelled texts say of each row.
    # The same without the unlabelled texts of the row's own customer, if that differs.
    context_when_left_out: Tensor | None = None

    @property
    def first_example(self) -> int:
        return self.n_names + self.n_weak

    def take(self, start: int, stop: int | None = None) -> "FewShotRows":
        """Select a range of rows. `start` must be at most `n_names`."""
        rows, (values, known, exclusive) = slice(start, stop), self.targets
        blocks = self.blocks
        if stop is not None:
            blocks = list(self._blocks_before(stop - self.first_example))
        contexts = (x if x is None else x[rows] for x in (self.context, self.context_when_left_out))
        targets = TextTargets(values[rows], known[rows], exclusive)
        return FewShotRows(
            self.texts.take(rows), targets, self.n_names - start, blocks, self.n_weak, *contexts
        )

    def _blocks_before(self, stop: int) -> Iterator[HeldOutBlock]:
        for held, count in self.blocks:
            kept = held < stop
            if kept[:count].any() and kept.sum() > 1:
                yield HeldOutBlock(held[kept], int(kept[:count].sum()))

    @property
    def example_targets(self) -> TextTargets:
        values, known, exclusive = self.targets
        return TextTargets(values[self.first_example :], known[self.first_example :], exclusive)

    @property
    def base_rates(self) -> Tensor:
        """How common each label is. Weak labels have a say only if there is no true one."""
        values, known, _ = self.targets
        if self.first_example < len(values):
            known = known.clone()
            known[self.n_names : self.first_example] = False
        return ((values * known).sum(dim=0) + 1 / values.shape[1]) / (known.sum(dim=0) + 1)


class Regression:
    """The rows under one choice of settings, to be left out in turn or fitted all together.

    `cosines` is among the rows' vectors, and `more_weak` sums up the weak rows that are no anchors.
    """

    def __init__(
        self,
        rows: FewShotRows,
        settings: Settings,
        cosines: Tensor,
        more_weak: SummedRows | None = None,
    ) -> None:
        self.rows, self.settings, self._cosines = rows, settings, cosines
        self._targets = rows.targets.values - rows.base_rates
        weak_noise = settings.noise + settings.weak_noise
        self._noise = cosines.new_full((len(cosines),), settings.noise, dtype=torch.float64)
        self._noise[rows.n_names : rows.first_example] = weak_noise
        self._earlier: Belief | None = None
        if more_weak is not None:
            self._earlier = more_weak.belief(cosines, weak_noise)

    def fit(self, process: GaussianProcess, vectors: Tensor) -> None:
        process.start(vectors, self._targets, self.rows.targets.known, self._noise, self._earlier)

    def weights_without(self, examples: Sequence[int]) -> Tensor:
        """The anchors' weights in a fit that leaves these examples out. Theirs are zero."""
        seen = torch.ones(len(self._targets), dtype=torch.bool)
        seen[[self.rows.first_example + example for example in examples]] = False
        prior = covariance = kernel(self._cosines)
        surprises, weights = self._targets, torch.zeros_like(self._targets, dtype=torch.float64)
        if self._earlier is not None:
            expected, covariance = self._earlier.apply(prior, prior)
            surprises = surprises - expected
        if seen.any():
            known = self.rows.targets.known[seen]
            among_seen = covariance[seen][:, seen]
            weights[seen] = regress(among_seen, self._noise[seen], surprises[seen], known)
        if self._earlier is not None:
            weights += self._earlier.weights - self._earlier.explained @ (prior.double() @ weights)
        return weights.float()

    @functools.cached_property
    def unseen(self) -> Posterior:
        """Each example's estimate without its block, and without its customer's other texts."""
        rows, moved = self.rows, None
        if rows.context is not None and rows.context_when_left_out is not None:
            change = (rows.context_when_left_out - rows.context) @ rows.context.T
            moved = self._cosines + self.settings.context_share * change
        blocks = [HeldOutBlock(held + rows.first_example, count) for held, count in rows.blocks]
        return self._left_out(blocks, moved)

    @functools.cached_property
    def among_others(self) -> Posterior:
        """Each example's estimate without only its own row."""
        if self.rows.blocks or self.rows.context_when_left_out is not None:
            return self._left_out([], None)
        return self.unseen

    def _left_out(self, blocks: Sequence[HeldOutBlock], moved: Tensor | None) -> Posterior:
        rows = self.rows
        mean, variance = leave_one_out(
            self._cosines,
            self._noise,
            self._targets,
            rows.targets.known,
            blocks,
            earlier=self._earlier,
            moved=moved,
        )
        first = rows.first_example
        return Posterior(mean[first:] + rows.base_rates, variance[first:])

    @property
    def error(self) -> float:
        """The squared error of the examples' `unseen` estimates."""
        values, known, _ = self.rows.example_targets
        return float(((self.unseen.mean - values)[known] ** 2).sum())

    def rescaled_error(self, scored: Tensor) -> float:
        """The squared error on the `scored` examples, with the estimates stretched to fit best.

        The link stretches them anyway, so estimates that are merely timid should not lose by it.
        """
        values, known, _ = self.rows.example_targets
        counted, base_rates = known & scored[:, None], self.rows.base_rates
        found, wanted = ((x - base_rates)[counted] for x in (self.unseen.mean, values))
        scale = (found @ wanted / (found @ found + 1e-9)).clamp(min=0)
        return float(((scale * found - wanted) ** 2).sum())

    def learning_curve(self, scored: Tensor) -> dict[int, float]:
        """Map numbers of examples to the mean score of a fit on that many, on the `scored` rest."""
        (values, known, exclusive), first = self.rows.targets, self.rows.first_example
        covariance, expected = kernel(self._cosines), torch.zeros_like(values)
        if self._earlier is not None:
            expected, covariance = self._earlier.apply(covariance, covariance)
        number = torch.arange(len(values), device=values.device)
        # The rows of a block are seen together, or not at all. Other names and weak rows, which
        # are dealt by -1, are always seen.
        tried_rows, dealt_by = number[first:][scored], number.masked_fill(number < first, -1)
        for held, count in self.rows.blocks:
            dealt_by[torch.cat([held[:count], held[held < 0]]) + first] = held[0] + first

        curve = {}
        for parts in _CURVE_PARTS:
            results = []
            for part in range(parts):
                seen = (dealt_by % parts == part) | (dealt_by < 0)
                if len(tried := tried_rows[~seen[tried_rows]]):
                    surprises, among_seen = (self._targets - expected)[seen], covariance[:, seen]
                    weights = regress(among_seen[seen], self._noise[seen], surprises, known[seen])
                    mean = among_seen[tried].double() @ weights + expected[tried]
                    targets = TextTargets(values[tried], known[tried], exclusive)
                    results.append(agreement(mean + self.rows.base_rates, targets))
            if results:
                curve[len(scored) // parts] = sum(results) / len(results)
        return curve


def agreement(mean: Tensor, targets: TextTargets) -> float:
    """Accuracy or, where labels are independent, micro-F1 at which precision equals recall."""
    values, known, exclusive = targets
    if exclusive:
        return float(values.gather(1, mean.argmax(dim=1, keepdim=True)).mean())
    chosen = mean[known].topk(max(round(float(values[known].sum())), 1)).indices
    return float(values[known][chosen].mean())


class Search:
    """Searches for settings on the first examples, so the examples must be in random order."""

    def __init__(self, rows: FewShotRows, space: TextSpace) -> None:
        self.rows = rows = rows.take(0, rows.first_example + _SEARCHED_ROWS)
        meaning, spelling = space.meaning(rows.texts), space.spelling(rows.texts)
        self._meaning, self._spelling = meaning @ meaning.T, spelling @ spelling.T
        self._context = None if rows.context is None else rows.context @ rows.context.T
        self._tried: dict[Settings, Regression] = {}

    def _regression(self, settings: Settings) -> Regression:
        if settings in self._tried:
            return self._tried[settings]
        first = 0 if settings.uses_names else self.rows.n_names
        cosines = self._meaning.lerp(self._spelling, settings.spelling_share)
        if self._context is not None:
            cosines = cosines.lerp(self._context, settings.context_share)
        self._tried[settings] = Regression(self.rows.take(first), settings, cosines[first:, first:])
        return self._tried[settings]

    def _improved(self, best: Settings, others: list[Settings], gain: float) -> Settings:
        return min(
            best, *others, key=lambda s: self._regression(s).error * (gain if s == best else 1)
        )

    def best(self, usual: Settings) -> Regression:
        """Start from `usual`, and try to improve one setting at a time.

        Names that `usual` uses are kept, since they may be all that is known of a label.
        """
        best = usual
        if self.rows.n_names:
            best = self._improved(best, [best._replace(uses_names=True)], 1.0)
        if best.spelling_share < 1:
            shares = [best._replace(spelling_share=share) for share in _SPELLING_SHARES]
            best = self._improved(best, shares, _CLEAR_GAIN)
        noises = [best._replace(noise=noise) for noise in _NOISES]
        return self._regression(self._improved(best, noises, _CLEAR_GAIN))


def weigh_weak_labels(
    rows: FewShotRows, usual: Settings, cosines: Tensor, more_weak: SummedRows | None
) -> Regression:
    """Give the weak labels the noise at which the left-out true labels are predicted best.

    From the usual noise, this steps up or down for as long as that lowers the error.
    """
    best, start = Regression(rows, usual, cosines, more_weak), _WEAK_NOISES.index(usual.weak_noise)
    for noises in (_WEAK_NOISES[start + 1 :], _WEAK_NOISES[:start][::-1]):
        for noise in noises:
            tried = Regression(rows, usual._replace(weak_noise=noise), cosines, more_weak)
            if tried.error >= best.error:
                break
            best = tried
        if best.settings != usual:
            break
    return best
