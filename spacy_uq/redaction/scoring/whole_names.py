"""Hiding a name whole, and everywhere in its Doc, once any word of it is hidden."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from ...core.judge import overlapped
from ...core.spans import Spans
from ...core.word_table import WordTable, highest_in_group

PEOPLE = ("PER", "PERSON")


def _in_ranges(first: NDArray, last: NDArray, count: int) -> NDArray:
    """A mask of `count` rows, which is True from each `first` to its `last`."""
    first, last = first[first <= last], last[first <= last]
    changes = np.bincount(first, minlength=count + 1) - np.bincount(last + 1, minlength=count + 1)
    return changes.cumsum()[:count] > 0


def in_spans(words: WordTable, spans: Spans) -> NDArray:
    """For each token: whether one of `spans` touches it."""
    return _in_ranges(*overlapped(spans, words), len(words))


def in_entities(words: WordTable, labels: Collection[str]) -> NDArray:
    """For each token: whether it is in an entity to which the model gave one of `labels`."""
    return in_spans(words, words.entities.take(np.isin(words.entities.name, list(labels))))


def like_names(words: WordTable, labels: Collection[str]) -> NDArray:
    """For each token: whether it looks like a person's name, if `labels` include people.

    These words are hidden too, but the threshold is set without counting on them. They guard
    against names in places where the calibration data had none.
    """
    return words.looks_like_name & (not set(labels).isdisjoint(PEOPLE))


def labels_to_hide(
    words: WordTable, judged: NDArray, marked: NDArray, promised: Collection[str]
) -> list[str]:
    """Choose the model's labels whose entities are always hidden.

    A label is chosen if its entities touch a `marked` word more often than not. If the data marks
    people, the model's label for people is chosen too, however often it is wrong. Otherwise data
    that has only first names would teach the rule to leave full names in sight.
    """
    first, last = overlapped(words.entities, words)

    def touches(mask: NDArray) -> NDArray:
        totals = np.append(0, mask.cumsum())
        return totals[last + 1] > totals[first]

    labels, label = np.unique(words.entities.name.astype(str), return_inverse=True)
    seen, hits = (np.bincount(label, touches(mask), len(labels)) for mask in (judged, marked))
    # One more miss is counted, so that a label is not chosen for a single lucky entity.
    chosen = set(labels[hits > (seen + 1) / 2].tolist())
    finds_most = labels[hits.argmax()] if hits.any() else None
    if finds_most in PEOPLE or not set(promised).isdisjoint(PEOPLE):
        chosen.update(PEOPLE)
    return sorted(chosen)


def name_groups(words: WordTable) -> NDArray:
    """A number for each token, which is shared by words that are hidden together or not at all.

    Those are the words of an entity, of a hyphenated word, or of a run of capitalised words.
    """
    rows = np.flatnonzero(words.is_word)
    places = Spans(doc=words.doc[rows], start=words.start[rows], end=words.end[rows], name=rows)
    first, last = overlapped(words.entities, places)
    continues = words.hyphenated | words.in_capitals
    continues[rows] |= _in_ranges(first + 1, last, len(rows))
    return np.cumsum(words.is_word & ~continues)


def summed_over(values: NDArray, group: NDArray) -> NDArray:
    """For each row, the sum of its group's rows."""
    totals = np.zeros((len(values) + 1, values.shape[1]))
    np.add.at(totals, group, values)
    return totals[group]


def _highest(odds: NDArray, words: WordTable, group: NDArray) -> NDArray:
    """Give each word the highest log-odds in its group. Punctuation is left out."""
    is_word = words.is_word[:, None]
    return np.where(is_word, highest_in_group(np.where(is_word, odds, -np.inf), group), -np.inf)


def averaged(odds: NDArray, words: WordTable, group: NDArray) -> NDArray:
    """Give each group its words' mean log-odds, unless one of them is likely to be in a mention.

    Otherwise one faint doubt in a long name of a firm or a long date would hide all of it.
    """
    is_word, highest = words.is_word[:, None], _highest(odds, words, group)
    mean = summed_over(odds * is_word, group) / np.maximum(summed_over(is_word, group), 1)
    return np.where(highest > 0, highest, mean)


def spread_names(
    odds: NDArray, is_sure: NDArray, words: WordTable, group: NDArray
) -> tuple[NDArray, NDArray]:
    """Raise the log-odds so that a hidden name is hidden whole, and everywhere in its Doc.

    Also returns each word's log-odds as a name, which is -inf if the word cannot pass for one.
    `odds` and `is_sure` are (tokens, columns).
    """
    odds = _highest(odds, words, group)
    # A word in lower case passes for a name only if it is likely to be in a mention.
    is_likely = (odds > 0) | highest_in_group(is_sure, group)
    is_name = ~words.is_common[:, None] & (~words.is_lower[:, None] | is_likely)
    as_name = np.where(is_name, odds, -np.inf)
    odds = np.maximum(odds, highest_in_group(as_name, words.same_word))
    return _highest(odds, words, group), as_name
