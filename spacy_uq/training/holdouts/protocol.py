"""What a holdout does, with the trained model that it takes and the results that it gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc

from ...core.calibration.drift import DRIFT_ALPHA, MIN_TEXTS
from ...core.calibration.fitted import Calibration, answers_for
from ...core.calibration.novelty import Bank
from ...core.calibration.request import Request
from ...core.evidence import Evidence
from ...core.predictions import Answers, Detail
from ...files.labelled.dataset import Dataset
from ...files.labelled.matching import Match
from ...files.rows import DataError
from ...pipeline.annotation.explaining import doc_with_rivals
from ...pipeline.components.trainable import TrainableSource
from ...pipeline.judging.collect import Collector
from ..labelled_files import TrainingData


@dataclass(frozen=True)
class LeftOutEvidence:
    """Evidence on the sampled rows, in their order, from models that did not see their labels."""

    unseen: Evidence  # Each text is left out with its copies and its customer's other texts.
    recurring: Evidence | None  # Each row is left out alone. None if that makes no difference.
    bank: Bank | None  # The features of every training text, by which novelty is measured.
    curve: Mapping[int, float]  # Accuracy or F1, by the number of texts trained on.


class LeftOutPredictions(Protocol):
    """What a model would predict for each training row, had it been fitted without that row."""

    def quality(self, data: Dataset) -> float:
        """Accuracy or F1 on `data`, whose rows the model was fitted on."""

    def evidence(self, detail: Detail) -> LeftOutEvidence:
        """Judge the sampled rows, with at least the `detail` that the promises need."""

    def on_every_row(self, detail: Detail) -> Evidence:
        """Judge the train-only rows too. That can show wrong labels, but can carry no promise."""


@dataclass(frozen=True)
class Trained:
    """A pipeline as a recipe leaves it: trained, and not yet calibrated."""

    nlp: Language
    source: TrainableSource
    left_out: LeftOutPredictions | None = None  # A recipe that uses `LeaveOut` must give this.
    remarks: Sequence[str] = ()  # What to tell the user about the fit, if this model is kept.


@dataclass(frozen=True)
class Scored:
    """A model's answers for texts that it had not seen, from which a report can be built."""

    evidence: Evidence
    answers: Answers  # Under thresholds that were set on other texts, and so can be checked.
    as_saved: Answers  # Under the saved thresholds, which may be the same ones.
    texts: Sequence[str]  # By the positions in `evidence.docs`.
    annotate: Callable[[str], Doc] | None = None  # Gives these same answers, on a Doc.
    drift: Mapping[str, Any] | None = None
    curve: Mapping[int, float] | None = None

    @classmethod
    def by_running(cls, trained: Trained, data: Dataset) -> "Scored":
        """Run the pipeline over `data`, under whatever calibration it has."""
        nlp, source = trained.nlp, trained.source
        calibration = source.calibration.current()
        collector = Collector(nlp, source, Detail() if calibration is None else calibration.detail)
        if (evidence := Match(source, data, {}).add_to(collector).evidence()) is None:
            raise DataError(f"{data.name}: no row has annotation that {source.name} can use.")
        drift = None
        if calibration is not None and len(evidence.docs) >= MIN_TEXTS:
            profile = calibration.drift_profile(evidence.docs.profile, evidence.predictions)
            drift = calibration.drift.test(profile, DRIFT_ALPHA)
        answers = answers_for(evidence.predictions, calibration)
        texts, annotate = [row.text for row in data.rows], partial(doc_with_rivals, nlp)
        return cls(evidence, answers, answers, texts, annotate, drift)

    def emptied(self) -> "Scored":
        """Evidence and answers of the same types, with no Docs in them."""
        none = np.zeros(len(self.evidence.docs), bool)
        answers = self.answers.of_docs(none)
        return Scored(self.evidence.of_docs(none), answers, answers, [])


class Holdout(Protocol):
    """Says which rows a model may learn from, and then gets honest evidence about that model."""

    training: TrainingData  # The rows that the recipe may learn from.
    dev: Dataset | None  # The rows that pick a network's checkpoint.
    comparison_rows: Dataset  # The rows on which two models are compared.
    calibration_rows: Dataset  # Empty if no rows were drawn at random.
    how_compared: str  # Opens the sentence that gives two models' scores.
    how_scored: str  # Follows "N texts of FILE" in the report.

    def quality(self, trained: Trained) -> float:
        """Accuracy or F1 on the comparison rows."""

    def calibrate(self, trained: Trained, request: Request) -> Calibration:
        """Fit a calibration on the calibration rows, or raise CalibrationError."""

    def score(self, trained: Trained, risk: float) -> Scored | None:
        """Score the model under the calibration that it now has. None if no rows are left."""
