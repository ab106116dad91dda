"""A rate of success, and how much a sample proves about it when its rows are not independent.

Rows depend on each other in three ways: a text may be there several times, the entities or tags of
one Doc go wrong together, and so do the texts of one customer. Each is handled by counting the
sample as a smaller one.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_MAX_CLUSTERS = 1000  # Any more clusters are merged, which keeps them independent.
NO_CUSTOMER = 0
_BEYOND_CHANCE = 0.95


class Counting(NamedTuple):
    """One way to divide a sample into independent observations."""

    cluster: NDArray  # Rows of different clusters are independent.
    share: NDArray  # How much of an observation each row is.
    by_customer: bool = False  # Whether the clusters are customers, and not Docs or texts.


class Sampling(NamedTuple):
    """Where each row came from."""

    doc: NDArray
    group: NDArray  # The same for copies and near-copies of a text.
    weight: NDArray  # The inverse of the row's chance of being in the sample.
    pooled: bool  # Whether a Doc has several rows.
    customer: NDArray | None = None  # The same for one customer's rows, or NO_CUSTOMER.
    in_period: NDArray | None = None  # A part of the sample that must keep a promise by itself.

    def take(self, rows: NDArray) -> "Sampling":
        return Sampling._make(x[rows] if isinstance(x, np.ndarray) else x for x in self)

    @property
    def n_groups(self) -> int:
        return len(np.unique(self.group))

    def countings(self) -> Iterator[Counting]:
        """Yield every plausible way to count the sample, starting with the sample as it stands.

        If texts recur in use as they do here, every row should count. If the copies are an accident
        of the file, each text should count once. We cannot tell which is true, so a promise must
        hold both ways. It must also hold with customers as the clusters, and on the `in_period`
        rows alone.
        """
        for counting in self._with_and_without_copies():
            yield counting
            if self.customer is not None and (self.customer != NO_CUSTOMER).any():
                number = np.unique(self.customer, return_inverse=True)[1]
                alone = counting.cluster + len(number)
                cluster = np.where(self.customer == NO_CUSTOMER, alone, number)
                yield Counting(np.unique(cluster, return_inverse=True)[1], counting.share, True)
        if self.in_period is not None and self.in_period.any():
            rows = self.in_period
            for of_period in self.take(rows)._replace(in_period=None).countings():
                cluster, share = np.zeros(len(rows), int), np.zeros(len(rows))
                cluster[rows], share[rows] = of_period.cluster, of_period.share
                yield of_period._replace(cluster=cluster, share=share)

    def _with_and_without_copies(self) -> Iterator[Counting]:
        _, first, doc = np.unique(self.doc, return_index=True, return_inverse=True)
        _, group, copies = np.unique(self.group[first], return_inverse=True, return_counts=True)
        yield Counting(doc, np.ones(len(doc)))
        if len(copies) < len(first):
            yield Counting(group[doc], 1 / copies[group[doc]])


class Rates(NamedTuple):
    """A rate of success, and the amount of evidence for it, at each of a series of thresholds."""

    rate: NDArray
    size: NDArray  # in observations
    design_effect: NDArray  # how many observations are worth one independent one
    by_customer: bool = False

    def effective_size(self, target: float) -> NDArray:
        """Return the size of an independent sample that would prove as much about `target`.

        At a threshold with few mistakes, the sample cannot show how mistakes cluster. So the design
        effect is never taken to be lower than at the threshold whose number of mistakes is closest
        to what `target` allows.
        """
        mistakes = (1 - self.rate) * self.size
        there = np.abs(mistakes - (1 - target) * self.size.max()).argmin()
        if self.by_customer and self.design_effect[there] == self.design_effect[-1] == 1:
            return self.size  # Among hundreds of thresholds, some look clustered by chance.
        smaller = np.minimum(self.size / max(self.size[there], 1), 1)
        floor = 1 + (self.design_effect[there] - 1) * smaller
        return self.size / np.maximum(self.design_effect, floor)

    def p_values(self, target: float, growth: float = 1) -> NDArray:
        """Test the null hypothesis that the rate is below `target`, at each threshold.

        `growth` multiplies the sample size.

        For independent rows this is the exact binomial test.
        """
        from scipy.special import betainc

        size = self.effective_size(target) * growth
        right = self.rate * size
        return np.where(right > 0, betainc(np.maximum(right, 1e-9), size - right + 1, target), 1)


def _totals(cluster: NDArray, first: NDArray, values: NDArray, n_thresholds: int) -> NDArray:
    """Sum `values` by cluster and threshold. Each value counts from its `first` threshold on."""
    width = n_thresholds + 1
    cells = np.bincount(cluster * width + first, values, (cluster.max(initial=0) + 1) * width)
    return cells.reshape(-1, width)[:, :-1].cumsum(axis=1)


def _variance_ratio(right: NDArray, total: NDArray, size: NDArray) -> tuple[NDArray, NDArray]:
    """Return the ratio of between-cluster to binomial variance, and its degrees of freedom."""
    counted = np.maximum(total.sum(axis=0), 1e-12)
    rate = np.minimum(right.sum(axis=0) / counted, 1)
    freedom = np.maximum((total > 0).sum(axis=0) - 1, 1)
    spread = ((right - rate * total) ** 2).sum(axis=0) * (freedom + 1) / freedom
    return spread / counted**2 * size / np.maximum(rate * (1 - rate), 1e-12), freedom


def _design_effect(ratio: NDArray, freedom: NDArray) -> NDArray:
    """Return the design effect for rows that are known to go wrong together, as in one Doc.

    It is widened when there are few clusters (Korn and Graubard 1998).
    """
    from scipy.stats import norm, t

    return np.maximum(ratio * (t.ppf(0.975, freedom) / norm.ppf(0.975)) ** 2, 1)


def _customer_effect(ratio: NDArray, freedom: NDArray) -> NDArray:
    """Return the design effect for customers, whose rows may or may not go wrong together.

    Among a few customers the ratio is often well above 1 by chance. It counts only where it is
    higher than chance would make it 19 times in 20.
    """
    from scipy.stats import chi2

    is_clustered = ratio > chi2.ppf(_BEYOND_CHANCE, freedom) / freedom
    return np.where(is_clustered, _design_effect(ratio, np.maximum(freedom, 5)), 1)


def customer_clusters(customer: NDArray) -> NDArray:
    """Number the customers from 0. A row that has none gets a number of its own."""
    number = np.unique(customer, return_inverse=True)[1]
    alone = len(customer) + np.arange(len(customer))
    return np.unique(np.where(customer == NO_CUSTOMER, alone, number), return_inverse=True)[1]


def effect_of_customers(residual: NDArray, customer: NDArray) -> float:
    """Return how many rows are worth one independent row, if one customer's rows go together.

    `residual` is how far each row lies from the overall figure, so that it sums to zero. The
    result is 1 unless the rows cluster by more than chance explains.
    """
    if (customer == NO_CUSTOMER).all():
        return 1.0
    sums = np.bincount(customer_clusters(customer), residual)
    freedom = max(len(sums) - 1, 1)
    ratio = (sums**2).sum() * (freedom + 1) / freedom / max((residual**2).sum(), 1e-24)
    return float(_customer_effect(np.array(ratio), np.array(freedom)))


def _weight_of_a_mistake(weights: NDArray, squares: NDArray, heaviest: float) -> NDArray:
    """Estimate a typical mistake's weight, from the sums of mistakes' weights and their squares.

    One extra mistake of the heaviest weight is added (Fay and Feuer 1997). Many light rows that are
    right say nothing about a few heavy ones, which may be right by luck.
    """
    return (squares + heaviest**2) / (weights + heaviest)


def rates_at(
    thresholds: NDArray,
    sampling: Sampling,
    *,
    counted_from: NDArray,
    right_from: NDArray,
    credit: NDArray | float = 1.0,
) -> list[Rates]:
    """Compute the rate at each of the falling `thresholds`, for each way to count the sample.

    A row is counted at each threshold that is at most its `counted_from`, and earns its `credit`
    at each that is at most its `right_from`.
    """
    counted, earns = (np.searchsorted(-thresholds, -score) for score in (counted_from, right_from))
    unequal = len(np.unique(sampling.weight)) > 1
    found, n = [], len(thresholds)
    for cluster, share, by_customer in sampling.countings():
        clustered = sampling.pooled or unequal or by_customer
        cluster, weight = cluster % (_MAX_CLUSTERS if clustered else 1), sampling.weight * share
        total = _totals(cluster, counted, weight, n)
        right = _totals(cluster, earns, weight * credit, n)
        squares = _totals(cluster, counted, weight * sampling.weight, n).sum(axis=0)
        size = total.sum(axis=0) ** 2 / np.maximum(squares, 1e-12)  # Kish's, for unequal weights
        rate = np.minimum(right.sum(axis=0) / np.maximum(total.sum(axis=0), 1e-12), 1)
        effect = np.ones(n)
        if clustered:
            effect_of = _customer_effect if by_customer else _design_effect
            effect = effect_of(*_variance_ratio(right, total, size))
        if unequal:
            earned = _totals(cluster, earns, weight * sampling.weight * credit, n)
            mistakes = (total - right).sum(axis=0), squares - earned.sum(axis=0)
            unit = _weight_of_a_mistake(*mistakes, sampling.weight.max())
            effect = np.maximum(effect, unit * size / np.maximum(total.sum(axis=0), 1e-12))
        found.append(Rates(rate, size, effect, by_customer))
    return found


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def estimate(credit: NDArray, sampling: Sampling, error: float = 0.05) -> Estimate | None:
    """The mean of values from 0 to 1, with a Clopper-Pearson interval. None with no rows."""
    from scipy.special import betaincinv

    if not len(credit):
        return None
    every, sampling = np.ones(len(credit)), sampling._replace(in_period=None)
    countings = rates_at(np.zeros(1), sampling, counted_from=every, right_from=every, credit=credit)
    lows, highs = [], []
    for rate, size, effect, _ in countings:
        right, wrong = (float((part * size / effect)[0]) for part in (rate, 1 - rate))
        lows.append(float(betaincinv(right, wrong + 1, error / 2)) if right > 1e-9 else 0.0)
        highs.append(float(betaincinv(right + 1, wrong, 1 - error / 2)) if wrong > 1e-9 else 1.0)
    return Estimate(float(countings[0].rate[0]), min(lows), max(highs))
