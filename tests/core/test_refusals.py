"""What is said when a promise cannot be made."""

import numpy as np
import pytest

from spacy_uq.core.calibration.fitting import fit_calibration
from spacy_uq.core.calibration.request import Request
from spacy_uq.core.calibration.summary import Summary
from spacy_uq.stats.learning_curve import learning_exponent

from .worlds import Entities, Texts, text_evidence


def summary_of(evidence, **levels):
    return Summary(fit_calibration(evidence, Request(levels)).summary)


def flawless(n):
    return text_evidence(np.tile([0.9, 0.1], (n, 1)), np.zeros(n, int))


@pytest.mark.parametrize(("name", "needed"), [("precision", 230), ("coverage", 99)])
def test_ten_texts_count_as_ten_however_often_they_are_copied(name, needed):
    rng = np.random.default_rng(0)
    summary = summary_of(Texts(skill=9, copies=30).sample(rng, 10), **{name: 0.99})
    assert (summary["promises"], summary["copies"]) == ([], 290)
    assert f"needs at least {needed} texts, and there are 10" in repr(summary)
    assert 10 + summary["refused"][name]["more_labels"] == pytest.approx(needed * 1.07, rel=0.07)


def test_a_text_that_is_common_in_use_counts_for_all_its_rows():
    """Counted once, the wrong text would be one in 201, and the promise made."""
    evidence = text_evidence(np.tile([0.9, 0.1], (260, 1)), (np.arange(260) >= 200).astype(int))
    evidence.docs.group[200:] = 200
    assert summary_of(evidence, precision=0.9)["promises"] == []


@pytest.mark.parametrize("name", ["precision", "recall"])
@pytest.mark.parametrize("docs", [20, 30, 49])
def test_a_pooled_promise_needs_fifty_docs(name, docs):
    rng, world = np.random.default_rng(0), Entities(errors=0)
    refusal = summary_of(world.sample(rng, docs), **{name: 0.95})["refused"][name]
    assert f"at least 50 Docs with {'true ' * (name == 'recall')}entities" in refusal["why"]
    assert refusal["attainable"] is None and 50 <= docs + refusal["more_labels"] <= 55
    assert summary_of(world.sample(rng, 50), **{name: 0.95})["promises"] == [name]


def test_the_attainable_level_is_the_highest_that_is_made():
    refusal = summary_of(flawless(60), precision=0.99)["refused"]["precision"]
    assert refusal["attainable"] == np.floor(100 * 0.1 ** (1 / 60)) / 100 == 0.96
    assert summary_of(flawless(60), precision=0.96)["promises"] == ["precision"]
    assert summary_of(flawless(60), precision=0.97)["promises"] == []


def test_the_estimate_of_more_labels_is_about_right():
    def right_96_in_100(n):
        return text_evidence(np.tile([0.9, 0.1], (n, 1)), (np.arange(n) % 25 == 0).astype(int))

    total = (
        100
        + summary_of(right_96_in_100(100), precision=0.95)["refused"]["precision"]["more_labels"]
    )
    assert summary_of(right_96_in_100(total + 100), precision=0.95)["promises"] == ["precision"]
    assert summary_of(right_96_in_100(total // 2), precision=0.95)["promises"] == []
    hopeless = summary_of(right_96_in_100(500), precision=0.98)
    assert hopeless["refused"]["precision"]["more_labels"] is None
    assert "More labels would not help" in repr(hopeless)


def test_a_summary_lists_each_promise_as_made_or_refused():
    lines = repr(summary_of(flawless(30), precision=0.99, coverage=0.9)).splitlines()
    assert lines[1].startswith("Made: a promise of 0.9 coverage.")
    assert lines[2].startswith("Refused: the data cannot support a promise of 0.99 precision.")
    assert lines[3:] == ["What is promised of coverage holds only for text like these examples."]
    assert "promised" not in repr(summary_of(flawless(30), precision=0.99))


def test_a_model_that_still_learns_can_reach_a_level_that_is_hopeless_now():
    curve = {size: 1 - 0.04 * (size / 500) ** -0.3 for size in (62, 125, 250, 500)}
    assert (learning := learning_exponent(curve)) == pytest.approx(0.3, abs=0.01)
    assert learning_exponent({100: 0.9, 200: 0.8, 400: 0.8}) == 0

    def with_errors(n, share):
        return text_evidence(np.tile([0.9, 0.1], (n, 1)), (np.arange(n) < share * n).astype(int))

    request = Request({"precision": 0.98}, learning=learning)
    refusal = fit_calibration(with_errors(500, 0.04), request).summary["refused"]["precision"]
    assert "goes on learning" in refusal["why"]
    for part, made in ((1.1, ["precision"]), (0.7, [])):
        n = round((500 + refusal["more_labels"]) * part)
        later = with_errors(n, 0.04 * (n / 500) ** -0.3)
        assert summary_of(later, precision=0.98)["promises"] == made
