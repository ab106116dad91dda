"""What the token scores say about each entity, and about the spans that nearly were one."""

import numpy as np
from numpy.typing import NDArray

from ...stats import biluo
from ...stats.calibrators import logit
from .token_scores import TokenScores


def _lowest(values: NDArray, ents: biluo.Entities) -> NDArray:
    """Over each entity's tokens, given `values` for just those, along the last axis."""
    lengths = ents.end - ents.start
    return np.minimum.reduceat(values, lengths.cumsum() - lengths, axis=-1)


def raw_confidence(scores: TokenScores, ents: biluo.Entities) -> NDArray:
    """The weakest tag's probability; for a transition-based model, the product of its steps.

    Here and below, `ents` are all the entities of `scores.tags`.
    """
    return _lowest(scores.confidence[scores.tags > 0], ents)


def _other_mentions(scores: TokenScores, inside: NDArray) -> tuple[NDArray, NDArray]:
    """For those tokens: whether the word recurs in the Doc, and the support there for its type."""
    word, kind = scores.tokens.word, (scores.tags[inside] - 1) // 4
    counts, n_types = np.bincount(word), scores.probs.shape[1] // 4
    others = counts[word[inside]] - 1
    if not others.any():
        return others, np.ones(len(inside))
    wanted = np.zeros(len(counts), bool)
    wanted[word[inside]] = True
    mentions = wanted[word].nonzero()[0]
    by_type = np.einsum("ntp->nt", scores.probs[mentions, 1:].reshape(-1, n_types, 4))
    cells = word[mentions, None] * n_types + np.arange(n_types)
    totals = np.bincount(cells.ravel(), by_type.ravel())
    support = totals[word[inside] * n_types + kind] - by_type[mentions.searchsorted(inside), kind]
    return others > 0, np.where(others > 0, support / np.maximum(others, 1), 1)


def entity_signals(scores: TokenScores, ents: biluo.Entities) -> NDArray:
    """(entities, signals). Saved weights depend on these columns: add only at a new format."""
    inside = (scores.tags > 0).nonzero()[0]
    tags, rivals = scores.tags[inside], scores.probs[inside]
    rivals[np.arange(len(tags)), tags] = 0
    recurs, support = _other_mentions(scores, inside)
    by_token = [
        scores.confidence[inside],
        scores.chosen[inside] - rivals.max(axis=1),  # the margin
        scores.draft.probs[inside, tags],
        -scores.draft.entropy[inside],
        -recurs.astype(float),
        support,
    ]
    lowest = _lowest(np.array(by_token), ents)
    # A doubtful neighbour moves a bound. One that is beyond a break, or another's, does not.
    after = np.ones(len(scores.tags) + 1)
    before = after.copy()
    beside, joined = np.where(scores.tags < 0, 1, scores.chosen), ~scores.tokens.breaks[1:]
    after[1:-1][joined], before[1:-1][joined] = beside[1:][joined], beside[:-1][joined]

    signals = np.zeros((11 + scores.probs.shape[1] // 4, len(ents.start)))
    signals[0:3:2], signals[1] = logit(lowest[0:3:2]), lowest[1]
    signals[3:6:2], signals[6] = -lowest[3:5], lowest[5]
    signals[4] = np.log(np.maximum(np.minimum(before[ents.start], after[ents.end]), 1e-3))
    signals[7] = np.log(ents.end - ents.start)
    # Squares let the fit bend: past a point, a surer model is hardly more often right.
    signals[8:11] = signals[:3] ** 2 / 10
    signals[11 + ents.type, np.arange(len(ents.type))] = 1
    return signals.T


def near_misses(scores: TokenScores, floor: float) -> tuple[biluo.Entities, NDArray]:
    """Spans that were not predicted but score `floor` or more, and their scores."""

    def independent(_: NDArray, at: NDArray, kind: NDArray) -> tuple[NDArray, NDArray]:
        first = 1 + 4 * kind
        return scores.probs[at, first + biluo.INSIDE], scores.probs[at, first + biluo.LAST]

    opening, continuation = scores.transitions or (scores.probs, independent)
    spans, product = biluo.likely_spans(opening, continuation, scores.tokens.breaks, floor)
    ents = biluo.entities(scores.tags)
    predicted = np.full((len(scores.tags), 2), -1)
    predicted[ents.start] = np.column_stack([ents.end, ents.type])
    kept = (predicted[spans.start] != np.column_stack([spans.end, spans.type])).any(axis=1)
    space = scores.tokens.is_space
    kept &= ~space[spans.start] & ~space[spans.end - 1]
    return biluo.Entities(*(values[kept] for values in spans)), product[kept]
