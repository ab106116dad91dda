"""Functions that fit and apply maps from a model's scores to calibrated probabilities."""

import numpy as np
from numpy.typing import NDArray

# Each fit has a Gaussian prior that favours leaving the scores unchanged. The prior matters only
# when there is little data.
_LOG_TEMPERATURE_STD, _WEIGHT_STD = 1.0, 2.0
_NEWTON_STEPS = 50  # it usually takes under ten
_LOG_POWER_STD = 0.5
UNBENT = 5.0  # `bent` leaves a gap of this many nats unchanged, whatever the power.
# Larger inputs are subsampled to this many probabilities, which is plenty for fitting one or two
# numbers.
_MAX_CELLS = 2_000_000


def logit(probs: NDArray) -> NDArray:
    clipped = np.minimum(np.maximum(probs, 1e-12, dtype=float), 1 - 1e-7)  # about float32's limit
    return np.log(clipped / (1 - clipped))


def sigmoid(x: NDArray) -> NDArray:
    return np.exp(-np.logaddexp(0, -x))


def tempered(probs: NDArray, temperature: float) -> NDArray:
    """The softmax of the log-probabilities over `temperature`. The order of labels is kept."""
    scaled = np.maximum(probs / probs.max(axis=1, keepdims=True), 1e-30) ** (1 / temperature)
    return scaled / scaled.sum(axis=1, keepdims=True)


def _as_counts(weight: NDArray | None, count: int) -> NDArray:
    """Scale sampling weights so that they sum to Kish's effective sample size."""
    if weight is None or not count:
        return np.ones(count)
    return weight * weight.sum() / (weight @ weight)


def _fit_rows(probs: NDArray, truth: NDArray, weight: NDArray | None) -> tuple[NDArray, ...]:
    """Select the rows to fit on: those with a true label, subsampled if there are very many."""
    possible = np.flatnonzero(truth.any(axis=1))
    possible = possible[:: possible.size * probs.shape[1] // _MAX_CELLS + 1]
    counts = _as_counts(None if weight is None else weight[possible], len(possible))
    return probs[possible], truth[possible], counts


def fit_temperature(probs: NDArray, truth: NDArray, weight: NDArray | None = None) -> float:
    """Fit a temperature by maximum likelihood (Guo et al. 2017).

    `truth` is a mask of each row's right labels. Rows that have none are ignored.
    """
    from scipy.optimize import minimize_scalar

    probs, truth, counts = _fit_rows(probs, truth, weight)

    def loss(log_temperature: float) -> float:
        right = (tempered(probs, float(np.exp(log_temperature))) * truth).sum(axis=1, dtype=float)
        return -counts @ np.log(right + 1e-30) + 0.5 * (log_temperature / _LOG_TEMPERATURE_STD) ** 2

    best = minimize_scalar(loss, bounds=(-3, 3), method="bounded", options={"xatol": 1e-3})
    return float(np.exp(best.x))


def _fit_offset_logistic(
    design: NDArray, truth: NDArray, offset: NDArray, counts: NDArray
) -> NDArray:
    """Fit a logistic regression whose log-odds are `offset + design @ weights`.

    It uses Newton's method directly, because scikit-learn's regression accepts no offset.
    """
    weights = np.zeros(design.shape[1])
    prior = np.full(len(weights), 1 / _WEIGHT_STD**2)

    def odds_and_loss(weights: NDArray) -> tuple[NDArray, float]:
        odds = offset + design @ weights
        errors = counts * (np.logaddexp(0, odds) - truth * odds)
        return odds, errors.sum() + 0.5 * prior @ weights**2

    odds, loss = odds_and_loss(weights)
    for _ in range(_NEWTON_STEPS):
        probs = sigmoid(odds)
        slope = design.T @ (counts * (probs - truth)) + prior * weights
        scaled = design * np.sqrt(counts * probs * (1 - probs))[:, None]
        step = np.linalg.solve(scaled.T @ scaled + np.diag(prior), slope)
        if step @ slope < 1e-6:
            return weights - step
        while (tried := odds_and_loss(weights - step))[1] > loss:
            step /= 2
        weights, (odds, loss) = weights - step, tried
    return weights


def bent(probs: NDArray, power: float) -> NDArray:
    """Reshape distributions by raising each label's gap behind the best label to `power`.

    The gap is measured in log-probability. The order of the labels does not change.
    """
    behind = -np.log(np.maximum(probs / probs.max(axis=1, keepdims=True), 1e-30), dtype=float)
    weights = np.exp(-UNBENT * (np.abs(behind) / UNBENT) ** power)
    return weights / weights.sum(axis=1, keepdims=True)


def fit_bend(probs: NDArray, truth: NDArray, weight: NDArray | None = None) -> tuple[float, float]:
    """Jointly fit the power for `bent` and a temperature to follow it, by maximum likelihood."""
    from scipy.optimize import minimize

    probs, truth, counts = _fit_rows(probs, truth, weight)

    def loss(logs: NDArray) -> float:
        power, temperature = np.exp(logs)
        right = (tempered(bent(probs, power), temperature) * truth).sum(axis=1)
        prior = logs / (_LOG_POWER_STD, _LOG_TEMPERATURE_STD)
        return -counts @ np.log(right + 1e-30) + 0.5 * prior @ prior

    best = minimize(loss, np.zeros(2), method="L-BFGS-B", bounds=[(-1, 1), (-3, 3)])
    power, temperature = np.exp(best.x).tolist()
    return power, temperature


def fit_logistic(signals: NDArray, correct: NDArray, weight: NDArray | None = None) -> NDArray:
    """Fit a logistic regression, and return a weight for each signal followed by the bias.

    The first signal must be the uncalibrated log-odds. With little data, the fit stays close to it.
    """
    unchanged = np.eye(signals.shape[1] + 1)[0]
    if not len(signals):
        return unchanged
    mean, std = signals.mean(axis=0), np.maximum(signals.std(axis=0), 0.1)
    design = np.column_stack([(signals - mean) / std, np.ones(len(signals))])
    counts = _as_counts(weight, len(signals))
    change = _fit_offset_logistic(design, correct, signals[:, 0], counts)
    slopes = change[:-1] / std
    return unchanged + np.append(slopes, change[-1] - slopes @ mean)


def logistic(signals: NDArray, weights: NDArray) -> NDArray:
    return sigmoid(signals @ weights[:-1] + weights[-1])


def best_f1_threshold(probs: NDArray, truth: NDArray, weight: NDArray | None = None) -> float:
    """Return the threshold that maximises F1, halfway between two neighbouring scores."""
    order = np.argsort(-probs, kind="stable")
    ranked = np.append(probs[order], 0)
    counts = _as_counts(weight, len(probs))
    f1 = 2 * np.cumsum((counts * truth)[order]) / (np.cumsum(counts[order]) + counts @ truth)
    best = np.where(ranked[:-1] > ranked[1:], f1, -1).argmax()
    return float(ranked[best : best + 2].mean())
