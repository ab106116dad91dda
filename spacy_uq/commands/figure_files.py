"""The files that several commands write: figures as JSON, and a report as HTML."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from spacy.language import Language

from ..cascades.routing import RoutingSummary
from ..files.write.model_output import ModelOutput
from ..files.write.output import Output
from ..pipeline.storage.saving import save
from ..report.assessment import Assessment
from ..report.cascade import fitted_part
from ..report.page import report_page


def optional_outputs(
    paths: Sequence[str | Path | None],
    force: bool,
    inputs: Sequence[str | Path | None],
    models: Sequence[object] = (),
) -> list[Output | None]:
    """Check, before any work is done, that each path that was given can be written."""
    outputs = [
        None if path is None else Output(path, force=force, source=inputs, models=models)
        for path in paths
    ]
    places = [output.path for output in outputs if output]
    if len(set(places)) < len(places):
        raise ValueError("Two outputs cannot be written to the same place. Give each its own file.")
    return outputs


def write_both(
    json_file: Output | None,
    figures: Mapping[str, Any],
    html_file: Output | None = None,
    page: Callable[[], str] = str,
) -> None:
    """Write both files or, if one of them fails, neither."""
    with ExitStack() as outputs:
        if json_file:
            outputs.enter_context(json_file.file()).write(f"{json.dumps(figures, indent=2)}\n")
        if html_file:
            outputs.enter_context(html_file.file()).write(page())


def refuse_report_in(folder: Path, report: Output) -> None:
    """Keep a redactor's report, which quotes private text, out of the folder that is shared."""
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


def save_with_report(nlp: Language, summary: RoutingSummary, target: ModelOutput) -> None:
    """Save a cascade or a student, with the report of how the two models agree."""
    with target.folder(lambda: report_page([], "", cascades=[fitted_part(summary)])) as folder:
        save(nlp, folder)
