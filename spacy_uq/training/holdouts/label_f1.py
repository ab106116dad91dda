"""The F1 of a multi-label model's `labels`, which only exist once it has been calibrated."""

import numpy as np

from ...core.calibration.calibrators import EachLabel
from ...core.calibration.fitting import cross_fitted
from ...core.evidence import Evidence, LabelSetEvidence


def f1_once_calibrated(evidence: Evidence) -> float:
    """The micro-F1 of labels that were chosen by a calibration on the other rows.

    The copies of a text count once between them.
    """
    assert isinstance(evidence, LabelSetEvidence)
    chosen = cross_fitted(EachLabel, evidence).chosen
    assert chosen is not None
    _, text, copies = np.unique(evidence.group, return_inverse=True, return_counts=True)
    given, true, found = (
        (labels & evidence.known).sum(axis=1) @ (1 / copies[text])
        for labels in (chosen, evidence.truth, chosen & evidence.truth)
    )
    return float(2 * found / (given + true)) if found else 0.0
