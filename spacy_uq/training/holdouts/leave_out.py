"""The holdout of a closed-form fit: every row trains the model, and each is left out in turn."""

from dataclasses import replace

from ...core.calibration.cross_checking import cross_checked, under_saved_thresholds
from ...core.calibration.fitted import Calibration
from ...core.calibration.fitting import fit_calibration
from ...core.calibration.request import Request
from ...core.predictions import Detail
from ...files.labelled.dataset import Dataset
from ...files.rows import log
from ...stats.learning_curve import learning_exponent
from ..labelled_files import TrainingData
from ..split import distinct_texts
from .label_f1 import f1_once_calibrated
from .protocol import LeftOutEvidence, LeftOutPredictions, Scored, Trained


def _left_out(trained: Trained) -> LeftOutPredictions:
    assert trained.left_out is not None, "This holdout needs the recipe's left-out predictions."
    return trained.left_out


class LeaveOut:
    how_scored = (
        ", each scored by a model that was fitted without it. The share answered uses the saved "
        "threshold. To check the promises, each text was judged by thresholds that were set "
        "without it. The saved model was fitted on all of the texts, so its promises are "
        "approximate."
    )

    def __init__(self, data: TrainingData) -> None:
        self.training = data
        self.dev: Dataset | None = None
        self._found: LeftOutEvidence | None = None  # What `calibrate` was given.
        self.calibration_rows = data.judged
        self.comparison_rows = data.sampled if data.sampled.rows else data.whole
        self.how_compared = "In cross-validation"
        if distinct_texts(self.comparison_rows) < len(self.comparison_rows.rows):
            self.how_compared += ", counting each text once"

    def quality(self, trained: Trained) -> float:
        if self.training.task == "textcat_multilabel" and self.calibration_rows.rows:
            return f1_once_calibrated(_left_out(trained).evidence(Detail(signals=True)).unseen)
        return _left_out(trained).quality(self.comparison_rows)

    def calibrate(self, trained: Trained, request: Request) -> Calibration:
        log.info(
            "Fitted on every row. For the promises and the report, each text is scored by a "
            "model that was fitted without it. That is not exactly the saved model, so the "
            "promises are approximate."
        )
        detail = request.for_task(trained.source.task).detail | Detail(tokens=True)
        self._found = found = _left_out(trained).evidence(detail)
        request = replace(request, learning=learning_exponent(found.curve))
        return fit_calibration(found.unseen, request, found.bank, found.recurring)

    def score(self, trained: Trained, risk: float) -> Scored:
        found = self._found or _left_out(trained).evidence(Detail(signals=True))
        if (calibration := trained.source.calibration.current()) is None:
            answers = as_saved = found.unseen.predictions.uncalibrated()
        else:
            answers = cross_checked(calibration, found.unseen, risk, found.recurring)
            as_saved = under_saved_thresholds(calibration, found.unseen)
        texts = [row.text for row in self.calibration_rows.rows]
        return Scored(found.unseen, answers, as_saved, texts, curve=found.curve)
