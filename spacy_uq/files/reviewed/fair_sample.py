"""Telling reviewers' corrections from a random sample, and drawing such a sample from them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress, groupby

import numpy as np

from ...core.audits.draw import rate_in
from ...core.predictions import Task
from ..labelled.dataset import labels_of
from ..rows import DataError, Row, log
from .frequent_texts import reviews_of_copies, with_copies
from .served_rows import Pair, ServedRows, file_of, served_pairs

_NEARLY_ALL = 0.9
_FEW_ROWS = 10
ABSTAINED_ALONE = (
    "The labelled rows are mostly those that the model abstained on. Abstained rows alone are "
    "the hard cases, and say nothing of the answers that the model gives. Calibrate on texts "
    "drawn at random, with --audit 0.1. `predict` then also marks some answers for a person to "
    "check, and its reviewed output can be used here."
)


def _in_row_order(pairs: list[Pair]) -> list[Pair]:
    """Undo a reviewer's sorting. If the numbers start again in each file, sort each file alone."""
    if len({served.number for _, served in pairs}) == len(pairs):
        return sorted(pairs, key=lambda pair: pair[1].number or 0)
    files = [list(own) for _, own in groupby(pairs, file_of)]
    return pairs if len(files) == 1 else [pair for own in files for pair in _in_row_order(own)]


def _by_calibration(rows: Sequence[Row], task: Task) -> Iterator[ServedRows]:
    pairs: dict[str, list[Pair]] = defaultdict(list)
    for row, served in served_pairs(rows):
        if served.calibrations:
            pairs[served.calibrations[0]].append((row, served))
    for name, own in pairs.items():
        yield ServedRows(with_copies(_in_row_order(own)), name, task)


def _was_reviewed(served: ServedRows) -> bool:
    return not served.is_whole or served.labelled[~served.due].mean() < _NEARLY_ALL


def was_reviewed(rows: Sequence[Row], task: Task) -> bool:
    """Whether only what abstained or was marked for audit was labelled, and not all of the file."""
    return any(map(_was_reviewed, _by_calibration(rows, task)))


def leans_to_abstained(rows: Sequence[Row], task: Task) -> bool:
    """Whether people labelled mainly the abstained rows of a model that has no audits."""
    from scipy.stats import fisher_exact

    counts = Counter(
        (served.abstained, labels_of(row, task) is not None)
        for row, served in served_pairs(rows)
        if not served.calibrations
    )
    table = [[counts[kind, True], counts[kind, False]] for kind in (True, False)]
    if not counts[False, True]:
        return counts[True, True] >= (1 if counts[False, False] else _FEW_ROWS)
    abstained, answered = (done / max(done + empty, 1) for done, empty in table)
    return answered < _NEARLY_ALL * abstained and fisher_exact(table).pvalue < 0.01


def _has_one_kind(served: ServedRows) -> bool:
    """Whether the file seems to have been cut down to its audits, or to its abstained rows."""
    if len(served.rows) < _FEW_ROWS:
        return False
    only_hard = served.abstained.all() and "textcat" in served.task
    return bool(only_hard or not (served.abstained.any() or served.is_all_the_traffic))


def _unfair(served: ServedRows) -> list[Row]:
    """Return the rows to drop so that the rest are a random sample.

    What stays is the audits, and the abstained rows that the audit draw would also have taken.
    """
    if _has_one_kind(served):
        return served.rows
    *done, backlog = served.progress
    audits, abstained = (1 if share is None else share for share in done)
    # If reviewers finished more of the audits than of the abstained rows, or the reverse, thin the
    # fuller kind to match.
    kept = served.scaled_draw * np.where(served.abstained, abstained, audits) < min(
        audits, abstained
    )
    return served.where(~kept | backlog | served.frequent)


def _sample_of_frequent_texts(served: ServedRows) -> list[Row]:
    """Take the same share of the frequent texts' copies as `_unfair` leaves of the other rows."""
    reviews = reviews_of_copies(served)
    if waiting := [i for i in np.flatnonzero(served.frequent).tolist() if i not in reviews]:
        raise DataError(
            f"{served.rows[waiting[0]].place}: this text is so frequent that it must be reviewed, "
            "and nobody has done so. Fill in one copy. `monitor` names every such text."
        )
    *done, _ = served.progress
    share = rate_in(served.calibration) * min(1 if each is None else each for each in done)
    copies = sorted(reviews, key=lambda i: served.hashes[i])
    taken = np.diff(np.round(share * np.arange(len(copies) + 1))) > 0
    return [reviews[i] for i in compress(copies, taken)]


def frequent_part(rows: Sequence[Row], task: Task) -> list[Row]:
    """Return the copies of frequent texts that complete the random sample of a reviewed file."""
    reviewed = filter(_was_reviewed, _by_calibration(rows, task))
    fair = (served for served in reviewed if not _has_one_kind(served))
    return [row for served in fair for row in _sample_of_frequent_texts(served)]


def not_at_random(rows: Sequence[Row], task: Task) -> set[str]:
    """Return the places of the rows to drop, so that the labelled rest is a random sample."""
    dropped = set()
    if leans_to_abstained(rows, task):
        dropped = {row.place for row, served in served_pairs(rows) if not served.calibrations}
    for served in filter(_was_reviewed, _by_calibration(rows, task)):
        dropped |= {row.place for row in _unfair(served)}
    return dropped


def random_part(rows: Sequence[Row], labelled: Sequence[Row], task: Task, name: str) -> list[Row]:
    """Return those of the `labelled` rows that measure a model fairly. `rows` is the whole file."""
    dropped = not_at_random(rows, task)
    kept = [row for row in labelled if row.place not in dropped]
    if not kept:
        raise DataError(
            f"{name}: no random sample can be drawn from these reviewed rows. That takes labels "
            "both for audits and for rows that abstained: abstained rows alone are the hard cases, "
            "and audits alone are the easy ones. Give all of `predict`'s output, in one file."
        )
    is_thinned = len(kept) < len(labelled)
    kept += frequent_part(rows, task)
    if is_thinned:
        log.warning(
            "These are reviewed rows, which hold more hard cases than the traffic does. A random "
            f"sample of {len(kept):,} is used: the audits, and the same share of the rows that "
            "abstained."
        )
    return kept
