import numpy as np
import pytest
from scipy import stats

from spacy_uq.stats import guarantees
from spacy_uq.stats.rates import Sampling, estimate


def independent(n):
    return Sampling(np.arange(n), np.arange(n), np.ones(n), pooled=False)


@pytest.mark.parametrize(("right", "n"), [(0, 7), (7, 7), (45, 50), (960, 1000)])
def test_independent_rows_get_the_exact_test_and_interval(right, n):
    correct = np.arange(n) < right
    (rates,) = guarantees.precisions(np.ones(n), correct, independent(n))
    assert rates.p_values(0.9)[-1] == pytest.approx(
        stats.binomtest(right, n, 0.9, "greater").pvalue
    )
    exact = stats.binomtest(right, n).proportion_ci(0.95, "exact")
    assert estimate(correct, independent(n)) == pytest.approx((right / n, exact.low, exact.high))


@pytest.mark.parametrize("docs", [8, 60])
def test_an_interval_covers_when_a_docs_rows_err_together(docs):
    rng, doc = np.random.default_rng(0), np.arange(docs).repeat(20)
    covered = np.zeros(2)
    for _ in range(200):
        correct = rng.random(len(doc)) < rng.beta(4, 1, docs)[doc]
        for i, sampling in enumerate(
            [Sampling(doc, doc, np.ones(len(doc)), pooled=True), independent(len(doc))]
        ):
            _, low, high = estimate(correct, sampling)
            covered[i] += low <= 0.8 <= high
    assert 184 <= covered[0] <= 198 and covered[1] < 160


def test_the_amount_needed_is_exact():
    needed = guarantees.needed_for_promise(0.97, 0.1)
    assert stats.binomtest(needed, needed, 0.97, "greater").pvalue <= 0.1
    for n, expected in ((needed, 0.0), (needed - 1, None)):
        rates = guarantees.precisions(np.linspace(0.5, 1, n), np.ones(n, bool), independent(n))
        assert guarantees.precision_threshold(rates, 0.97, 0.1) == expected


def test_confident_mistakes_do_not_end_the_search():
    correct = np.arange(3000) >= 8
    rates = guarantees.precisions(np.linspace(0.999, 0.5, 3000), correct, independent(3000))
    assert guarantees.precision_threshold(rates, 0.97, 0.1) == 0
