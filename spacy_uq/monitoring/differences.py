"""Two models' evidence on the same texts, side by side."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.calibration.fitted import Calibration, answers_for
from ..core.evidence import Docs, Evidence, LabelSetEvidence, SpanEvidence
from ..core.promises import Precision
from ..stats.metrics import most_answered
from ..stats.paired import paired_difference
from ..stats.rates import customer_clusters, effect_of_customers

_USUAL_PRECISION = 0.95


@dataclass(frozen=True)
class Contestant:
    evidence: Evidence
    calibration: Calibration | None
    has_foreign_labels: bool

    def results(self, kept: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Score the Docs that are `kept`.

        Returns each Doc's points beside the most that it could have had, the confidence of each
        prediction that counts, and whether each such prediction is right.
        """
        evidence = self.evidence.of_docs(kept)
        answers = answers_for(evidence.predictions, self.calibration)
        counted, right, truths = evidence.judged, evidence.correct(answers), evidence.truths

        def by_doc(doc: NDArray) -> NDArray:
            return np.bincount(doc, minlength=len(evidence.docs))

        # A text is wrong if the model lacks a true label. Otherwise fewer labels would score more.
        if isinstance(evidence, LabelSetEvidence):
            right = right & (by_doc(truths.doc[~np.isin(truths.name, evidence.names)]) == 0)
        if isinstance(evidence, SpanEvidence) and self.has_foreign_labels:
            counted = counted & self.evidence.covered[evidence.predictions.label]
        points, most = by_doc(evidence.doc[counted & right]), by_doc(evidence.doc[counted])
        # With the true spans added to both counts, their ratio is F1.
        if isinstance(evidence, SpanEvidence):
            points += by_doc(truths.doc[evidence.truths.found])
            most += by_doc(truths.doc)
        return np.column_stack([points, most]), answers.confidence[counted], right[counted]

    @property
    def promised(self) -> float | None:
        promise = self.calibration and self.calibration.promises.get(Precision.name)
        return promise.level if promise and isinstance(promise.level, float) else None


def _summed(unit: NDArray, points: NDArray) -> NDArray:
    return np.column_stack([np.bincount(unit, column) for column in points.T])


def _residuals(points: NDArray) -> NDArray:
    """Return how far each row moves the model's score from what the average row would give."""
    earned, most = points.T / max(points[:, 1].sum(), 1)
    return earned - earned.sum() * most


def _by_independent_unit(docs: Docs, old: NDArray, new: NDArray) -> tuple[NDArray, NDArray]:
    """Sum each model's points over the copies of a text.

    If the models' differences cluster by customer, sum them over each customer's texts instead.
    """
    _, first, text = np.unique(docs.group, return_index=True, return_inverse=True)
    old, new, customer = _summed(text, old), _summed(text, new), docs.customer[first]
    if effect_of_customers(_residuals(new) - _residuals(old), customer) == 1:
        return old, new
    cluster = customer_clusters(customer)
    return _summed(cluster, old), _summed(cluster, new)


def compared(old: Contestant, new: Contestant, precision: float | None = None) -> dict[str, Any]:
    """Compare two models on the texts that trained neither."""
    docs = old.evidence.docs, new.evidence.docs
    shared = np.intersect1d(docs[0].position, docs[1].position)
    of_old, of_new = (each.position[~each.trained_on] for each in docs)
    fresh = np.intersect1d(of_old, of_new)
    if not len(fresh):
        raise ValueError(
            f"Every one of these {len(shared):,} texts trained one of the models, which would "
            "flatter it. Compare them on texts that neither has seen."
        )
    kept = [np.isin(each.position, fresh) for each in docs]
    (old_points, *old_rows), (new_points, *new_rows) = old.results(kept[0]), new.results(kept[1])
    by_unit = _by_independent_unit(docs[0].of_docs(kept[0]), old_points, new_points)
    level = precision or old.promised or new.promised or _USUAL_PRECISION
    old_right, new_right = (points[:, 0] == points[:, 1] for points in (old_points, new_points))
    return {
        **paired_difference(*by_unit)._asdict(),
        "measure": "f1" if isinstance(new.evidence, SpanEvidence) else "accuracy",
        "texts": len(fresh),
        "trained_on": len(shared) - len(fresh),
        "answered": {
            "precision": level,
            "old": most_answered(*old_rows, precision=level),
            "new": most_answered(*new_rows, precision=level),
        },
        "only_old_right": fresh[old_right & ~new_right].tolist(),
        "only_new_right": fresh[new_right & ~old_right].tolist(),
    }
