"""Finding the end of a file where the model does worse than in the rest of it.

An export is usually in order of time. If its latest rows are harder, so are the texts to come, and
a promise that was made on the average of the file would be false. Some exports put the newest row
first, so both ends are tested.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...stats.change import lasting_rise
from ...stats.rates import NO_CUSTOMER
from ..evidence import Evidence, SpanEvidence

Kind = TypeVar("Kind", bound=Evidence)
# The chance of finding a change at each end of a shuffled file. A false change costs some answers,
# and a missed one costs the promise.
_ALPHA_AT_END, _ALPHA_AT_START = 0.015, 0.005
_FEWEST_DOCS = 100
_BLOCKS = 40
_SORTED = 0.9  # If confidence has this rank correlation with position, the file was sorted by it.


def _troubles(evidence: Evidence) -> Iterator[tuple[NDArray, NDArray]]:
    """Yield, for each sign of trouble, how often each Doc shows it and how often it could.

    The first sign is low confidence. The others are kinds of mistake.
    """

    def by_doc(doc: NDArray, shown: NDArray) -> tuple[NDArray, NDArray]:
        count = len(evidence.docs)
        return np.bincount(doc, shown, count), np.bincount(doc, minlength=count)

    rows = evidence.judged & evidence.covered[evidence.predictions.label]
    doc, wrong = evidence.doc[rows], ~evidence.right[rows]
    confidence = evidence.predictions.confidence[rows]
    unsure = confidence < (np.quantile(confidence, 1 / 3) if rows.any() else 0)
    yield by_doc(doc, unsure)
    yield by_doc(doc, wrong)
    yield by_doc(doc[~unsure], wrong[~unsure])  # A threshold rests on the surer answers.
    if isinstance(evidence, SpanEvidence):
        yield by_doc(evidence.truths.doc, ~evidence.truths.found)


def _label_of_each_doc(evidence: Evidence) -> NDArray | None:
    """A number for each Doc's first true label, if the Docs are classified."""
    if evidence.predictions.pooled:
        return None
    label, truths = np.full(len(evidence.docs), -1), evidence.truths
    label[truths.doc[::-1]] = np.unique(truths.name, return_inverse=True)[1][::-1]
    return label


def _is_sorted_by(values: NDArray) -> bool:
    """Whether equal values stand together, in one stretch or, for two joined files, in two."""
    distinct, stretches = len(np.unique(values)), 1 + np.count_nonzero(np.diff(values))
    return bool(distinct > 1 and stretches <= min(2 * distinct, len(values) / 2))


def _has_another_order(evidence: Evidence) -> bool:
    """Whether the file is sorted by label or by the model's answer, and so not by time."""
    from scipy.stats import rankdata

    if (label := _label_of_each_doc(evidence)) is None:
        return False
    ranks = rankdata(evidence.predictions.confidence)
    by_confidence = ranks.std() > 0 and abs(np.corrcoef(ranks, evidence.doc)[0, 1]) > _SORTED
    return bool(by_confidence or _is_sorted_by(label) or _is_sorted_by(evidence.predictions.label))


def _block_starts(evidence: Evidence) -> NDArray:
    """Cut the Docs into blocks, but never between neighbours with one label or one customer.

    Whole blocks are shuffled, so that a burst of like texts is not taken for a lasting change.
    """
    customer, label = evidence.docs.customer, _label_of_each_doc(evidence)
    may_cut = (np.diff(customer) != 0) | (customer[1:] == NO_CUSTOMER)
    if label is not None and len(np.unique(label)) > 1:
        may_cut &= np.diff(label) != 0
    places = np.append(0, 1 + np.flatnonzero(may_cut))
    wanted = np.linspace(0, len(customer), _BLOCKS, endpoint=False)
    return np.unique(places[places.searchsorted(wanted).clip(max=len(places) - 1)])


def worse_end(evidence: Evidence) -> NDArray:
    """Mark the Docs at one end of the file that do worse than the rest. There may be none."""
    count = len(evidence.docs)
    in_period = np.zeros(count, bool)
    if count < _FEWEST_DOCS or _has_another_order(evidence):
        return in_period
    starts = _block_starts(evidence)
    troubles = np.array(list(_troubles(evidence)), float)
    shown, total = np.add.reduceat(troubles, starts, axis=2).swapaxes(0, 1)
    sizes = np.diff(starts, append=count)
    if block := lasting_rise(shown, total, sizes, _ALPHA_AT_END):
        in_period[starts[block] :] = True
    # The first rows are seldom the newest, so doubt alone is not enough to single them out.
    elif block := lasting_rise(shown[1:, ::-1], total[1:, ::-1], sizes[::-1], _ALPHA_AT_START):
        in_period[: starts[-block]] = True
    return in_period


def with_period(evidence: Kind) -> Kind:
    """Return the evidence with `in_period` set on the Docs of its worse end, if it has one.

    Weighted evidence is returned unchanged. It comes from reviewed rows, and the repair that reads
    those looks for changes itself.
    """
    docs = evidence.docs
    if docs.in_period.any() or len(np.unique(docs.weight)) > 1:
        return evidence
    # The training texts may all stand at one end, where the model then seems to do better.
    fresh = ~docs.trained_on
    found = np.flatnonzero(fresh)[worse_end(evidence.of_docs(fresh))]
    if not len(found):
        return evidence
    in_period = np.zeros(len(docs), bool)
    in_period[found[0] : found[-1] + 1] = True
    return replace(evidence, docs=replace(docs, in_period=in_period))


def period_figures(evidence: Evidence) -> dict[str, Any] | None:
    """Describe which end of the examples does worse, and by how much, for the summary."""
    in_period = evidence.docs.in_period
    if in_period.all() or not in_period.any():
        return None

    def accuracy(docs: NDArray) -> float:
        rows = docs[evidence.doc] & evidence.judged & evidence.covered[evidence.predictions.label]
        return float(evidence.right[rows].sum() / max(rows.sum(), 1))

    return {
        "end": "last" if in_period[-1] else "first",
        "share": float(in_period.mean()),
        "accuracy": accuracy(in_period),
        "other_accuracy": accuracy(~in_period),
    }
