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
    note="Name the output .jsonl for Prodigy, .json for Label Studio, or .xlsx or .csv for a "
    "spreadsheet.",
    uses_groups=True,
)
def review(
    model: flags.Model,
    data: flags.Input,
    output: flags.Results = None,
    *,
    top: Annotated[
        int | None,
        Flag(
            "How many rows to write. Default: 100 texts to label, or all labels that seem wrong.",
            names=("--top", "-n"),
        ),
    ] = None,
    random: Annotated[
        float | None,
        Flag(
            "The share of the rows to draw at random, since promises need random rows. Default: "
            "the share that helps the promise most.",
            metavar="SHARE",
        ),
    ] = None,
    labelled: Annotated[
        bool | None,
        Flag(
            "Whether to look for wrong labels, or for texts to label. Default: wrong labels, if "
            "most rows have a label.",
            names=("--labelled/--unlabelled",),
        ),
    ] = None,
    folds: Annotated[
        int | None,
        Flag(
            "For rows that trained the model: split them into this many parts, and judge each "
            "part with a new model trained on the others."
        ),
    ] = None,
    audits: Annotated[
        bool | None,
        Flag(
            "Write every row that abstains or is marked for audit. Default: on, if the input is "
            "`predict`'s output with audits."
        ),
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
            "--audits writes every row that needs a review, so it cannot be combined with --top, "
            "--random, --labelled or --folds."
        )
    if random is not None and not 0 <= random <= 1:
        raise ValueError(f"random is a share, from 0 to 1: got {random}.")
    if random is not None and (labelled or folds is not None):
        raise ValueError(
            "--random is for texts to label, so it cannot be combined with --labelled or --folds."
        )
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
