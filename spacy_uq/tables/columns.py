"""Which columns of a table of answers hold the scores, the predicted label and the true one."""

import math
import re
from collections.abc import Collection, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..files.read.columns import LABEL_NAMES, TEXT_NAMES, column_named, is_blank, plain_name
from ..files.rows import DataError, Record, quoted

_TRUE_NAMES = (
    "gold", "gold label", "truth", "ground truth", "true", "true label", "y true", "actual",
    "expected", "correct answer", "correct label", "human label", "reference", "y test",
)  # fmt: skip
_PREDICTED_NAMES = (
    "prediction", "predicted", "predicted label", "pred", "pred label", "y pred", "model answer",
    "model label", "llm answer", "llm label", "guess", "y hat", "yhat",
)  # fmt: skip
_EITHER_NAMES = (*LABEL_NAMES, "answer")
_TRUE_WORDS = {"true", "truth", "gold", "actual", "expected", "human"}
_SCORE_NAMES = (
    "score", "confidence", "conf", "certainty", "probability", "prob", "proba", "logprob",
    "log prob", "logit",
)  # fmt: skip
# A name may also hold one of these among other words, as `prediction_svm` or `y_prob` does.
_PREDICTED_WORDS = {"prediction", "predictions", "predicted", "pred", "preds", "guess"}
_SCORE_WORDS = {*_SCORE_NAMES, "scores", "probs", "probabilities", "logprobs"}
# A column with one of these words holds a person's label, or says whether the model was right.
_NOT_THE_MODELS = {
    "true", "truth", "gold", "human", "annotator", "rater", "reviewer", "correct", "right", "match",
}  # fmt: skip
# Only the order of these matters, since calibration finds how often each level is right.
_LEVELS = {
    "very low": 0.1, "low": 0.3, "medium low": 0.4, "medium": 0.5, "med": 0.5, "moderate": 0.5,
    "medium high": 0.6, "high": 0.7, "very high": 0.9, "certain": 1.0,
}  # fmt: skip
HEADINGS = (*_TRUE_NAMES, *_PREDICTED_NAMES, *_SCORE_NAMES)
_SAMPLED_ROWS = 1000
_ROUNDING = 0.03  # A row of rounded probabilities may be this far from adding up to 1.
_NOISE = 0.001  # A real label's column may by chance add this much to the rows' mean miss.
_CAMEL_HUMP = re.compile("(?<=[a-z])(?=[A-Z])")
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+(e[+-]?\d+)?", re.IGNORECASE)


class Need(NamedTuple):
    """A column that the user must name."""

    cause: str
    flag: str


class Unclear(DataError):
    """Some columns could not be found, and `needs` says which options would name them."""

    def __init__(self, message: str, needs: Sequence[Need]) -> None:
        super().__init__(message)
        self.needs = needs


def words_of(name: str) -> set[str]:
    """Split a name such as `intent_prediction.name` or `predictedLabel` into its words."""
    return set(re.findall(r"[^\W_]+", _CAMEL_HUMP.sub(" ", name).casefold()))


def is_the_models(name: str) -> bool:
    """Whether a column's name says that it holds a model's answers or scores."""
    return bool(words_of(name) & (_PREDICTED_WORDS | _SCORE_WORDS))


def is_plainly_true(name: str) -> bool:
    """Whether a column's name says that it holds true labels, and not a model's."""
    spaced = plain_name(_CAMEL_HUMP.sub(" ", name))
    first, last = spaced.split(" ")[0], spaced.split(" ")[-1]
    is_label = first in _TRUE_WORDS and last in _EITHER_NAMES
    is_reversed = first in _EITHER_NAMES and last in _TRUE_WORDS and spaced.count(" ") == 1
    return is_label or is_reversed or spaced in _TRUE_NAMES or plain_name(name) in _TRUE_NAMES


def as_number(value: Any) -> float:
    """Read a number, even one written as 0,85 or 85%. Returns NaN if the value is no number."""
    if isinstance(value, str):
        value = value.strip().removesuffix("%").replace("−", "-")
        value = value.replace(",", ".") if _DECIMAL_COMMA.fullmatch(value.strip()) else value
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def as_score(value: Any) -> float:
    """Read a number, or a confidence in words such as "high". Returns NaN for anything else."""
    if math.isnan(number := as_number(value)) and isinstance(value, str):
        return _LEVELS.get(plain_name(value).strip(".").removesuffix(" confidence"), math.nan)
    return number


def as_label(value: Any) -> str:
    if isinstance(value, bool | float):
        return str(value).lower().removesuffix(".0")
    return "" if value is None else str(value).strip()


def _ends_in_score(name: str) -> bool:
    return re.split(r"[ .]", plain_name(name))[-1] in _SCORE_NAMES


def _closest(names: Sequence[str], beside: Sequence[str]) -> list[str]:
    """Keep the names that share most words with those `beside`, as one model's columns do."""
    shared = {x: sum(len(words_of(x) & words_of(other)) for other in beside) for x in names}
    return [name for name in names if shared[name] == max(shared.values())]


def _miss(totals: NDArray) -> NDArray:
    """Return how far each total is from 1, beyond what rounding explains."""
    return (np.abs(totals - 1) - _ROUNDING).clip(min=0)


class ScoreColumns:
    """What a sample of a table's rows shows about its columns."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.place = records[0].place
        sample = records[:: len(records) // _SAMPLED_ROWS + 1]
        self.names = list(dict.fromkeys(name for record in sample for name in record.fields))
        self._values = {name: [r.fields.get(name) for r in sample] for name in self.names}
        self._numbers = {x: np.array(list(map(as_number, self._values[x]))) for x in self.names}
        # A few bad cells are reported by their row, and do not hide the column.
        self.numeric = [x for x in self.names if np.isnan(self._numbers[x]).mean() < 0.5]

    def given(self, wanted: Sequence[str]) -> list[str]:
        """Resolve columns that are given by name, by position from 1, or as a range like `A..D`."""
        found = []
        for name in wanted:
            first, dots, last = name.partition("..")
            if dots and name not in self.names:
                found += self.names[self._position(first) : self._position(last) + 1]
            else:
                found.append(self.names[self._position(name)])
        return found

    def _position(self, name: str) -> int:
        if (found := column_named(name, self.names)) is not None:
            return self.names.index(found)
        raise DataError(f"{self.place}: no column is named {name!r}. {self._listed()}")

    def _called(self, names: Collection[str]) -> list[str]:
        return [name for name in self.names if plain_name(name) in names]

    def _listed(self) -> str:
        return f"Its columns are {quoted(self.names, 300)}."

    def unclear(self, *needs: Need) -> Unclear:
        """Make one error of everything that the user must name."""
        parts = " ".join(f"{cause}. Name it with {flag}." for cause, flag in needs)
        return Unclear(f"{self.place}: {parts[0].lower()}{parts[1:]} {self._listed()}", needs)

    def _one(self, what: str, flag: str, *choices: Sequence[str]) -> str:
        """Return the one column in the first choice that has any.

        Raises if there are none or several.
        """
        names = next(filter(None, choices), ())
        if len(names) != 1:
            cause = f"could be in any of {quoted(names, 200)}" if names else "is in no known column"
            raise self.unclear(Need(f"The {what} {cause}", flag))
        return names[0]

    def text(self, taken: Collection[str]) -> list[str]:
        return [
            name for name in self._called(["text"]) or self._called(TEXT_NAMES) if name not in taken
        ]

    def true_label(self, taken: Collection[str]) -> str:
        predicted = self.predicted(())
        free = [name for name in self.names if name not in (*taken, *predicted)]
        either = [x for x in self._called(_EITHER_NAMES) if x in free]
        names_columns = [
            name
            for name in free
            if {str(x).strip() for x in self._values[name] if not is_blank(x)} & {*self.numeric}
            and name not in self.numeric
        ]
        plainly = [name for name in either if plain_name(name) in ("label", "labels")]
        if true := [name for name in free if is_plainly_true(name)]:
            exact = [name for name in true if plain_name(name) in _TRUE_NAMES]
            return self._one("true label", "--label-column", exact, true)
        name = self._one("true label", "--label-column", plainly, either, names_columns)
        # `label` often holds the model's answer, so refuse if another column has the same labels.
        labels = set(map(str, self._values[name]))
        alike = [
            other
            for other in free
            if np.mean([str(value) in labels for value in self._values[other]]) > 0.5
            and (other == name or other in either or other not in self.numeric)
        ]
        return self._one("true label", "--label-column", alike)

    def predicted(self, taken: Collection[str]) -> list[str]:
        """Return the columns whose names say that they hold a model's answers."""
        return [
            name
            for name in self.names
            if name not in taken
            and (plain_name(name) in _PREDICTED_NAMES or words_of(name) & _PREDICTED_WORDS)
            and not words_of(name) & (_SCORE_WORDS | _NOT_THE_MODELS)
            and not self.has_fractions(name)
        ]

    def replies(self, true: Collection[str]) -> list[str]:
        """Return the columns that hold a model's answers, given that others hold the truth."""
        return [x for x in self._called(("answer", "output", "response")) if true and x not in true]

    def has_fractions(self, name: str) -> bool:
        numbers = self._numbers[name]
        return name in self.numeric and bool((numbers > np.floor(numbers)).any())

    def prediction(
        self, taken: Collection[str], labels: Collection[str], *, beside: Sequence[str]
    ) -> str:
        """Find the column of answers, by its name or else because it holds the true `labels`."""
        free = [name for name in self.names if name not in taken]
        holding = [
            name
            for name in free
            if np.mean([as_label(value) in labels for value in self._values[name]]) > 0.5
        ]
        named = self.predicted(taken)
        return self._one(
            "predicted label",
            "--prediction-column",
            [name for name in named if plain_name(name) in _PREDICTED_NAMES],
            _closest([name for name in named if name in holding] or named, beside),
            [name for name in self._called(_EITHER_NAMES) if name in holding],
            [name for name in holding if not words_of(name) & (_NOT_THE_MODELS | _SCORE_WORDS)],
            [name for name in self._called(_EITHER_NAMES) if name in free],
        )

    def is_lone_score(self, name: str) -> bool:
        return plain_name(name) in _SCORE_NAMES

    def one_score(
        self, taken: Collection[str], labels: Collection[str], *, beside: Sequence[str]
    ) -> str:
        """Find the column of a lone score. Numbers are preferred to words such as "high"."""
        free = [name for name in self.names if name not in taken]
        numeric = [name for name in free if name in self.numeric]
        named = [name for name in free if words_of(name) & _SCORE_WORDS]
        of_a_label = [{"p", plain_name(label)} for label in labels]
        choices = (
            [name for name in numeric if self.is_lone_score(name)],
            _closest([x for x in numeric if x in named and _ends_in_score(x)], beside),
            _closest([x for x in numeric if x in named or words_of(x) in of_a_label], beside),
            [name for name in named if len(self.scores(name)) > len(self._values[name]) / 2],
        )
        if not any(choices):
            cause = "The score is in no known column"
            if labels:
                cause += (
                    f": the true labels {quoted(sorted(labels), 200)} match no column of numbers, "
                    f"which are {quoted(numeric, 200)} (pass --label-map if only the names differ; "
                    "in JSON, give an object with a key for each label)"
                )
            raise self.unclear(Need(cause, "--score-column"))
        return self._one("score", "--score-column", *choices)

    def scores(self, name: str) -> NDArray:
        """Return a sample of a column's scores, without the cells that hold none."""
        scores = np.array(list(map(as_score, self._values[name])))
        return scores[~np.isnan(scores)]

    def answers_with_scores(self, answer: str, score: str) -> tuple[NDArray, NDArray]:
        """Return a sample of the rows that have both an answer and a number for a score."""
        answers = np.array(list(map(as_label, self._values[answer])), object)
        filled = (answers != "") & ~np.isnan(self._numbers[score])
        return answers[filled], self._numbers[score][filled]

    def by_label(self, labels: Collection[str], among: Sequence[str]) -> dict[str, str]:
        """Map columns to labels, by the pattern that fits most, as in `Refund` or `p_refund`."""
        spelling = plain_name if len(set(map(plain_name, labels))) == len(labels) else str
        label_of, name_of = ({spelling(x): x for x in some} for some in (labels, among))
        affixes = {
            (name[:at], name[at + len(label) :])
            for name in name_of
            for label in label_of
            for at in (name.find(label), name.rfind(label))
            if at >= 0
        }
        counts = {
            (before, after): sum(f"{before}{label}{after}" in name_of for label in label_of)
            for before, after in affixes
            if not before[-1:].isalnum() and not after[:1].isalnum()
        }
        most = max(counts.values(), default=0)
        if not most or most < min(2, len(labels)):
            return {}
        (before, after), *rivals = best = sorted(x for x in counts if counts[x] == most)
        if rivals:
            patterns = " or ".join(f"{before}LABEL{after}" for before, after in best)
            raise self.unclear(Need(f"The set of scores could be {patterns}", "--score-column"))
        found = {}
        for spelt, name in name_of.items():
            if spelt.startswith(before) and spelt.endswith(after):
                middle = slice(len(before), -len(after) or None)
                found[name] = label_of.get(spelt[middle], name[middle])
        return found

    def only_scores(self, columns: dict[str, str], labels: Collection[str]) -> dict[str, str]:
        """Drop the columns that are not scores.

        A column that no true label names may be a rare label's, or may be an id, a price or a
        summary such as `max_prob`. The columns whose scores add up are kept.
        """
        named = [name for name, label in columns.items() if label in labels]
        others = [x for x in columns if x not in named and x not in self._called(_SCORE_NAMES)]
        kept = self._adding_up(named, others) or self._likely_scores(columns, named, others)
        return {name: columns[name] for name in columns if name in kept}

    def _is_whole(self, name: str) -> bool:
        return bool((self._numbers[name] == self._numbers[name].round()).all())

    def _adding_up(self, named: list[str], others: list[str]) -> list[str]:
        """Return the `named` columns, and those of the `others` that fit within each row's total.

        Returns no columns unless the rows then add up, as probabilities, percentages, votes and
        log-probabilities do.
        """
        numbers = np.array([self._numbers[name] for name in (*named, *others)])
        finite = np.nan_to_num(numbers, posinf=0, neginf=0)
        scales = [finite, finite / 100, np.nan_to_num(np.exp(numbers.clip(max=1)))]
        # The named columns hold all of a row's votes, unless a rare label has some of them.
        votes = np.quantile(finite[: len(named)].sum(axis=0), 0.9, method="higher")
        if votes > 0 and all(map(self._is_whole, named)):
            scales.append(finite / votes)
        for shares in scales:
            total, rest = shares[: len(named)].sum(axis=0), shares[len(named) :]
            fits = _miss(total + rest).mean(axis=1) <= _miss(total).mean() + _NOISE
            if np.mean(_miss(total + rest[fits].sum(axis=0)) == 0) > 0.9:
                return [*named, *compress(others, fits)]
        return []

    def _likely_scores(
        self, columns: dict[str, str], named: list[str], others: list[str]
    ) -> list[str]:
        """Choose among columns that do not add up, such as logits. Raises if that is unclear.

        A column is a label's if it is named as the other labels' are, or if the model gives its
        label as an answer. A column that only repeats each row's highest score is not.
        """
        given = (value for name in self.predicted(()) for value in self._values[name])
        answers = {plain_name(as_label(value)) for value in given}
        sure = [x for x in others if columns[x] != x or plain_name(x) in answers]
        plausible = [
            x for x in others if x in sure or not self._is_whole(x) or np.ptp(self._numbers[x]) == 0
        ]
        plausible = [x for x in plausible if not self._is_highest_of(x, [*named, *plausible])]
        if unsure := [name for name in plausible if name not in sure]:
            cause = (
                f"The set of scores is unclear: no true label is {quoted(unsure, 200)}, so "
                "those may or may not be labels"
            )
            raise self.unclear(
                Need(cause, "--score-column, which takes a range such as FIRST..LAST")
            )
        return [*named, *plausible]

    def _is_highest_of(self, name: str, among: Sequence[str]) -> bool:
        """Whether a column always equals the highest of the other columns, to two decimals."""
        highest = np.max([self._numbers[x] for x in among if x != name], axis=0)
        return np.allclose(self._numbers[name], highest, rtol=0, atol=0.0051, equal_nan=True)
