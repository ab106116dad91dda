"""A teacher's doubts about entity tags, which a reference Doc carries to the training step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import IDX, LENGTH
from spacy.tokens import Doc
from spacy.training import Example

from ...stats.biluo import relabelled

_KEY = "spacy-uq.doubts"


class Doubts(NamedTuple):
    labels: Sequence[str]
    places: NDArray  # (tokens, 2), in characters
    probs: NDArray  # (tokens, BILUO tags)

    def attach(self, reference: Doc) -> None:
        if len(self.places):
            reference.user_data[_KEY] = list(self)


def soft_targets(
    examples: Sequence[Example], targets: NDArray, labels: Sequence[str]
) -> NDArray | None:
    """(tokens, tags): the teacher's probabilities where it doubted that very token, else the
    target, and zeros for none. None if no example has doubts.
    """
    if not any(_KEY in example.reference.user_data for example in examples):
        return None
    soft = (targets[:, None] == np.arange(1 + 4 * len(labels))).astype(np.float32)
    numbers, offset = {label: i for i, label in enumerate(labels)}, 0
    for example in examples:
        if found := example.reference.user_data.get(_KEY):
            theirs, places, probs = found
            start, length = example.predicted.to_array([IDX, LENGTH]).astype(int).T
            at = start.searchsorted(places[:, 0]).clip(max=len(start) - 1)
            same = (start[at] == places[:, 0]) & ((start + length)[at] == places[:, 1])
            probs = relabelled(probs[same], list(map(numbers.get, theirs)), len(labels))
            soft[offset + at[same]] = probs
        offset += len(example.predicted)
    return soft
