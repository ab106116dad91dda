"""Intervals for each label's share, on made-up traffic whose true shares are known."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

from spacy_uq.core.audits.draw import abstaining_docs
from spacy_uq.core.audits.frequent import Census, frequent_rows
from spacy_uq.core.calibration.fitting import fit_calibration
from spacy_uq.core.calibration.request import Request
from spacy_uq.core.evidence import Docs
from spacy_uq.monitoring.reviewed import Review, Reviewed
from spacy_uq.monitoring.shares import Predicted, shares_from_reviews, shares_of_traffic
from spacy_uq.monitoring.traffic import DocFigures
from spacy_uq.stats.shares import Stratum, count_among_unreviewed

from ..core.worlds import Emotions, Texts, text_evidence

ROWS, REPEATS = 3000, 40


class Case(NamedTuple):
    title: str
    world: Texts
    repeated: int = 0  # A third of the traffic is copies of this many texts.
    abstained_done: float = 1.0  # The share of the abstained texts that is reviewed.
    frequent_done: bool = True


COMMON = Texts(labels=6, skill=2.3, unknown=0.03)
CASES = [
    Case("common labels", COMMON),
    Case("a long tail", Texts(labels=25, skill=3, tail=1.8)),
    Case("few of the abstained are reviewed", COMMON, abstained_done=0.2),
    Case("texts that repeat", COMMON, repeated=50),
    Case("frequent texts", COMMON, repeated=4),
    Case("frequent texts with no review", COMMON, repeated=4, frequent_done=False),
]


def a_month(case, calibration, rng):
    """Return the reviewed rows, the predictions for all texts, and the true shares."""
    probs, true = case.world._texts(rng, ROWS)
    text = np.arange(ROWS)
    if case.repeated:
        text = np.where(rng.random(ROWS) < 1 / 3, rng.integers(case.repeated, size=ROWS), text)
    hashes = rng.integers(2**62, size=ROWS)[text]
    docs = replace(Docs.distinct(ROWS), text_hash=hashes, group=hashes)
    traffic = text_evidence(probs[text], true[text], docs)
    abstains = abstaining_docs(calibration.apply(traffic.predictions), ROWS)
    frequent = frequent_rows(hashes, ~abstains)
    seen = np.where(
        abstains, rng.random(ROWS)[text] < case.abstained_done, calibration.audit.drawn(hashes)
    )
    seen = np.where(frequent, case.frequent_done, seen)
    rows = Reviewed.of(traffic.of_docs(seen), calibration, Review(census=Census(frequent)))
    shares = np.bincount(true[text], minlength=case.world.labels + 1) / ROWS
    return rows, Predicted(hashes, abstains, traffic.predictions.label), shares


def covers(shares, true):
    return [own["low"] <= true[int(label[1:])] <= own["high"] for label, own in shares.items()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.title)
def test_the_intervals_cover(case):
    rng, covered, from_reviews, widths = np.random.default_rng(0), [], [], []
    request = Request({"precision": 0.9}, audit=0.1)
    calibration = fit_calibration(case.world.sample(rng, 1000), request)
    for _ in range(REPEATS):
        rows, predicted, true = a_month(case, calibration, rng)
        shares = shares_of_traffic(rows, predicted)
        assert sum(own["share"] for own in shares.values()) == pytest.approx(1)
        covered += covers(shares, true)
        widths += [shares["L0"]["high"] - shares["L0"]["low"]]
        if case.abstained_done == 1 and case.frequent_done and case.world is COMMON:
            from_reviews += covers(shares_from_reviews(rows), true)
    for hits in filter(None, (covered, from_reviews)):
        assert np.mean(hits) >= 0.95 - 2 * np.sqrt(0.95 * 0.05 / len(hits))
    if not case.repeated and case.abstained_done == 1:
        from_audits_alone = 2 * 1.96 * np.sqrt(true[0] * (1 - true[0]) / (0.1 * ROWS))
        assert np.mean(widths) < 0.6 * from_audits_alone


def test_a_large_sample_gives_the_interval_of_ppi_python():
    rng, seen, unseen = np.random.default_rng(0), 20_000, 1_000_000
    given = rng.random(seen + unseen) < 0.3
    true = (rng.random(seen) < np.where(given[:seen], 0.8, 0.05)) * 1.0
    strata = []
    for predicted in (False, True):
        sample, rest = true[given[:seen] == predicted], (given[seen:] == predicted).sum()
        strata.append(Stratum(predicted, sample, np.ones(len(sample)), np.ones(rest)))
    arguments = true, given[:seen] * 1.0, given[seen:] * 1.0
    value, (low, high) = ppi_mean_pointestimate(*arguments), ppi_mean_ci(*arguments, alpha=0.05)
    got = np.array(count_among_unreviewed(strata)) / unseen
    # The peer estimates the population's share, and we that of these texts, so they differ a bit.
    width = (high - low).item()
    assert got == pytest.approx(np.ravel([value, low, high]), abs=width / 20)
    assert got[2] - got[1] == pytest.approx(width, rel=0.02)


def test_labels_that_a_promise_holds_back_still_inform_the_shares():
    evidence = Emotions(labels=3).sample(np.random.default_rng(0), 600)
    texts, profile = evidence.predictions, {"length": np.ones(600)}
    plain, strict = (fit_calibration(evidence, Request(x)) for x in ({}, {"label_precision": 0.85}))
    assert strict.apply(texts).chosen.sum() < plain.apply(texts).chosen.sum()
    assert (DocFigures.of(strict, texts, profile).labels == plain.apply(texts).chosen).all()
