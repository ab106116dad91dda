"""Each label's share of a classifier's traffic, corrected by the rows that people reviewed.

Each share has a 95% interval of its own.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from ..core.audits.frequent import frequent_rows
from ..core.evidence import LabelSetEvidence, TextEvidence
from ..stats.rates import Estimate, Sampling, estimate
from ..stats.shares import Stratum, count_among_unreviewed
from .reviewed import Reviewed

Shares = dict[str, dict[str, float]]  # By label: its `share`, and the interval's `low` and `high`.


@dataclass(frozen=True)
class Predicted:
    """What the model did with each text of the traffic, in order of time."""

    hashes: NDArray
    abstains: NDArray
    labels: NDArray  # Each text's label. For multi-label, a mask of the shape (texts, labels).

    def take(self, rows: NDArray) -> "Predicted":
        return Predicted(self.hashes[rows], self.abstains[rows], self.labels[rows])

    def gives(self, numbers: NDArray) -> NDArray:
        """A mask of the texts that were given any of the model's labels with these numbers."""
        if self.labels.ndim == 1:
            return np.isin(self.labels, numbers)
        return np.asarray(self.labels[:, numbers].any(axis=1))


def _names(evidence: TextEvidence) -> list[str]:
    """The labels that the reviews can judge, and any that only the reviewers know."""
    return sorted(evidence.covered_names | evidence.in_data)


def _verdicts(evidence: TextEvidence, name: str) -> tuple[NDArray, NDArray]:
    """For each reviewed Doc: whether it has the label, and whether its review says."""
    count, own = len(evidence.docs), np.array(evidence.names) == name
    has_label = np.bincount(evidence.truths.doc[evidence.truths.name == name], minlength=count) > 0
    if isinstance(evidence, LabelSetEvidence) and own.any():
        return has_label, np.asarray(evidence.known[:, own].any(axis=1))
    return has_label, np.ones(count, bool)


def _as_figures(shares: dict[str, Estimate]) -> Shares:
    """Give the shares in JSON's types, with the largest first."""
    ranked = sorted(shares.items(), key=lambda item: -item[1].value)
    return {
        name: dict(zip(("share", "low", "high"), np.clip(share, 0, 1).tolist(), strict=True))
        for name, share in ranked
    }


def shares_of_traffic(rows: Reviewed, traffic: Predicted) -> Shares | None:
    """Estimate each label's share of `traffic`, whose reviewed texts are among `rows`."""
    evidence = rows.evidence
    if not isinstance(evidence, TextEvidence) or not len(traffic.hashes):
        return None
    hashes, first, copies = np.unique(traffic.hashes, return_index=True, return_counts=True)
    texts, reviewed_hashes = traffic.take(first), evidence.docs.text_hash
    in_traffic, text = np.isin(reviewed_hashes, hashes), hashes.searchsorted(reviewed_hashes)
    # A frequent text is reviewed whatever the draw says, so it is no part of any random sample.
    is_frequent = frequent_rows(traffic.hashes, np.ones(len(traffic.hashes), bool))[first]
    is_frequent |= np.isin(hashes, reviewed_hashes[rows.frequent])

    known, guessed = {}, {}
    for name in _names(evidence):
        has_label, says = _verdicts(evidence, name)
        says = says & in_traffic
        reviews = np.bincount(text[says], minlength=len(hashes))
        rate = np.bincount(text[says], has_label[says], len(hashes)) / np.maximum(reviews, 1)
        given = texts.gives(np.flatnonzero(np.array(evidence.names) == name))
        strata, seen = [], reviews > 0
        for predicted, abstains, frequent in product((False, True), repeat=3):
            own = (given == predicted) & (texts.abstains == abstains) & (is_frequent == frequent)
            sample = own & seen & (not frequent)
            strata.append(Stratum(predicted, rate[sample], copies[sample], copies[own & ~seen]))
        known[name], guessed[name] = rate @ copies, count_among_unreviewed(strata)

    scale = 1.0
    if not isinstance(evidence, LabelSetEvidence):  # Each text has one label, so the sum is 1.
        unreviewed = copies[~np.isin(hashes, reviewed_hashes)].sum()
        scale = unreviewed / (sum(each.value for each in guessed.values()) or 1)
    shares = {}
    for name, (value, low, high) in guessed.items():
        counts = value * scale, min(low, value * scale), max(high, value * scale)
        shares[name] = Estimate(*((known[name] + count) / copies.sum() for count in counts))
    return _as_figures(shares)


def shares_from_reviews(rows: Reviewed) -> Shares | None:
    """Estimate the shares from the weighted rows alone, when the other texts are not at hand.

    Returns None if the rows cannot stand for all the traffic.
    """
    if rows.lacks_abstained or rows.review.unreviewed_share or rows.has_foreign_rows:
        return None
    rows = rows.of_docs(~rows.in_backlog)
    if not isinstance(evidence := rows.evidence, TextEvidence) or not rows.n_audited:
        return None
    shares = {}
    for name in _names(evidence):
        has_label, says = _verdicts(evidence, name)
        # The copies that one draw took are one observation, with the weight of them all.
        draws, draw = np.unique(rows.draws[says], return_inverse=True)
        weight = np.bincount(draw, evidence.docs.weight[says])
        rate = np.bincount(draw, (evidence.docs.weight * has_label)[says]) / weight
        if share := estimate(rate, Sampling(draws, draws, weight, pooled=False)):
            shares[name] = share
    return _as_figures(shares)
