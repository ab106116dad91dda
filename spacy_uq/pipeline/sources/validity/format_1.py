"""Reading what format 1 saved: a calibration as one dict, with signals known by their column."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.util import dot_to_object, load_config

from ....core.calibration.calibrators import (
    Calibrator,
    EachLabel,
    EntitiesAndTags,
    SignalWeights,
    Temperature,
)
from ....core.calibration.drift import DriftBaseline
from ....core.calibration.fitted import Calibration
from ....core.calibration.novelty import LEVELS, Bank, Novelty
from ....core.promises import Coverage, Precision, Recall
from ....core.promises.protocol import Promise
from ....core.saving import saved_as
from .fingerprint import Fingerprint

_ENTITY_SIGNALS = (
    "margin", "draft_odds", "entropy", "neighbours", "recurs", "support", "length",
    "odds_squared", "margin_squared", "draft_odds_squared",
)  # fmt: skip
_TAG_SIGNALS = ("in_entity", "odds_in_entity")


def settings_as_saved(folder: Path | None, now: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings in `now` as they were saved, before any override given on loading.

    Format 1 recorded only some settings, but the pipeline's own config has the rest. Bytes come
    with no config, so there the present settings are trusted.
    """
    if folder is None or not (path := folder.parent / "config.cfg").is_file():
        return dict(now)
    config = load_config(path, interpolate=True)

    def saved(key: str) -> Any:
        try:
            return dot_to_object(config, f"components.{folder.name}.model.{key}")
        except KeyError:
            return now[key]

    return {key: saved(key) for key in now}


def _signal_weights(columns: NDArray, names: tuple[str, ...], covered: NDArray) -> SignalWeights:
    """Name the columns: the log-odds, the signals, perhaps one for each label, and a bias."""
    odds, *rest, bias = columns.tolist()
    of_label = np.array(rest[len(names) :] or [0.0] * len(covered))
    return SignalWeights(covered, odds, dict(zip(names, rest, strict=False)), bias + of_label)


def _calibrator(fit: Mapping[str, Any], covered: NDArray) -> Calibrator:
    if "entity_weights" in fit:
        return EntitiesAndTags(
            _signal_weights(fit["entity_weights"], _ENTITY_SIGNALS, covered),
            _signal_weights(fit["tag_weights"], _TAG_SIGNALS, fit["covered_tags"]),
        )
    if "temperature" in fit:
        return Temperature(fit["temperature"], covered, fit.get("same", np.arange(len(covered))))
    return EachLabel(covered, fit["weights"], fit["decide_above"], fit["whole_set"])


def _promises(fit: Mapping[str, Any], covered: NDArray) -> dict[str, Promise]:
    summary = fit["summary"]
    promises: list[Promise] = []
    if fit.get("in_set_above") is not None:
        promises.append(Coverage(summary["coverage"], fit["in_set_above"]))
    if fit["answer_above"] is not None:
        promises.append(Precision(summary["precision"], fit["answer_above"]))
    if fit.get("candidate_above") is not None:
        near_misses = _signal_weights(fit["near_weights"], (), covered)
        promises.append(Recall(summary["recall"], fit["candidate_above"], near_misses))
    return {promise.name: promise for promise in promises}


@saved_as("ranks")
@dataclass(frozen=True)
class _SumOfRanks:
    """Format 1's novelty score, which adds a text's ranks by distance and by entropy."""

    distances: NDArray
    entropies: NDArray

    def __call__(self, distance: NDArray, entropy: NDArray, label: NDArray) -> NDArray:
        return _rank(distance, self.distances) + _rank(entropy, self.entropies)


def _rank(values: NDArray, quantiles: NDArray) -> NDArray:
    return np.interp(values, quantiles + LEVELS * 1e-2 * (np.ptp(quantiles) + 1e-3), LEVELS)


def _novelty(old: Mapping[str, Any]) -> Novelty:
    bank = Bank(old["bank"], old["axes"], old["anchors"])
    return Novelty(bank, _SumOfRanks(old["distances"], old["entropies"]), old["combined"])


def migrate(fit: Mapping[str, Any], settings: Mapping[str, Any]) -> tuple[Calibration, Fingerprint]:
    """Turn a calibration of format 1 into today's calibration and fingerprint."""
    covered = fit["covered"] if "covered" in fit else fit["covered_tags"]
    calibration = Calibration(
        labels=fit["labels"],
        label_map=fit["label_map"],
        covered=covered,
        calibrator=_calibrator(fit, covered),
        promises=_promises(fit, covered),
        novelty=_novelty(fit["novelty"]) if "novelty" in fit else None,
        drift=DriftBaseline(fit["drift"]),
        summary=fit["summary"],
    )
    return calibration, Fingerprint(fit["weights_hash"], {**settings, **fit["settings"]})
