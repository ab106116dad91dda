"""What the token scores say about each entity, and about the spans that nearly were one."""

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import IS_SPACE, LOWER

from ..models.layout import number_words
from ..stats import biluo
from ..stats.calibrators import logit
from .scores import TokenScores, at_tags, column


def _reduce(operation: np.ufunc, values: NDArray, ents: biluo.Entities) -> NDArray:
    """Over each entity's tokens."""
    if not len(ents.start):
        return values[:0]
    bounds = np.column_stack([ents.start, ents.end]).ravel()
    return operation.reduceat(np.append(values, 0), bounds)[::2]


def raw_confidence(scores: TokenScores, ents: biluo.Entities) -> NDArray:
    """The weakest tag's probability; for a transition-based model, the product of its steps."""
    return _reduce(np.minimum, scores.confidence, ents)


def _other_mentions(scores: TokenScores) -> tuple[NDArray, NDArray]:
    """For each token: whether its word recurs in the Doc, and the support there for its type."""
    word = number_words(column(scores.docs, LOWER), [len(doc) for doc in scores.docs]).numpy()
    by_type = scores.probs[:, 1:].reshape(len(word), -1, 4).sum(axis=2)
    totals = np.zeros((word.max() + 1, by_type.shape[1]))
    np.add.at(totals, word, by_type)
    kind, others = np.maximum(scores.tags - 1, 0) // 4, np.bincount(word)[word] - 1
    support = totals[word, kind] - by_type[np.arange(len(word)), kind]
    return others > 0, np.where(others > 0, support / np.maximum(others, 1), 1)


def entity_signals(scores: TokenScores, ents: biluo.Entities) -> NDArray:
    """(entities, signals). Saved weights depend on these columns: add only at a new format."""
    chosen = at_tags(scores.probs, scores.tags)
    rivals = scores.probs.copy()
    rivals[np.arange(len(chosen)), np.maximum(scores.tags, 0)] = 0
    beside = np.append(np.where(scores.tags < 0, 1, chosen), 1)
    before = np.where(scores.breaks[ents.start], 1, beside[ents.start - 1])
    after = np.where(np.append(scores.breaks, True)[ents.end], 1, beside[ents.end])
    recurs, support = _other_mentions(scores)
    signals = [
        logit(raw_confidence(scores, ents)),
        _reduce(np.minimum, chosen - rivals.max(axis=1), ents),  # margin
        logit(_reduce(np.minimum, at_tags(scores.draft.probs, scores.tags), ents)),
        _reduce(np.maximum, scores.draft.entropy, ents),
        np.log(np.maximum(np.minimum(before, after), 1e-3)),  # a doubtful neighbour moves a bound
        _reduce(np.maximum, recurs.astype(float), ents),
        _reduce(np.minimum, support, ents),
        np.log(ents.end - ents.start),
    ]
    # Squares let the fit bend: past a point, a surer model is hardly more often right.
    signals += [signal**2 / 10 for signal in signals[:3]]
    return np.column_stack([*signals, np.eye(scores.probs.shape[1] // 4)[ents.type]])


def near_misses(scores: TokenScores, floor: float) -> tuple[biluo.Entities, NDArray]:
    """Spans that were not predicted but score `floor` or more, and their scores."""

    def independent(_: NDArray, at: NDArray, kind: NDArray) -> tuple[NDArray, NDArray]:
        first = 1 + 4 * kind
        return scores.probs[at, first + biluo.INSIDE], scores.probs[at, first + biluo.LAST]

    opening, continuation = scores.transitions or (scores.probs, independent)
    spans, product = biluo.likely_spans(opening, continuation, scores.breaks, floor)
    ents = biluo.entities(scores.tags)
    predicted = np.full((len(scores.tags), 2), -1)
    predicted[ents.start] = np.column_stack([ents.end, ents.type])
    kept = (predicted[spans.start] != np.column_stack([spans.end, spans.type])).any(axis=1)
    space = column(scores.docs, IS_SPACE) > 0
    kept &= ~space[spans.start] & ~space[spans.end - 1]
    return biluo.Entities(*(values[kept] for values in spans)), product[kept]
