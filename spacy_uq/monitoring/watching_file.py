"""What a file shows of each component in use: its promises if it is reviewed, and its traffic."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from numpy.typing import NDArray
from spacy.language import Language

from ..core.calibration.fitted import Calibration
from ..files.labelled.customers import mark_customers
from ..files.labelled.dataset import LabelledFile
from ..files.labelled.matching import annotated_for, matches
from ..files.read.served import CORRECTED, has_audits
from ..files.rows import DataError, Row
from ..pipeline.sources.protocol import Source
from .alarms import Monitoring
from .reviewed import NO_AUDITED_ROWS
from .reviewed_file import reviewed_match
from .reviewed_rows import ReviewedRows
from .watching import monitoring_of, watching


class Findings(NamedTuple):
    source: Source
    calibration: Calibration
    monitoring: Monitoring | None  # None if the file has no labels.
    traffic: Sequence[Row]  # Empty if the file was cut down to the reviewed rows.
    notes: Sequence[str]  # What is odd about the file.
    waiting: NDArray | None = None  # Marks the rows of `traffic` that are in a backlog.


def _calibration_of(source: Source) -> Calibration:
    calibration = source.calibration.current()
    assert calibration is not None
    return calibration


def _unlabelled(source: Source, file: LabelledFile, text_column_given: bool) -> Findings:
    calibration = _calibration_of(source)
    if calibration.audit is None or not has_audits(file.rows):
        return Findings(source, calibration, None, file.rows, ())
    own = ReviewedRows.of(file, source.task, calibration.audit.name)
    if not own.traffic:
        raise DataError(
            f"{file.name}: these rows were picked for review, and none has been labelled. To "
            "look for drift, pass all the texts."
        )
    if not text_column_given:
        raise DataError(
            f"{file.name}: no audits have been done, as every `{CORRECTED}` cell is empty. To look "
            "only for drift, name the column of texts with --text-column."
        )
    return Findings(source, calibration, None, own.traffic, own.notes)


def _require_measured(monitoring: Monitoring, source: Source, file: LabelledFile) -> None:
    """Raise if no promise was tested, so that a scheduled check cannot pass on nothing."""
    if monitoring.rows.lacks_audits:
        raise DataError(f"{file.name}: {NO_AUDITED_ROWS}")
    if all(each["low"] is None for each in monitoring.figures["promises"].values()):
        raise ValueError(f"{source.filed_under} has no promise that these rows can test.")


def _reviewed(
    nlp: Language, sources: Sequence[Source], file: LabelledFile, alpha: float
) -> Iterator[Findings]:
    audited = [source for source in sources if _calibration_of(source).audit] or sources
    found = list(matches(audited, file, None))
    for each in found:
        match, review, rows = reviewed_match(nlp, each, file)
        if not match.data.rows:
            raise DataError(f"{file.name}: no audits were found. {' '.join(rows.notes)}".strip())
        match.check_labels()
        source, calibration = match.source, _calibration_of(match.source)
        collector = match.add_to(watching(nlp, source, calibration))
        monitoring = monitoring_of(collector, review, alpha, len(found))
        _require_measured(monitoring, source, file)
        yield Findings(source, calibration, monitoring, rows.traffic, rows.notes, rows.waiting)


def examine_file(
    nlp: Language,
    sources: Sequence[Source],
    file: LabelledFile,
    alpha: float,
    *,
    text_column_given: bool,
    group_column: str | None,
) -> list[Findings]:
    """Test the promises of the calibrated `sources` on a file, if it has labels for any of them.

    `predict`'s output with no review is refused, unless the user has shown, by naming its column
    of texts, that only drift is wanted.
    """
    if annotated_for(sources, file, None):
        mark_customers(file.rows, group_column, file.name)
        return list(_reviewed(nlp, sources, file, alpha))
    return [_unlabelled(source, file, text_column_given) for source in sources]
