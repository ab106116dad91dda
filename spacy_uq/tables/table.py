"""Answers that are already in a table, as predictions and as evidence."""

import unicodedata
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..core.evidence import Docs, Evidence
from ..core.judge import GoldLabels, judge
from ..core.predictions import (
    ClassPredictions,
    LabelSetPredictions,
    Predictions,
    ScoredAnswers,
    TextPredictions,
)
from ..core.saving import saved_as
from ..stats.calibrators import sigmoid
from ..stats.score_scales import Scale

saved_as("scale")(Scale)


@dataclass(frozen=True)
class ScoreTable:
    """A score for each of `labels` in each row; or one score a row, for that row's label."""

    scores: NDArray
    labels: Sequence[str]
    places: Sequence[str] | None = None  # Each row's place, for messages.

    @property
    def has_one_score(self) -> bool:
        return self.scores.ndim == 1

    def refuse(self, rows: NDArray, cause: str) -> None:
        """Raise a ValueError that names the first row for which `rows` is True, if there is one."""
        for row in np.flatnonzero(rows)[:1].tolist():
            place = f"Row {row}" if self.places is None else self.places[row]
            shown = np.array2string(self.scores[row], threshold=8, precision=4, separator=", ")
            raise ValueError(f"{place}: {cause}: {shown}.")

    def check(self) -> None:
        """Raise on missing or infinite scores.

        Minus infinity is a probability of 0, unless the whole row has it.
        """
        each = self.scores.reshape(len(self.scores), -1)
        self.refuse(np.isnan(each).any(axis=1), "a score is NaN or missing")
        self.refuse(np.isinf(each.max(axis=1)), "a score is infinite")
        if not self.has_one_score and len(set(self.labels)) < len(self.labels):
            twice = sorted({label for label in self.labels if self.labels.count(label) > 1})
            raise ValueError(f"The labels {twice} each have more than one column.")


def _as_stated(scores: NDArray) -> NDArray:
    """Scale scores to the confidence that they seem to claim, to report how far off that is."""
    if scores.min() >= 0:
        return scores / next(top for top in (1, 5, 10, 100, scores.max()) if scores.max() <= top)
    return np.exp(scores) if scores.max() <= 0 else sigmoid(scores)


@saved_as("table_form")
@dataclass(frozen=True)
class TableForm:
    """How to read a table. It is settled on the labelled one, and holds for all that follow."""

    scale: Scale | None  # This is None if each row has one score.
    exclusive: bool

    @classmethod
    def of(cls, table: ScoreTable, gold: Sequence[Sequence[str]]) -> "TableForm":
        table.check()
        exclusive = all(len(labels) == 1 for labels in gold)
        if table.has_one_score:
            table.refuse(
                np.array(list(map(len, gold))) != 1,
                "a row with one score needs exactly one true label",
            )
            return cls(None, exclusive)
        if exclusive and len(table.labels) < 2:
            raise ValueError(f"There is only the label {table.labels[0]!r}: give each a column.")
        return cls(Scale.of(table.scores, exclusive=exclusive), exclusive)

    def predictions(self, table: ScoreTable, known: Sequence[str] = ()) -> Predictions:
        """Convert a table to predictions.

        With one score a row, the `known` labels are numbered first.
        """
        table.check()
        if self.scale is None:
            number = {label: i for i, label in enumerate(dict.fromkeys([*known, *table.labels]))}
            return ScoredAnswers(
                doc=np.arange(len(table.scores)),
                labels=tuple(number),
                label=np.array([number[label] for label in table.labels]),
                confidence=_as_stated(table.scores),
                score=table.scores,
            )
        cause = f"the calibration is for {self.scale.kind}, and these scores are on another scale"
        table.refuse(self.scale.misfits(table.scores), cause)
        probs = self.scale.probabilities(table.scores, exclusive=self.exclusive)
        kind = TextPredictions if self.exclusive else LabelSetPredictions
        return kind.of(tuple(table.labels), probs)


def profile_of(predictions: Predictions) -> dict[str, NDArray]:
    """Return the signals that drift is measured in."""
    if isinstance(predictions, ScoredAnswers):
        return {"score": predictions.score, "label": predictions.label}
    assert isinstance(predictions, ClassPredictions)
    return {"entropy": predictions.entropy, "label": predictions.label}


def _warn_of_twins(labels: set[str]) -> None:
    """Warn of labels that differ only in form. A language model may write "Refund.", say."""
    first: dict[str, str] = {}
    for label in sorted(labels):
        plain = unicodedata.normalize("NFKC", label).casefold().strip(" .\"'")
        if first.setdefault(plain, label) != label:
            warnings.warn(
                f"{first[plain]!r} and {label!r} count as different labels, so answering one for "
                "the other is a mistake. Spell them alike, or pass label_map (--label-map).",
                stacklevel=2,
            )
            return


def _require_known(
    table: ScoreTable, gold: Sequence[Sequence[str]], label_map: Mapping[str, str]
) -> None:
    names = {label_map.get(label, label) for label in table.labels}
    unknown = np.array([not names.issuperset(labels) for labels in gold])
    if table.has_one_score and unknown.all():
        raise ValueError(
            f"None of the answers, such as {table.labels[0]!r}, is among the true labels, such as "
            f"{gold[0][0]!r}. If only the names differ, pass label_map (--label-map)."
        )
    if table.has_one_score:
        _warn_of_twins(names.union(*gold))
    elif unknown.any():
        row = int(unknown.argmax())
        place = f"Row {row}" if table.places is None else table.places[row]
        raise ValueError(
            f"{place}: the true label {min(set(gold[row]) - names)!r} matches no column of scores, "
            f"which are {sorted(names)[:20]}. If only the names differ, pass label_map "
            "(--label-map). If the model never gives that label, add a column for it."
        )


def evidence_of(
    table: ScoreTable,
    predictions: Predictions,
    gold: Sequence[Sequence[str]],
    about: Docs,
    label_map: Mapping[str, str],
) -> Evidence:
    """Judge a table.

    `gold` has each row's true labels, and `about` says which rows belong together.
    """
    _require_known(table, gold, label_map)
    if isinstance(predictions, LabelSetPredictions):
        names = sorted({label_map.get(label, label) for label in predictions.labels})
        rows = [(i, name, name in true) for i, true in enumerate(gold) for name in names]
    else:
        rows = [(i, true[0], True) for i, true in enumerate(gold)]
    doc, name, value = zip(*rows, strict=True)
    true = GoldLabels(doc=np.array(doc), name=np.array(name, object), value=np.array(value, float))
    return judge(predictions, true, replace(about, profile=profile_of(predictions)), label_map)
