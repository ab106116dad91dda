"""Judges a pipeline, or a table of scores, on a labelled file. The result is an `Assessment`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from spacy.language import Language

from ..core.calibration.cross_checking import cross_checked, under_saved_thresholds
from ..core.calibration.drift import DRIFT_ALPHA, MIN_TEXTS
from ..core.calibration.fitted import Calibration, answers_for
from ..core.calibration.fitting import cross_fitted
from ..core.evidence import Evidence
from ..core.predictions import Detail
from ..files.labelled.dataset import LabelledFile
from ..files.labelled.matching import Match, matches
from ..files.reviewed.fair_sample import ABSTAINED_ALONE, leans_to_abstained, random_part
from ..files.reviewed.picks import without_picks
from ..files.rows import DataError, log
from ..pipeline.annotation.explaining import doc_with_rivals
from ..pipeline.sources.protocol import Source
from ..tables.calibration import ScoreCalibration
from ..tables.file import LabelledScores
from .assessment import Assessment


def _was_calibrated_on(calibration: Calibration | None, evidence: Evidence) -> bool:
    docs = evidence.docs
    fresh = {signal: values[~docs.trained_on] for signal, values in docs.profile.items()}
    return calibration is not None and calibration.drift.is_of(fresh)


def assess(nlp: Language, match: Match) -> Assessment:
    """Assess one source, from one pass of the model over the rows."""
    source, data = match.source, match.data
    calibration = source.calibration.current()
    detail = Detail() if calibration is None else calibration.detail
    collector = source.collector_class("evaluation")(nlp, source, detail, match.label_map)
    if (evidence := match.add_to(collector).evidence()) is None:
        raise DataError(f"{data.name}: no row has annotation that {source.filed_under} can use.")
    drift = None
    if calibration is not None and len(evidence.docs) >= MIN_TEXTS:
        profile = calibration.drift_profile(evidence.docs.profile, evidence.predictions)
        drift = calibration.drift.test(profile, DRIFT_ALPHA)
    # A recogniser that was trained elsewhere may know kinds of entity that the data never marks.
    unjudged = ~evidence.covered & source.has_foreign_labels
    return Assessment(
        source.filed_under,
        evidence,
        answers_for(evidence.predictions, calibration),
        calibration,
        texts=[row.text for row in data.rows],
        annotate=partial(doc_with_rivals, nlp),
        unjudged=unjudged,
        drift=drift,
        cascade=collector.cascade_figures(evidence),
        calibrated_on=_was_calibrated_on(calibration, evidence),
    )


def _fair_rows(match: Match, file: LabelledFile) -> Match:
    """Keep the rows that are a random sample. Rows sent for review are harder than the rest."""
    rows = file.for_group(match.source.span_group).rows
    data = without_picks(match.data, rows)
    if leans_to_abstained(rows, data.task):
        raise DataError(f"{file.name}: {ABSTAINED_ALONE}")
    return replace(match, data=data.subset(random_part(rows, data.rows, data.task, file.name)))


def reasons_for_doubt(assessment: Assessment, name: str) -> Iterator[str]:
    """Say if the figures are too good, because these texts trained or calibrated the model."""
    rows = len(assessment.texts)
    if (seen := assessment.figures["trained_on"]) > rows / 20:
        yield (
            f"{name} was trained on {seen:,} of these {rows:,} texts, so the figures flatter it. "
            "Its promises are checked both with and without those texts."
        )
    if assessment.calibrated_on:
        yield (
            f"{name} was calibrated on these very texts, so they cannot test its promises. "
            "Evaluate it on other texts."
        )


def assess_file(
    nlp: Language,
    sources: Sequence[Source],
    file: LabelledFile,
    label_map: Mapping[str, str] | None,
) -> tuple[list[Assessment], list[str]]:
    """Assess each source that the file is annotated for. Also return the warnings for the page."""
    assessments, notes = [], []
    for match in matches(sources, file, label_map):
        match = _fair_rows(match, file)
        match.check_labels()
        assessments.append(assessment := assess(nlp, match))
        for note in reasons_for_doubt(assessment, match.source.name):
            notes.append(note)
            log.warning(note)
    return assessments, notes


def assess_scores(
    name: str,
    fitted: ScoreCalibration,
    file: LabelledScores,
    evidence: Evidence,
    risk: float | None,
) -> Assessment:
    """Assess a table of scores. Pass the `risk` only if the calibration was fitted on this table.

    Each row is then judged under rules that were fitted on the other rows.
    """
    calibration, drift, as_saved = fitted.calibration, None, None
    if risk is not None:
        answers = cross_checked(calibration, evidence, risk)
        out_of_fold = cross_fitted(type(calibration.calibrator), evidence)
        answers = replace(answers, confidence=out_of_fold.confidence)
        as_saved = under_saved_thresholds(calibration, evidence)
    else:
        answers = calibration.apply(evidence.predictions)
        if len(evidence) >= MIN_TEXTS:
            drift = calibration.drift.test(evidence.docs.profile, DRIFT_ALPHA)
    texts = [row.text or Path(row.place).name for row in file.rows]
    return Assessment(
        name,
        evidence,
        answers,
        calibration,
        texts,
        drift=drift,
        as_saved=as_saved,
        calibrated_on=risk is None and _was_calibrated_on(calibration, evidence),
    )
