"""Evidence: predictions joined with the truth. It holds no text, and can be sliced and joined."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..stats.rates import NO_CUSTOMER, Sampling
from .predictions import (
    Answers,
    ClassPredictions,
    Predictions,
    SpanPredictions,
    TagPredictions,
)
from .rows import Rows, joined

Kind = TypeVar("Kind", bound="Evidence")
# The true label of a random row that a reviewer passed over. Every answer to such a row is wrong.
LEFT_BLANK = "(left blank)"


@dataclass(frozen=True, kw_only=True, eq=False)
class Docs(Rows):
    """A row for each judged Doc."""

    position: NDArray  # Among the examples that were given, skipped ones included.
    text_hash: NDArray  # Of the text alone, whatever its case and spacing.
    group: NDArray  # The same for copies and near-copies of a text.
    customer: NDArray  # The same for the Docs of one customer or thread, or NO_CUSTOMER.
    in_period: NDArray  # Whether it is in the part of its file that does worse. See `periods.py`.
    weight: NDArray  # The inverse of its chance of being in the sample.
    trained_on: NDArray
    profile: dict[str, NDArray] = field(default_factory=dict)  # What drift is measured in.

    @classmethod
    def distinct(cls, count: int) -> "Docs":
        """Describe `count` different texts that were drawn at random and are new to the model."""
        each = np.arange(count)
        return cls(
            doc=each,
            position=each,
            text_hash=each,
            group=each,
            customer=np.full(count, NO_CUSTOMER),
            in_period=np.zeros(count, bool),
            weight=np.ones(count),
            trained_on=np.zeros(count, bool),
        )

    def sampling(self, doc: NDArray, pooled: bool) -> Sampling:
        """Describe how rows of the given Docs were sampled. `pooled` means several rows a Doc."""
        about = self.customer[doc], self.in_period[doc]
        return Sampling(doc, self.group[doc], self.weight[doc], pooled, *about)

    def folds(self, count: int) -> NDArray:
        """Assign each Doc to one of `count` folds. Copies of a text share a fold."""
        # By first appearance, so that the folds do not depend on how groups are numbered.
        _, first, group = np.unique(self.group, return_index=True, return_inverse=True)
        fold = np.random.default_rng(0).permutation(len(first)) % count
        return fold[first.argsort().argsort()][group]


def customer_numbers(customers: Iterable[Any]) -> NDArray:
    """Give the rows of one customer the same number. None, NaN and blanks get NO_CUSTOMER."""
    numbers = {"": NO_CUSTOMER, "None": NO_CUSTOMER, "nan": NO_CUSTOMER, "<NA>": NO_CUSTOMER}
    return np.array([numbers.setdefault(str(x).strip(), len(numbers)) for x in customers], int)


def customer_or_group(customers: NDArray | None, groups: NDArray) -> NDArray:
    """Number the rows that are left out together: a customer's, or else a text's near-copies."""
    return groups if customers is None else np.where(customers == NO_CUSTOMER, groups, customers)


@dataclass(frozen=True, kw_only=True, eq=False)
class Truths(Rows):
    """A row for each true label, tag or entity, whether or not the model knows its label."""

    name: NDArray


@dataclass(frozen=True, kw_only=True, eq=False)
class TrueSpans(Truths):
    start: NDArray
    end: NDArray
    found: NDArray  # whether the model predicted it
    candidate_score: NDArray  # 1 if it is among the Doc's entities, else its best near miss's


@dataclass(frozen=True, kw_only=True, eq=False)
class Annotated(Rows):
    """Says, for each row of an inner table of predictions, whether the annotation can judge it."""

    judged: NDArray


@dataclass(frozen=True, kw_only=True, eq=False)
class Marks(Annotated):
    """Also says whether each of those predictions is right."""

    right: NDArray


@dataclass(frozen=True, kw_only=True, eq=False)
class Evidence(Rows):
    """A row for each prediction."""

    predictions: Predictions
    judged: NDArray  # False where the annotation does not cover the prediction.
    right: NDArray  # Whether the uncalibrated prediction is right.
    names: tuple[str, ...]  # what the data calls each of the model's labels
    truths: Truths
    docs: Docs

    @property
    def group(self) -> NDArray:
        return self.docs.group[self.doc]

    @property
    def weight(self) -> NDArray:
        return self.docs.weight[self.doc]

    def sampling(self, doc: NDArray) -> Sampling:
        """Describe how rows of the given Docs were sampled, in this table or an inner one."""
        return self.docs.sampling(doc, self.predictions.pooled)

    @cached_property
    def in_data(self) -> frozenset[str]:
        """The labels that the annotation uses."""
        return frozenset(self.truths.name.tolist())

    @property
    def covered(self) -> NDArray:
        """A mask of the model's labels that the annotation can judge.

        If each text has exactly one true label, all labels are covered: any other label is a
        mistake.
        """
        return np.ones(len(self.names), bool)

    @property
    def covered_names(self) -> set[str]:
        return {name for name, covered in zip(self.names, self.covered, strict=True) if covered}

    def correct(self, answers: Answers) -> NDArray:
        return self.right

    def predicted_names(self, answers: Answers) -> tuple[NDArray, NDArray, NDArray]:
        """For each label that was predicted: its row, its name, and whether it is true."""
        return (
            np.arange(len(self)),
            np.array(self.names, object)[self.predictions.label],
            self.right,
        )

    def judging_only(self: Kind, rows: NDArray) -> Kind:
        return replace(self, judged=self.judged & rows)

    def under_promise(self, answers: Answers) -> NDArray:
        """Mark the rows that a promise is made on, and checked on."""
        return self.judged & answers.calibrated


@dataclass(frozen=True, kw_only=True, eq=False)
class TextEvidence(Evidence):
    predictions: ClassPredictions
    truth: NDArray  # (texts, labels)

    def by_name(self, values: NDArray) -> NDArray:
        """Give labels that share a name in the data the highest of their (texts, labels) values."""
        return highest_by_name(values, self.names)

    @property
    def distinct_names(self) -> NDArray:
        """A mask with one label for each name."""
        first = np.unique(self.names, return_index=True)[1]
        return np.isin(np.arange(len(self.names)), first)


@dataclass(frozen=True, kw_only=True, eq=False)
class LabelSetEvidence(TextEvidence):
    known: NDArray  # (texts, labels): whether the annotation says yes or no

    @cached_property
    def in_data(self) -> frozenset[str]:
        denied = (name for name, known in zip(self.names, self.covered, strict=True) if known)
        return frozenset([*self.truths.name.tolist(), *denied])

    @property
    def covered(self) -> NDArray:
        return np.asarray(self.known.any(axis=0))

    def correct(self, answers: Answers) -> NDArray:
        assert answers.chosen is not None
        agrees = ((self.by_name(answers.chosen) == self.truth) | ~self.known).all(axis=1)
        return agrees & ~np.isin(self.doc, self.truths.doc[self.truths.name == LEFT_BLANK])

    def predicted_names(self, answers: Answers) -> tuple[NDArray, NDArray, NDArray]:
        assert answers.chosen is not None
        row, label = np.nonzero(self.by_name(answers.chosen) & self.known & self.distinct_names)
        return row, np.array(self.names, object)[label], self.truth[row, label]

    @property
    def complete(self) -> NDArray:
        """A mask of the texts that are annotated for every covered label.

        Only for those texts can a whole set of labels be known to be right.
        """
        return np.asarray(self.known[:, self.covered].all(axis=1))

    def under_promise(self, answers: Answers) -> NDArray:
        return super().under_promise(answers) & self.complete


@dataclass(frozen=True, kw_only=True, eq=False)
class TagEvidence(Evidence):
    predictions: TagPredictions
    true_name: NDArray  # of each token


@dataclass(frozen=True, kw_only=True, eq=False)
class SpanEvidence(Evidence):
    predictions: SpanPredictions
    truths: TrueSpans
    near_misses: Marks | None = None
    tokens: Marks | None = None
    annotated: Annotated | None = None  # for each of the predictions' words

    @property
    def covered(self) -> NDArray:
        """Only the labels that occur in the data. Data that marks only names cannot judge dates."""
        return np.array([name in self.in_data for name in self.names], bool)


def highest_by_name(values: NDArray, names: Sequence[str]) -> NDArray:
    distinct, index, counts = np.unique(names, return_inverse=True, return_counts=True)
    if len(distinct) == len(names):
        return values
    merged = values.copy()
    for shared in np.flatnonzero(counts > 1):
        merged[:, index == shared] = values[:, index == shared].max(axis=1, keepdims=True)
    return merged


def joined_evidence(parts: Sequence[Kind]) -> Kind:
    return joined(parts, [0, *accumulate(len(part.docs) for part in parts[:-1])])
