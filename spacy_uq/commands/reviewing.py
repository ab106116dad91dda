"""`spacy-uq review`."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from typing_extensions import Unpack

from ..core.predictions import KINDS
from ..files.labelled.dataset import LabelledFile, labels_of
from ..files.labelled.matching import Match, annotated_for, read_for
from ..files.read.served import has_audits, own_columns
from ..files.reader import Reading
from ..files.rows import Row, counted, log
from ..files.write.output import Output
from ..files.write.records import form_of, write_records
from ..files.write.review_file import review_records
from ..labelling.audit_queue import audit_queue
from ..labelling.worth_labelling import worth_labelling
from ..labelling.wrong_labels import wrong_labels
from ..pipeline.judging.collect import label_map_of
from ..pipeline.sources.protocol import Source, choose_sources
from ..pipeline.storage.loading import open_pipeline
from .shell import flags
from .shell.declaration import Flag, command

_USUAL_QUEUE = 100


def _one_source(
    sources: Sequence[Source], file: LabelledFile, label_map: Mapping[str, str] | None
) -> Source:
    """Of those that the file is annotated for, the one that a Doc's short attributes show."""
    fitting = annotated_for(sources, file, label_map) or sources
    source = min(reversed(fitting), key=lambda source: KINDS[source.task].pooled)
    if len(sources) > 1:
        log.info(f"Reviewing for {source.filed_under} (see --component).")
    return source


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
    unlabelled texts that are most worth labelling. `folds` scores labelled rows out of fold.
    With `audits`, the default for the output of a model that marks them: every row that abstains
    or is marked for audit, in order.
    """
    picking = (top, labelled, folds) != (None, None, None)
    if audits and picking:
        raise ValueError("audits takes every row that is due, so not top, labelled or folds.")
    if top is not None and top < 1:
        raise ValueError(f"top must be at least 1: got {top}.")
    if (form := form_of(output)) == "parquet":
        raise ValueError(
            f"Cannot write {output}: a queue is a .jsonl, .json, .csv, .tsv or .xlsx file."
        )
    target = Output(output or "-", force=force, source=data, models=[model])
    nlp = open_pipeline(model, gpu, component)
    labelled = True if folds is not None and labelled is None else labelled
    sources = list(choose_sources(nlp, component).values())
    file = read_for(nlp, sources, data, reading, label_map, "required" if labelled else "optional")
    source = _one_source(sources, file, label_map)
    file = file.for_group(source.span_group)
    annotation = [labels_of(row, source.task) for row in file.rows]
    if labelled is None:
        # Some tools export a text that nobody has looked at yet as having no entities.
        annotated = len(annotation) - annotation.count(None)
        labelled = annotated > len(annotation) / 2 and sum(map(bool, annotation)) > annotated / 5
    if audits is None:
        audits = not picking and has_audits(file.rows)
    for row in () if audits else file.rows:  # or a pick would later pass for an audit
        row.other = own_columns(row)
    if audits:
        log.info("Taking the rows that abstain or are marked for audit, in order (see --audits).")
        items = list(audit_queue(nlp, source, file.rows))
    elif labelled:
        log.info("The rows are labelled, so looking for wrong labels (see --unlabelled).")
        match = Match(source, file.dataset(source.task), label_map_of(source, label_map))
        items = wrong_labels(nlp, match, folds, gpu)[:top]
    elif folds is not None:
        raise ValueError("folds is for labelled rows.")
    else:
        bare = [row for row, own in zip(file.rows, annotation, strict=True) if not own]
        bare = [Row(row.place, row.text, other=row.other) for row in bare or file.rows]
        log.info(f"Choosing what to label among {counted(len(bare), 'unlabelled row')}.")
        items = worth_labelling(nlp, source, bare, top or _USUAL_QUEUE)
    count = write_records(review_records(items, source.task, form), target)
    log.info(f"Wrote {counted(count, 'row')} to review{f' to {output}' if output else ''}.")
    return count
