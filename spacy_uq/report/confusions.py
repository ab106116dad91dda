"""The pairs of labels that a model confuses most often."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from ..core.evidence import SpanEvidence, TagEvidence
from .assessment import Assessment


class Confusion(NamedTuple):
    """Two labels, and the rows in which each was taken for the other, the most confident first."""

    first: str
    second: str
    taken_for_second: list[int]  # This is the more common mistake of the two.
    taken_for_first: list[int]

    @property
    def size(self) -> int:
        return len(self.taken_for_second) + len(self.taken_for_first)


def _mix_ups(assessment: Assessment) -> Iterator[tuple[int, str, str]]:
    """Yield (row, true label, predicted label) wherever a wrong label took a true one's place.

    An entity counts if it overlaps true ones and none of them has its label. With several labels a
    text, each wrong label is paired with each true one that was missed.
    """
    evidence, truths = assessment.evidence, assessment.evidence.truths
    rows, names, right = evidence.predicted_names(assessment.answers)
    wrong = ~right & assessment.rows[rows]
    if isinstance(evidence, TagEvidence):
        yield from zip(rows[wrong].tolist(), evidence.true_name[wrong], names[wrong], strict=True)
        return
    given, mistaken, truths_of = defaultdict(set), defaultdict(list), defaultdict(list)
    for row, name, is_wrong in zip(rows.tolist(), names, wrong.tolist(), strict=True):
        given[row].add(name)
        if is_wrong:
            mistaken[row].append(name)
    for number, doc in enumerate(truths.doc.tolist()):
        truths_of[doc].append(number)
    for row, predicted in mistaken.items():
        own = np.array(truths_of[evidence.doc[row]], int)
        if isinstance(evidence, SpanEvidence):
            spans, true = evidence.predictions, evidence.truths
            own = own[(true.start[own] < spans.end[row]) & (true.end[own] > spans.start[row])]
            if given[row].intersection(truths.name[own]):
                continue  # Only the bounds are wrong.
        missed = sorted(set(truths.name[own].tolist()) - given[row])
        yield from product([row], missed, predicted)


def confusions_of(assessment: Assessment) -> list[Confusion]:
    """List every confused pair, the most common first."""
    rows: dict[tuple[str, str], list[int]] = {}
    confidence = assessment.answers.confidence
    for row, true, predicted in sorted(_mix_ups(assessment), key=lambda x: -confidence[x[0]]):
        rows.setdefault((true, predicted), []).append(row)
    pairs: dict[frozenset[str], Confusion] = {}
    for true, predicted in sorted(rows, key=lambda pair: (-len(rows[pair]), pair)):
        both = rows[true, predicted], rows.get((predicted, true), [])
        pairs.setdefault(frozenset((true, predicted)), Confusion(true, predicted, *both))
    return sorted(pairs.values(), key=lambda pair: -pair.size)
