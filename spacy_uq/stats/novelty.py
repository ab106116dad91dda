"""How unlike the known texts a text is."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

BANK_SIZE = 2048
_LEVELS = np.linspace(0, 1, 257)


def _unit(vectors: NDArray) -> NDArray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def _similarities(fit: dict[str, Any], features: NDArray) -> NDArray:
    return _unit(features - fit["centre"]) @ fit["bank"].T


def distance(fit: dict[str, Any], features: NDArray) -> NDArray:
    """The cosine distance to the nearest vector of the bank."""
    return 1 - _similarities(fit, features).max(axis=1)


def distance_to_others(fit: dict[str, Any], features: NDArray) -> NDArray:
    """As `distance`, but the same for a text whether or not it is in the bank itself."""
    similarities = _similarities(fit, features)
    return 1 - np.where(similarities > 1 - 1e-5, -1, similarities).max(axis=1)


def _rank(values: NDArray, quantiles: NDArray) -> NDArray:
    # A small slope keeps the rank continuous where many texts share one value.
    return np.interp(values, quantiles + _LEVELS * 1e-2 * (np.ptp(quantiles) + 1e-3), _LEVELS)


def _combined(fit: dict[str, Any], distances: NDArray, entropy: NDArray) -> NDArray:
    return _rank(distances, fit["distances"]) + _rank(entropy, fit["entropies"])


def novelty(fit: dict[str, Any], features: NDArray, entropy: NDArray) -> NDArray:
    """The share of the calibration texts that were less strange."""
    return np.interp(_combined(fit, distance(fit, features), entropy), fit["combined"], _LEVELS)


def fit_novelty(features: NDArray, entropy: NDArray, reference: NDArray | None) -> dict[str, Any]:
    """From the calibration texts. With no `reference` they are the bank, each left out in turn."""
    known = features if reference is None else reference
    fit: dict[str, Any] = {"centre": known.mean(axis=0)}
    vectors = _unit(known - fit["centre"])
    members = np.random.default_rng(0).permutation(len(known))[:BANK_SIZE]
    fit["bank"] = vectors[members]
    if reference is not None and len(known) > BANK_SIZE:
        from sklearn.cluster import KMeans

        clusters = KMeans(BANK_SIZE, init=fit["bank"], n_init=1, max_iter=5).fit(vectors)
        fit["bank"] = _unit(clusters.cluster_centers_)
    distances = np.concatenate([distance(fit, part) for part in np.array_split(features, 16)])
    if reference is None:
        among_members = fit["bank"] @ fit["bank"].T
        np.fill_diagonal(among_members, -1)
        distances[members] = 1 - among_members.max(axis=1)
    fit["distances"], fit["entropies"] = (np.quantile(v, _LEVELS) for v in (distances, entropy))
    fit["combined"] = np.quantile(_combined(fit, distances, entropy), _LEVELS)
    return fit
