"""`spacy-uq distill`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typing_extensions import Unpack

from ..cascades.distillation.run import TeachingFiles, teach_and_compare
from ..cascades.distillation.student import teacher_of
from ..cascades.fitting import cascade_in
from ..cascades.routing import RoutingRequest, RoutingSummary
from ..cascades.text_file import read_texts
from ..files.labelled.customers import NO_COLUMN
from ..files.reader import Reading
from ..files.write.model_output import ModelOutput
from ..files.write.output import Output
from ..pipeline.storage.loading import ModelLike, open_pipeline
from ..training.config import ModelOptions
from .figure_files import save_with_report
from .shell import flags
from .shell.declaration import Flag, command
from .shell.plain_text import summaries_text


def _show(summary: RoutingSummary, keywords: Mapping[str, Any]) -> str:
    return summaries_text({"student" if keywords["agreement"] is None else "uq_cascade": summary})


@command(
    example="spacy-uq distill big_model inbox.txt -o model --agreement 0.98",
    show=_show,
    uses_groups=True,
)
def distill(
    teacher: Annotated[ModelLike, flags.model_argument("TEACHER", "The large model to copy.")],
    data: flags.Texts,
    output: flags.Folder,
    *,
    labelled: Annotated[
        str | Path | None,
        Flag("Labelled rows to train on, beside the teacher's answers.", metavar="FILE"),
    ] = None,
    dev: Annotated[
        str | Path | None, Flag("Labelled rows for choosing the best checkpoint.", metavar="FILE")
    ] = None,
    agreement: Annotated[
        float | None,
        Flag(
            "Save the student and the teacher together as a cascade, and promise that this share "
            "of its answers match the teacher's."
        ),
    ] = None,
    risk: flags.Risk = 0.1,
    answers: Annotated[
        str | Path | None,
        Flag(
            "The file in which to save the teacher's answers, so that a second run can reuse "
            "them. Default: OUTPUT.answers."
        ),
    ] = None,
    label_map: Annotated[
        Mapping[str, str] | None,
        flags.label_map_flag(
            "TEACHER=STUDENT,...", "Rename the teacher's labels, as in PERSON=PER,GPE=LOC."
        ),
    ] = None,
    component: flags.Component = None,
    lang: Annotated[
        str | None, Flag("The language's code, such as de. Default: the teacher's language.")
    ] = None,
    vectors: flags.Vectors = None,
    config: Annotated[
        str | Path | None, Flag("The student's config: a file, or a name such as ner_fast.")
    ] = None,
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
    config: the config of a network, as a file or a shipped one's name. By default, the task's own.

    Returns how the two agree, on texts that neither was trained on.
    """
    # With no agreement asked for, the student stands alone, so nothing is sent to the teacher.
    request = RoutingRequest.of(agreement, 0 if agreement is None else None, risk)
    options = ModelOptions(
        lang=lang, vectors=vectors, config=config, steps=steps, seed=seed, gpu=gpu
    )
    renamed = label_map or {}
    inputs, models = [labelled, dev, data], [teacher, vectors, config]
    target = ModelOutput(output, report=True, force=force, source=inputs, models=models)
    kept = Path(answers or f"{target.path}.answers")
    if target.covers(kept):
        raise ValueError(f"answers (--answers) must name a file outside {output} and its report.")
    # This only checks that the file may be written. Answers are appended to it as they come.
    Output(kept, force=True, source=inputs, models=models)
    rows = read_texts(data, {**reading, "label_column": None})
    reading["group_column"] = NO_COLUMN  # The labelled files carry no promise, so need no groups.
    stage = teacher_of(open_pipeline(teacher, gpu, component), component, renamed)
    files = TeachingFiles(str(data), labelled, dev, reading, kept)
    student, nlp = teach_and_compare(stage, rows, files, renamed, request, options)
    summary = cascade_in(nlp).summary
    save_with_report(student if agreement is None else nlp, summary, target)
    return summary
