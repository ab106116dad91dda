"""`spacy-uq review`."""

from typing import Annotated

from typing_extensions import Unpack

from ..files.reader import Reading
from ..files.rows import counted, log
from ..files.write.output import Output
from ..files.write.records import form_of, write_records
from ..files.write.review_file import review_records
from ..labelling.review_queue import review_queue
from ..pipeline.storage.loading import open_pipeline
from .shell import flags
from .shell.declaration import Flag, command


@command(
    example="spacy-uq review model inbox.txt -n 200 -o queue.csv",
    note="Prodigy imports a .jsonl output, Label Studio a .json one, and a spreadsheet "
    ".xlsx or .csv.",
    uses_groups=True,
)
def review(
    model: flags.Model,
    data: flags.Input,
    output: flags.Results = None,
    *,
    top: Annotated[
        int | None,
        Flag("Default: 100 texts to label, or every doubted label.", names=("--top", "-n")),
    ] = None,
    random: Annotated[
        float | None,
        Flag("The share to draw at random. Default: what helps a promise most.", metavar="SHARE"),
    ] = None,
    labelled: Annotated[
        bool | None, Flag("Default: as most rows are.", names=("--labelled/--unlabelled",))
    ] = None,
    folds: Annotated[
        int | None, Flag("Score out of fold, for rows that trained the model.")
    ] = None,
    audits: Annotated[
        bool | None,
        Flag("Take all that abstain or are marked for audit. Default: if the file has audits."),
    ] = None,
    label_map: flags.LabelMap = None,
    component: flags.Component = None,
    gpu: flags.Gpu = -1,
    force: flags.Force = False,
    **reading: Unpack[Reading],
) -> int:
    """Write the rows that a person should look at, the most useful first. Returns how many.

    If most rows are `labelled`: those that the model disagrees with. If not: the `top` (100)
    unlabelled texts that are most worth labelling, of which the share `random` is drawn at random
    for the promises. `folds` scores labelled rows out of fold.
    With `audits`, the default for the output of a model that marks them: every row that abstains
    or is marked for audit, in order.
    """
    if audits and (top, random, labelled, folds) != (None, None, None, None):
        raise ValueError(
            "audits takes every row that is due, so not top, random, labelled or folds."
        )
    if random is not None and not 0 <= random <= 1:
        raise ValueError(f"random is a share, from 0 to 1: got {random}.")
    if random is not None and (labelled or folds is not None):
        raise ValueError("random is for texts to label, so not with labelled or folds.")
    if top is not None and top < 1:
        raise ValueError(f"top must be at least 1: got {top}.")
    if (form := form_of(output)) == "parquet":
        raise ValueError(
            f"Cannot write {output}: a queue is a .jsonl, .json, .csv, .tsv or .xlsx file."
        )
    target = Output(output or "-", force=force, source=data, models=[model])
    nlp = open_pipeline(model, gpu, component)
    task, items = review_queue(
        nlp,
        data,
        reading,
        top=top,
        random=random,
        labelled=labelled,
        folds=folds,
        audits=audits,
        label_map=label_map,
        component=component,
        gpu=gpu,
    )
    count = write_records(review_records(items, task, form), target)
    log.info(f"Wrote {counted(count, 'row')} to review{f' to {output}' if output else ''}.")
    return count
