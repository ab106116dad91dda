"""Calibrating the confidence of each token's tag."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from spacy.strings import get_string_id
from spacy.training import Example

from ...stats.calibrators import cross_fit, fit_logistic, fit_temperature, logistic, logit, tempered
from ..sources.token_scores import TokenScores, at_tags
from ..training.targets import MISSING, read_gold
from .request import MIN_PREDICTIONS, Fit, Request, Summary, require


class TagEvidence(NamedTuple):
    """For the annotated tokens that the component tagged."""

    doc: NDArray
    probs: NDArray
    truth: NDArray  # (tokens, tags)
    tags: NDArray
    confidence: NDArray


def tag_evidence(
    scores: Sequence[TokenScores],
    examples: Sequence[Example],
    names: Sequence[str],
    found: set[str],
    *,
    entities: bool,
) -> TagEvidence:
    """`names` is what the data calls each of the model's labels; `found`, all that it has."""
    numbers = {get_string_id(name): i for i, name in enumerate(sorted(found | set(names)))}
    targets = np.concatenate([read_gold(eg, numbers, entities=entities).targets for eg in examples])
    in_data = np.array([numbers[get_string_id(name)] for name in names])
    if entities:
        in_data = np.append(0, 1 + 4 * in_data[:, None] + np.arange(4))
    doc = np.repeat(np.arange(len(examples)), [len(example.predicted) for example in examples])
    tags = np.concatenate([part.tags for part in scores])
    kept = (targets != MISSING) & (tags != MISSING)
    probs = np.concatenate([part.probs for part in scores])
    confidence = np.concatenate([part.confidence for part in scores])
    return TagEvidence(
        doc[kept], probs[kept], targets[kept, None] == in_data, tags[kept], confidence[kept]
    )


def _signals(confidence: NDArray, tags: NDArray) -> NDArray:
    odds, in_entity = logit(confidence), tags > 0
    return np.array([odds, in_entity, odds * in_entity]).T


def tag_confidence(fit: Fit | None, scores: TokenScores) -> NDArray:
    if fit is None:
        return scores.confidence
    if "temperature" in fit:
        fitted = at_tags(tempered(scores.probs, fit["temperature"]), scores.tags)
    else:
        fitted = logistic(_signals(scores.confidence, scores.tags), fit["tag_weights"])
    return np.where(fit["covered_tags"][scores.tags], fitted, scores.confidence)


def fit_entity_tags(evidence: TagEvidence, covered: NDArray) -> Fit:
    """Not by temperature: decoding rules tags out, so the true one may have no probability."""
    covered_tags = np.append(True, covered.repeat(4))
    rows = covered_tags[evidence.tags]
    signals, correct = (
        _signals(evidence.confidence, evidence.tags),
        at_tags(evidence.truth, evidence.tags),
    )
    return {"covered_tags": covered_tags, "tag_weights": fit_logistic(signals[rows], correct[rows])}


def fit_tags(evidence: TagEvidence, covered: NDArray, request: Request) -> tuple[Fit, Summary]:
    doc, probs, truth, tags, _ = (values[covered[evidence.tags]] for values in evidence)
    require(len(tags), MIN_PREDICTIONS, "tagged tokens", "Calibration")

    def held_out(fit_rows: NDArray, rows: NDArray) -> NDArray:
        temperature = fit_temperature(probs[fit_rows], truth[fit_rows])
        return at_tags(tempered(probs[rows], temperature), tags[rows])

    confidence, correct = cross_fit(doc, held_out), at_tags(truth, tags)
    summary = Summary.of("tokens", at_tags(probs, tags), confidence, correct)
    summary["unjudged"] = len(evidence.tags) - len(tags)
    fit = {"covered_tags": covered, "temperature": fit_temperature(probs, truth)}
    threshold = request.promise_precision(confidence, correct, doc, summary)
    return fit | {"answer_above": threshold}, summary
