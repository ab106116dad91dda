"""Reading everything that `train` is given: true labels, names, weak labels and bare texts."""

import random
import shlex
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..core.copies import copy_groups
from ..core.predictions import Task
from ..files.label_list import read_label_list
from ..files.labelled.dataset import Dataset, check_task, labels_of
from ..files.labels import spelt_plainly
from ..files.read.served import has_audits
from ..files.reader import Reading
from ..files.reviewed.picks import is_from_queue
from ..files.rows import DataError, Row, counted, log, quoted
from ..files.unlabelled import Sample, add_unlabelled
from ..models.few_shot.architecture import MAX_UNLABELLED
from .labelled_files import TrainingData, read_labelled, read_training_files
from .random_rows import MOST_AUC, separability

MOST_CHARACTERS = 3_000_000  # Of unlabelled text, and again of weak rows: minutes on a CPU.
_NOT_AT_RANDOM = (
    "{rows} (first: {first}) were not drawn at random from the unlabelled texts. The two sets "
    "are easy to tell apart (AUC {auc:.2f}, where 0.5 means alike). A promise made on those rows "
    "would not hold for the unlabelled texts, so the rows only train the model."
)
_HOW_TO_SAMPLE = (
    "To get a promise, run `{command}`, label that file, and train again with it added."
)


@dataclass(frozen=True)
class TrainingFiles:
    labelled: Sequence[str | Path] = ()
    train_only: Sequence[str | Path] = ()
    unlabelled: Sequence[str | Path] = ()
    weak: Sequence[str | Path] = ()
    labels: str | Path | None = None

    @property
    def all(self) -> list[str | Path]:
        labels = [] if self.labels is None else [self.labels]
        return [*self.labelled, *self.train_only, *self.weak, *labels, *self.unlabelled]


def read_all_files(
    files: TrainingFiles, reading: Reading, task: Task | None, *, model: str | Path, seed: int
) -> TrainingData:
    """Read all of `train`'s files. `model` is the output folder, which a warning may name."""
    check_task(task)
    descriptions = {}
    if files.labels is not None:
        descriptions = read_label_list(files.labels, reading.get("encoding"))
    data = None
    if files.labelled or not (descriptions or files.weak):
        data = read_training_files(files.labelled, files.train_only, reading, task, descriptions)
    elif files.train_only:
        data = read_training_files(files.train_only, files.train_only, reading, task, descriptions)
    task = data.task if data else task

    known = [*descriptions, *(data.whole.labels if data else ())]
    # Only a classifier's rows can show how to split the cells of weak labels.
    true_rows = data.whole.rows if data and data.task.startswith("textcat") else []
    weak: list[Row] = []
    for name in files.weak:
        part = read_labelled(name, reading, task, true_rows, known, is_weak=True)
        task = task or part.infer_task()
        earlier = {label for row in weak for label in labels_of(row, task) or ()}
        part.rows = _spelt_alike(part.rows, task, earlier.union(known))
        weak += part.dataset(task).rows
    if task is None:
        log.info(
            "Only label names were given, so the task is textcat. For entities, pass --task ner."
        )
    if data is None:
        name = ", ".join(map(str, files.weak)) or str(files.labels)
        data = TrainingData.only_to_train_on(Dataset(name, task or "textcat", [], []))
    if descriptions:
        data = _with_listed_labels(data, descriptions, str(files.labels))

    sample = Sample(MAX_UNLABELLED, MOST_CHARACTERS, seed)
    sample.add(data.unlabelled)
    for name in files.unlabelled:
        add_unlabelled(sample, name, reading)
    data = replace(data, unlabelled=_drawn(sample, "unlabelled text"))
    data = _without_promises_unless_random(data, files, model)
    return _without_copies(_with_weak_rows(data, weak, seed))


def _drawn(sample: Sample, noun: str) -> list[Row]:
    if len(rows := sample.rows) < sample.n_seen:
        log.info(f"Took a random {len(rows):,} of the {counted(sample.n_seen, noun)}.")
    return rows


def _with_listed_labels(
    data: TrainingData, descriptions: dict[str, str], file: str
) -> TrainingData:
    found = data.whole.labels
    if unlisted := [label for label in found if label not in descriptions]:
        problem = f"{data.whole.name}: {file} does not list the labels {quoted(unlisted, 200)}."
        if len(unlisted) == len(found):
            listed = quoted(list(descriptions), 200)
            raise DataError(
                f"{problem} It lists {listed}. Spell the labels the same way in both files."
            )
        log.warning(f"{problem} They are kept as labels of their own.")
    return replace(data.with_labels(descriptions), descriptions=descriptions)


def _renamed(row: Row, name_of: Callable[[str], str]) -> Row:
    """Rename the row's labels. The words of an entity or a tag that gets no name are unlabelled."""
    labels, denied = (x and list(dict.fromkeys(map(name_of, x))) for x in (row.labels, row.denied))
    row = replace(row, labels=labels, denied=denied)
    if row.entities:
        entities = [entity._replace(label=name_of(entity.label)) for entity in row.entities]
        row.entities = [entity for entity in entities if entity.label]
        row.gaps = [*(row.gaps or ()), *(x[:2] for x in entities if not x.label)]
    if row.tokens and row.tokens.tags:
        row.tokens = row.tokens._replace(tags=[tag and name_of(tag) for tag in row.tokens.tags])
    return row


def _spelt_alike(rows: Sequence[Row], task: Task, known: Collection[str]) -> list[Row]:
    """Spell each weak label as the known one that it differs from only in case or spacing.

    If there is none, it takes its commonest spelling. A language model seldom keeps to one.
    """
    found = Counter(label for row in rows for label in labels_of(row, task) or ())
    best_first = [*sorted(known), *(label for label, _ in found.most_common())]
    spelling = {spelt_plainly(label): label for label in reversed(best_first)}

    def respelt(label: str) -> str:
        return label if label in known else spelling.get(spelt_plainly(label), label)

    if changed := [label for label in found if respelt(label) != label]:
        log.info(
            f"Read {counted(sum(found[label] for label in changed), 'weak label')} in another "
            f"spelling, such as {quoted(changed[0])} as {quoted(respelt(changed[0]))}."
        )
    return [_renamed(row, respelt) for row in rows]


def _with_weak_rows(data: TrainingData, weak: Sequence[Row], seed: int) -> TrainingData:
    """Add a sample of the weak rows.

    A language model may make a label up. If the labels were listed, a text with any other label
    counts as unlabelled, and so do the words of such an entity or tag.
    """
    sample = Sample(MAX_UNLABELLED, MOST_CHARACTERS, seed)
    sample.add(weak)
    known = set(data.whole.labels)
    rows, unlabelled = [], list(data.unlabelled)
    new: Counter[str] = Counter()
    for row in _drawn(sample, "weak label"):
        new.update(unknown := [x for x in labels_of(row, data.task) or () if x not in known])
        if not (unknown and data.descriptions):
            rows.append(row)
        elif data.task.startswith("textcat"):
            unlabelled.append(row)
        else:
            rows.append(_renamed(row, lambda label: label if label in known else ""))
    if new and known:
        what = f"{counted(new.total(), 'weak label')}, such as {quoted(sorted(new), 200)},"
        if new.keys() >= {label for row in weak for label in labels_of(row, data.task) or ()}:
            raise DataError(f"{weak[0].place}: {what} match none of {quoted(sorted(known), 200)}.")
        if data.descriptions:
            log.warning(f"{what} are not in the list of labels, and count as no label.")
        else:
            log.warning(
                f"{what} are on no other row, so the model learns them as new labels. To ignore "
                "them, list the real labels with --labels."
            )
    if not data.descriptions:
        data = data.with_labels(new)
    # A row may say no to a label that the model lacks, which teaches it nothing.
    labels = set(data.whole.labels)
    for row in rows:
        row.denied = row.denied and [label for label in row.denied if label in labels]
    return replace(data, weak=rows, unlabelled=unlabelled)


def _without_copies(data: TrainingData) -> TrainingData:
    """Drop weak and unlabelled rows that repeat a labelled text, and repeated unlabelled rows.

    When a labelled text is left out to score the model, no copy of it may remain. And a person's
    label beats a model's.
    """
    if not (data.weak or data.unlabelled):
        return data
    labelled = data.whole.rows
    groups = iter(copy_groups(x.text for x in (*labelled, *data.weak, *data.unlabelled)).tolist())
    of_labelled, of_weak = {next(groups) for _ in labelled}, [next(groups) for _ in data.weak]
    weak = [row for row, group in zip(data.weak, of_weak, strict=True) if group not in of_labelled]
    if overruled := len(data.weak) - len(weak):
        log.info(
            f"Left out {counted(overruled, 'weak label')} of texts that also have a true label."
        )
    taken = of_labelled.union(of_weak)
    different: dict[int, Row] = {}
    for row, group in zip(data.unlabelled, groups, strict=True):
        if group not in taken:
            different.setdefault(group, row)
    return replace(data, weak=weak, unlabelled=list(different.values()))


def _review_command(files: TrainingFiles, model: str | Path) -> str:
    inbox = [files.unlabelled[0]] if files.unlabelled else [*files.labelled[:1], "--unlabelled"]
    words = ["spacy-uq", "review", model, *inbox, "--random", 1, "--top", 300, "-o", "random.csv"]
    return shlex.join(map(str, words))


def _without_promises_unless_random(
    data: TrainingData, files: TrainingFiles, model: str | Path
) -> TrainingData:
    """Make train-only the sampled rows that differ greatly from the unlabelled ones.

    Rows that `review` drew are checked apart from the rest, so that they can replace the rest.
    """
    # What is left blank in a queue, or among reviewed answers, is not like the traffic itself.
    traffic = [x for x in data.unlabelled if not is_from_queue(x) and not has_audits([x])]
    warnings = []
    for is_from_review in (False, True):
        own = [x for x in data.sampled.rows if is_from_queue(x) == is_from_review]
        if (auc := separability(own, traffic)) is not None and auc > MOST_AUC:
            rows, moved = counted(len(own), "labelled row"), set(map(id, own))
            warnings.append(_NOT_AT_RANDOM.format(rows=rows, first=own[0].place, auc=auc))
            data = replace(
                data,
                sampled=data.sampled.subset(x for x in data.sampled.rows if id(x) not in moved),
                train_only=data.sampled.subset([*data.train_only.rows, *own]),
                skipped=() if is_from_review else data.skipped,
            )
            if not files.unlabelled:  # `review` will draw from the whole file, labelled or not.
                traffic = random.Random(0).sample([*traffic, *own], len(traffic) + len(own))
    if warnings and not data.sampled.rows:
        warnings[-1] += " " + _HOW_TO_SAMPLE.format(command=_review_command(files, model))
    return replace(data, warnings=[*data.warnings, *warnings])
