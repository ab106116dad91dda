"""What the few-shot classifier is fitted on: labelled texts, and what stands in for more labels."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from spacy.tokens import Doc
from torch import Tensor

from ..nn.few_shot import Texts, TextSpace
from ..nn.gaussian_process import HeldOutBlock

_WORD = re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[^\W\d_][^\W\d_A-Z]*|\d+")


class LabelledTexts(NamedTuple):
    docs: Sequence[Doc]
    values: NDArray  # (texts, labels), 0 or 1
    known: NDArray  # (texts, labels), True where annotated
    copies: Sequence[str]  # The same for exact copies of a text, which are one observation.
    labels: Sequence[str]
    # A text is left out with every text that shares its `group` of near-copies or its `unit`,
    # which is its customer or else its group.
    groups: Sequence[int]
    units: Sequence[int]


@dataclass
class KeptPool:
    """What the first fit made of the texts with no true label, which is most of a fit's work.

    It depends on no label, so later fits on the very same texts can use it as it is.
    """

    docs: Sequence[Doc] | None = None
    texts: Texts | None = None
    space: TextSpace | None = None


@dataclass(frozen=True)
class Extras:
    """All that the classifier can learn from, beside the true labels.

    No text here may be a near-copy of a labelled one, or leaving that one out would not be fair.
    A text here is hidden from a left-out text that has the same unit.
    """

    unlabelled: Sequence[Doc] = ()  # Different texts, in random order.
    unlabelled_units: Sequence[int] = ()
    weak: LabelledTexts | None = None  # Another model's labels.
    descriptions: Mapping[str, str] = field(default_factory=dict)  # By label.
    # How many of the labelled texts, from the first, were drawn at random. Only those can show
    # that the unlabelled texts hurt. None means all of them.
    n_random: int | None = None
    kept: KeptPool = field(default_factory=KeptPool)


class Observations(NamedTuple):
    """Labelled texts in random order, with the copies of each text merged into one row."""

    members: list[list[int]]  # Each row's positions among the texts.
    docs: list[Doc]
    units: Tensor
    values: Tensor  # The mean annotation of the row's copies.
    known: Tensor

    @classmethod
    def of(cls, data: LabelledTexts) -> "Observations":
        by_key: dict[str, list[int]] = {}
        for row in np.flatnonzero(data.known.any(axis=1)).tolist():
            by_key.setdefault(data.copies[row], []).append(row)
        keys = sorted(by_key)  # Sorting first makes the order of the examples not matter.
        members = [by_key[keys[i]] for i in np.random.default_rng(0).permutation(len(keys))]
        totals, counts = (
            torch.from_numpy(
                np.array([table[own].sum(axis=0) for own in members], np.float32)
            ).reshape(-1, len(data.labels))
            for table in (data.values, data.known)
        )
        docs = [data.docs[own[0]] for own in members]
        units = torch.tensor([data.units[own[0]] for own in members], dtype=torch.int64)
        return cls(members, docs, units, totals / counts.clamp(min=1), counts > 0)

    def take(self, rows: Sequence[int]) -> "Observations":
        members, docs = [self.members[i] for i in rows], [self.docs[i] for i in rows]
        index = torch.tensor(rows, dtype=torch.int64)
        return Observations(members, docs, self.units[index], self.values[index], self.known[index])


def held_out_blocks(
    data: LabelledTexts, rows: Observations, weak_units: Sequence[int] = ()
) -> list[HeldOutBlock]:
    """Find the rows that cannot be left out alone, and the rows that must go with them.

    The weak rows come just before the first row, so their numbers are negative.
    """
    estimated, groups_of = defaultdict(list), defaultdict(set)
    rows_of, weak_of = defaultdict(set), defaultdict(list)
    for row, texts in enumerate(rows.members):
        estimated[data.units[texts[0]]].append(row)
        for text in texts:
            groups_of[data.units[text]].add(data.groups[text])
            rows_of[data.groups[text]].add(row)
    for row, unit in enumerate(weak_units, start=-len(weak_units)):
        weak_of[unit].append(row)
    blocks = []
    for unit, own in estimated.items():
        others = set(weak_of[unit]).union(*(rows_of[group] for group in groups_of[unit]))
        others.difference_update(own)
        if len(own) + len(others) > 1:
            blocks.append(HeldOutBlock(torch.tensor([*own, *sorted(others)]), len(own)))
    return blocks


def readable(label: str) -> str:
    """Turn `cardArrival` or `card_arrival` into `card arrival`, and `0` or `B` into nothing."""
    words = _WORD.findall(label)
    has_word = any(len(word) > 1 and not word.isdigit() for word in words)
    return " ".join(words).lower() if has_word else ""
