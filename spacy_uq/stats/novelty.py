"""How unlike the known texts a text is."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

BANK_SIZE = 2048
_KEPT_SHARE = 0.95
_LEVELS = np.linspace(0, 1, 257)
Product = Callable[[NDArray, NDArray], NDArray]  # of two matrices


def _unit(vectors: NDArray) -> NDArray:
    return vectors / np.maximum(np.sqrt(np.vecdot(vectors, vectors)), 1e-12)[:, None]


def _main_axes(vectors: NDArray) -> NDArray:
    """The fewest that hold nearly all of the vectors' length."""
    _, sizes, axes = np.linalg.svd(vectors, full_matrices=False)
    shares = np.cumsum(sizes**2) / max(np.sum(sizes**2), 1e-12)
    return np.ascontiguousarray(axes[: np.searchsorted(shares, _KEPT_SHARE) + 1].T)


def _placed(features: NDArray, axes: NDArray | None, product: Product = np.matmul) -> NDArray:
    """Unit vectors: along the axes, and then whatever length those leave out."""
    if axes is None:
        return _unit(features)
    along = product(_unit(features), axes)
    rest = np.sqrt(np.maximum(1 - np.vecdot(along, along), 0))
    return np.concatenate([along, rest[:, None]], axis=1)


def _distance(
    bank: NDArray, vectors: NDArray, product: Product = np.matmul, *, to_others: bool = False
) -> NDArray:
    """The cosine distance to the nearest vector, or to the nearest that is not a copy."""
    distances = []
    for start in range(0, len(vectors), 1024):
        similarities = product(vectors[start : start + 1024], bank.T)
        if to_others:
            similarities[similarities > 1 - 1e-5] = -1
        distances.append(1 - similarities.max(axis=1))
    return np.concatenate(distances)


def drift_distance(fit: dict[str, Any], features: NDArray) -> NDArray:
    """To compare with the baseline that `fit_novelty` returns."""
    return _distance(fit["bank"][: fit["anchors"]], _placed(features, fit["axes"]), to_others=True)


def _rank(values: NDArray, quantiles: NDArray) -> NDArray:
    # A small slope keeps the rank continuous where many texts share one value.
    return np.interp(values, quantiles + _LEVELS * 1e-2 * (np.ptp(quantiles) + 1e-3), _LEVELS)


def _combined(fit: dict[str, Any], distances: NDArray, entropy: NDArray) -> NDArray:
    return _rank(distances, fit["distances"]) + _rank(entropy, fit["entropies"])


def novelty(
    fit: dict[str, Any], features: NDArray, entropy: NDArray, product: Product = np.matmul
) -> NDArray:
    """The share of the calibration texts that were less strange."""
    distances = _distance(fit["bank"], _placed(features, fit["axes"], product), product)
    combined = _combined(fit, distances, entropy)
    return np.interp(combined, fit["combined"], _LEVELS)


def fit_novelty(
    features: NDArray, entropy: NDArray, reference: NDArray | None
) -> tuple[dict[str, Any], NDArray]:
    """The fit, and a baseline of drift distances, from the calibration texts.

    With no `reference` those texts are the bank, and each is left out in turn.
    """
    vectors = _unit(features if reference is None else reference)
    members = np.random.default_rng(0).permutation(len(vectors))[:BANK_SIZE]
    bank = vectors[members]
    if reference is not None and len(vectors) > BANK_SIZE:
        from sklearn.cluster import KMeans

        bank = _unit(
            KMeans(BANK_SIZE, init=bank, n_init=1, max_iter=5).fit(vectors).cluster_centers_
        )
    # A drift test needs independent distances, and those between neighbours come in pairs.
    anchors = len(bank) // 2 if reference is None else len(bank)
    # Searching a full bank in every dimension would take as long as the network does.
    axes = _main_axes(bank[:anchors]) if len(bank) == BANK_SIZE else None
    bank = _placed(bank, axes)
    fit: dict[str, Any] = {"bank": bank, "anchors": anchors, "axes": axes}
    distances, independent = _distance(bank, _placed(features, axes)), features
    if reference is None:
        among_members = bank @ bank.T
        np.fill_diagonal(among_members, -1)
        distances[members] = 1 - among_members.max(axis=1)
        independent = np.delete(features, members[:anchors], axis=0)
    fit["distances"], fit["entropies"] = (np.quantile(v, _LEVELS) for v in (distances, entropy))
    fit["combined"] = np.quantile(_combined(fit, distances, entropy), _LEVELS)
    return fit, drift_distance(fit, independent)
