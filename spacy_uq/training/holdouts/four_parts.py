"""The holdout of a network: separate rows train it, pick its checkpoint, calibrate and score it."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...core.calibration.fitted import Calibration
from ...core.calibration.periods import worse_end
from ...core.calibration.request import Request
from ...core.predictions import Detail
from ...files.labelled.dataset import Dataset
from ...files.labelled.matching import Match
from ...pipeline.calibration.calibrate import collector_for, fit_collected
from ...pipeline.judging.collect import Collector
from ..labelled_files import TrainingData
from ..parts import divide
from .label_f1 import f1_once_calibrated
from .protocol import Scored, Trained

_SCORE_KEYS = {
    "textcat": "cats_micro_f",
    "textcat_multilabel": "cats_micro_f",
    "ner": "ents_f",
    "tagger": "tag_acc",
}


def _in_file_order(whole: Dataset, part: Dataset) -> Dataset:
    in_part = set(map(id, part.rows))
    return whole.subset(row for row in whole.rows if id(row) in in_part)


class FourParts:
    how_compared = "On the dev texts"
    how_scored = " that neither trained nor calibrated it."

    def __init__(self, data: TrainingData, seed: int, calibration_share: float | None) -> None:
        self._sampled = data.sampled
        self._parts = parts = divide(data, seed, calibration_share)
        # A customer who is held out must be new to the model, weak and unlabelled rows included.
        unseen = {row.customer for part in parts[1:] for row in part.rows}
        unseen -= {None, *(row.customer for row in parts.training.rows)}
        self.training = replace(
            data,
            sampled=data.sampled.subset([]),
            train_only=parts.training,
            unlabelled=[row for row in data.unlabelled if row.customer not in unseen],
            weak=[row for row in data.weak if row.customer not in unseen],
        )
        self.dev: Dataset | None = parts.dev
        self.comparison_rows = parts.dev
        self.calibration_rows = data.with_skipped(_in_file_order(data.sampled, parts.calibration))

    def quality(self, trained: Trained) -> float:
        dev = self.comparison_rows
        if dev.task == "textcat_multilabel" and self.calibration_rows.rows:
            return f1_once_calibrated(Scored.by_running(trained, dev).evidence)
        return trained.nlp.evaluate(dev.examples(trained.nlp))[_SCORE_KEYS[dev.task]] or 0.0

    def calibrate(self, trained: Trained, request: Request) -> Calibration:
        training, data = self._parts.training, self.calibration_rows
        # Only a part of any further labels would calibrate, and a refusal must allow for that.
        ratio = len(self._sampled.rows) / max(len(self._parts.calibration.rows), 1)
        request = replace(request, labels_per_example=ratio)
        collector = collector_for(trained.nlp, trained.source, request)
        Match(trained.source, data, {}).add_to(
            collector,
            trained_on=np.isin(data.copy_groups(), training.copy_groups()),
            in_period=self._in_worse_end(trained),
        )
        return fit_collected(collector, request, [row.text for row in training.rows])

    def score(self, trained: Trained, risk: float) -> Scored | None:
        test = self._parts.test
        return Scored.by_running(trained, test) if test.rows else None

    def _in_worse_end(self, trained: Trained) -> NDArray:
        """Mark the calibration rows that lie at an end of the file where the model does worse.

        Every held-out row helps to find that end, since the calibration rows alone are few.
        """
        whole, known = self._sampled, set(self._parts.training.copy_groups())
        places = [place for place, group in enumerate(whole.copy_groups()) if group not in known]
        unseen = Match(trained.source, whole.subset(whole.rows[i] for i in places), {})
        evidence = unseen.add_to(Collector(trained.nlp, trained.source, Detail())).evidence()
        found = [] if evidence is None else evidence.docs.position[worse_end(evidence)].tolist()
        period = whole.rows[places[found[0]] : places[found[-1]] + 1] if found else []
        return np.isin(list(map(id, self.calibration_rows.rows)), list(map(id, period)))
