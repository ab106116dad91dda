"""`spacy-uq evaluate`."""

from pathlib import Path

from typing_extensions import Unpack

from ..files.labelled.matching import read_for
from ..files.reader import Reading
from ..pipeline.sources.protocol import choose_sources, redacts
from ..pipeline.storage.loading import open_pipeline
from ..report.assessing import assess_file
from .failures import Figures, require_kept
from .figure_files import optional_outputs, refuse_report_in, write_figures
from .shell import flags
from .shell.declaration import command
from .shell.plain_text import figures_text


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
    json_file, html_file = optional_outputs([json_path, html_path], force, [data], [model])
    nlp = open_pipeline(model, gpu, component)
    if html_file and nlp.path and redacts(nlp):
        refuse_report_in(nlp.path, html_file)
    sources = list(choose_sources(nlp, component).values())
    file = read_for(nlp, sources, data, reading, label_map)
    assessments, notes = assess_file(nlp, sources, file, label_map)
    figures = {assessment.component: assessment.figures for assessment in assessments}
    about = f"texts of {Path(file.name).name}."
    write_figures(assessments, about, notes, json_file, html_file)
    if strict:
        require_kept(
            figures, [f"{x.name}'s promises" for x in sources if x.calibration.is_withdrawn]
        )
    return figures
