"""`spacy-uq distill`."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from typing_extensions import Unpack

from ..cascades.fitting import cascade_in, fit, join
from ..cascades.kept_replies import KeptReplies
from ..cascades.routing import RoutingSummary, Wish
from ..cascades.student import divide_texts, gold_rows, teacher_of, train_student
from ..cascades.teaching import taught
from ..files.labelled.customers import NO_COLUMN
from ..files.reader import Reading
from ..files.rows import counted, log
from ..files.write.model_output import ModelOutput
from ..files.write.output import Output
from ..pipeline.storage.loading import ModelLike, open_pipeline
from ..training.config import ModelOptions
from .cascading import read_texts, save_with_report, with_a_bar
from .shell import flags
from .shell.declaration import Flag, command
from .shell.plain_text import summaries_text


def _show(summary: RoutingSummary, keywords: Mapping[str, Any]) -> str:
    return summaries_text({"student" if keywords["agreement"] is None else "uq_cascade": summary})


@command(example="spacy-uq distill big_model inbox.txt -o model --agreement 0.98", show=_show)
def distill(
    teacher: Annotated[ModelLike, flags.model_argument("TEACHER")],
    data: flags.Texts,
    output: flags.Folder,
    *,
    labelled: Annotated[
        str | Path | None, Flag("Rows to train on with their own labels.", metavar="FILE")
    ] = None,
    dev: Annotated[
        str | Path | None, Flag("Labelled rows that choose the checkpoint.", metavar="FILE")
    ] = None,
    agreement: Annotated[
        float | None, Flag("Save student and teacher as a cascade that promises this.")
    ] = None,
    risk: flags.Risk = 0.1,
    answers: Annotated[
        str | Path | None,
        Flag("The file that keeps the teacher's answers. Default: OUTPUT.answers."),
    ] = None,
    label_map: Annotated[
        Mapping[str, str] | None,
        flags.label_map_flag(
            "TEACHER=STUDENT,...", "The student's names for the teacher's labels."
        ),
    ] = None,
    component: flags.Component = None,
    lang: Annotated[str | None, Flag("The language's code. Default: the teacher's.")] = None,
    vectors: flags.Vectors = None,
    steps: flags.Steps = None,
    seed: flags.Seed = 0,
    gpu: flags.Gpu = -1,
    force: flags.Force = False,
    **reading: Unpack[Reading],
) -> RoutingSummary:
    """Train a fast model on a teacher's answers for unlabelled texts, and save it to `output`.

    labelled: a file whose rows are trained on with their own labels.
    dev: a labelled file that chooses the checkpoint, in place of some of the teacher's answers.
    agreement: save student and teacher as a cascade that promises this.
    answers: the file that keeps the teacher's answers. By default it is OUTPUT.answers.
    label_map: what the student is to call the teacher's labels.

    Returns how the two agree, on texts that neither was trained on.
    """
    wish, renamed = Wish.of(agreement, 0 if agreement is None else None, risk), label_map or {}
    inputs, models = [labelled, dev, data], [teacher, vectors]
    target = ModelOutput(output, report=True, force=force, source=inputs, models=models)
    kept = Path(answers or f"{target.path}.answers")
    if target.covers(kept):
        raise ValueError(f"answers (--answers) must name a file outside {output} and its report.")
    Output(kept, force=True, source=inputs, models=models)  # only checked: it is added to in place
    if steps is not None and steps < 1:
        raise ValueError(f"steps must be at least 1: got {steps}.")
    reading["group_column"] = NO_COLUMN  # Distilling does not group rows by customer.
    rows = read_texts(data, {**reading, "label_column": None})
    stage = teacher_of(open_pipeline(teacher, gpu, component), component, renamed)
    names = {renamed.get(label, label) for label in stage.known or ()}
    gold, gold_dev = (
        [] if path is None else gold_rows(path, stage.source, names, reading).rows
        for path in (labelled, dev)
    )
    training, held_out = divide_texts(rows, gold + gold_dev, stage.source, wish, seed)
    options = ModelOptions(lang=lang, vectors=vectors, steps=steps, seed=seed, gpu=gpu)
    with closing(KeptReplies(stage, kept)) as asked:
        log.info(f"The teacher's answers are kept in {kept}.")
        lessons = taught(asked, training, str(data), renamed)
        if asked.n_reused:
            log.info(f"Reused {counted(asked.n_reused, 'answer')} from {kept}.")
        student = train_student(lessons, gold, gold_dev, options, stage.nlp.lang)
        (learnt,) = student.pipe_labels.values()
        known = {theirs: ours for theirs, ours in renamed.items() if ours in learnt}
        nlp = join(student, stage.nlp, known, stage.component)
        pipe = cascade_in(nlp)
        asked.known, plain, pipe.strong = pipe.strong.known, pipe.strong, asked
        fit(nlp, with_a_bar(held_out, "Comparing the two"), wish)
        plain.probe, pipe.strong = asked.probe, plain
    save_with_report(student if agreement is None else nlp, pipe.summary, target)
    return pipe.summary
