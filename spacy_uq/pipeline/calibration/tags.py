"""Calibrating the confidence of each token's tag."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from spacy.strings import get_string_id
from spacy.training import Example

from ...stats.calibrators import cross_fit, fit_temperature, tempered
from ..gold import MISSING, read_gold
from ..scores import TokenScores
from .request import MIN_PREDICTIONS, Fit, Request, Summary, require


class TagEvidence(NamedTuple):
    """For the annotated tokens that the component tagged."""

    doc: NDArray
    probs: NDArray
    truth: NDArray  # (tokens, tags)
    tags: NDArray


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
    return TagEvidence(doc[kept], probs[kept], targets[kept, None] == in_data, tags[kept])


def _chosen(probs: NDArray, tags: NDArray) -> NDArray:
    return probs[np.arange(len(tags)), tags]


def tag_confidence(fit: Fit | None, probs: NDArray, tags: NDArray) -> NDArray:
    raw = _chosen(probs, tags)
    if fit is None:
        return raw
    return np.where(
        fit["covered_tags"][tags], _chosen(tempered(probs, fit["temperature"]), tags), raw
    )


def fit_tag_temperature(evidence: TagEvidence, covered_tags: NDArray) -> Fit:
    rows = covered_tags[evidence.tags]
    temperature = fit_temperature(evidence.probs[rows], evidence.truth[rows])
    return {"covered_tags": covered_tags, "temperature": temperature}


def fit_tags(evidence: TagEvidence, covered: NDArray, request: Request) -> tuple[Fit, Summary]:
    doc, probs, truth, tags = (values[covered[evidence.tags]] for values in evidence)
    require(len(tags), MIN_PREDICTIONS, "tagged tokens", "Calibration")

    def held_out(fit_rows: NDArray, rows: NDArray) -> NDArray:
        temperature = fit_temperature(probs[fit_rows], truth[fit_rows])
        return _chosen(tempered(probs[rows], temperature), tags[rows])

    confidence, correct = cross_fit(doc, held_out), _chosen(truth, tags)
    summary = Summary.of("tokens", _chosen(probs, tags), confidence, correct)
    summary["unjudged"] = len(evidence.tags) - len(tags)
    threshold = request.promise_precision(confidence, correct, doc, summary)
    return fit_tag_temperature(evidence, covered) | {"answer_above": threshold}, summary
