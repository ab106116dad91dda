"""Applying a saved calibration to a file of scores, in constant memory."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from spacy.util import minibatch

from ..core.calibration.drift import DRIFT_ALPHA, MIN_TEXTS
from ..files.progress import progress
from ..files.reader import Reading
from .calibration import ScoreCalibration
from .columns import ScoreColumns
from .file import score_records
from .layout import NamedColumns, ScoreLayout, check_against_answers, layout_like
from .table import profile_of

_BATCH_ROWS, _DRIFT_ROWS = 2000, 100_000


def layout_of(fitted: ScoreCalibration) -> ScoreLayout:
    """Return the columns that the calibration was fitted on, or the usual ones if it had none."""
    labels = () if fitted.form.scale is None else fitted.calibration.labels
    return ScoreLayout(fitted.columns or labels or ("prediction", "score"), labels, fitted.chance)


def applied_to_file(
    fitted: ScoreCalibration,
    location: str | Path,
    reading: Reading,
    wanted: NamedColumns,
    on_drift: Callable[[dict[str, Any]], None],
) -> Iterator[dict[str, Any]]:
    """Yield a result for each row. At the end, call `on_drift` if the scores have drifted."""
    known, layout = layout_of(fitted), None
    profiles: list[dict[str, Any]] = []
    options: Any = {x: value for x, value in reading.items() if not x.endswith("_column")}
    names, labels = [*known.columns, *wanted.names], fitted.calibration.labels
    found = score_records(location, options, names, bounded=False, labels=labels)
    keys = ["label" if fitted.form.exclusive else "labels", "confidence", "abstain", "reason"]
    if not fitted.form.exclusive:
        keys.append("label_scores")
    if "coverage" in fitted.calibration.promises:
        keys.append("label_set")
    for records in minibatch(progress(found, "Applying"), _BATCH_ROWS):
        if layout is None:
            layout = layout_like(known, columns := ScoreColumns(records), wanted)
            if fitted.form.exclusive:
                check_against_answers(layout, layout.table(records), records, wanted, columns)
        predictions = fitted.predictions(layout.table(records))
        if len(profiles) * _BATCH_ROWS < _DRIFT_ROWS:
            profiles.append(profile_of(predictions))
        for record, result in zip(records, fitted.records(predictions), strict=True):
            yield {key: result[key] for key in keys} | {"input": record.fields}
    if sum(len(profile["label"]) for profile in profiles) >= MIN_TEXTS:
        profile = {name: np.concatenate([p[name] for p in profiles]) for name in profiles[0]}
        if (drift := fitted.calibration.drift.test(profile, DRIFT_ALPHA))["drifted"]:
            on_drift(drift)
