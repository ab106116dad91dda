"""`spacy-uq evaluate`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from spacy.language import Language
from typing_extensions import Unpack

from ..cascades.collectors import ComparingCollector
from ..cascades.component import Cascade
from ..core.calibration.drift import DRIFT_ALPHA, MIN_TEXTS
from ..core.calibration.fitted import answers_for
from ..core.predictions import Detail
from ..files.labelled.dataset import LabelledFile
from ..files.labelled.matching import Match, matches, read_for
from ..files.reader import Reading
from ..files.reviewed.fair_sample import ABSTAINED_ALONE, leans_to_abstained, random_part
from ..files.reviewed.picks import without_picks
from ..files.rows import DataError, log
from ..files.write.output import Output
from ..pipeline.judging.collect import Collector
from ..pipeline.sources.protocol import choose_sources, redacts
from ..pipeline.storage.loading import open_pipeline
from ..report.assessment import Assessment
from ..report.page import report_page
from .failures import Figures, require_kept
from .figure_files import figure_files, write_both
from .shell import flags
from .shell.declaration import command
from .shell.plain_text import figures_text


def assess(nlp: Language, match: Match) -> Assessment:
    """From one pass of the model over the rows."""
    source, data = match.source, match.data
    calibration = source.calibration.current()
    detail = Detail() if calibration is None else calibration.detail
    collector = Collector(nlp, source, detail, match.label_map)
    if isinstance(source, Cascade):
        collector = ComparingCollector(nlp, source, detail, match.label_map)
    if (evidence := match.add_to(collector).evidence()) is None:
        raise DataError(f"{data.name}: no row has annotation that {source.filed_under} can use.")
    drift = None
    if calibration is not None and len(evidence.docs) >= MIN_TEXTS:
        profile = calibration.drift_profile(evidence.docs.profile, evidence.predictions)
        drift = calibration.drift.test(profile, DRIFT_ALPHA)
    # Another's recogniser knows many kinds of entity that a user's data never marks.
    unjudged = ~evidence.covered & source.has_foreign_labels
    return Assessment(
        source.filed_under,
        evidence,
        answers_for(evidence.predictions, calibration),
        calibration,
        texts=[row.text for row in data.rows],
        annotate=nlp,
        unjudged=unjudged,
        drift=drift,
        cascade=collector.figures(evidence) if isinstance(collector, ComparingCollector) else None,
    )


def refuse_report_in(folder: Path, report: Output) -> None:
    """A model's folder gets shared, and the report of a redaction quotes what is to be hidden."""
    if report.path.is_relative_to(folder.resolve()):
        raise ValueError(
            f"The report quotes what is to be hidden, so it cannot go in the model's folder. Name "
            f"a file outside {folder}."
        )


def write_figures(
    assessments: Sequence[Assessment],
    about: str,
    notes: Sequence[str],
    json_file: Output | None,
    html_file: Output | None,
) -> None:
    figures = {assessment.component: assessment.figures for assessment in assessments}
    write_both(json_file, figures, html_file, lambda: report_page(assessments, about, notes))


def _fair_rows(match: Match, file: LabelledFile) -> Match:
    """The rows that are a random sample. Reviewers see the hard cases, unlike the traffic."""
    rows, data = file.for_group(match.source.span_group).rows, without_picks(match.data)
    if leans_to_abstained(rows, data.task):
        raise DataError(f"{file.name}: {ABSTAINED_ALONE}")
    return replace(match, data=data.subset(random_part(rows, data.rows, data.task, file.name)))


def _is_calibration_data(assessment: Assessment) -> bool:
    docs, calibration = assessment.evidence.docs, assessment.calibration
    fresh = {signal: values[~docs.trained_on] for signal, values in docs.profile.items()}
    return calibration is not None and calibration.drift.is_of(fresh)


def _flattery(assessment: Assessment, match: Match) -> Iterator[str]:
    name, rows = match.source.name, len(match.data.rows)
    if (seen := assessment.figures["trained_on"]) > rows / 20:
        yield (
            f"{name} was trained on {seen:,} of these {rows:,} texts, so the figures flatter it. "
            "Its promises must hold without them too."
        )
    if _is_calibration_data(assessment):
        yield (
            f"{name} was calibrated on these very texts, so they are no test of its promises. "
            "Evaluate it on others."
        )


@command(
    example="spacy-uq evaluate model last_week.csv --html report.html",
    show=lambda figures, _: figures_text(figures, in_full=True),
    uses_groups=True,
)
def evaluate(
    model: flags.Model,
    data: flags.Data,
    *,
    json_path: flags.Json = None,
    html_path: flags.Html = None,
    label_map: flags.LabelMap = None,
    component: flags.Component = None,
    strict: flags.Strict = False,
    gpu: flags.Gpu = -1,
    force: flags.Force = False,
    **reading: Unpack[Reading],
) -> Figures:
    """Score a pipeline on labelled `data`, and test for drift. Returns figures by component.

    With `strict`, a broken promise raises BrokenPromise.
    """
    json_file, html_file = figure_files(json_path, html_path, force, data, [model])
    nlp = open_pipeline(model, gpu, component)
    if html_file and nlp.path and redacts(nlp):
        refuse_report_in(nlp.path, html_file)
    sources = list(choose_sources(nlp, component).values())
    file, assessments = read_for(nlp, sources, data, reading, label_map), []
    notes: list[str] = []
    for match in matches(sources, file, label_map):
        match = _fair_rows(match, file)
        match.check_labels()
        assessments.append(assessment := assess(nlp, match))
        for note in _flattery(assessment, match):
            notes.append(note)
            log.warning(note)
    figures = {assessment.component: assessment.figures for assessment in assessments}
    about = f"texts of {Path(match.data.name).name}."
    write_figures(assessments, about, notes, json_file, html_file)
    if strict:
        require_kept(
            figures, [f"{x.name}'s promises" for x in sources if x.calibration.is_withdrawn]
        )
        if any(map(_is_calibration_data, assessments)):
            raise ValueError("strict cannot pass on the texts that the promises were made from.")
    return figures
