"""One model's entities and tags, moved onto a cascade's tokens and labels."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.judge import overlapped
from ..core.spans import Spans
from ..stats import biluo
from .replies import Reply

Place = tuple[int, int, int]  # The first token, the token after the last, and the type.


def as_entities(places: Sequence[Place]) -> biluo.Entities:
    return biluo.Entities(*np.array(places, int).reshape(-1, 3).T)


def lowest_at(probs: NDArray, spans: biluo.Entities, tag: int | None = None) -> NDArray:
    """Find each span's lowest probability: of its tokens' own tags, or else of `tag`."""
    span, token, tags = biluo.spread(spans)
    lowest = np.ones(len(spans.start))
    np.minimum.at(lowest, span, probs[token, tags if tag is None else tag])
    return lowest


def apart(ranked: Sequence[Place]) -> list[Place]:
    """Go down the ranking, and keep each entity that overlaps no entity already kept."""
    kept, taken = [], set[int]()
    for place in ranked:
        if taken.isdisjoint(inside := range(place[0], place[1])):
            kept.append(place)
            taken.update(inside)
    return kept


class Opinion(NamedTuple):
    confidence: dict[Place, float]  # The model's confidence in each entity that it found.
    probs: NDArray  # (tokens, tags)
    moved: frozenset[Place] = frozenset()  # The entities that had to be widened to whole tokens.
    lost: Sequence[int] = ()  # The first token of each entity that was widened or dropped.

    def support(self, places: Sequence[Place]) -> NDArray:
        by_tags = lowest_at(self.probs, as_entities(places)).tolist()
        return np.array(list(map(self.confidence.get, places, by_tags)))


def _on_our_tokens(ours: Spans, theirs: Spans, probs: NDArray) -> NDArray:
    """Move tag probabilities from the strong model's tokens to the cascade's.

    One of our tokens takes its type, and whether it begins an entity, from the first of their
    tokens that it overlaps. Whether it ends an entity comes from the last.
    """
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
    ours: Spans,
    types: Mapping[str, int],
    n_types: int,
    *,
    taken: NDArray,
    may_overlap: bool,
) -> Opinion:
    """Align the strong model's replies with `ours`, the cascade's tokens, by character offset.

    `replies` are in order, and each is keyed by the first token of its sentence.

    `types` numbers the labels that count, and `taken` marks other components' entities.
    """
    places, probs, rows, confidences = [], [], [], []
    for first, reply in replies.items():
        doc, offset = ours.doc[first], ours.start[first]
        places.append(np.column_stack([np.full(len(reply.places), doc), reply.places + offset]))
        probs.append(biluo.relabelled(reply.probs, list(map(types.get, reply.labels)), n_types))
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
            if fits:
                exact.add(place)
            given.append((place, fits))
    if not may_overlap:
        found = {place: found[place] for place in apart(list(found))}
    lost = [place[0] for place, fits in given if not (fits and place in found)]
    moved = _on_our_tokens(ours, theirs, np.concatenate(probs))
    return Opinion(found, moved, frozenset(found.keys() - exact), lost)
