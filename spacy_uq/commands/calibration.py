"""`spacy-uq calibrate`."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Annotated

from spacy.language import Language
from typing_extensions import Unpack

from ..core.calibration.request import Request
from ..core.calibration.summary import Summary
from ..files.labelled.dataset import LabelledFile
from ..files.labelled.matching import Match, matches, read_for
from ..files.reader import Reading
from ..files.reviewed.fair_sample import ABSTAINED_ALONE, leans_to_abstained, was_reviewed
from ..files.reviewed.picks import without_picks
from ..files.rows import DataError, log
from ..files.secrecy import keeping_data_secret
from ..files.write.model_output import ModelOutput
from ..monitoring.repair_job import RepairJob
from ..monitoring.reviewed_file import reviewed_match
from ..pipeline.calibration.calibrate import CalibrationJob, collector_for, fit_and_install
from ..pipeline.sources.protocol import choose_sources
from ..pipeline.storage.loading import open_pipeline
from ..pipeline.storage.saving import save
from .shell import flags
from .shell.declaration import Flag, command
from .shell.plain_text import summaries_text


def _job(
    nlp: Language, match: Match, file: LabelledFile, request: Request, reviewed: bool | None
) -> CalibrationJob:
    """Gather one component's evidence, for a repair if the rows are reviewed ones."""
    rows = file.for_group(match.source.span_group).rows
    request = replace(request, label_map=match.label_map)
    job: CalibrationJob
    if reviewed is None and leans_to_abstained(rows, match.source.task):
        raise DataError(f"{file.name}: {ABSTAINED_ALONE}")
    if was_reviewed(rows, match.source.task) if reviewed is None else reviewed:
        log.info("These are reviewed rows, so repairing the calibration (see --reviewed).")
        match, review, found = reviewed_match(nlp, match, file)
        for note in found.notes:
            log.warning(note)
        job = RepairJob.of(nlp, match.source, request, review)
    else:
        match = replace(match, data=without_picks(match.data))
        job = CalibrationJob(collector_for(nlp, match.source, request), request)
    match.add_to(job.collector)
    return job


@command(
    example="spacy-uq calibrate en_core_web_sm names.jsonl -o model --label-map PERSON=PER",
    show=lambda summaries, _: summaries_text(summaries),
    uses_groups=True,
)
def calibrate(
    model: flags.Model,
    data: flags.Data,
    output: flags.Folder,
    *,
    coverage: flags.Coverage = None,
    precision: flags.Precision = None,
    recall: flags.Recall = None,
    redact: flags.Redact = None,
    max_novelty: flags.MaxNovelty = None,
    audit: flags.Audit = None,
    reviewed: Annotated[
        bool | None,
        Flag("Repair it on rows that abstained or were audited. Default: as the file shows."),
    ] = None,
    risk: flags.Risk = 0.1,
    label_map: flags.LabelMap = None,
    component: flags.Component = None,
    gpu: flags.Gpu = -1,
    force: flags.Force = False,
    **reading: Unpack[Reading],
) -> dict[str, Summary]:
    """`spacy_uq.calibrate` on a file, saved to `output`. A stock pipeline gets `uq_confidence`.

    Whether the rows are `reviewed` ones is inferred, for a file that `predict` or `review` wrote.
    With `redact`, no error or warning quotes the data.
    """
    levels = {"coverage": coverage, "precision": precision, "recall": recall, "redact": redact}
    request = Request.of(risk, None, max_novelty, audit, **levels)
    target = ModelOutput(output, report=False, force=force, source=data)
    nlp = open_pipeline(model, gpu, component)
    sources = list(choose_sources(nlp, component).values())
    with nullcontext() if redact is None else keeping_data_secret():
        file = read_for(nlp, sources, data, reading, label_map)
        found = list(matches(sources, file, label_map))
        request.check_tasks([match.source.task for match in found])
        jobs = {x.source.filed_under: _job(nlp, x, file, request, reviewed) for x in found}
        summaries = dict(zip(jobs, fit_and_install(list(jobs.values())), strict=True))
    for name, summary in summaries.items():
        if seen := summary["trained_on"]:
            total = seen + summary["examples"]
            log.info(f"{name} was trained on {seen:,} of these {total:,} texts.")
    with target.folder() as folder:
        save(nlp, folder)
    return summaries
