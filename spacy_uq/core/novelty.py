"""How unlike the known texts a text is."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..stats.neighbours import Product, main_axes, nearest_distance, placed, unit
from .saving import saved_as

BANK_SIZE = 2048
_LEVELS = np.linspace(0, 1, 257)


def _rank(values: NDArray, quantiles: NDArray) -> NDArray:
    # A small slope keeps the rank continuous where many texts share one value.
    return np.interp(values, quantiles + _LEVELS * 1e-2 * (np.ptp(quantiles) + 1e-3), _LEVELS)


@saved_as("bank")
@dataclass(frozen=True)
class Bank:
    """The known texts, as unit vectors."""

    vectors: NDArray
    axes: NDArray | None
    n_anchors: int  # the first vectors, which drift is measured against

    @classmethod
    def _of(cls, vectors: NDArray, n_anchors: int) -> "Bank":
        # Searching a full bank in every dimension would take as long as the network does.
        axes = main_axes(vectors[:n_anchors]) if len(vectors) == BANK_SIZE else None
        return cls(placed(vectors, axes), axes, n_anchors)

    @classmethod
    def of_reference(cls, features: NDArray) -> "Bank":
        """From texts other than those that it will be calibrated on."""
        features = unit(features)
        vectors = features[_sample(len(features))]
        if len(features) > BANK_SIZE:
            from sklearn.cluster import KMeans

            clusters = KMeans(BANK_SIZE, init=vectors, n_init=1, max_iter=5).fit(features)
            vectors = unit(clusters.cluster_centers_)
        return cls._of(vectors, len(vectors))

    @property
    def is_of_reference(self) -> bool:
        return self.n_anchors == len(self.vectors)

    def distance(self, features: NDArray, product: Product = np.matmul) -> NDArray:
        return nearest_distance(self.vectors, self.axes, features, product)

    def drift_distance(self, features: NDArray) -> NDArray:
        """To compare with the baseline that `Novelty.fit` returns."""
        anchors = self.vectors[: self.n_anchors]
        return nearest_distance(anchors, self.axes, features, skip_copies=True)


def _sample(count: int) -> NDArray:
    return np.random.default_rng(0).permutation(count)[:BANK_SIZE]


@saved_as("novelty")
@dataclass(frozen=True)
class Novelty:
    """A bank, and the quantiles of the calibration texts' distance, entropy and both together."""

    bank: Bank
    distances: NDArray
    entropies: NDArray
    combined: NDArray

    @classmethod
    def fit(
        cls, features: NDArray, entropy: NDArray, bank: Bank | None
    ) -> tuple["Novelty", NDArray, NDArray]:
        """The fit, each calibration text's novelty, and a baseline of drift distances.

        With no `bank` these texts are the known ones, and each is left out in turn.
        """
        independent = np.ones(len(features), bool)
        if bank is None:
            members = _sample(len(features))
            # A drift test needs independent distances, and those between neighbours come in pairs.
            bank = Bank._of(unit(features[members]), len(members) // 2)
            independent[members[: bank.n_anchors]] = False
            distance, among_members = bank.distance(features), bank.vectors @ bank.vectors.T
            np.fill_diagonal(among_members, -1)
            distance[members] = 1 - among_members.max(axis=1)
        else:
            distance = bank.distance(features)
        quantiles = (np.quantile(values, _LEVELS) for values in (distance, entropy))
        fit = cls(bank, next(quantiles), next(quantiles), _LEVELS)
        fit = replace(fit, combined=np.quantile(fit._both(distance, entropy), _LEVELS))
        return fit, fit._share(distance, entropy), bank.drift_distance(features)[independent]

    def _both(self, distance: NDArray, entropy: NDArray) -> NDArray:
        return _rank(distance, self.distances) + _rank(entropy, self.entropies)

    def _share(self, distance: NDArray, entropy: NDArray) -> NDArray:
        return np.interp(self._both(distance, entropy), self.combined, _LEVELS)

    def score(self, features: NDArray, entropy: NDArray, product: Product = np.matmul) -> NDArray:
        """The share of the calibration texts that were less strange."""
        return self._share(self.bank.distance(features, product), entropy)
