"""`spacy-uq monitor`."""

from pathlib import Path
from typing import Annotated, Any

from spacy.language import Language
from typing_extensions import Unpack

from ..core.calibration.request import check_share
from ..files.labelled.matching import read_for
from ..files.progress import progress
from ..files.reader import Reading
from ..files.rows import log
from ..monitoring.watching import calibrated_sources, traffic_of
from ..monitoring.watching_file import Findings, examine_file
from ..pipeline.sources.protocol import redacts
from ..pipeline.storage.loading import open_pipeline
from ..report.monitor_page import monitor_page
from ..report.status import Status, paragraphs
from .failures import BrokenPromise, Figures, ReviewsDue
from .figure_files import optional_outputs, write_both
from .shell import flags
from .shell.declaration import Flag, command


def _status(nlp: Language, found: Findings) -> Status:
    """Add the traffic's figures, and what the report needs to name and quote its rows."""
    status = Status(found.source.filed_under, found.notes, found.monitoring)
    if rows := found.traffic:
        texts = progress((row.text for row in rows), "Scoring", len(rows))
        status.traffic = traffic_of(nlp, found.source, found.calibration, texts)
        status.traffic_waiting = found.waiting
        status.traffic_places = [row.place for row in rows]
        if not redacts(nlp):  # A redactor's report must not quote what is to be hidden.
            status.traffic_texts = [row.text for row in rows]
    return status


def _show(by_component: Figures, _: object) -> str:
    return "\n".join(
        "\n\n".join(paragraphs(name, figures)) for name, figures in by_component.items()
    )


@command(
    example="spacy-uq monitor model reviewed.csv --html monitor.html",
    note="The exit status is 3 if a promise is broken. It is 1 if a frequent text must be "
    "reviewed before any promise can be checked.",
    show=_show,
    uses_groups=True,
    fixed={"strict": True},
)
def monitor(
    model: flags.Model,
    data: flags.Input,
    *,
    alpha: Annotated[
        float, Flag("The chance of a false alarm, however often you run this as the reviews grow.")
    ] = 0.05,
    json_path: flags.Json = None,
    html_path: flags.Html = None,
    strict: bool = False,
    component: flags.Component = None,
    gpu: flags.Gpu = -1,
    force: flags.Force = False,
    **reading: Unpack[Reading],
) -> Figures:
    """Run `spacy_uq.monitor` on `predict`'s reviewed output, or on unlabelled texts.

    Returns figures by component. With `strict`, as on the command line, an alarm raises
    BrokenPromise once the files are written, and a frequent text with no review a ValueError.
    """
    check_share("alpha", alpha)
    json_file, html_file = optional_outputs([json_path, html_path], force, [data], [model])
    nlp = open_pipeline(model, gpu, component)
    sources = [source for source, _ in calibrated_sources(nlp, component).values()]
    file = read_for(nlp, sources, data, reading, None, "optional")
    findings = examine_file(
        nlp,
        sources,
        file,
        alpha,
        text_column_given=bool(reading.get("text_column")),
        group_column=reading.get("group_column"),
    )
    statuses = [_status(nlp, found) for found in findings]
    figures: dict[str, Any] = {status.component: status.figures for status in statuses}
    for note in dict.fromkeys(note for each in figures.values() for note in each["notes"]):
        log.warning(note)
    write_both(json_file, figures, html_file, lambda: monitor_page(statuses, Path(file.name).name))
    broken = [
        f"{name}'s {promise}, at {own['broken_place']}"
        for name, each in figures.items()
        for promise, own in each.get("promises", {}).items()
        if own["broken"]
    ]
    if strict and broken:
        raise BrokenPromise(f"Broken: {'; '.join(broken)}.", figures)
    if strict and any(each.get("unreviewed") for each in figures.values()):
        raise ReviewsDue(
            "No promise can be checked until the frequent texts are reviewed. One copy of each "
            "is enough.",
            figures,
        )
    return figures
