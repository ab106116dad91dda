"""One model's entities and tags, moved onto a cascade's tokens and labels."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.judge import overlapped
from ..core.spans import Spans
from ..pipeline.sources.tokens import Tokens
from ..stats import biluo
from .stages import Reply

Place = tuple[int, int, int]  # the first token, the one after the last, and the type


def as_entities(places: Sequence[Place]) -> biluo.Entities:
    return biluo.Entities(*np.array(places, int).reshape(-1, 3).T)


def lowest_at(probs: NDArray, spans: biluo.Entities, tag: int | None = None) -> NDArray:
    """For each span, the probability of its weakest tag, or the lowest that `tag` has in it."""
    span, token, tags = biluo.spread(spans)
    lowest = np.ones(len(spans.start))
    np.minimum.at(lowest, span, probs[token, tags if tag is None else tag])
    return lowest


def apart(ranked: Sequence[Place]) -> list[Place]:
    """Those that overlap none that is kept before them."""
    kept, taken = [], set[int]()
    for place in ranked:
        if taken.isdisjoint(inside := range(place[0], place[1])):
            kept.append(place)
            taken.update(inside)
    return kept


class Opinion(NamedTuple):
    confidence: dict[Place, float]  # of each of its entities
    probs: NDArray  # (tokens, tags)
    moved: frozenset[Place] = frozenset()  # widened to whole tokens
    lost: Sequence[int] = ()  # the first token of each entity that does not stand as it was given

    def support(self, places: Sequence[Place]) -> NDArray:
        by_tags = lowest_at(self.probs, as_entities(places)).tolist()
        return np.array(list(map(self.confidence.get, places, by_tags)))


def relabelled(probs: NDArray, types: Sequence[int | None], n_types: int) -> NDArray:
    """`types` has each old type's new number. One that has none becomes O."""
    if list(types) == list(range(n_types)):
        return probs
    new = np.zeros((len(probs), 1 + 4 * n_types), probs.dtype)
    new[:, 0] = probs[:, 0]
    for old, kind in enumerate(types):
        part = probs[:, 1 + 4 * old : 5 + 4 * old]
        if kind is None:
            new[:, 0] += part.sum(axis=1)
        else:
            new[:, 1 + 4 * kind : 5 + 4 * kind] += part
    return new


def _on_our_tokens(ours: Spans, theirs: Spans, probs: NDArray) -> NDArray:
    """A token has the type of their first one in it, and the bounds of their first and last."""
    first, last = overlapped(ours, theirs)
    found = first <= last
    first, last, ours = first[found], last[found], ours.take(found)
    opening, closing = (probs[at, 1:].reshape(len(at), -1, 4) for at in (first, last))

    def chance(tags: NDArray, parts: list[int], possible: NDArray) -> NDArray:
        return tags[..., parts].sum(axis=2) / tags.sum(axis=2).clip(1e-30) * possible[:, None]

    begins = chance(opening, [biluo.BEGIN, biluo.UNIT], ours.start <= theirs.start[first])
    ends = chance(closing, [biluo.LAST, biluo.UNIT], ours.end >= theirs.end[last])
    parts = begins * (1 - ends), (1 - begins) * (1 - ends), (1 - begins) * ends, begins * ends
    moved = np.zeros((len(found), probs.shape[1]), np.float32)
    moved[:, 0] = 1
    moved[found, 0] = probs[first, 0]
    by_type = np.stack(parts, axis=2) * opening.sum(axis=2, keepdims=True)
    moved[found, 1:] = by_type.reshape(len(first), -1).clip(0)
    return moved


def opinion_of(
    replies: Mapping[int, Reply],
    tokens: Tokens,
    types: Mapping[str, int],
    n_types: int,
    *,
    taken: NDArray,
    may_overlap: bool,
) -> Opinion:
    """Each reply is for a sentence, by its first token, in order. They are joined by offset.

    `types` numbers the labels that count, and `taken` marks the tokens of another's entities.
    """
    ours = Spans(doc=tokens.doc, start=tokens.start_char, end=tokens.end_char, name=tokens.orth)
    places, probs, rows, confidences = [], [], [], []
    for first, reply in replies.items():
        doc, offset = tokens.doc[first], tokens.start_char[first]
        places.append(np.column_stack([np.full(len(reply.places), doc), reply.places + offset]))
        probs.append(relabelled(reply.probs, list(map(types.get, reply.labels)), n_types))
        for start, end, label, confidence in reply.entities:
            if label in types:
                rows.append((doc, offset + start, offset + end, label))
                confidences.append(float(confidence))
    docs, starts, ends = np.concatenate(places).T
    theirs, spans = Spans(doc=docs, start=starts, end=ends, name=docs), Spans.of(rows)
    first_tokens, last_tokens = overlapped(spans, ours)
    found: dict[Place, float] = {}
    exact, given = set(), []
    for i in np.argsort(np.negative(confidences), kind="stable").tolist():
        place = start, end, _ = int(first_tokens[i]), int(last_tokens[i]) + 1, types[spans.name[i]]
        if start < end and not taken[start:end].any():
            found.setdefault(place, confidences[i])
            fits = (ours.start[start], ours.end[end - 1]) == (spans.start[i], spans.end[i])
            exact.update([place] * bool(fits))
            given.append((place, fits))
    if not may_overlap:
        found = {place: found[place] for place in apart(list(found))}
    lost = [place[0] for place, fits in given if not (fits and place in found)]
    moved = _on_our_tokens(ours, theirs, np.concatenate(probs))
    return Opinion(found, moved, frozenset(found.keys() - exact), lost)
