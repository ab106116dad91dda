"""`spacy_uq.calibrate_scores`: promises for answers that are already in a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import srsly

from ..core.calibration.calibrators import ScoreCurve
from ..core.calibration.drift import DRIFT_ALPHA, MIN_TEXTS
from ..core.calibration.fitted import Calibration
from ..core.calibration.request import Request
from ..core.calibration.summary import Summary
from ..core.evidence import Docs, Evidence
from ..core.predictions import ClassPredictions, Predictions
from ..core.promises.protocol import Level
from ..core.promises.refusal import require
from ..core.results import Record, calibrated_measures, text_results
from ..core.saving import FORMAT_VERSION, from_plain, saved_as, to_plain
from ..pipeline.components.saved_parts import Parts
from ..stats.entropy import Measures
from .arrays import as_gold, as_table
from .fitting import Gold, about_rows, fit_scores
from .layout import ChanceOf
from .table import ScoreTable, TableForm, evidence_of, profile_of


@saved_as("score_calibration")
@dataclass(frozen=True)
class ScoreCalibration:
    """What `calibrate_scores` has fitted. It cannot see the model: fit it again if that changes."""

    calibration: Calibration
    form: TableForm
    columns: Sequence[str] = ()  # The columns of the file that it was fitted on.
    chance: ChanceOf | None = None  # Set if that file's one score was one label's chance.

    @property
    def summary(self) -> Summary:
        return Summary(self.calibration.summary)

    def __repr__(self) -> str:
        return repr(self.summary)

    def apply(self, scores: Any, labels: Iterable[Any] | None = None) -> list[Record]:
        """Return a record for each row, with a classifier's keys.

        `labels` is each row's answer if a row has one score. Otherwise it names the columns, if
        they are in another order than at calibration.
        """
        table = self._table(scores, labels)
        return self.records(self.predictions(table)) if len(table.scores) else []

    def check_drift(
        self, scores: Any, labels: Iterable[Any] | None = None, *, alpha: float = DRIFT_ALPHA
    ) -> dict[str, Any]:
        """Test new rows' scores and predicted labels for drift, like `spacy_uq.check_drift`."""
        table = self._table(scores, labels)
        require(len(table.scores), MIN_TEXTS, "rows", "check_drift")
        return self.calibration.drift.test(profile_of(self.predictions(table)), alpha)

    def to_disk(self, path: str | Path) -> None:
        """Write one file, which `spacy_uq.load_calibration` opens."""
        Path(path).write_bytes(self.to_bytes())

    def to_bytes(self) -> bytes:
        return srsly.msgpack_dumps({"format_version": FORMAT_VERSION, "stored": to_plain(self)})

    def _table(self, scores: Any, labels: Iterable[Any] | None) -> ScoreTable:
        if self.form.scale is None:
            return as_table(scores, labels, one_score=True)
        return as_table(scores, labels, one_score=False, wanted=self.calibration.labels)

    def predictions(self, table: ScoreTable) -> Predictions:
        predictions = self.form.predictions(table, self.calibration.labels)
        if isinstance(calibrator := self.calibration.calibrator, ScoreCurve):
            low, high = calibrator.curve.scores[[0, -1]]
            cause = f"the calibration is for scores from {low:g} to {high:g}, not on this scale"
            table.refuse(calibrator.curve.misfits(table.scores), cause)
        return predictions

    def evidence(self, table: ScoreTable, gold: Gold, about: Docs) -> Evidence:
        if self.form.exclusive:
            table.refuse(np.array(list(map(len, gold))) != 1, "a row must have one true label")
        label_map = self.calibration.label_map
        evidence = evidence_of(table, self.predictions(table), gold, about, label_map)
        # The drift baseline of free-text answers has no signal for the labels.
        profile = {name: evidence.docs.profile[name] for name in self.calibration.drift.signals}
        return replace(evidence, docs=replace(evidence.docs, profile=profile))

    def records(self, predictions: Predictions) -> list[Record]:
        answers, measures = self.calibration.apply(predictions), None
        if isinstance(predictions, ClassPredictions):
            own = Measures(predictions.probs, predictions.entropy, None, None)
            measures = calibrated_measures(own, predictions, answers)
        return [result.to_record() for result in text_results(predictions, answers, measures)]


def fit_table(
    table: ScoreTable, gold: Gold, about: Docs, request: Request
) -> tuple[ScoreCalibration, Evidence]:
    """Calibrate a table. Raises CalibrationError unless every promise can be made."""
    calibration, form, evidence = fit_scores(table, gold, about, request)
    return ScoreCalibration(calibration, form), evidence


def calibrate_scores(
    scores: Any,
    gold: Iterable[Any],
    labels: Iterable[Any] | None = None,
    *,
    coverage: Level | None = None,
    precision: Level | None = None,
    label_precision: Level | None = None,
    risk: float = 0.1,
    label_map: Mapping[str, str] | None = None,
    texts: Iterable[str] | None = None,
    groups: Iterable[Any] | None = None,
) -> ScoreCalibration:
    """Calibrate any model's scores, on rows that neither trained nor chose it.

    scores: (rows, labels) of probabilities, logits or log-probabilities; or one score a row, on
        any scale.
    gold: each row's true label, or for multi-label its list of them.
    labels: the columns' names, which a data frame or dicts bring along. With one score a row,
        each row's predicted label.
    texts: each row's text, so that copies of one count once.
    groups: each row's customer or thread, as in `calibrate`.

    The promises are those of `calibrate`. Raises CalibrationError if the rows cannot support one.
    """
    request = Request.of(
        risk, label_map, coverage=coverage, precision=precision, label_precision=label_precision
    )
    table = as_table(scores, labels)
    true = as_gold(gold, table)
    listed = None if texts is None else list(map(str, texts))
    customers = None if groups is None else list(groups)
    for name, values in (("gold", true), ("texts", listed), ("groups", customers)):
        if values is not None and len(values) != len(table.scores):
            raise ValueError(f"{name} has {len(values)} rows, and scores has {len(table.scores)}.")
    return fit_table(table, true, about_rows(len(true), listed, customers), request)[0]


def load_calibration(path: str | Path) -> ScoreCalibration:
    """Load what `calibrate_scores(...).to_disk` or `spacy-uq scores --save` wrote."""
    content = Path(path).read_bytes()
    parts = Parts(lambda _: content, lambda _: path)
    saved = parts.load("", lambda data: dict(srsly.msgpack_loads(data)))
    parts.check_version(saved, "")
    calibration = parts.load("", lambda _: from_plain(saved["stored"]))
    if not isinstance(calibration, ScoreCalibration):
        raise ValueError(f"Cannot load {path}: it is not a calibration of a table of scores.")
    return calibration
