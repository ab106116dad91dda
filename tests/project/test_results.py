"""The counting behind docs/results.md, on cases that can be worked out by hand."""

import numpy as np
import pytest

from benchmarks.results import page
from benchmarks.results.judging import counts, precision_outcome, share_answered
from benchmarks.results.leaks import Marked, leaks_and_cost
from benchmarks.results.peers import plain_answers
from benchmarks.runs import Workspace

from ..core.worlds import text_evidence


def test_promises_are_counted_as_made_short_and_broken():
    fresh, row = text_evidence(np.tile([0.8, 0.2], (200, 1)), np.zeros(200, int)), np.arange(200)
    # Of 100 answers, 88 right is within sampling noise of 90%, and 70 right is not.
    outcomes = [precision_outcome(fresh, row < right, row < 100, 0.9) for right in (90, 88, 70)]
    outcomes.append(precision_outcome(fresh, row < 100, None, 0.9))
    assert counts(outcomes) == "3/2/1"
    assert share_answered(outcomes) == 0.375


def test_the_plain_threshold_is_the_lowest_at_which_the_sample_reaches_the_level():
    confidence, right = np.array([0.6, 0.9, 0.5, 0.8, 0.7]), np.array([1, 1, 0, 0, 1], bool)
    assert plain_answers(confidence, right, np.array([0.59, 0.6]), 0.75).tolist() == [False, True]
    assert plain_answers(confidence, right & (confidence < 0.9), confidence, 0.75) is None


def test_a_mention_leaks_if_one_letter_is_left():
    mentions = [(0, 7, "PER"), (12, 18, "PER"), (22, 26, "LOC")]
    found = leaks_and_cost(
        [Marked("Ann Lee met Bo Day in Rome", mentions)],
        [[(0, 3), (4, 7), (12, 17), (22, 23)]],
        ["PER"],
    )
    assert (found["leaked"], found["lost"]) == (0.5, pytest.approx(1 / 3))


def test_sections_that_share_a_heading_stand_under_it_in_order():
    texts = {"few_entities": "Second.\n", "promises": "Third.", "sequence": "First.\n"}
    text = page.page_of({name: page.Section(text, "Fast") for name, text in texts.items()})
    assert text.endswith("## Entities\n\nFirst.\n\nSecond.\n\n## Promises\n\nThird.\n")
    assert "## Classifying" not in text


def test_a_section_that_ran_on_another_machine_says_so(tmp_path):
    workspace = Workspace(tmp_path, tmp_path)
    for name, hardware in {"classifying": "Slow", "few_labels": "Fast", "serving": "Fast"}.items():
        page.keep_section(workspace, name, page.Section(f"On {name}.", hardware))
    text = page.page_of(page.kept_sections(workspace))
    assert "the processor was Fast" in text and text.count("another processor") == 1
    assert "On classifying.\n\nThat table is from another processor (Slow)" in text
