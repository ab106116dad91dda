"""How one component did on labelled examples: the figures behind the table and the report."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from spacy.tokens import Doc, Span
from spacy.training import Example

from ..pipeline.extensions import token_table
from ..pipeline.extensions.attributes import Record, record_of
from ..pipeline.judging import outcomes
from ..pipeline.training.targets import Task
from ..stats.metrics import calibration_error, error_auroc

_UNITS = {"textcat": "texts", "textcat_multilabel": "texts", "ner": "entities", "tagger": "tokens"}


class Verdict(NamedTuple):
    """One prediction. Labels are as the data names them."""

    outcome: outcomes.Outcome
    record: Record
    predicted: list[str]
    true: list[str]


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return _ratio(sum(listed), len(listed))


def _precision_recall_f1(right: int, predicted: int, true: int) -> dict[str, float | None]:
    return {
        "precision": _ratio(right, predicted),
        "recall": _ratio(right, true),
        "f1": _ratio(2 * right, predicted + true),
    }


def _overlapping(doc: Doc, start: int, end: int) -> Span | tuple[()]:
    return doc.char_span(start, end, alignment_mode="expand") or ()


@dataclass
class Assessment:
    """`examples` have been through the pipeline. `summary` is the component's calibration."""

    component: str
    task: Task
    labels: Sequence[str]
    examples: Sequence[Example]
    summary: Mapping[str, Any] = field(default_factory=dict)
    label_map: Mapping[str, str] = field(default_factory=dict)
    unjudged_labels: Collection[str] = ()  # the model's labels that the data does not annotate
    drift: Mapping[str, Any] | None = None

    @property
    def unit(self) -> str:
        return _UNITS[self.task]

    def _named(self, labels: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(self.label_map.get(label, label) for label in labels))

    def _verdict(self, outcome: outcomes.Outcome) -> Verdict:
        item, reference = outcome.item, outcome.example.reference
        if isinstance(item, Doc):
            record = record_of(item, self.component) or {}
            predicted = self._named(record.get("labels", [record["label"]]))
            if self.task == "textcat_multilabel":
                predicted = [label for label in predicted if label in reference.cats]
            return Verdict(outcome, record, predicted, [x for x, v in reference.cats.items() if v])
        if isinstance(item, Span):
            record = record_of(item, self.component) or {}
            under = _overlapping(reference, item.start_char, item.end_char)
            true = [token.ent_type_ for token in under if token.ent_type]
        else:
            record = token_table.read(item)[self.component]
            true = [token.tag_ for token in _overlapping(reference, item.idx, item.idx + len(item))]
        return Verdict(outcome, record, self._named([record["label"]]), list(dict.fromkeys(true)))

    @cached_property
    def verdicts(self) -> list[Verdict]:
        if self.task == "ner":
            found = outcomes.entity_outcomes(self.examples, self.component, self.label_map)
        elif self.task == "tagger":
            found = outcomes.tag_outcomes(
                self.examples, self.component, self.labels, self.label_map
            )
        else:
            found = outcomes.text_outcomes(self.examples, self.component, self.label_map)
        verdicts = map(self._verdict, found)
        return [v for v in verdicts if v.record["label"] not in self.unjudged_labels]

    @cached_property
    def confidence(self) -> np.ndarray:
        return np.array([verdict.outcome.confidence for verdict in self.verdicts], dtype=float)

    @cached_property
    def correct(self) -> np.ndarray:
        return np.array([verdict.outcome.correct for verdict in self.verdicts], dtype=bool)

    def _by_label(self) -> dict[str, Any]:
        predicted = Counter(label for v in self.verdicts for label in v.predicted)
        if self.task == "ner":
            true = Counter(ent.label_ for eg in self.examples for ent in eg.reference.ents)
            right = Counter(v.predicted[0] for v in self.verdicts if v.outcome.correct)
        else:
            true = Counter(label for v in self.verdicts for label in v.true)
            right = Counter(x for v in self.verdicts for x in v.predicted if x in v.true)
        answered = Counter(
            label for v in self.verdicts if v.record["abstain"] is False for label in v.predicted
        )
        per_label = {
            label: {
                "true": true[label],
                "predicted": predicted[label],
                **_precision_recall_f1(right[label], predicted[label], true[label]),
                "answered": _ratio(
                    answered[label], predicted[label] * ("threshold" in self.summary)
                ),
            }
            for label in sorted(true | predicted)
        }
        return {
            **_precision_recall_f1(right.total(), predicted.total(), true.total()),
            "macro_f1": _mean(row["f1"] or 0.0 for row in per_label.values()),
            "per_label": per_label,
        }

    def _covered(self, verdict: Verdict) -> float:
        label_set = self._named(verdict.record["label_set"])
        return sum(label in label_set for label in verdict.true) / len(verdict.true)

    def _candidate_recall(self) -> float | None:
        hits, wanted = [], set(self._named(set(self.labels).difference(self.unjudged_labels)))
        for example in self.examples:
            record = record_of(example.predicted, self.component) or {}
            offered = {
                (c["start_char"], c["end_char"], *self._named([c["label"]]))
                for c in record.get("candidates", ())
            }
            true = (ent for ent in example.reference.ents if ent.label_ in wanted)
            hits += [(ent.start_char, ent.end_char, ent.label_) in offered for ent in true]
        return _mean(hits)

    def _promises(self) -> dict[str, dict[str, Any]]:
        """Each promise of the calibration, beside what these examples show."""
        promises: dict[str, dict[str, Any]] = {}
        if "precision" in self.summary:
            answered = [v.outcome.correct for v in self.verdicts if v.record["abstain"] is False]
            promises["precision"] = {
                "measured": _mean(answered),
                "answered": _ratio(len(answered), len(self.verdicts)),
                "threshold": self.summary["threshold"],
            }
        if "coverage" in self.summary:
            with_sets = [v for v in self.verdicts if v.record["label_set"] is not None]
            promises["coverage"] = {
                "measured": _mean(self._covered(v) for v in with_sets if v.true),
                "mean_set_size": _mean(len(v.record["label_set"]) for v in with_sets),
            }
        if "recall" in self.summary:
            promises["recall"] = {"measured": self._candidate_recall()}
        return {name: {"promised": self.summary[name]} | row for name, row in promises.items()}

    @cached_property
    def figures(self) -> dict[str, Any]:
        """In JSON's types. docs/commands.md explains the keys."""
        return {
            "unit": self.unit,
            "texts": len(self.examples),
            "predictions": len(self.verdicts),
            "calibrated": bool(self.summary),
            "accuracy": _mean(self.correct.tolist()),
            "ece": calibration_error(self.confidence, self.correct),
            "error_auroc": error_auroc(-self.confidence, self.correct),
            **self._by_label(),
            "promises": self._promises(),
            "unjudged_labels": sorted(self.unjudged_labels),
            "drift": self.drift,
        }
