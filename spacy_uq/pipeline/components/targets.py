"""Training targets: the reference annotation, moved onto the predicted tokens."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import ENT_IOB, ENT_TYPE, IDX, LENGTH, ORTH, SENT_START, SPACY, TAG
from spacy.tokens import Doc
from spacy.training import Example

from ...stats import biluo
from ...stats.overlaps import overlapped_range
from ..sources.scores.tags import MISSING


class Targets(NamedTuple):
    """What one example teaches. The arrays have one value for each predicted token."""

    targets: NDArray  # label numbers, or MISSING
    breaks: NDArray  # True at the start of a sentence
    misaligned: int  # annotations that the predicted tokens cannot express
    unknown: set[int]  # hashes of labels that the component lacks


def on_reference_tokens(example: Example) -> Example:
    """Return the example with the corpus's own tokens in place of the tokenizer's.

    A model that has seen only "London", "-", "based" does badly on text that arrives already
    tokenised, with "London-based" as one token.
    """
    reference = example.reference
    orths, spaces = reference.to_array([ORTH, SPACY]).T
    if np.array_equal(example.predicted.to_array(ORTH), orths):
        return example
    words = [reference.vocab.strings[orth] for orth in orths.tolist()]
    doc = Doc(example.predicted.vocab, words=words, spaces=(spaces > 0).tolist())
    return Example(doc, reference)


def _reference_tokens(example: Example) -> tuple[NDArray, NDArray]:
    """Find the first and last reference token that overlap each predicted token.

    Where no reference token overlaps, the first is greater than the last.
    """
    ours, theirs = (doc.to_array([IDX, LENGTH]).astype(int) for doc in (example.x, example.y))
    # The texts may differ in case and spacing; only then is spaCy's slower alignment needed.
    if not np.array_equal(ours, theirs) and example.x.text != example.y.text:
        alignment = example.alignment.x2y
        end = np.cumsum(alignment.lengths)
        found, data = alignment.lengths > 0, np.append(alignment.data, 0)
        return np.where(found, data[end - alignment.lengths], 1), np.where(found, data[end - 1], 0)
    return overlapped_range(ours[:, 0], ours.sum(axis=1), theirs[:, 0], theirs.sum(axis=1))


def _numbered(hashes: NDArray, numbers: Mapping[int, int]) -> tuple[NDArray, set[int]]:
    """Turn label hashes into label numbers, and also return the hashes that have no number."""
    distinct, inverse = np.unique(hashes, return_inverse=True)
    known = np.array([numbers.get(value, MISSING) for value in distinct.tolist()], dtype=int)
    return known[inverse], set(distinct.tolist()) - numbers.keys() - {0}


def read_targets(example: Example, numbers: Mapping[int, int], *, entities: bool) -> Targets:
    """Move the reference's tags or entities onto the predicted tokens.

    `numbers` maps each label's hash to its position among the component's labels.
    """
    targets = np.full(len(example.x), MISSING)
    breaks = example.x.to_array(SENT_START) == 1
    breaks[:1] = True
    if not len(example.x) or not len(example.y):
        return Targets(targets, breaks, 0, set())
    first, last = _reference_tokens(example)
    covered = np.flatnonzero(first <= last)
    if not len(covered):
        return Targets(targets, breaks, 0, set())
    first, last = first[covered], last[covered]
    if not breaks[1:].any():  # spaCy's corpus reader leaves the predicted Doc without sentences.
        begins_token = first != np.append(-1, last[:-1])
        breaks[covered] |= (example.y.to_array(SENT_START) == 1)[first] & begins_token
    labels, unknown = _numbered(example.y.to_array(ENT_TYPE if entities else TAG), numbers)
    if entities:
        targets[covered], misaligned = _entity_tags(
            example.y.to_array(ENT_IOB), labels, first, last
        )
    else:
        mixed = _changes_between(labels, first, last)
        targets[covered], misaligned = np.where(mixed, MISSING, labels[first]), int(mixed.sum())
    return Targets(targets, breaks, misaligned, unknown)


def _changes_between(values: NDArray, first: NDArray, last: NDArray) -> NDArray:
    """Tell whether the values change within each range from `first` to `last`, inclusive."""
    run = np.cumsum(np.append(False, values[1:] != values[:-1]))
    return run[first] != run[last]


def _entity_tags(
    iob: NDArray, types: NDArray, first: NDArray, last: NDArray
) -> tuple[NDArray, int]:
    """Give each predicted token a BILUO tag, and count the entities that end or start inside one.

    The tokens of such an entity are MISSING, so that nothing wrong is learnt from them.
    """
    # spaCy's codes: 0 unannotated, 1 inside, 2 outside, 3 begins (or, with no type, "blocked").
    begins = (iob == 3) | ((iob == 1) & (types != np.append(MISSING, types[:-1])))
    entity = np.where(types >= 0, np.cumsum(begins), np.where((iob == 2) | (iob == 3), 0, MISSING))
    mixed = _changes_between(entity, first, last)
    under_mixed = np.zeros(len(entity) + 1, dtype=int)
    np.add.at(under_mixed, first[mixed], 1)
    np.add.at(under_mixed, last[mixed] + 1, -1)
    broken = np.unique(entity[(np.cumsum(under_mixed[:-1]) > 0) & (entity > 0)])
    masked = mixed | (entity[first] == MISSING) | np.isin(entity[first], broken)
    return np.where(masked, MISSING, biluo.encode(entity[first], types[first])), len(broken)
