"""Dividing the rows among training, picking the checkpoint, calibration and the report."""

import random
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import compress
from statistics import median
from typing import NamedTuple

from ..core.predictions import KINDS
from ..core.promises.protocol import Level
from ..core.promises.refusal import MIN_DOCS
from ..files.labelled.customers import customers_to_hold_out
from ..files.labelled.dataset import Dataset, labels_of
from ..files.rows import log
from ..stats.rates import NO_CUSTOMER
from .checks import too_many_labels
from .labelled_files import TrainingData
from .split import distinct_texts, rows_by, split

_Size = tuple[float, float, int]  # A held-out part's share, and the fewest and most texts in it.
_DEV, _CALIBRATION, _TEST = (0.08, 2, 2000), (0.12, 12, 5000), (0.10, 2, 5000)
# The largest share of the Docs that one held-out part gets: by default, and for a promise.
_USUAL_MOST, _UTMOST = 0.3, 0.85
_STOCK_COPIES, _STOCK_TIMES_USUAL = 5, 4


class DataSplit(NamedTuple):
    training: Dataset
    dev: Dataset
    calibration: Dataset
    test: Dataset


def _calibration_part(data: Dataset) -> _Size:
    """Size the calibration part. For entities or tags, it needs enough Docs that have some."""
    share, _, most = _CALIBRATION
    if not KINDS[data.task].pooled:
        return _CALIBRATION
    marked = sum(bool(labels_of(row, data.task)) for row in data.rows) or 1
    return share, 1.5 * MIN_DOCS * len(data.rows) / marked, most


def share_for_promises(data: Dataset, levels: Mapping[str, Level]) -> float | None:
    """The share of the Docs that must calibrate, to make these promises about entities or tags.

    Returns None if the usual share is enough, or if too few Docs would be left to train on.
    """
    if not (levels and KINDS[data.task].pooled and (count := distinct_texts(data))):
        return None

    def docs_with(labels: Collection[str]) -> int:
        rows = (r for r in data.rows if any(x in labels for x in labels_of(r, data.task) or ()))
        return distinct_texts(data.subset(rows))

    named = {label for level in levels.values() if isinstance(level, Mapping) for label in level}
    fewest = min(docs_with(some) for some in [data.labels, *([label] for label in named)])
    # Add a margin, since the split is not exact, above all for a label that only some Docs have.
    share = (MIN_DOCS + (2 if fewest == count else 10)) / max(fewest, 1)
    usual, fewest_usual, _ = _calibration_part(data)
    return share if min(max(usual, fewest_usual / count), _USUAL_MOST) < share <= _UTMOST else None


def _shares(count: int, texts: int, held_out: Sequence[_Size]) -> list[float]:
    """Each part's share, with the training part's first.

    `count` is the number of groups to deal out, and `texts` the number of different texts in them.
    """
    shares = [
        min(max(share, fewest / count), most / texts, _USUAL_MOST)
        for share, fewest, most in held_out
    ]
    return [1 - sum(shares), *shares]


def _shares_for_a_promise(share: float) -> list[float]:
    """Give calibration `share`. Add a test part only if half of the Docs are left to train on."""
    dev, test = (1 - share) / 6, _TEST[0]
    if 1 - share - dev - test < 0.5:
        return [1 - share - dev, dev, share]
    return [1 - share - dev - test, dev, share, test]


def _stock_phrases(data: Dataset) -> set[int]:
    """The groups of copies that are far larger than most. One would swamp a held-out part."""
    sizes = Counter(data.copy_groups())
    least = max(_STOCK_COPIES, _STOCK_TIMES_USUAL * median(sizes.values()))
    return {group for group, size in sizes.items() if size >= least}


def _dealt(
    data: Dataset, shares_of: Callable[[int], list[float]], seed: int, seen: Collection[str] = ()
) -> tuple[list[Dataset], list[float]]:
    """Deal the rows into parts, and return the parts with their shares.

    Stock phrases go to training. If there are enough customers, each stays within one part.
    Training gets a row of every label, except those that it has `seen` in other rows.
    """
    stock, groups = _stock_phrases(data), data.copy_groups()
    is_stock = [group in stock for group in groups]
    rest = data.subset(row for row, skip in zip(data.rows, is_stock, strict=True) if not skip)
    customers = customers_to_hold_out(rest.rows).tolist()
    by_text = rest.copy_groups()
    by_customer = [
        group if customer == NO_CUSTOMER else customer
        for customer, group in zip(customers, by_text, strict=True)
    ]
    for units in (by_customer, by_text):
        shares = shares_of(len(set(units)))
        parts = split(rest, shares, seed, first_sees_all=True, units=units, already_seen=seen)
        # A rare label takes all of its customer's rows to training, and may leave too few.
        sizes = zip(parts, shares, strict=True)
        if all(len(part.rows) >= share * len(rest.rows) / 2 for part, share in sizes):
            break
    parts[0].rows += compress(data.rows, is_stock)
    return parts, shares


def _without_copies_of(training: Dataset, held_out: Dataset) -> Dataset:
    """Move the held-out rows that repeat a training text into `training`, and return the rest.

    A split by customer leaves such rows, since two customers may write the same text.
    """
    known = set(training.copy_groups())
    is_known = [group in known for group in held_out.copy_groups()]
    if all(is_known):
        return held_out
    training.rows += compress(held_out.rows, is_known)
    return held_out.subset(compress(held_out.rows, (not each for each in is_known)))


def _lend_copies(training: Dataset, calibration: Dataset, share: float, seed: int) -> None:
    """Move `share` of the recurring texts' rows to calibration, but never a text's first row.

    Such texts will recur in use too, where the model knows them. A promise must hold for that.
    """
    rng, kept = random.Random(seed), []
    for first, *copies in rows_by(training.copy_groups(), training.rows):
        lent = min(int(share * (1 + len(copies)) + rng.random()), len(copies))
        rng.shuffle(copies)
        calibration.rows += copies[:lent]
        kept += [first, *copies[lent:]]
    staying = set(map(id, kept))
    training.rows = [row for row in training.rows if id(row) in staying]


def set_aside_dev(data: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    """Divide the rows into those to train on, and those that pick the checkpoint.

    If training needs every row in order to see every label, the same rows serve for both.
    """
    texts = distinct_texts(data)
    (training, dev), _ = _dealt(data, lambda count: _shares(count, texts, [_DEV]), seed)
    return training, _without_copies_of(training, dev) if dev.rows else training


def divide(data: TrainingData, seed: int, calibration_share: float | None = None) -> DataSplit:
    """Divide the rows four ways. With no sampled rows, the last two parts are empty."""
    sampled = data.sampled
    if not sampled.rows:
        return DataSplit(*set_aside_dev(data.train_only, seed), sampled, sampled)

    def shares_of(count: int) -> list[float]:
        if calibration_share is not None:
            return _shares_for_a_promise(calibration_share)
        return _shares(count, distinct_texts(sampled), [_DEV, _calibration_part(sampled), _TEST])

    seen = {label for row in data.train_only.rows for label in labels_of(row, data.task) or ()}
    dealt, shares = _dealt(sampled, shares_of, seed, seen)
    if not all(part.rows for part in dealt):
        raise too_many_labels(sampled)
    training, dev, calibration, test = [*dealt, sampled.subset([])][:4]
    dev, test = (_without_copies_of(training, part) for part in (dev, test))
    unseen = {group for part in (dev, calibration, test) for group in part.copy_groups()}
    unseen.difference_update(training.copy_groups())
    _lend_copies(training, calibration, shares[2], seed)
    extra = data.train_only
    more = list(compress(extra.rows, (group not in unseen for group in extra.copy_groups())))
    if copies := len(extra.rows) - len(more):
        log.info(f"Left out {copies:,} of the train-only rows, which repeat a held-out text.")
    parts = DataSplit(training.subset([*training.rows, *more]), dev, calibration, test)
    log.info(
        "Split into {:,} texts to train on, {:,} to pick the checkpoint, {:,} to calibrate and "
        "{:,} for the report.".format(*(len(part.rows) for part in parts))
    )
    return parts
