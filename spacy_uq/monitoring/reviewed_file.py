"""A file of reviewed rows, as one component's calibration sees it."""

from dataclasses import replace
from typing import NamedTuple

from spacy.language import Language

from ..core.calibration.fitted import Calibration
from ..core.promises.refusal import CalibrationError
from ..files.labelled.dataset import LabelledFile
from ..files.labelled.matching import Match
from ..files.read.served import served_of
from ..files.reviewed.picks import without_picks
from ..files.rows import Row
from ..pipeline.sources.protocol import routes
from .reviewed import NO_AUDIT, Review
from .reviewed_rows import ReviewedRows


class ReviewedMatch(NamedTuple):
    match: Match  # It has only the rows that people saw, in order of time.
    review: Review
    rows: ReviewedRows


def _renamed(row: Row, calibration: Calibration) -> Row:
    """Translate a reviewed row's labels into the data's names.

    A reviewer is shown the model's names, and may confirm or copy them. Entities of labels that
    were not calibrated are dropped.
    """
    if served_of(row) is None:
        return row
    theirs = set(calibration.label_map.values())
    names = {ours: name for ours, name in calibration.label_map.items() if ours not in theirs}
    pairs = zip(calibration.labels, calibration.covered, strict=True)
    unjudged = {label for label, covered in pairs if not covered}
    unjudged -= {*calibration.summary.get("redacted_labels", ())}
    entities = [e for e in row.entities or () if e.label not in unjudged]
    return replace(
        row,
        labels=row.labels and list(dict.fromkeys(names.get(x, x) for x in row.labels)),
        entities=row.entities and [e._replace(label=names.get(e.label, e.label)) for e in entities],
    )


def reviewed_match(nlp: Language, match: Match, file: LabelledFile) -> ReviewedMatch:
    source, calibration = match.source, match.source.calibration.current()
    if calibration is None or calibration.audit is None:
        raise CalibrationError(f"Cannot use reviewed rows for {source.filed_under}. {NO_AUDIT}")
    rows = ReviewedRows.of(file.for_group(source.span_group), source.task, calibration.audit.name)
    seen = [_renamed(row, calibration) for row in rows.seen]
    data = match.data.subset(seen)
    if seen and rows.progress is None:
        data = without_picks(data)
    review = Review(None, routes(nlp, source), lambda at: data.rows[at].place, rows.census)
    if review.routes:
        review = replace(review, progress=rows.progress)
    # List the labels under the data's names, or a model's name would count as a false label.
    if calibration.label_map:
        names = calibration.label_map
        data = replace(data, labels=sorted({names.get(label, label) for label in data.labels}))
    return ReviewedMatch(replace(match, data=data), review, rows)
