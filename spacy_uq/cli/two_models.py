"""`spacy-uq cascade` and `spacy-uq distill`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from .. import commands
from . import options as o
from .printing import as_a_command, print_summaries

_ANY_MODEL = "A pipeline's folder or name, or hf:NAME."
Texts = Annotated[str, Argument(metavar="INPUT", help="Unlabelled texts, like those to come.")]


@o.reads_a_file
def cascade(
    fast: Annotated[str, Argument(metavar="FAST", help=f"It drafts. {_ANY_MODEL}")],
    strong: Annotated[str, Argument(metavar="STRONG", help="It is asked where FAST is unsure.")],
    data: Texts,
    output: o.Folder,
    agreement: Annotated[
        float | None, Option(help="How often the answer must be STRONG's. Default: 0.98.")
    ] = None,
    budget: Annotated[
        float | None, Option(metavar="SHARE", help="In place of that, the share to send on.")
    ] = None,
    risk: o.Risk = 0.1,
    label_map: Annotated[
        list[str] | None,
        Option(metavar="STRONG=FAST,...", help="FAST's names for STRONG's labels."),
    ] = None,
    component: o.Component = None,
    code: o.Code = None,
    gpu: o.Gpu = -1,
    force: o.Force = False,
    **reading: Any,
) -> None:
    """Join a fast model and a strong one, which reads only what the first is unsure of.

    For entities, STRONG reads one sentence at a time, and agreement is the F1 against that.

    Example: spacy-uq cascade model hf:dslim/bert-base-NER news.txt -o chain --agreement 0.97
    """
    with as_a_command():
        summary = commands.cascade(
            fast,
            strong,
            data,
            output,
            agreement=agreement,
            budget=budget,
            risk=risk,
            label_map=o.parse_label_map(label_map),
            component=component,
            gpu=gpu,
            force=force,
            **reading,
        )
        print_summaries({"uq_cascade": summary})


@o.reads_a_file
def distill(
    teacher: Annotated[str, Argument(metavar="TEACHER", help=_ANY_MODEL)],
    data: Texts,
    output: o.Folder,
    labelled: Annotated[
        str | None, Option(metavar="FILE", help="Rows to train on with their own labels.")
    ] = None,
    dev: Annotated[
        str | None, Option(metavar="FILE", help="Labelled rows that choose the checkpoint.")
    ] = None,
    agreement: Annotated[
        float | None, Option(help="Save student and teacher as a cascade that promises this.")
    ] = None,
    risk: o.Risk = 0.1,
    answers: Annotated[
        Path | None, Option(help="Keeps the teacher's answers. Default: OUTPUT.answers.")
    ] = None,
    label_map: Annotated[
        list[str] | None,
        Option(metavar="TEACHER=STUDENT,...", help="The student's names for the teacher's labels."),
    ] = None,
    component: o.Component = None,
    lang: Annotated[str | None, Option(help="The language's code. Default: the teacher's.")] = None,
    vectors: Annotated[str | None, Option(help="A pipeline with static vectors.")] = None,
    steps: Annotated[int | None, Option(help="Default: fitted to the size of the data.")] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="For the split and the weights.")] = 0,
    code: o.Code = None,
    gpu: o.Gpu = -1,
    force: o.Force = False,
    **reading: Any,
) -> None:
    """Train a fast model on a large one's answers, with no labels.

    Example: spacy-uq distill big_model inbox.txt -o model --agreement 0.98
    """
    with as_a_command():
        summary = commands.distill(
            teacher,
            data,
            output,
            labelled=labelled,
            dev=dev,
            agreement=agreement,
            risk=risk,
            answers=answers,
            label_map=o.parse_label_map(label_map),
            component=component,
            lang=lang,
            vectors=vectors,
            steps=steps,
            seed=seed,
            gpu=gpu,
            force=force,
            **reading,
        )
        print_summaries({"student" if agreement is None else "uq_cascade": summary})
