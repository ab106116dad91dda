"""Whether new texts still look like those that a pipeline was calibrated on."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.language import Language
from spacy.tokens import Doc

from ...stats.drift import drift_test
from ...stats.novelty import drift_distance
from ..sources.token_scores import TextScores, TokenScores
from ..sources.upstream import run_before
from .request import require
from .state import Calibratable

_KEPT_TEXTS = 5000
_MIN_TEXTS = 20


def text_signals(scores: Sequence[TextScores], distance: NDArray) -> dict[str, NDArray]:
    return {
        "length": np.array([len(doc) for part in scores for doc in part.docs]),
        "entropy": np.concatenate([part.measures.entropy for part in scores]),
        "label": np.concatenate([part.measures.probs.argmax(axis=1) for part in scores]),
        "distance": distance,
    }


def token_signals(scores: Sequence[TokenScores]) -> dict[str, NDArray]:
    """Means over each Doc, since tokens of one Doc are not independent."""
    length = np.concatenate([np.diff(part.tokens.bounds) for part in scores])
    entropy = np.concatenate([part.draft.entropy for part in scores]).astype(float)
    # For entities this is the share of text inside one; for tags, the share of all but the first.
    marked = 1 - np.concatenate([part.probs[:, 0] for part in scores]).astype(float)

    def mean(values: NDArray) -> NDArray:
        return np.add.reduceat(values, np.cumsum(length) - length) / length

    return {
        "length": length,
        "entropy": mean(entropy),
        "log_entropy": mean(np.log(entropy + 1e-6)),  # how sure it is of the easy tokens
        "tags": mean(marked),
    }


def bounded(signals: dict[str, NDArray]) -> dict[str, NDArray]:
    rng = np.random.default_rng(0)
    return {name: rng.permutation(values)[:_KEPT_TEXTS] for name, values in signals.items()}


def check_drift(
    nlp: Language, texts: Iterable[str | Doc], *, alpha: float = 0.01
) -> dict[str, dict[str, Any]]:
    """Test unlabelled `texts` against each calibrated component's calibration data.

    Returns `drifted`, `p_value` and the `signal` that moved most, by component name. Texts like
    the calibration data are called drifted with probability `alpha` at most.
    """
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1: got {alpha}.")
    if isinstance(texts, str | Doc):
        raise TypeError("check_drift takes many texts, not one.")
    docs = [text if isinstance(text, Doc) else nlp.make_doc(text) for text in texts]
    docs = [doc for doc in docs if len(doc)]
    require(len(docs), _MIN_TEXTS, "non-empty texts", "check_drift")
    results: dict[str, dict[str, Any]] = {}
    for name, pipe in nlp.pipeline:
        if isinstance(pipe, Calibratable) and (fit := pipe.calibration.current(pipe)):
            scores = pipe.predict(run_before(nlp, name, docs))
            if "novelty" in fit:
                features = np.concatenate([part.features for part in scores])
                signals = text_signals(scores, drift_distance(fit["novelty"], features))
            else:
                signals = token_signals(scores)
            p_value, signal = drift_test(fit["drift"], signals)
            results[name] = {"drifted": p_value < alpha, "p_value": p_value, "signal": signal}
    if not results:
        raise ValueError("No component of this pipeline is calibrated: call spacy_uq.calibrate.")
    return results
