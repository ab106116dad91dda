"""The few-shot tagger on CoNLL-2003: with picked sentences, and as a teacher.

Every round runs the functions of `review` and `train`, and goes through a queue's file.
"""

import functools
import random
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import mean
from typing import Any

import spacy
import srsly
from spacy.language import Language

from spacy_uq import commands
from spacy_uq.core.calibration.request import Request
from spacy_uq.models.few_shot import encodings
from spacy_uq.training.all_files import TrainingFiles, read_all_files
from spacy_uq.training.config import ModelOptions
from spacy_uq.training.run import TrainingResult, train_and_calibrate

from .entity_runs import Row, f1, folder_of, sentences, states_on_disk, trained, written
from .runs import Workspace, kept
from .tables import table

CORPORA = ("conll2003",)
DRAWS, LEVEL = 3, 0.9
_TYPES = ("LOC", "MISC", "ORG", "PER")
_POOL, _INBOX, _ROUND, _LABELS, _MORE_LABELS = 3000, 2000, 100, 300, 500
_UNLABELLED, _TIMED = 10_000, 400


def _kept(measure: Callable[..., Any]) -> Callable[..., Any]:
    """Keep a measurement's result in a file that is named after it and its arguments."""

    @functools.wraps(measure)
    def once(workspace: Workspace, *arguments: Any) -> Any:
        name = "-".join(map(str, ["loop", measure.__name__, *arguments]))
        return kept(folder_of(workspace) / f"{name}.json", lambda: measure(workspace, *arguments))

    return once


def _pool(workspace: Workspace, draw: int) -> list[Row]:
    """The same sentences in every draw, in another order. The first of them are the inbox."""
    return random.Random(draw).sample(sentences(workspace, "conll2003", "train")[:_POOL], _POOL)


def _test_f1(workspace: Workspace, nlp: Language) -> float:
    return f1(nlp, sentences(workspace, "conll2003", "test"))


def _texts_of(workspace: Workspace, name: str, rows: Sequence[Row]) -> Path:
    return written(workspace, name, ({"text": row["text"]} for row in rows))


def _train(workspace: Workspace, true: Sequence[Path]) -> TrainingResult:
    (labels := folder_of(workspace) / "types.txt").write_text("\n".join(_TYPES), "utf-8")
    files = TrainingFiles(true, labels=labels)
    data = read_all_files(files, {}, "ner", model="model", seed=0)
    return train_and_calibrate(data, ModelOptions(lang="en"), Request.of(precision=LEVEL))


def _loop(
    workspace: Workspace, inbox: Sequence[Row], shares: Sequence[float | None]
) -> tuple[TrainingResult, list[Row]]:
    """Start with no labels, and label a queue for each share of random rows."""
    truth, texts = {row["text"]: row for row in inbox}, _texts_of(workspace, "inbox", inbox)
    queue, labelled, result = folder_of(workspace) / "queue.jsonl", [], _train(workspace, [])
    for share in shares:
        commands.review(result.nlp, texts, queue, top=_ROUND, random=share, force=True)
        labelled += [row | truth[row["text"]] for row in srsly.read_jsonl(queue)]
        result = _train(workspace, [written(workspace, "labelled", labelled)])
    return result, labelled


def _figures(workspace: Workspace, nlp: Language, rows: Sequence[Row]) -> dict[str, float]:
    return {
        "Test F1": _test_f1(workspace, nlp),
        "Words": sum(len(row["text"].split()) for row in rows),
        "Entities": sum(len(row["spans"]) for row in rows),
    }


@_kept
def picked(workspace: Workspace, draw: int) -> dict[str, float]:
    result, rows = _loop(workspace, _pool(workspace, draw)[:_INBOX], [0] * (_LABELS // _ROUND))
    return _figures(workspace, result.nlp, rows)


@_kept
def at_random(workspace: Workspace, draw: int, size: int) -> dict[str, float]:
    rows = _pool(workspace, draw)[:size]
    return _figures(workspace, trained(workspace, rows), rows)


def _teacher(workspace: Workspace, draw: int) -> Language:
    return trained(workspace, _pool(workspace, draw)[:_LABELS])


def _words_a_second(nlp: Language, rows: Sequence[Row]) -> float:
    """By CPU time, from raw text, after a few other texts have warmed the pipeline up."""
    list(nlp.pipe(row["text"] for row in rows[:20]))
    start = time.process_time()
    return sum(map(len, nlp.pipe(row["text"] for row in rows[20:]))) / (time.process_time() - start)


@_kept
def distilled(workspace: Workspace, draw: int) -> dict[str, float]:
    folder, test = folder_of(workspace), sentences(workspace, "conll2003", "test")
    labelled = {row["text"] for row in _pool(workspace, draw)[:_LABELS]}
    rows = [
        row for row in sentences(workspace, "conll2003", "train") if row["text"] not in labelled
    ]
    with states_on_disk(workspace):
        teacher = _teacher(workspace, draw)
        commands.distill(
            teacher,
            _texts_of(workspace, "unlabelled", rows[:_UNLABELLED]),
            folder / "student",
            config="ner_fast",
            vectors=workspace.vectors,
            answers=folder / f"answers-{draw}",
            force=True,
        )
        teacher_f1 = _test_f1(workspace, teacher)
    student = spacy.load(folder / "student")
    return {
        "Student's words a second": _words_a_second(student, test),
        "Teacher's words a second": _words_a_second(teacher, test[:_TIMED]),
        "Student's F1": _test_f1(workspace, student),
        "Teacher's F1": teacher_f1,
    }


def _means(draws: Sequence[dict[str, float]]) -> dict[str, str]:
    values = {name: mean(draw[name] for draw in draws) for name in draws[0]}
    return {name: f"{x:,.0f}" if x > 100 else f"{x:.3g}" for name, x in values.items()}


def _picks_table(workspace: Workspace) -> str:
    ways = {f"{_LABELS} picked": [picked(workspace, draw) for draw in range(DRAWS)]}
    for size in (_LABELS, _MORE_LABELS):
        ways[f"{size} at random"] = [at_random(workspace, draw, size) for draw in range(DRAWS)]
    rows = [[name, *_means(draws).values()] for name, draws in ways.items()]
    return table(["Sentences", *picked(workspace, 0)], rows)


def _students_table(workspace: Workspace) -> str:
    return table(["", "Measured"], _means([distilled(workspace, 0)]).items())


def train(workspace: Workspace) -> None:
    _students_table(workspace)
    with states_on_disk(workspace), encodings.reusing({}):
        _picks_table(workspace)


def report(workspace: Workspace) -> str:
    parts = _picks_table, _students_table
    return "\n".join(part(workspace) for part in parts)
