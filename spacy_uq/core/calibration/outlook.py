"""A forecast of what a promise of precision would answer, with more labels."""

import numpy as np

from ...stats.guarantees import precisions, thresholds_between
from ...stats.rates import rates_at
from ..promises.refusal import MIN_DOCS
from .fitted import Calibration
from .request import Request

_RISK_AT_THE_END = 0.5  # A search spreads its risk, and about this much reaches its last threshold.


def answered_after(
    calibration: Calibration, level: float, random_growth: float, label_growth: float
) -> float:
    """Forecast the share answered at `level`. Returns 0 if the promise would be refused.

    The precision at each threshold is taken halfway between what the rows show and what their
    confidences expect, since one lucky row would otherwise swing the forecast. Mistakes then fall
    as the learning curve shows. The calibration must have its saved evidence.

    random_growth: how many times as many random rows there would be.
    label_growth: how many times as many labels of any kind would train the model.
    """
    saved = calibration.saved_evidence
    assert saved is not None
    evidence = saved.evidence
    answers = calibration.apply(evidence.predictions)
    rows = evidence.under_promise(answers)
    confidence, sampling = answers.answerable[rows], evidence.sampling(evidence.doc[rows])
    if sampling.n_groups * random_growth < (MIN_DOCS if sampling.pooled else 1):
        return 0.0
    thresholds, mistakes_left = thresholds_between(confidence), label_growth**-saved.learning
    seen = precisions(confidence, evidence.correct(answers)[rows], sampling, thresholds)
    expected = rates_at(
        thresholds, sampling, counted_from=confidence, right_from=confidence, credit=confidence
    )
    risk = Request(risk=saved.risk, is_watched=saved.is_watched).risk_of_a_test * _RISK_AT_THE_END
    passes = np.ones(len(thresholds), bool)
    for shown, smooth in zip(seen, expected, strict=True):
        rate = 1 - (1 - (shown.rate + smooth.rate) / 2) * mistakes_left
        passes &= shown._replace(rate=rate).p_values(level, random_growth) <= risk
    return float((confidence >= thresholds[passes].min(initial=np.inf)).mean())
