"""What a model says before calibration, and the answers that an application gets after it."""

import math
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import ClassVar, Literal, NamedTuple, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

from ..stats.entropy import binary_entropy, entropy
from ..stats.guarantees import NEVER
from .rows import Rows
from .spans import Spans
from .word_table import HiddenWords, WordTable

Task = Literal["textcat", "textcat_multilabel", "ner", "tagger"]
Reason = Literal["low confidence", "strange text", "no label fits", "model failed"]
REASONS: tuple[Reason, ...] = get_args(Reason)
Classified = TypeVar("Classified", bound="ClassPredictions")


@dataclass(frozen=True)
class Detail:
    """The optional extras that a source should compute. Each costs time or memory."""

    signals: bool = False
    tokens: bool = False  # an entity recogniser's tag for each token
    tag_probs: bool = False  # each token's whole distribution
    words: bool = False  # what redaction reads of each token
    respelt: bool = False  # read those words with composed accents, and caseless text in lower case
    recased: bool = False  # also read the words of a lower-case copy of each text
    near_misses_from: float = math.inf  # the raw score from which a span is listed

    def __or__(self, other: "Detail") -> "Detail":
        return Detail(
            signals=self.signals or other.signals,
            tokens=self.tokens or other.tokens,
            tag_probs=self.tag_probs or other.tag_probs,
            words=self.words or other.words,
            respelt=self.respelt or other.respelt,
            recased=self.recased or other.recased,
            near_misses_from=min(self.near_misses_from, other.near_misses_from),
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Predictions(Rows):
    """A row for each text, token or span that a model has labelled."""

    task: ClassVar[Task]
    unit: ClassVar[str]  # what the rows are, in words
    pooled: ClassVar[bool] = False  # whether a Doc has several rows

    labels: tuple[str, ...]
    label: NDArray  # a position in `labels`
    confidence: NDArray  # the model's own
    # Other features that help to predict whether a row is right.
    signals: dict[str, NDArray] = field(default_factory=dict)
    probs: NDArray | None = None  # (rows, labels)

    def uncalibrated(self) -> "Answers":
        no = np.zeros(len(self), bool)
        return Answers(doc=self.doc, confidence=self.confidence, calibrated=no, probs=self.probs)


@dataclass(frozen=True, kw_only=True, eq=False)
class ClassPredictions(Predictions):
    """A classifier's predictions, with a row for each Doc."""

    unit = "texts"

    probs: NDArray
    entropy: NDArray
    features: NDArray | None = None  # (texts, width), for novelty
    # For training texts that are scored as if they were new: the distance from the other ones.
    distance: NDArray | None = None

    @classmethod
    def of(
        cls: type[Classified],
        labels: tuple[str, ...],
        probs: NDArray,
        features: NDArray | None = None,
        entropies: NDArray | None = None,
    ) -> Classified:
        exclusive = cls.task == "textcat"
        if entropies is None:
            entropies = entropy(probs) if exclusive else binary_entropy(probs).sum(axis=1)
        return cls(
            doc=np.arange(len(probs)),
            labels=labels,
            label=probs.argmax(axis=1),
            confidence=raw_confidence(probs, exclusive=exclusive),
            probs=probs,
            entropy=entropies,
            features=features,
        )


def raw_confidence(probs: NDArray, *, exclusive: bool) -> NDArray:
    """A classifier's own chance that its label is right, or else that its whole set is."""
    return probs.max(axis=1) if exclusive else np.maximum(probs, 1 - probs).prod(axis=1)


@dataclass(frozen=True, kw_only=True, eq=False)
class TextPredictions(ClassPredictions):
    """Predictions for texts that each have exactly one true label."""

    task = "textcat"


@dataclass(frozen=True, kw_only=True, eq=False)
class FineTunedPredictions(TextPredictions):
    """A fine-tuned transformer's predictions, whose logits level off as it grows certain.

    They have a class of their own so that they get a different calibrator.
    """


@dataclass(frozen=True, kw_only=True, eq=False)
class LabelSetPredictions(ClassPredictions):
    """Any number of a text's labels are true. A prediction is the whole set."""

    task = "textcat_multilabel"

    def uncalibrated(self) -> "Answers":
        return replace(super().uncalibrated(), chosen=self.probs >= 0.5)


@dataclass(frozen=True, kw_only=True, eq=False)
class ScoredAnswers(Predictions):
    """One predicted label and one score for each text, with no scores for the other labels."""

    task = "textcat"
    unit = "texts"

    score: NDArray  # on any scale


@dataclass(frozen=True, kw_only=True, eq=False)
class PlacedPredictions(Predictions):
    """Predictions that each have a start and an end in the text, in characters."""

    pooled = True

    start: NDArray
    end: NDArray


@dataclass(frozen=True, kw_only=True, eq=False)
class TagPredictions(PlacedPredictions):
    """A row for each token that the model tagged."""

    task = "tagger"
    unit = "tokens"


@dataclass(frozen=True, kw_only=True, eq=False)
class SpanPredictions(PlacedPredictions):
    """A row for each entity. They may overlap."""

    task = "ner"
    unit = "entities"

    near_misses: "SpanPredictions | None" = None  # spans that were nearly predicted
    set_by_others: Spans | None = None  # Entities that another component set, such as a ruler.
    tokens: TagPredictions | None = None  # with BILUO tags
    words: WordTable | None = None


KINDS: dict[Task, type[Predictions]] = {
    kind.task: kind
    for kind in (TextPredictions, LabelSetPredictions, SpanPredictions, TagPredictions)
}


class Decisions(NamedTuple):
    """Whether each row abstains, why it does, and the lowest confidence that is answered."""

    abstain: list[bool | None]
    reason: list[Reason | None]
    threshold: list[float | None]


@dataclass(frozen=True, kw_only=True, eq=False)
class Answers(Rows):
    """A row for each prediction. A calibrator fills the first part, and promises the rest."""

    confidence: NDArray
    calibrated: NDArray  # False for a label that the calibration data lacked: no promise covers it
    probs: NDArray | None = None  # (rows, labels)
    chosen: NDArray | None = None  # for multi-label, (rows, labels)
    tokens: "Answers | None" = None
    novelty: NDArray | None = None

    withheld: NDArray | None = None  # abstains whatever its confidence: strange, or fits no label
    strange: NDArray | None = None  # the rows that are withheld for their novelty
    abstain: NDArray | None = None
    threshold: NDArray | None = None  # the confidence below which a row abstains
    unpromised: NDArray | None = None  # its label was left out of a precision by label
    label_set: NDArray | None = None  # (rows, labels)
    near_misses: SpanPredictions | None = None  # those that are candidates, calibrated
    words: HiddenWords | None = None

    # Where a model that should have answered failed. Such rows abstain, and no promise covers them.
    failed: NDArray | None = None
    failed_docs: Rows | None = None  # A sentence may fail that has no entity, and so no row.

    @property
    def decided(self) -> NDArray:
        """The rows whose `abstain` counts. For the others, a user sees None."""
        return self.calibrated if self.unpromised is None else self.calibrated & ~self.unpromised

    def abstentions(self) -> list[bool | None]:
        """Return each row's `abstain` as users see it. Only a promised precision gives False."""
        if self.failed is None:  # These two cases are the usual ones, and are quicker.
            if self.abstain is None and self.withheld is None:
                return [None] * len(self)
            if self.abstain is not None and all(self.decided.tolist()):
                return self.abstain.tolist()
        flags = np.full(len(self), None, object)
        if self.abstain is not None:
            flags = np.where(self.decided, self.abstain, flags)
        elif self.withheld is not None:
            flags[self.withheld & self.calibrated] = True
        if self.failed is not None:
            flags[self.failed] = True
        return flags.tolist()

    def decisions(self) -> Decisions:
        flags = self.abstentions()
        reasons: list[Reason | None] = [None] * len(flags)
        for row in compress(range(len(flags)), flags):
            reasons[row] = self._reason(row)
        if self.threshold is None:
            return Decisions(flags, reasons, [None] * len(flags))
        thresholds = self.threshold.tolist()
        if None in flags or self.failed is not None:
            thresholds = np.where(self.decided, thresholds, np.array(None)).tolist()
        return Decisions(flags, reasons, thresholds)

    def _reason(self, row: int) -> Reason:
        """Say why a row abstains. A cause that no lower threshold would lift comes first."""
        if self.failed is not None and self.failed[row]:
            return "model failed"
        if self.withheld is None or not self.withheld[row]:
            return "low confidence"
        return "strange text" if self.strange is not None and self.strange[row] else "no label fits"

    def doc_abstentions(self, n_docs: int) -> NDArray:
        """Each Doc's `abstain`: True, False or None.

        It is True if any of the Doc's answers abstains, or if a model failed on any part of it. It
        is False only if a promised precision covers all of its answers.
        """
        flags = np.full(n_docs, None if self.abstain is None else False, object)
        flags[self.doc[~self.decided]] = None
        flags[self.doc[np.array(self.abstentions(), bool)]] = True
        if self.failed_docs is not None:
            flags[self.failed_docs.doc] = True
        return flags

    def withholding(self, rows: NDArray) -> "Answers":
        """Return a copy in which `rows` also abstain, whatever their confidence."""
        return replace(self, withheld=rows if self.withheld is None else rows | self.withheld)

    def with_novelty(self, novelty: NDArray, max_novelty: float | None) -> "Answers":
        if max_novelty is None:
            return replace(self, novelty=novelty)
        strange = novelty > max_novelty
        return replace(self, novelty=novelty, strange=strange).withholding(strange)

    @property
    def answerable(self) -> NDArray:
        """What a threshold is set on: the confidence, or NEVER for a row that is withheld."""
        confidence = self.confidence.astype(float)  # in double precision, as thresholds are
        return confidence if self.withheld is None else np.where(self.withheld, NEVER, confidence)
