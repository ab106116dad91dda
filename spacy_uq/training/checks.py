"""Refusing a dataset that cannot be learnt, and warning of one that will mislead."""

from ..core.copies import normalised
from ..files.labelled.dataset import Dataset, labels_of
from ..files.rows import DataError, counted, log, quoted
from ..models.few_shot.inputs import readable
from .labelled_files import TrainingData
from .split import distinct_texts, rows_by

FEWEST_TEXTS = 20


def require_enough(data: Dataset) -> None:
    if (count := distinct_texts(data)) < FEWEST_TEXTS:
        raise DataError(
            f"{data.name}: training needs {FEWEST_TEXTS} different labelled texts or more, and "
            f"there are {count}."
        )
    if data.task == "textcat" and len(data.labels) < 2:
        raise DataError(f"{data.name}: every row has the label {data.labels[0]!r}. Add another.")
    if data.task == "textcat" and len(data.labels) > 0.9 * count:
        raise too_many_labels(data)
    _warn_of_conflicts(data)
    if data.task == "textcat_multilabel":
        _warn_of_labels_never_false(data)


def require_something_of_each_label(data: TrainingData) -> None:
    """Check that each label has an example, a weak label, a description or a readable name."""
    whole = data.whole
    if not data.task.startswith("textcat"):  # Names alone teach it no entities or tags.
        _warn_of_conflicts(whole)
        return
    if data.task == "textcat" and len(whole.labels) < 2:
        raise DataError(f"{whole.name}: there is only the label {whole.labels[0]!r}. Add another.")
    shown = {label for row in (*whole.rows, *data.weak) for label in row.labels or ()}
    listed = data.descriptions.items()
    if bare := [name for name, text in listed if not (text or readable(name) or name in shown)]:
        message = (
            f"The labels {quoted(bare, 200)} have no example, and their names are not words. "
            'Describe each in the list of labels, as "name: description".'
        )
        if len(bare) >= len(whole.labels) / 2:
            raise DataError(message)
        log.warning(message)
    _warn_of_conflicts(whole)
    if data.task == "textcat_multilabel" and len(whole.rows) >= FEWEST_TEXTS:
        _warn_of_labels_never_false(whole)


def _warn_of_labels_never_false(data: Dataset) -> None:
    unrefuted = set(data.labels)
    for row in data.rows:
        if row.denied is None:
            unrefuted.intersection_update(row.labels or ())
        else:
            unrefuted.difference_update(row.denied)
    if unrefuted:
        log.warning(
            f"No row says no to {quoted(sorted(unrefuted), 200)}, so the model will give those "
            "labels to every text, and its figures will not show that fault. Label some texts "
            "that lack them. If each text has just one label, pass --task textcat."
        )


def too_many_labels(data: Dataset) -> DataError:
    return DataError(
        f"{data.name}: nearly every one of the {distinct_texts(data)} texts has a label of its "
        "own. Is the label column the right one?"
    )


def _warn_of_conflicts(data: Dataset) -> None:
    conflicts = [
        group
        for group in rows_by((normalised(row.text) for row in data.rows), data.rows)
        if len({frozenset(labels_of(row, data.task) or ()) for row in group}) > 1
        and all(row.denied == group[0].denied or row.labels and row.denied for row in group)
    ]
    if conflicts:
        places = " and ".join(row.place for row in conflicts[0][:3])
        log.warning(
            f"Found {counted(len(conflicts), 'text')} repeated with other labels (first: "
            f"{places}). Check whether those labels are right."
        )
