"""`spacy-uq calibrate`."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from spacy.language import Language
from typing_extensions import Unpack

from ..core.calibration.request import Request
from ..core.calibration.summary import Summary
from ..core.promises.protocol import Level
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
from ..pipeline.storage.loading import ModelLike, open_pipeline
from ..pipeline.storage.saving import save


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


def calibrate(
    model: ModelLike,
    data: str | Path,
    output: str | Path,
    *,
    coverage: Level | None = None,
    precision: Level | None = None,
    recall: Level | None = None,
    redact: Level | None = None,
    max_novelty: float | None = None,
    audit: float | None = None,
    reviewed: bool | None = None,
    risk: float = 0.1,
    label_map: Mapping[str, str] | None = None,
    component: str | None = None,
    gpu: int = -1,
    force: bool = False,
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
