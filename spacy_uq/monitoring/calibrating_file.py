"""Calibrates a pipeline on a labelled file, or repairs its calibration on a reviewed one."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from spacy.language import Language

from ..core.calibration.request import Request
from ..core.calibration.summary import Summary
from ..files.labelled.dataset import LabelledFile
from ..files.labelled.matching import Match, matches, read_for
from ..files.reader import Reading
from ..files.reviewed.fair_sample import ABSTAINED_ALONE, leans_to_abstained, was_reviewed
from ..files.reviewed.picks import without_picks
from ..files.rows import DataError, log
from ..pipeline.calibration.calibrate import CalibrationJob, collector_for, fit_and_install
from ..pipeline.sources.protocol import choose_sources
from .repair_job import RepairJob
from .reviewed_file import reviewed_match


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
        log.info("These are reviewed rows, so they repair the calibration (see --reviewed).")
        match, review, found = reviewed_match(nlp, match, file)
        for note in found.notes:
            log.warning(note)
        job = RepairJob.of(nlp, match.source, request, review)
    else:
        match = replace(match, data=without_picks(match.data, rows))
        job = CalibrationJob(collector_for(nlp, match.source, request), request)
    match.add_to(job.collector)
    return job


def calibrate_on_file(
    nlp: Language,
    data: str | Path,
    reading: Reading,
    request: Request,
    *,
    label_map: Mapping[str, str] | None,
    component: str | None,
    reviewed: bool | None,
) -> dict[str, Summary]:
    """Calibrate each component that the file is annotated for, and return their summaries.

    If `reviewed` is None, the file's columns tell whether its rows are reviewed ones.
    """
    sources = list(choose_sources(nlp, component).values())
    file = read_for(nlp, sources, data, reading, label_map)
    found = list(matches(sources, file, label_map))
    request.check_tasks([match.source.task for match in found])
    jobs = {x.source.filed_under: _job(nlp, x, file, request, reviewed) for x in found}
    summaries = dict(zip(jobs, fit_and_install(list(jobs.values())), strict=True))
    for name, summary in summaries.items():
        if seen := summary["trained_on"]:
            total = seen + summary["examples"]
            log.info(f"{name} was trained on {seen:,} of these {total:,} texts.")
    return summaries
