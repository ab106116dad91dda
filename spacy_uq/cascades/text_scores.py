"""A cascade's scores for classifiers: the draft, and the strong model's where it was asked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Doc

from ..core.evidence import Docs
from ..core.predictions import ClassPredictions, Detail, raw_confidence
from ..pipeline.sources.scores.texts import TextScores
from ..stats.calibrators import logit
from ..stats.entropy import Measures, measure
from .blending import STRONG_ALONE, CascadeLabelSets, CascadeTexts
from .replies import Reply
from .routing import Comparison, Units

_SUREST = 12.0  # The largest log-odds, so that a model that says 0 or 1 cannot swamp the other.


def odds(probs: NDArray) -> NDArray:
    return logit(probs).clip(-_SUREST, _SUREST)


def _placed(probs: NDArray, columns: NDArray, rest: NDArray, exclusive: bool) -> NDArray:
    """Move one text's probabilities to the cascade's labels. Several may map to one column."""
    placed = np.zeros_like(rest) if exclusive else rest.copy()
    placed[columns] = 0
    np.maximum.at(placed, columns, probs)
    if not exclusive:
        return placed
    summed = np.bincount(columns, probs, len(rest))
    return summed if summed.argmax() == placed.argmax() else placed / placed.sum()


@dataclass(frozen=True)
class TextOpinions:
    """What the two models have said of some texts, as scores that blend them at `weight`."""

    draft: TextScores  # The fast model's scores, under the cascade's labels.
    second: NDArray  # The strong model's probabilities, or the draft's where it gave none.
    units: Units
    failures: Sequence[str | None]
    weight: float = STRONG_ALONE

    @classmethod
    def of(cls, draft: TextScores, probs: NDArray, labels: tuple[str, ...]) -> "TextOpinions":
        """Start from the draft alone. `probs` come from `Stage.probs_of`."""
        if draft.labels != labels:
            own, probs = probs, np.zeros((len(probs), len(labels)), probs.dtype)
            probs[:, list(map(labels.index, draft.labels))] = own
        draft = draft._replace(labels=labels, measures=draft.measures._replace(probs=probs))
        sure = raw_confidence(probs, exclusive=draft.exclusive)
        count, no = len(probs), np.zeros(len(probs), bool)
        units = Units(
            doc=np.arange(count),
            sureness=sure.astype(float),
            size=np.ones(count, int),
            answered=no,
            failed=no,
        )
        return cls(draft, probs, units, [None] * count)

    @property
    def docs(self) -> list[Doc]:
        return self.draft.docs

    @property
    def labels(self) -> tuple[str, ...]:
        return self.draft.labels

    def place_of(self, unit: int) -> tuple[Doc, int, int]:
        return self.docs[unit], 0, len(self.docs[unit])

    def with_replies(
        self, replies: Mapping[int, Reply], label_map: Mapping[str, str]
    ) -> "TextOpinions":
        """Add the strong model's replies, which are keyed by the number of the text."""
        second, failures = self.second.astype(float), list(self.failures)
        answered, failed = np.zeros((2, len(second)), bool)
        columns: dict[tuple[str, ...], NDArray] = {}
        for row, reply in replies.items():
            failures[row], failed[row] = reply.failure, reply.failure is not None
            if not failed[row]:
                if (theirs := tuple(reply.labels)) not in columns:
                    names = (label_map.get(label, label) for label in theirs)
                    columns[theirs] = np.array(list(map(self.labels.index, names)))
                answered[row] = True
                second[row] = _placed(
                    reply.probs, columns[theirs], second[row], self.draft.exclusive
                )
        units = replace(self.units, answered=answered, failed=failed)
        return replace(self, second=second, units=units, failures=failures)

    def weighted(self, weight: float) -> "TextOpinions":
        return replace(self, weight=weight)

    @cached_property
    def measures(self) -> Measures:
        own, rows = self.draft.measures, self.units.answered
        if not rows.any():
            return own
        blend = (1 - self.weight) * own.probs[rows] + self.weight * self.second[rows]
        blended = measure(blend[:, None], exclusive=self.draft.exclusive)
        probs, entropy = own.probs.copy(), own.entropy.copy()
        probs[rows], entropy[rows] = blended.probs, blended.entropy
        return own._replace(probs=probs, entropy=entropy)

    @property
    def _blended(self) -> TextScores:
        return self.draft._replace(measures=self.measures)

    def _decided(self, probs: NDArray) -> NDArray:
        return probs.argmax(axis=1)[:, None] if self.draft.exclusive else probs >= 0.5

    def _agreed(self) -> NDArray:
        same = self._decided(self.draft.measures.probs) == self._decided(self.second)
        return same.all(axis=1)

    def _signals(self) -> dict[str, NDArray]:
        """Compute the calibrator's inputs. The names are saved, so none may change its meaning."""
        answer, both = self._decided(self.measures.probs), self.units.answered

        def support(probs: NDArray) -> NDArray:
            if self.draft.exclusive:
                return both * odds(np.take_along_axis(probs, answer, axis=1)[:, 0])
            return both * odds(np.where(answer, probs, 1 - probs).prod(axis=1))

        return {
            "both_spoke": both,
            "agreed": both & self._agreed(),
            "fast_support": support(self.draft.measures.probs),
            "strong_support": support(self.second),
        }

    def predictions(self, detail: Detail) -> ClassPredictions:
        plain, units = vars(self._blended.predictions(detail)), self.units
        plain["signals"] = self._signals() if detail.signals else {}
        return (CascadeTexts if self.draft.exclusive else CascadeLabelSets)(
            **plain,
            sureness=units.sureness,
            answered=units.answered,
            failed=units.failed,
            units=units,
        )

    def comparison(self, docs: Docs) -> Comparison:
        units = self.units
        return Comparison(
            doc=units.doc,
            sureness=units.sureness,
            agreed=self._agreed() & units.answered,
            draft_only=np.zeros(len(units), bool),
            of_entities=False,
            units=units,
            docs=docs,
        )

    def profile(self) -> dict[str, NDArray]:
        return self._blended.profile()

    def doubt_and_features(self) -> tuple[NDArray, NDArray]:
        return self._blended.doubt_and_features()
