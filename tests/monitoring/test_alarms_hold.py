"""Alarms on made-up traffic whose texts repeat, judged by the known truth."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from spacy_uq.core.audits.frequent import Census, frequent_rows, most_copies
from spacy_uq.core.calibration.fitting import fit_calibration
from spacy_uq.core.calibration.request import Request
from spacy_uq.core.evidence import Docs
from spacy_uq.monitoring.alarms import watches_of
from spacy_uq.monitoring.reviewed import Review, Reviewed

from ..core.worlds import text_evidence

LEVEL, ALPHA, ROWS = 0.95, 0.05, 6000


def _evidence(hashes, wrong):
    docs = replace(Docs.distinct(len(hashes)), text_hash=hashes, group=hashes)
    return text_evidence(np.tile(np.float32([0.99, 0.01]), (len(hashes), 1)), wrong * 1, docs)


@cache
def launched():
    rows = np.arange(1000)
    return fit_calibration(
        _evidence(rows, rows % 100 == 0), Request({"precision": LEVEL}, audit=0.1)
    )


def traffic(rng, share, wrong_share, texts, overall):
    """`share` of it is stock texts. The rest is new, and brings precision to `overall`."""
    stock, is_stock = rng.integers(2**62, size=texts), rng.random(ROWS) < share
    which = rng.integers(texts, size=ROWS)
    hashes = np.where(is_stock, stock[which], rng.integers(2**62, size=ROWS))
    others = (1 - overall - share * wrong_share) / (1 - share)
    return hashes, np.where(is_stock, which < wrong_share * texts, rng.random(ROWS) < others)


def rings(hashes, wrong):
    """With a review of each frequent text, as `monitor` asks."""
    frequent = frequent_rows(hashes, np.ones(len(hashes), bool))
    seen = frequent | launched().audit.drawn(hashes)
    review = Review(census=Census(frequent[seen], most_copies(hashes[~frequent])))
    rows = Reviewed.of(_evidence(hashes[seen], wrong[seen]), launched(), review)
    return watches_of(rows, ALPHA, ALPHA)["precision"][None].wealth.alarm(ALPHA) is not None


def alarms(stock, overall, repeats, looks=3):
    rng = np.random.default_rng(0)
    streams = (traffic(rng, *stock, overall) for _ in range(repeats))
    ends = np.linspace(0, ROWS, looks + 1).astype(int)[1:]
    return sum(any(rings(hashes[:n], wrong[:n]) for n in ends) for hashes, wrong in streams)


AT_THE_LEVEL = {
    "frequent and right": (0.4, 0, 5),
    "one frequent mistake": (0.2, 0.2, 5),
    "mistakes just too rare to be due": (0.4, 0.1, 60),
    "many that repeat a little": (0.5, 0.05, 500),
}


@pytest.mark.parametrize("stock", AT_THE_LEVEL.values(), ids=AT_THE_LEVEL)
def test_false_alarms_stay_within_alpha(stock):
    repeats = 30
    assert alarms(stock, LEVEL, repeats) <= ALPHA * repeats + 2 * np.sqrt(ALPHA * repeats)


@pytest.mark.parametrize("texts", [5, 300])
def test_misrouted_stock_texts_raise_the_alarm(texts):
    assert alarms((0.3, 1, texts), 0.685, 10) == 10


def test_a_late_flood_is_frequent_however_long_the_file():
    hashes = np.arange(50_000)
    hashes[-1000::10] = -1
    assert (frequent_rows(hashes, np.ones(len(hashes), bool)) == (hashes == -1)).all()
