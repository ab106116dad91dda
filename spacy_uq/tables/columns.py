"""Which columns of a table of answers hold the scores, the predicted label and the true one."""

import math
import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ..files.read.columns import LABEL_NAMES, TEXT_NAMES, is_blank, plain_name
from ..files.rows import DataError, Record, quoted

_TRUE_NAMES = (
    "gold", "gold label", "truth", "ground truth", "true", "true label", "y true", "actual",
    "expected", "correct answer", "correct label", "human label", "reference",
)  # fmt: skip
_PREDICTED_NAMES = (
    "prediction", "predicted", "predicted label", "pred", "pred label", "y pred", "model answer",
    "model label", "llm answer", "llm label", "guess",
)  # fmt: skip
_EITHER_NAMES = (*LABEL_NAMES, "answer")
_SCORE_NAMES = (
    "score", "confidence", "conf", "certainty", "probability", "prob", "proba", "logprob",
    "log prob", "logit",
)  # fmt: skip
HEADINGS = (*_TRUE_NAMES, *_PREDICTED_NAMES, *_SCORE_NAMES)
_SAMPLED_ROWS = 1000
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+(e[+-]?\d+)?", re.IGNORECASE)


def is_plainly_true(name: str) -> bool:
    """Whether a column's name says that it holds true labels, and not a model's."""
    words = plain_name(name).split(" ")
    is_label = words[-1] in _EITHER_NAMES and words[0] in ("true", "gold", "actual", "human")
    return is_label or plain_name(name) in _TRUE_NAMES


def as_number(value: Any) -> float:
    """Read a number, even one written as 0,85 or 85%. Returns NaN if the value is no number."""
    if isinstance(value, str):
        value = value.strip().removesuffix("%").replace("−", "-")
        value = value.replace(",", ".") if _DECIMAL_COMMA.fullmatch(value.strip()) else value
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


class ScoreColumns:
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
        if name in self.names:
            return self.names.index(name)
        if alike := self._called([plain_name(name)]):
            return self.names.index(alike[0])
        if name.isdecimal() and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        raise self._error(f"no column is named {name!r}")

    def _called(self, names: Collection[str]) -> list[str]:
        return [name for name in self.names if plain_name(name) in names]

    def _error(self, cause: str, remedy: str = "") -> DataError:
        columns = f"Its columns are {quoted(self.names, 300)}."
        return DataError(f"{self.place}: {cause}. {columns} {remedy}".strip())

    def _one(self, what: str, flag: str, *choices: Sequence[str]) -> str:
        """Return the one column in the first choice that has any.

        Raises if there are none or several.
        """
        names = next(filter(None, choices), ())
        if len(names) != 1:
            cause = f"could be in any of {quoted(names, 200)}" if names else "is in no known column"
            raise self._error(f"the {what} {cause}", f"Name it with {flag}.")
        return names[0]

    def text(self, taken: Collection[str]) -> list[str]:
        return [
            name for name in self._called(["text"]) or self._called(TEXT_NAMES) if name not in taken
        ]

    def true_label(self, taken: Collection[str]) -> str:
        free = [name for name in self.names if name not in taken]
        either = [x for x in self._called(_EITHER_NAMES) if x in free]
        names_columns = [
            name
            for name in free
            if name not in self._called(_PREDICTED_NAMES)
            and {str(x).strip() for x in self._values[name] if not is_blank(x)} & {*self.numeric}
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
            if other not in self._called(_PREDICTED_NAMES)
            and np.mean([str(value) in labels for value in self._values[other]]) > 0.5
            and (other == name or other in either or other not in self.numeric)
        ]
        return self._one("true label", "--label-column", alike)

    def prediction(self, taken: Collection[str]) -> str:
        choices = (self._called(names) for names in (_PREDICTED_NAMES, _EITHER_NAMES))
        free = ([name for name in names if name not in taken] for names in choices)
        flag = "--prediction-column. If the score is one label's chance, give each label a column"
        return self._one("predicted label", flag, *free)

    def one_score(self, taken: Collection[str]) -> str | None:
        """Find the column of a lone score, or return None if there seems to be none."""
        free = [name for name in self.numeric if name not in taken]
        named = [name for name in self._called(_SCORE_NAMES) if name in free]
        ending = [name for name in free if plain_name(name).split(" ")[-1] in _SCORE_NAMES]
        return self._one("score", "--score-column", named, ending) if ending else None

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
        if most < min(2, len(labels)):
            return {}
        (before, after), *rivals = best = sorted(x for x in counts if counts[x] == most)
        if rivals:
            patterns = " or ".join(f"{before}LABEL{after}" for before, after in best)
            raise self._error(f"the scores could be {patterns}", "Name them with --score-column.")
        found = {}
        for spelt, name in name_of.items():
            if spelt.startswith(before) and spelt.endswith(after):
                middle = slice(len(before), -len(after) or None)
                found[name] = label_of.get(spelt[middle], name[middle])
        return found

    def without_bystanders(
        self, columns: dict[str, str], labels: Collection[str]
    ) -> dict[str, str]:
        """Drop the columns that are not scores.

        A column that no true label names may be a rare label's, or may be an id or a price. The
        columns whose scores add up are kept.
        """
        sure = [name for name, label in columns.items() if label in labels or label != name]
        whole = {x for x in columns if (self._numbers[x] == self._numbers[x].round()).all()}
        others = [x for x in columns if x not in sure and x not in self._called(_SCORE_NAMES)]
        plausible = [x for x in others if x not in whole or np.ptp(self._numbers[x]) == 0]
        for names in ([*sure, *others], [*sure, *plausible], sure):
            if self._add_up(names):
                return {name: columns[name] for name in columns if name in names}
        if plausible:
            raise self._error(
                f"no true label is {quoted(plausible, 200)}, so those may or may not be labels",
                "Name the scores with --score-column, which takes a range such as FIRST..LAST.",
            )
        return {name: columns[name] for name in sure}

    def _add_up(self, names: Sequence[str]) -> bool:
        """Whether each row adds up, as probabilities, percentages or log-probabilities do."""
        scores = np.array([self._numbers[name] for name in names])
        totals = (
            scores.sum(axis=0),
            scores.sum(axis=0) / 100,
            np.exp(scores.clip(max=1)).sum(axis=0),
        )
        return any(np.mean(np.abs(total - 1) < 0.03) > 0.9 for total in totals)
