"""The choice of rows, apart from any model."""

from collections import Counter
from itertools import islice

import numpy as np
import pytest
from scipy.stats import chisquare

from spacy_uq.files.reviewed.draws import Draw, gaps_in
from spacy_uq.files.rows import DataError, Row
from spacy_uq.labelling.choosing import next_rows
from spacy_uq.labelling.inbox import Inbox
from spacy_uq.stats.neighbours import unit
from spacy_uq.stats.selection import covering, random_count


def word(number):
    return "".join("abcdefghij"[int(digit)] for digit in str(number))


class DoubtsHardTexts:
    def __init__(self):
        self.labelled = set()

    def has_label(self, texts):
        return np.array([text in self.labelled for text in texts], bool)

    def doubt_and_features(self, texts):
        doubt = np.array([0.9 if text.startswith("hard") else 0.1 for text in texts])
        return doubt, unit(np.random.default_rng(0).normal(size=(len(texts), 8)))


def test_picks_are_doubtful_and_typical_and_unlike_each_other():
    rng = np.random.default_rng(0)
    region = np.repeat([0, 1, 2, 3], [30, 20, 30, 320])  # The last holds the odd texts.
    vectors = unit(np.eye(4, 64)[region] * (region < 3)[:, None] + rng.normal(0, 0.005, (400, 64)))
    doubt = np.array([0.6, 0.6, 0.05, 1.0])[region]
    order = list(covering(doubt, vectors, np.ones(400)))
    assert region[order[:2]].tolist() == [0, 1] and sorted(order) == list(range(400))
    copies = np.where(np.arange(400) == 399, 50, 1)
    assert next(covering(doubt, vectors, copies)) == 399


def test_the_random_rows_are_uniform_whatever_was_picked_or_left():
    kinds = Counter()
    for seed in range(60):
        texts = ["hard stock phrase"] * 30 + [f"hard {word(i)}" for i in range(20)]
        texts += [f"easy {word(seed * 100 + i)}" for i in range(50)]
        inbox, learner, done, rows = Inbox(texts), DoubtsHardTexts(), set(), []
        for n_random in (0, 10, 10, 10):
            queue = next_rows(inbox, learner, 20, n_random, done, picks_alone=not n_random)
            top = queue[:12]
            learner.labelled |= {texts[choice.position] for choice in top}
            done |= {choice.draw for choice in top if choice.draw}
            rows += [choice.position for choice in top if choice.draw]
        assert sorted(draw.number for draw in done) == list(range(1, len(rows) + 1))
        assert len(set(rows)) == len(rows) >= 18
        kinds.update(np.searchsorted([30, 50], rows, "right").tolist())
    counts = np.array([kinds[kind] for kind in range(3)])
    assert chisquare(counts, counts.sum() * np.array([0.3, 0.2, 0.5])).pvalue > 0.01


def test_picks_are_new_texts_that_no_draw_will_soon_need():
    texts = [f"{kind} {word(i)}" for i in range(60) for kind in ("hard", "easy")]
    texts += [f"Re: hard {word(i)}" for i in range(60)]
    inbox, learner = Inbox(texts), DoubtsHardTexts()
    learner.labelled = set(texts[:20])
    picks = [x.position for x in next_rows(inbox, learner, 45, 5) if x.draw is None]
    soon = {position for position, _ in islice(inbox.draws(()), 45)}
    assert len({texts[at].removeprefix("Re: ") for at in picks}) == 40
    assert min(picks) >= 20 and soon.isdisjoint(picks)


@pytest.mark.parametrize("n_random", [0, 3, 50])
def test_a_small_inbox_is_offered_whole_and_once(n_random):
    inbox = Inbox([f"hard {word(i)}" for i in range(9)])
    queue = next_rows(inbox, DoubtsHardTexts(), 50, n_random)
    assert sorted(choice.position for choice in queue) == list(range(9))


def test_a_stricter_level_gets_more_random_rows():
    counts = [random_count(level, 0, 0, 600) for level in (0.8, 0.9, 0.95, 0.99)]
    assert counts == sorted(set(counts)) and 100 < counts[0] < counts[-1] < 600
    assert (random_count(0.9, 2000, 0, 50), random_count(0.9, 0, 500, 50)) == (0, 50)


def queue(labels, start=1, inbox="abc"):
    """A letter is a label, a space is a blank cell, and a dash is a row that was deleted."""
    return [
        Row(f"row {i}", "text", x.split(), other={"drawn": "random", "draw": str(Draw(inbox, i))})
        for i, x in enumerate(labels, start)
        if x != "-"
    ]


@pytest.mark.parametrize(
    ("files", "skipped", "stranded"),
    [
        ([queue("aab  ")], [], []),
        ([queue("aa   "), queue("bb ", 3)], [], []),
        ([queue("a  b ")[::-1]], [2, 3], []),
        ([queue("aa-b"), queue("b", 5)], [], [4, 5]),
        ([queue("a -b")], [], [4]),
        ([queue("a-b"), queue("a", 2)], [], []),
        ([queue("a b"), queue("aaa", inbox="other")], [2], []),
    ],
)
def test_gaps_in_the_random_rows(files, skipped, stranded):
    gaps = gaps_in(files, "textcat", takes_skips=True)
    found = ([int(row.place[4:]) for row in rows] for rows in gaps[:2])
    assert list(found) == [skipped, stranded] and bool(gaps.warnings) == bool(skipped or stranded)


def test_gaps_are_found_without_the_draw_column_and_a_damaged_one_is_refused():
    rows = queue("a b")
    for row in rows:
        del row.other["draw"]
    assert gaps_in([rows], "textcat").stranded == rows[2:]
    rows[0].other["draw"] = "3 March"
    with pytest.raises(DataError, match="row 1: `draw` is"):
        gaps_in([rows], "textcat")
