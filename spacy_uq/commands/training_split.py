"""Dividing the rows among training, picking the checkpoint, calibration and the report."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from ..core.predictions import KINDS
from ..core.promises.protocol import Level
from ..core.promises.refusal import MIN_DOCS
from ..data.dataset import Dataset, labels_of
from ..data.rows import DataError, log, quoted
from ..data.split import distinct_texts, split, warn_of_conflicts
from ..data.training_files import TrainingData
from ..pipeline.storage.training_texts import normalised

FEWEST_TEXTS = 20
# Each held-out part's share, and the fewest and most texts that it gets.
_DEV, _CALIBRATION, _TEST = (0.08, 2, 2000), (0.12, 12, 5000), (0.10, 2, 5000)
_USUAL_MOST, _UTMOST = 0.3, 0.85  # of the Docs, for one held-out part


class Parts(NamedTuple):
    training: Dataset
    dev: Dataset
    calibration: Dataset
    test: Dataset


def require_enough(data: Dataset) -> None:
    if (count := distinct_texts(data)) < FEWEST_TEXTS:
        raise DataError(
            f"{data.name}: training needs {FEWEST_TEXTS} different labelled texts or more, and "
            f"there are {count}."
        )
    if data.task == "textcat" and len(data.labels) < 2:
        raise DataError(f"{data.name}: every row has the label {data.labels[0]!r}. Add another.")
    if data.task == "textcat" and len(data.labels) > 0.9 * count:
        raise _labels_of_their_own(data)
    warn_of_conflicts(data)
    if data.task == "textcat_multilabel":
        _warn_of_labels_never_false(data)


def _warn_of_labels_never_false(data: Dataset) -> None:
    unrefuted = set(data.labels)
    for row in data.rows:
        if row.denied is None:
            unrefuted.intersection_update(row.labels or ())
        else:
            unrefuted.difference_update(row.denied)
    if unrefuted:
        log.warning(
            f"No row says no to {quoted(sorted(unrefuted), 200)}, so the model will give those to "
            "every text, and its figures cannot show that. Label some texts that lack them or, if "
            "a text has just one label, pass --task textcat."
        )


def _labels_of_their_own(data: Dataset) -> DataError:
    return DataError(
        f"{data.name}: nearly every one of the {distinct_texts(data)} texts has a label of its "
        "own. Is the label column the right one?"
    )


def _calibration_part(data: Dataset) -> tuple[float, float, int]:
    """A promise about entities or tags needs enough Docs in which the model will find some."""
    share, _, most = _CALIBRATION
    if not KINDS[data.task].pooled:
        return _CALIBRATION
    marked = sum(bool(labels_of(row, data.task)) for row in data.rows) or 1
    return share, 1.5 * MIN_DOCS * len(data.rows) / marked, most


def share_for_promises(data: Dataset, levels: Mapping[str, Level]) -> float | None:
    """The share of Docs that promises about entities or tags need, if that is more than
    calibration usually gets, and enough are left to train on.
    """
    if not (levels and KINDS[data.task].pooled and (count := distinct_texts(data))):
        return None

    def docs_with(labels: Collection[str]) -> int:
        rows = (r for r in data.rows if any(x in labels for x in labels_of(r, data.task) or ()))
        return distinct_texts(data.subset(rows))

    named = {label for level in levels.values() if isinstance(level, Mapping) for label in level}
    fewest = min(docs_with(some) for some in [data.labels, *([label] for label in named)])
    # Dealing them out is not exact, least of all for a label that only some Docs have.
    share = (MIN_DOCS + (2 if fewest == count else 10)) / max(fewest, 1)
    usual, fewest_usual, _ = _calibration_part(data)
    return share if min(max(usual, fewest_usual / count), _USUAL_MOST) < share <= _UTMOST else None


def _dealt(data: Dataset, held_out: list[tuple[float, float, int]], seed: int) -> list[Dataset]:
    count = distinct_texts(data)
    shares = [
        min(max(share, fewest / count), most / count, _USUAL_MOST)
        for share, fewest, most in held_out
    ]
    parts = split(data, [1 - sum(shares), *shares], seed, first_sees_all=True)
    if not all(part.rows for part in parts):
        raise _labels_of_their_own(data)
    return parts


def _promise_first(data: Dataset, share: float, seed: int) -> list[Dataset]:
    """The report gets Docs only if that leaves training half of them."""
    dev, test = (1 - share) / 6, _TEST[0] * ((1 - share) * 5 / 6 - _TEST[0] >= 0.5)
    shares = [1 - share - dev - test, dev, share, *[test] * bool(test)]
    return [*split(data, shares, seed, first_sees_all=True), data.subset([])][:4]


def divide(data: TrainingData, seed: int, calibration_share: float | None = None) -> Parts:
    """With no sampled rows, there are none to calibrate on or for the report."""
    sampled = data.sampled
    if not sampled.rows:
        training, dev = _dealt(data.train_only, [_DEV], seed)
        return Parts(training, dev, sampled, sampled)
    if calibration_share is None:
        training, *held_out = _dealt(sampled, [_DEV, _calibration_part(sampled), _TEST], seed)
    else:
        training, *held_out = _promise_first(sampled, calibration_share, seed)
    unseen = {normalised(row.text) for part in held_out for row in part.rows}
    more = [row for row in data.train_only.rows if normalised(row.text) not in unseen]
    if copies := len(data.train_only.rows) - len(more):
        log.info(f"Left out {copies:,} of the train-only rows, which repeat a held-out text.")
    parts = Parts(training.subset([*training.rows, *more]), *held_out)
    log.info(
        "Split into {:,} texts to train on, {:,} to pick the checkpoint, {:,} to calibrate and "
        "{:,} for the report.".format(*(len(part.rows) for part in parts))
    )
    return parts
