"""Opening a desk: the inbox, with the labels of the folder and any from before."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import cast, get_args

from ...core.calibration.request import check_share
from ...files.label_list import read_label_list
from ...files.labelled.customers import mark_customers
from ...files.labelled.dataset import Dataset, LabelledFile, labels_of
from ...files.reader import Reading
from ...files.reviewed.draws import draw_of
from ...files.rows import DataError, Row, Skipped, counted, log
from ...files.write.output import Output
from ...training.labelled_files import read_labelled
from ...training.language import choose_language
from ..inbox import Inbox
from .desk import Desk, why_full
from .entries import Entry, PageTask
from .finishing import answers_path
from .folder import PageSettings, WorkFolder

_USUAL_PRECISION = 0.95


@dataclass(frozen=True)
class Start:
    """What `spacy-uq label` was given. None leaves a choice to the folder, or to the files."""

    inbox: str | Path
    labels: str | Path | None = None
    earlier: Sequence[str | Path] = ()
    unlabelled: bool = False
    task: PageTask | None = None
    precision: float | None = None
    lang: str | None = None

    def __post_init__(self) -> None:
        if self.task not in (None, *get_args(PageTask)):
            raise ValueError(f"task must be one of {get_args(PageTask)}: got {self.task!r}.")
        if self.precision is not None:
            check_share("precision", self.precision)


def open_desk(folder: WorkFolder, start: Start, reading: Reading) -> Desk:
    """Read everything, and only then write to the folder, which must be `held`."""
    saved = folder.read_settings()
    _check_outputs(folder, start, is_ours=saved is not None)
    if saved and start.task not in (None, saved.task):
        raise ValueError(f"{folder.path} has labels for {saved.task}. Name another folder.")
    task = saved.task if saved else start.task
    listed = read_label_list(start.labels, reading.get("encoding")) if start.labels else {}
    inbox_file = LabelledFile(
        start.inbox,
        reading,
        annotation="ignored" if start.unlabelled else "optional",
        known=listed,
        multilabel=task and task == "textcat_multilabel",
    )
    mark_customers(inbox_file.rows, reading.get("group_column"), inbox_file.name)
    if not (rows := [row for row in inbox_file.rows if row.text.strip()]):
        raise DataError(f"{inbox_file.name}: there are no texts in it.")
    # A file of labels that the page did not write is taken in, as any earlier one is.
    is_foreign = not saved and folder.labels.exists() and folder.labels.stat().st_size > 0
    names = [*([folder.labels] if is_foreign else []), *start.earlier]
    files = [read_labelled(name, reading, task, [], listed) for name in names]
    task = task or _inferred_task([*files, inbox_file])

    inbox = Inbox([row.text for row in rows])
    entries = folder.read_entries(task) if saved else []
    earlier = [row for file in files for row in file.dataset(task).rows]
    if inbox_file.has(task):
        # Some tools export a text that nobody has looked at yet as having no entities.
        marked = inbox_file.dataset(task, report_skipped=False).rows
        earlier += [row for row in marked if labels_of(row, task)]
    entries += _earlier_entries(task, earlier, entries, inbox.name)
    settings = _settings(saved or PageSettings(task, _USUAL_PRECISION), start, listed, entries)
    if earlier and (why := why_full(entries, settings.labels)):
        raise DataError(
            f"{why} Give fewer earlier labels, or use `spacy-uq review` and `train` in place of "
            "the page. To ignore the inbox's own labels, pass --unlabelled."
        )
    lang = choose_language(Dataset(inbox_file.name, task, rows, []), start.lang)

    if is_foreign:
        _keep_a_copy(folder.labels)
    folder.write_entries(entries)
    folder.write_settings(settings)
    return Desk(folder, settings, entries, inbox_file.rows, inbox, lang)


def _check_outputs(folder: WorkFolder, start: Start, *, is_ours: bool) -> None:
    """Refuse now if the page would later write over an input, or a file that it did not make."""
    inputs = [start.inbox, start.labels, *start.earlier]
    Output(folder.labels, force=True, source=[start.inbox, start.labels])
    for path in (folder.model, folder.report, answers_path(folder, start.inbox)):
        if path.exists() and not is_ours:
            raise FileExistsError(
                f"Finishing would replace {path}. Move it, or name another folder."
            )
        Output(path, force=True, source=inputs, folder=path == folder.model)


def _inferred_task(files: Sequence[LabelledFile]) -> PageTask:
    for file in files:
        if {"textcat", "ner"}.intersection(file.tasks):
            return cast(PageTask, file.infer_task())
    return "textcat"


def _earlier_entries(
    task: PageTask, rows: Sequence[Row], present: Sequence[Entry], inbox: str
) -> list[Entry]:
    """Make entries of the rows whose texts have none yet.

    They only train the model, unless `review` drew them from this very inbox.
    """
    texts, draws = {x.text for x in present}, {x.draw for x in present}
    labels = {label for row in rows for label in row.labels or ()}
    skipped, found = Skipped(), {}
    for row in rows:
        if (draw := draw_of(row)) and (draw.inbox != inbox or draw in draws):
            draw = None
        if row.text in texts and not draw:
            continue
        if _is_partial(row, task, labels):
            skipped.add("with only a part of its annotation", row.place)
            continue
        answer = list(map(list, row.entities or ())) if task == "ner" else row.labels
        entry = Entry.of_row(task, row, draw).answered(answer)
        found[draw or (row.text, repr(entry.answer))] = entry
    skipped.report()
    if found:
        log.info(f"Starting from {counted(len(found), 'earlier label')}.")
    return list(found.values())


def _is_partial(row: Row, task: PageTask, labels: set[str]) -> bool:
    if task == "textcat_multilabel" and row.denied is not None:
        return not labels.issubset([*row.denied, *(row.labels or ())])
    return task == "ner" and bool(row.gaps)


def _settings(
    saved: PageSettings, start: Start, listed: dict[str, str], entries: Sequence[Entry]
) -> PageSettings:
    # A listed label that the user has since renamed or removed is not added again.
    labels = saved.labels | {
        name: text
        for name, text in listed.items()
        if name in saved.labels or name not in saved.listed
    }
    for label in sorted({label for entry in entries for label in entry.labels}):
        labels.setdefault(label, "")
    return replace(
        saved,
        precision=start.precision or saved.precision,
        labels=labels,
        listed=sorted({*saved.listed, *listed}),
    )


def _keep_a_copy(path: Path) -> None:
    """Keep the user's own file, whose other columns the page's rows do not have."""
    places = (path.with_name(f"labels.original-{number}.jsonl") for number in count(1))
    copy = next(place for place in places if not place.exists())
    with Output(copy, force=False, source=()).file("wb") as stream:
        stream.write(path.read_bytes())
    log.info(f"The page will rewrite {path}, so your own file is kept unchanged as {copy}.")
