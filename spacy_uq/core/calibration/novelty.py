"""Novelty: a measure of how much a text differs from the texts that the model knows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ...stats.neighbours import Neighbours, main_axes, placed, unit
from ..predictions import ClassPredictions
from ..saving import saved_as

BANK_SIZE = 2048
LEVELS = np.linspace(0, 1, 257)
# Each label's mean is shrunk towards the overall mean, with the weight of this many texts.
_PRIOR_TEXTS = 10
LEAST_ENTROPY = 1e-3  # This is added to each entropy, to hide rounding noise in tiny ones.


@saved_as("bank")
@dataclass(frozen=True)
class Bank:
    """The known texts, as unit vectors."""

    vectors: NDArray
    axes: NDArray | None
    n_anchors: int  # Drift is measured against this many of the first vectors.

    @classmethod
    def _of(cls, vectors: NDArray, n_anchors: int) -> "Bank":
        # Searching a full bank in every dimension would take as long as the network does.
        axes = main_axes(vectors[:n_anchors]) if len(vectors) == BANK_SIZE else None
        return cls(placed(vectors, axes), axes, n_anchors)

    @classmethod
    def of_reference(cls, features: NDArray) -> "Bank":
        """Build a bank from texts other than the calibration texts, clustering them if many."""
        features = unit(features)
        vectors = features[_sample(len(features))]
        if len(features) > BANK_SIZE:
            from sklearn.cluster import KMeans

            clusters = KMeans(BANK_SIZE, init=vectors, n_init=1, max_iter=5).fit(features)
            vectors = unit(clusters.cluster_centers_)
        return cls._of(vectors, len(vectors))

    @classmethod
    def of_left_out(
        cls, features: NDArray, passed_over: Sequence[NDArray]
    ) -> tuple["Bank", NDArray, NDArray]:
        """Build a bank from the calibration texts themselves, without clustering them.

        Also returns two distances for each text: to the nearest other text, and to the nearest
        other text that is not listed for it in `passed_over`.
        """
        members = _sample(len(features))
        bank = cls._of(unit(features[members]), len(members))
        similarities = np.full((len(features), len(features)), -1, np.float32)
        similarities[:, members] = placed(features, bank.axes) @ bank.vectors.T
        np.fill_diagonal(similarities, -1)
        to_others = 1 - similarities.max(axis=1)
        for row, hidden in enumerate(passed_over):
            similarities[row, hidden] = -1
        return bank, to_others, 1 - similarities.max(axis=1)

    @property
    def is_of_reference(self) -> bool:
        return self.n_anchors == len(self.vectors)

    @cached_property
    def _known(self) -> Neighbours:
        return Neighbours(self.vectors, self.axes)

    def distance(self, texts: ClassPredictions) -> NDArray:
        assert texts.features is not None
        return self.distance_of(texts.features) if texts.distance is None else texts.distance

    def distance_of(self, features: NDArray) -> NDArray:
        return self._known.distance(features)

    def drift_distance(self, features: NDArray) -> NDArray:
        """Return distances that can be compared with the baseline from `Novelty.fit`."""
        anchors = Neighbours(self.vectors[: self.n_anchors], self.axes)
        return anchors.distance(features, skip_copies=True)


def _sample(count: int) -> NDArray:
    return np.random.default_rng(0).permutation(count)[:BANK_SIZE]


class Strangeness(Protocol):
    """Joins a text's distance and entropy in one number."""

    def __call__(self, distance: NDArray, entropy: NDArray, label: NDArray) -> NDArray: ...


@saved_as("strangeness")
@dataclass(frozen=True)
class ForItsLabel:
    """Scores how strange a text is, relative to other texts with the same predicted label.

    The score is distance plus log-entropy, each divided by its standard deviation, minus the
    label's mean score. Some labels' texts are all alike and other labels' texts vary widely, so a
    single baseline would suit neither.
    """

    distance_spread: float
    entropy_spread: float
    usual: NDArray  # for each label

    @classmethod
    def fit(cls, distance: NDArray, predictions: ClassPredictions) -> tuple["ForItsLabel", NDArray]:
        """Fit the scorer. Also return each text's score, with that text left out of the means."""
        label, n_labels = predictions.label, len(predictions.labels)
        spreads = (max(float(x.std()), 1e-2) for x in (distance, _log(predictions.entropy)))
        plain = cls(next(spreads), next(spreads), np.zeros(n_labels))
        value = plain(distance, predictions.entropy, label)
        total = np.bincount(label, value, n_labels) + _PRIOR_TEXTS * value.mean()
        count = np.bincount(label, minlength=n_labels) + _PRIOR_TEXTS
        of_others = (total[label] - value) / (count[label] - 1)
        return replace(plain, usual=total / count), value - of_others

    def __call__(self, distance: NDArray, entropy: NDArray, label: NDArray) -> NDArray:
        both = distance / self.distance_spread + _log(entropy) / self.entropy_spread
        return both - self.usual[label]


def _log(entropy: NDArray) -> NDArray:
    return np.log(entropy.astype(float) + LEAST_ENTROPY)


@saved_as("novelty")
@dataclass(frozen=True)
class Novelty:
    """Turns a text's strangeness into its percentile among the calibration texts."""

    bank: Bank
    strangeness: Strangeness
    quantiles: NDArray  # of the calibration texts' strangeness

    @classmethod
    def fit(
        cls, predictions: ClassPredictions, bank: Bank | None
    ) -> tuple["Novelty", NDArray, NDArray]:
        """Return the fitted novelty, each calibration text's score, and baseline drift distances.

        If there is no `bank`, these texts become the known ones, and each is scored with itself
        left out.
        """
        features = predictions.features
        assert features is not None
        independent = np.ones(len(features), bool)
        if bank is None:
            members = _sample(len(features))
            # A drift test needs independent distances, and those between neighbours come in pairs.
            bank = Bank._of(unit(features[members]), len(members) // 2)
            independent[members[: bank.n_anchors]] = False
            distance, among_members = bank.distance(predictions), bank.vectors @ bank.vectors.T
            np.fill_diagonal(among_members, -1)
            distance[members] = 1 - among_members.max(axis=1)
        else:
            distance = bank.distance(predictions)
        strangeness, values = ForItsLabel.fit(distance, predictions)
        # A small slope keeps the share continuous where many texts have one value.
        quantiles = np.quantile(values, LEVELS, method="weibull") + LEVELS * 1e-2
        shares = np.interp(values, quantiles, LEVELS)
        baseline = bank.drift_distance(features) if predictions.distance is None else distance
        return cls(bank, strangeness, quantiles), shares, baseline[independent]

    def score(self, predictions: ClassPredictions) -> NDArray:
        """The share of the calibration texts that were less strange."""
        distance = self.bank.distance(predictions)
        values = self.strangeness(distance, predictions.entropy, predictions.label)
        return np.interp(values, self.quantiles, LEVELS)
