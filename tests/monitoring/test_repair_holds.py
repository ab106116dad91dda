"""A repair picks its rows, weights them and promises on them. It is judged by the known truth."""

from dataclasses import replace

import numpy as np
import pytest

from spacy_uq.core.audits.draw import abstaining_docs
from spacy_uq.core.audits.progress import Progress
from spacy_uq.core.calibration.fitting import fit_calibration
from spacy_uq.core.calibration.request import Request
from spacy_uq.core.evidence import Docs
from spacy_uq.core.promises.refusal import CalibrationError
from spacy_uq.monitoring.repair import continued, fit_repair
from spacy_uq.monitoring.reviewed import Review
from spacy_uq.stats.guarantees import precision_threshold, precisions
from spacy_uq.stats.rates import Sampling

from ..core.worlds import text_evidence

LEVEL, RISK = 0.9, 0.1
RANKS = (np.arange(1000) + 0.5) / 1000  # 0 is the surest text


def repaired(calibration, served):
    """Repair from the texts that abstain or are audited. Returns None if that is refused."""
    abstains = abstaining_docs(calibration.apply(served.predictions), len(served.docs))
    seen = served.of_docs(abstains | calibration.audit.drawn(served.docs.text_hash))
    try:
        new = fit_repair(seen, continued(Request(), calibration), calibration, Review())
    except CalibrationError:
        return None
    return None if new.summary["refused"] else new


def usual(rank):
    return 0.01 + 0.4 * rank**3


def harder(rank):
    return 0.01 + 0.8 * rank**2


def just_short(rank):
    """No threshold keeps the level."""
    return 0.105 + 0.3 * rank**3


def _evidence(rng, rank, wrong):
    top = 0.99 - 0.45 * rank
    hashes = rng.integers(2**62, size=len(rank))
    docs = replace(Docs.distinct(len(rank)), text_hash=hashes, group=hashes)
    return text_evidence(np.c_[top, 1 - top].astype("f"), wrong.astype(int), docs)


def traffic(rng, *stretches):
    ranks = [rng.random(count) for count, _ in stretches]
    errors = np.concatenate([world(x) for x, (_, world) in zip(ranks, stretches, strict=True)])
    return _evidence(rng, np.concatenate(ranks), rng.random(len(errors)) < errors)


def outcomes(stretches, repeats):
    """The true precision today, and the share answered, of each repair that was made."""
    rng, found = np.random.default_rng(0), []
    every = _evidence(rng, RANKS, RANKS > 2).predictions
    launched = fit_calibration(
        traffic(rng, (1000, usual)), Request({"precision": LEVEL}, audit=0.2)
    )
    for _ in range(repeats):
        if repair := repaired(launched, traffic(rng, *stretches)):
            answered = ~repair.apply(every).abstain
            found.append((1 - stretches[-1][1](RANKS[answered]).mean(), answered.mean()))
    return np.reshape(found, (-1, 2)).T


@pytest.mark.parametrize(
    ("stretches", "least_answered"),
    [
        ([(1500, usual)], 0.7),
        ([(2000, usual), (3000, harder)], 0.3),
        ([(2000, usual), (2000, just_short)], 0),
    ],
    ids=["no change", "a change", "a change that nothing mends"],
)
def test_a_repair_keeps_its_promise_on_todays_traffic(stretches, least_answered):
    repeats = 40
    precision, answered = outcomes(stretches, repeats)
    assert (precision < LEVEL).sum() <= RISK * repeats + 2 * np.sqrt(RISK * repeats)
    assert answered.sum() / repeats >= least_answered


def test_many_light_rows_that_are_right_do_not_vouch_for_a_few_heavy_ones():
    """Half of the traffic is all seen and all right. Of the other half, a tenth is audited."""
    weight, doc = np.repeat([1.0, 10.0], [130, 13]), np.arange(143)
    rates = precisions(np.full(143, 0.9), np.ones(143, bool), Sampling(doc, doc, weight, False))
    assert RISK < 0.9**13  # the chance of such audits, where the whole is 95% right
    assert precision_threshold(rates, 0.95, RISK) is None
    assert precision_threshold(rates, 0.9, RISK) is not None


def test_a_backlog_is_told_from_rows_that_were_skipped_at_random():
    rng, rows = np.random.default_rng(0), np.arange(2000)
    audit, skipping = rows % 2 == 0, rng.random(2000) < 0.5
    progress = Progress.of(audit, ~audit, ~audit | skipping)
    assert progress.backlog.sum() < 20 and progress.abstained is None
    assert progress.audits == pytest.approx(0.5, abs=0.05)
    waiting = ((rows >= 600) & (rows < 800)) | (rows >= 1990)
    progress = Progress.of(audit, ~audit, ~audit | ~waiting)
    assert (progress.backlog == waiting).all() and progress.audits == 1
