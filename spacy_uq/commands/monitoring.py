"""`spacy-uq monitor`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spacy.language import Language
from typing_extensions import Unpack

from ..core.calibration.fitted import Calibration
from ..core.calibration.request import check_share
from ..files.labelled.dataset import LabelledFile
from ..files.labelled.matching import annotated_for, matches, read_for
from ..files.progress import progress
from ..files.read.served import CORRECTED, has_audits
from ..files.reader import Reading
from ..files.rows import DataError, Row, log
from ..monitoring.reviewed_file import reviewed_match
from ..monitoring.reviewed_rows import ReviewedRows
from ..monitoring.watching import calibrated_sources, monitoring_of, traffic_of, watching
from ..pipeline.sources.protocol import Source, redacts
from ..pipeline.storage.loading import ModelLike, open_pipeline
from ..report.monitor_page import monitor_page
from ..report.status import Status
from .evaluation import BrokenPromise, Figures
from .figure_files import figure_files, write_both


def _with_traffic(nlp: Language, status: Status, source: Source, rows: Sequence[Row]) -> Status:
    calibration = source.calibration.current()
    assert calibration is not None
    texts = progress((row.text for row in rows), "Scoring", len(rows))
    status.traffic = traffic_of(nlp, source, calibration, texts)
    status.traffic_places = [row.place for row in rows]
    if not redacts(nlp):  # or the examples would quote what is to be hidden
        status.traffic_texts = [row.text for row in rows]
    return status


def _unlabelled(
    nlp: Language, source: Source, calibration: Calibration, file: LabelledFile, *, is_meant: bool
) -> Status:
    status, rows = Status(source.filed_under), file.rows
    if calibration.audit is not None and has_audits(rows):
        own = ReviewedRows.of(file, source.task, calibration.audit.name)
        if not own.traffic:
            raise DataError(
                f"{file.name}: these rows were picked for review, and none has been labelled. To "
                "look for drift, pass all the texts."
            )
        if not is_meant:
            raise DataError(
                f"{file.name}: no audits, as every `{CORRECTED}` is empty. To look only for "
                "drift, name the column of texts with --text-column."
            )
        rows, status.notes = own.traffic, own.notes
    return _with_traffic(nlp, status, source, rows)


def _reviewed(
    nlp: Language, sources: Sequence[Source], file: LabelledFile, alpha: float
) -> list[Status]:
    audited = [x for x in sources if (own := x.calibration.current()) and own.audit] or sources
    found, statuses = list(matches(audited, file, None)), []
    for each in found:
        match, review, rows = reviewed_match(nlp, each, file)
        if not match.data.rows:
            raise DataError(f"{file.name}: no audits. {' '.join(rows.notes)}".strip())
        match.check_labels()
        source, calibration = match.source, match.source.calibration.current()
        assert calibration is not None
        collector = watching(nlp, source, calibration).add_all(match.examples(nlp))
        status = Status(source.filed_under, rows.notes)
        status.monitoring = monitoring_of(collector, review, alpha, len(found))
        statuses.append(
            _with_traffic(nlp, status, source, rows.traffic) if rows.traffic else status
        )
    return statuses


class ReviewsDue(ValueError):
    """Raised under `strict=True` while frequent texts await a review. It has the `figures`."""

    def __init__(self, message: str, figures: Figures | None = None) -> None:
        super().__init__(message)
        self.figures = figures or {}


def _require_measured(statuses: Sequence[Status], name: str) -> None:
    """A scheduled check must not pass for having measured nothing."""
    for status in statuses:
        if (monitoring := status.monitoring) is None:
            continue
        if monitoring.lacks_audits:
            raise DataError(f"{name}: {monitoring.figures['notes'][-1]}")
        if all(each["low"] is None for each in monitoring.figures["promises"].values()):
            raise ValueError(f"{status.component} has no promise that these rows can test.")


def monitor(
    model: ModelLike,
    data: str | Path,
    *,
    alpha: float = 0.05,
    json_path: str | Path | None = None,
    html_path: str | Path | None = None,
    strict: bool = False,
    component: str | None = None,
    gpu: int = -1,
    force: bool = False,
    **reading: Unpack[Reading],
) -> Figures:
    """`spacy_uq.monitor` on `predict`'s reviewed output, or on unlabelled texts.

    Returns figures by component. With `strict`, as on the command line, an alarm raises
    BrokenPromise once the files are written, and a frequent text with no review a ValueError.
    """
    check_share("alpha", alpha)
    json_file, html_file = figure_files(json_path, html_path, force, data, [model])
    nlp = open_pipeline(model, gpu, component)
    calibrated = list(calibrated_sources(nlp, component).values())
    sources = [source for source, _ in calibrated]
    file = read_for(nlp, sources, data, reading, None, "optional")
    if annotated_for(sources, file, None):
        statuses = _reviewed(nlp, sources, file, alpha)
    else:
        is_meant = bool(reading.get("text_column"))
        statuses = [_unlabelled(nlp, *pair, file, is_meant=is_meant) for pair in calibrated]
    figures: dict[str, Any] = {status.component: status.figures for status in statuses}
    _require_measured(statuses, file.name)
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
            "No promise can be checked until the frequent texts are reviewed.", figures
        )
    return figures
