"""Distils a teacher: asks it about texts, trains a student, and measures how the two agree."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from spacy.language import Language

from ...files.reader import Reading
from ...files.rows import Row, counted, log
from ...pipeline.components import training_texts
from ...pipeline.components.trainable import TrainableSource
from ...pipeline.sources.protocol import sources_of
from ...training.config import ModelOptions
from ..fitting import cascade_in, join
from ..routing import RoutingRequest
from ..strong_stage import StrongStage
from ..text_file import fit_on_rows
from .kept_replies import KeptReplies
from .student import check_student, divide_texts, gold_rows, train_student
from .teaching import taught


@dataclass(frozen=True)
class TeachingFiles:
    name: str  # The name of the file of unlabelled texts, for messages.
    labelled: str | Path | None  # These rows are trained on with their own labels.
    dev: str | Path | None  # These labelled rows choose the checkpoint.
    reading: Reading
    answers: Path  # The teacher's answers are kept here between runs.


def teach_and_compare(
    stage: StrongStage,
    rows: list[Row],
    files: TeachingFiles,
    renamed: Mapping[str, str],
    request: RoutingRequest,
    options: ModelOptions,
) -> tuple[Language, Language]:
    """Return the student, and the cascade of student and teacher, fitted on held-out texts.

    `renamed` gives the student's names for the teacher's labels.
    """
    check_student(stage.source.task, options)
    names = {renamed.get(label, label) for label in stage.known or ()}
    gold, gold_dev = (
        [] if path is None else gold_rows(path, stage.source, names, files.reading).rows
        for path in (files.labelled, files.dev)
    )
    training, held_out = divide_texts(rows, gold + gold_dev, stage.source, request, options.seed)
    with closing(KeptReplies(stage, files.answers)) as asked:
        log.info(f"The teacher's answers are kept in {files.answers}.")
        lessons = taught(asked, training, files.name, renamed)
        if asked.n_reused:
            log.info(f"Reused {counted(asked.n_reused, 'answer')} from {files.answers}.")
        student = train_student(lessons, gold, gold_dev, options, stage.nlp.lang)
        (learner,) = sources_of(student).values()
        if isinstance(stage.source, TrainableSource):
            training_texts.inherit(learner.model, stage.source.model)  # type: ignore[attr-defined]
        known = {theirs: ours for theirs, ours in renamed.items() if ours in learner.labels}
        nlp = join(student, stage.nlp, known, stage.component)
        pipe = cascade_in(nlp)
        # Compare through the kept answers, so that the teacher is not asked about a text twice.
        asked.known, plain, pipe.strong = pipe.strong.known, pipe.strong, asked
        fit_on_rows(nlp, held_out, "Comparing the two", request)
        plain.probe, pipe.strong = asked.probe, plain
    return student, nlp
