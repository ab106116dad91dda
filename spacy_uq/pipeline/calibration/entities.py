"""Calibrating an entity recogniser: P(exact boundaries and label), precision and recall."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import ENT_IOB, IDX, LENGTH
from spacy.training import Example

from ...stats import biluo
from ...stats.calibrators import cross_fit, fit_logistic, logistic, logit, sigmoid
from ...stats.guarantees import needed_for_promise, recall_threshold
from ..sources.entity_signals import entity_signals, near_misses, raw_confidence
from ..sources.token_scores import TokenScores
from .request import (
    MIN_DOCS_TO_RESAMPLE,
    MIN_PREDICTIONS,
    CalibrationError,
    Fit,
    Request,
    Summary,
    require,
)

FAINTEST = 1e-6  # no span that scores less can be a candidate
_NEVER, _ALWAYS = -1.0, 1.0


class Judged(NamedTuple):
    """Spans over annotated text."""

    doc: NDArray
    type: NDArray
    correct: NDArray
    signals: NDArray  # the first is the log-odds of the raw score


class Wanted(NamedTuple):
    """True entities, each with the score of the candidate that matches it."""

    doc: NDArray
    score: NDArray


class EntityEvidence(NamedTuple):
    predicted: Judged
    near: Judged
    wanted: Wanted


class _Truth:
    def __init__(self, example: Example) -> None:
        reference = example.reference
        self.scores = {(e.start_char, e.end_char, e.label_): _NEVER for e in reference.ents}
        iob, start, length = reference.to_array([ENT_IOB, IDX, LENGTH]).astype(int).T
        self._gap_starts, self._gap_ends = start[iob == 0], (start + length)[iob == 0]

    def is_annotated(self, start: int, end: int) -> bool:
        at = np.searchsorted(self._gap_ends, start, side="right") if len(self._gap_ends) else 0
        return bool(at == len(self._gap_starts) or self._gap_starts[at] >= end)

    def offer(self, span: tuple[int, int, str], score: float) -> bool:
        if span in self.scores:
            self.scores[span] = max(self.scores[span], score)
        return span in self.scores


def _judge(
    scores: TokenScores,
    spans: biluo.Entities,
    signals: NDArray,
    offered: NDArray,
    truths: Sequence[_Truth],
    first_doc: int,
    names: Sequence[str],
) -> Judged:
    doc = scores.tokens.doc[spans.start] + first_doc
    columns = (doc, *scores.tokens.characters(spans), spans.type, offered)
    annotated, correct = np.zeros((2, len(doc)), dtype=bool)
    for i, (d, start, end, kind, score) in enumerate(
        zip(*(c.tolist() for c in columns), strict=True)
    ):
        annotated[i] = truths[d].is_annotated(start, end)
        correct[i] = truths[d].offer((start, end, names[kind]), score)
    return Judged(doc[annotated], spans.type[annotated], correct[annotated], signals[annotated])


def entity_evidence(
    scores: Sequence[TokenScores],
    examples: Sequence[Example],
    labels: Sequence[str],
    request: Request,
) -> EntityEvidence:
    truths, names = [_Truth(example) for example in examples], request.in_data(labels)
    predicted, near, first = [], [], 0
    for part in scores:
        ents = biluo.entities(part.tags)
        always = np.full(len(ents.start), _ALWAYS)
        predicted.append(
            _judge(part, ents, entity_signals(part, ents), always, truths, first, names)
        )
        spans, product = near_misses(part, np.inf if request.recall is None else FAINTEST)
        near.append(_judge(part, spans, logit(product)[:, None], product, truths, first, names))
        for truth, doc, (_, offset, _) in zip(
            truths[first:], part.tokens.docs, part.tokens.ranges(), strict=False
        ):
            for ent in doc.ents:  # another component's entities are candidates too
                if part.tags[offset + ent.start] < 0:
                    truth.offer(
                        (ent.start_char, ent.end_char, request.in_data([ent.label_])[0]), _ALWAYS
                    )
        first += len(part.tokens.docs)
    wanted = np.array(list(_wanted(truths, set(names)))).reshape(-1, 2)
    return EntityEvidence(
        _joined(predicted), _joined(near), Wanted(wanted[:, 0].astype(int), wanted[:, 1])
    )


def _wanted(truths: Sequence[_Truth], names: set[str]) -> Iterator[tuple[int, float]]:
    for doc, truth in enumerate(truths):
        yield from ((doc, score) for (*_, name), score in truth.scores.items() if name in names)


def _joined(parts: Sequence[Judged]) -> Judged:
    return Judged(*map(np.concatenate, zip(*parts, strict=True)))


def entity_confidence(fit: Fit | None, scores: TokenScores, ents: biluo.Entities) -> NDArray:
    raw = raw_confidence(scores, ents)
    if fit is None or not len(raw):
        return raw
    fitted = logistic(entity_signals(scores, ents), fit["entity_weights"])
    return np.where(fit["covered"][ents.type], fitted, raw)


def candidate_near_misses(fit: Fit, scores: TokenScores) -> tuple[biluo.Entities, NDArray]:
    """Those that the promised recall needs, and their confidences."""
    spans, product = near_misses(scores, fit["candidate_above"])
    kept = fit["covered"][spans.type]
    confidence = logistic(logit(product[kept])[:, None], fit["near_weights"])
    return biluo.Entities(*(values[kept] for values in spans)), confidence


def fit_entities(
    evidence: EntityEvidence, covered: NDArray, request: Request
) -> tuple[Fit, Summary]:
    doc, _, correct, signals = (
        values[covered[evidence.predicted.type]] for values in evidence.predicted
    )
    require(len(doc), MIN_PREDICTIONS, "predicted entities in annotated text", "Calibration")

    def held_out(fit_rows: NDArray, rows: NDArray) -> NDArray:
        return logistic(signals[rows], fit_logistic(signals[fit_rows], correct[fit_rows]))

    confidence = cross_fit(doc, held_out)
    summary = Summary.of("entities", sigmoid(signals[:, 0]), confidence, correct)
    fit = {
        "covered": covered,
        "entity_weights": fit_logistic(signals, correct),
        "answer_above": request.promise_precision(confidence, correct, doc, summary),
        "candidate_above": None,
    }
    if request.recall is not None:
        fit["candidate_above"] = above = _promise_recall(
            evidence.wanted, request.recall, request.risk
        )
        near = evidence.near
        kept = covered[near.type] & (near.signals[:, 0] >= logit(np.array(above)))
        fit["near_weights"] = fit_logistic(near.signals[kept], near.correct[kept])
        ratio = (len(doc) + int(kept.sum())) / len(evidence.wanted.doc)
        summary.update(recall=request.recall, risk=request.risk, candidates_per_entity=ratio)
    return fit, summary


def _promise_recall(wanted: Wanted, recall: float, risk: float) -> float:
    promise = f"recall={recall} at risk={risk}"
    require(len(wanted.doc), needed_for_promise(recall, risk), "true entities", promise)
    require(len(np.unique(wanted.doc)), MIN_DOCS_TO_RESAMPLE, "Docs with true entities", promise)
    threshold = recall_threshold(wanted.score, wanted.doc, recall, risk)
    if threshold is None:
        raise CalibrationError(
            f"No threshold can be shown to keep {promise}: even the faintest candidates hold "
            f"{(wanted.score > 0).mean():.1%} of these {len(wanted.doc)} entities. Ask for less, "
            "improve the model or, if that share is high enough, add examples."
        )
    return max(threshold, FAINTEST)
