"""The promise of agreement, made on small samples and judged on fresh ones by brute force."""

from dataclasses import replace

import numpy as np
import pytest

from spacy_uq import CalibrationError
from spacy_uq.cascades.routing import Comparison, RoutingRequest, Units, fit_routing
from spacy_uq.core.evidence import Docs

RISK, REPEATS = 0.1, 100


def sample(rng, n_docs, entities, rounding=None):
    """Some Docs are much harder than others. One with entities has three sentences."""
    doc = np.arange(n_docs).repeat(3 if entities else 1)
    sureness = 1 - rng.beta(0.3, 2.5, len(doc))
    wrong = (1 - sureness) * rng.choice([0.5, 3], n_docs, p=[0.9, 0.1])[doc]
    sureness = sureness if rounding is None else sureness.round(rounding)
    yes = np.ones(len(doc), bool)
    size = rng.integers(3, 30, len(doc)) if entities else yes.astype(int)
    unit = np.arange(len(doc)).repeat(2 if entities else 1)
    agreed = (rng.random(len(doc)) > wrong)[unit]
    return Comparison(
        doc=doc[unit],
        sureness=sureness[unit],
        agreed=agreed,
        draft_only=~agreed & (rng.random(len(unit)) < 0.5 * entities),
        of_entities=entities,
        units=Units(doc=doc, sureness=sureness, size=size, answered=yes, failed=~yes),
        docs=Docs.distinct(n_docs),
    )


def delivered(fresh, threshold):
    sent = fresh.sureness < threshold
    if not fresh.of_entities:
        return (sent | fresh.agreed).mean()
    strong = ~fresh.draft_only
    given = np.where(sent, strong, fresh.agreed | fresh.draft_only)
    return 2 * (given & strong).sum() / (given.sum() + strong.sum())


@pytest.mark.parametrize(
    ("n_docs", "entities", "rounding", "level"),
    [(1000, False, None, 0.98), (200, False, 1, 0.95), (100, True, None, 0.97)],
)
def test_agreement_holds_on_fresh_data_and_is_of_use(n_docs, entities, rounding, level):
    rng = np.random.default_rng(0)
    fresh, wish = sample(rng, 20_000, entities, rounding), RoutingRequest.of(level, None, RISK)
    fitted = [fit_routing(sample(rng, n_docs, entities, rounding), wish) for _ in range(REPEATS)]
    short = np.mean([delivered(fresh, each.threshold) < level for each in fitted])
    assert short <= RISK + 2 * np.sqrt(RISK * (1 - RISK) / REPEATS)
    enough = next(t for t in np.linspace(0, 1, 201) if delivered(fresh, t) >= level)
    sent = np.mean([fresh.units.share_under(each.threshold) for each in fitted])
    assert sent < fresh.units.share_under(enough) + 0.15


@pytest.mark.parametrize("entities", [False, True])
@pytest.mark.parametrize("budget", [0, 0.2, 1])
def test_a_budget_is_spent_and_its_agreement_reported(budget, entities):
    comparison = sample(np.random.default_rng(0), 300, entities)
    routing = fit_routing(comparison, RoutingRequest.of(None, budget, RISK))
    assert routing.agreement is None
    assert budget - 0.01 <= routing.figures["sent"] <= budget
    expected = delivered(comparison, routing.threshold)
    assert routing.figures["measured"] == pytest.approx(expected)
    assert dict(routing.figures["curve"])[routing.figures["sent"]] == pytest.approx(expected)


def test_a_budget_never_cuts_between_copies():
    units = sample(np.random.default_rng(0), 20, False).units.take(np.arange(20).repeat(4))
    assert np.abs(units.sureness - units.threshold_for(0.33)).min() > 1e-6


def test_too_few_texts_are_refused_with_what_would_do():
    rng, wish = np.random.default_rng(0), RoutingRequest.of(0.99, None, RISK)
    with pytest.raises(CalibrationError, match=r"support 0\.97\. .* about 1[34]0 more texts"):
        fit_routing(sample(rng, 100, False), wish)
    with pytest.raises(CalibrationError, match="at least 50 Docs with entities, and there are 40"):
        fit_routing(sample(rng, 40, True), wish)


@pytest.mark.parametrize(
    "wrong", [(0.9, 0.2, 0.1), (1, None, 0.1), (None, 20, 0.1), (0.9, None, 0)]
)
def test_impossible_wishes(wrong):
    with pytest.raises(ValueError, match="agreement|budget|risk"):
        RoutingRequest.of(*wrong)


def test_agreement_holds_with_the_training_texts_that_recur():
    fresh, wish = sample(np.random.default_rng(0), 2000, False), RoutingRequest.of(0.98, None, RISK)
    is_stock = np.arange(2000) % 10 == 0
    traffic = replace(
        fresh,
        sureness=np.where(is_stock, 0.97, fresh.sureness),
        agreed=fresh.agreed & ~is_stock,
        docs=replace(fresh.docs, trained_on=is_stock),
    )
    assert delivered(traffic, fit_routing(fresh, wish).threshold) < 0.9
    assert delivered(traffic, fit_routing(traffic, wish).threshold) >= 0.98
