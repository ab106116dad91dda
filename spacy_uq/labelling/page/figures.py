"""What the page says of the model. Every number comes from the model's calibration."""

from dataclasses import dataclass

from ...core.calibration.outlook import answered_after
from ...core.promises import Precision
from ...core.words import share
from ...report.assessment import Assessment
from ...stats.selection import random_count
from ...training.checks import FEWEST_TEXTS
from ...training.labelled_files import TrainingData
from ...training.run import TrainingResult

# More labels hardly help if the next few hundred would each add under a point. A forecast from
# fewer random rows is too rough to say so.
_HUNDREDS_AHEAD, _LITTLE, _ROWS_TO_ADVISE = 3, 0.01, 100
_MOST_LUCK = 0.1
_TOO_FEW = f"The figures begin once {FEWEST_TEXTS} different random rows have a label."


@dataclass(frozen=True)
class Figures:
    advice: str = ""
    accuracy: float | None = None  # For entities, F1.
    answered: float | None = None  # It is 0 while the promise is refused.
    gain: float | None = None  # What a hundred more labels would add to `answered`.
    is_enough: bool = False  # Whether more labels will hardly help.


def figures_of(result: TrainingResult, data: TrainingData, level: float) -> Figures:
    calibration = result.calibration
    if calibration is None or calibration.saved_evidence is None:
        is_short = len(data.sampled.rows) < FEWEST_TEXTS or data.task != "ner"
        return Figures(_TOO_FEW if is_short else "The figures begin once it finds more entities.")
    summary, n_random = calibration.summary, len(data.judged.rows)
    accuracy, n_labels = summary["accuracy"], n_random + len(data.train_only.rows)
    if data.task == "ner":
        evidence = calibration.saved_evidence.evidence
        answers = evidence.predictions.uncalibrated()
        accuracy = Assessment(result.component, evidence, answers, None, ()).figures["f1"]

    def forecast(count: int) -> float:
        more_random = random_count(level, n_random, n_labels - n_random, count)
        return answered_after(calibration, level, 1 + more_random / n_random, 1 + count / n_labels)

    answered = summary.get("answered", 0.0)
    now, soon, later = map(forecast, (0, 100, 100 * _HUNDREDS_AHEAD))
    # An unlucky sample will probably catch up, which counts as a gain. A lucky one has already had
    # its gain, which matters where the forecast jumps from a refusal to a promise.
    now = min(max(now, answered - _MOST_LUCK), answered)
    gain, can_advise = max(soon - now, 0), n_random >= _ROWS_TO_ADVISE
    if refusal := summary["refused"].get(Precision.name):
        is_enough = can_advise and not later and not refusal["more_labels"]
        advice = f"Nothing can be promised at {share(level)} yet. Go on labelling."
        if is_enough:
            advice = (
                f"More labels will hardly help: {share(level)} seems out of this model's reach."
            )
        if refusal["attainable"] and can_advise:
            advice += f" These labels would carry a promise of {share(refusal['attainable'])}."
        return Figures(advice, accuracy, 0.0, gain, is_enough)
    is_enough = can_advise and max(soon, later) - now < _HUNDREDS_AHEAD * _LITTLE
    advice = "More labels will hardly help." if is_enough else "More labels should still help."
    advice += " You can finish now, and the promise holds."
    return Figures(advice, accuracy, answered, min(gain, 1 - answered), is_enough)
