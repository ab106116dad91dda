"""`uq_cascade`: a fast pipeline drafts, and a strong one is asked where the draft is unsure."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import srsly
from numpy.typing import NDArray
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from ..core.calibration.drift import DriftBaseline
from ..core.calibration.fitted import Calibration
from ..core.predictions import Task
from ..core.saving import from_plain, saved_as, to_plain
from ..pipeline.annotation.writing import Destination
from ..pipeline.components.saved_parts import Parts
from ..pipeline.components.untrained import UntrainedSource
from ..pipeline.judging.collect import Collector
from ..pipeline.judging.scorers import SCORERS
from ..pipeline.sources.inner import InnerPipeline
from ..pipeline.sources.protocol import EndedPromise, Purpose
from ..pipeline.sources.validity.fingerprint import Fingerprint
from . import saving
from .blending import STRONG_ALONE, WEIGHT
from .collectors import ComparingCollector, RepairCollector, WeighingCollector
from .entity_scores import EntityOpinions
from .routing import Routing, RoutingSummary
from .stages import FastStage, question_about
from .strong_stage import StrongStage
from .text_scores import TextOpinions
from .writing import forget_entities, write_cascade_results

_COLLECTORS: dict[Purpose, type[Collector]] = {
    "calibration": WeighingCollector,
    "repair": RepairCollector,
    "evaluation": ComparingCollector,
}


@saved_as("cascade")
@dataclass(frozen=True)
class FittedCascade:
    routing: Routing
    fingerprint: Fingerprint  # The two models, as they were when it was fitted.
    drift: DriftBaseline  # The profile of the drafts of the fitting texts.


class Cascade(UntrainedSource):
    """Made by `spacy_uq.cascade`. Its Docs are the fast pipeline's, whose vocab it shares."""

    fast: FastStage
    strong: StrongStage
    fitted: FittedCascade

    def __init__(self, nlp: Language, name: str) -> None:
        super().__init__(nlp, name)
        self._labels: tuple[str, ...] | None = None
        self._warned = False

    def hold(
        self,
        fast: FastStage,
        strong: StrongStage,
        labels: Sequence[str],
        label_map: Mapping[str, str],
    ) -> None:
        self.fast, self.strong, self.label_map = fast, strong, dict(label_map)
        self._labels = tuple(labels)

    def _require_models(self) -> None:
        if self._labels is None:
            raise ValueError(f"{self.name} holds no models. Make one with spacy_uq.cascade.")

    @property
    def labels(self) -> tuple[str, ...]:
        return self._labels or ()

    @property
    def task(self) -> Task:
        self._require_models()
        return self.fast.source.task

    @property
    def span_group(self) -> str | None:
        return self.fast.source.span_group

    @property
    def has_foreign_labels(self) -> bool:  # type: ignore[override]
        return self.fast.source.has_foreign_labels

    @property
    def sets_doc_ents(self) -> bool:
        return self.task == "ner" and self.span_group is None

    @property
    def inner_pipelines(self) -> Sequence[InnerPipeline]:
        if self._labels is None:
            return ()
        return (
            InnerPipeline("fast", self.fast.nlp, self.fast.source, shares_docs=True),
            InnerPipeline("strong", self.strong.nlp, self.strong.source, shares_docs=False),
        )

    @property
    def failures(self) -> Counter[str]:
        """How often the strong model has failed in this process, by cause."""
        return self.strong.failures

    def trained_on(self, texts: Sequence[str]) -> NDArray:
        return self.fast.source.trained_on(texts) | self.strong.source.trained_on(texts)

    def fingerprint(self) -> Fingerprint:
        parts = {"fast": self.fast.fingerprint(), "strong": self.strong.fingerprint()}

        def of_both(field: str) -> dict[str, Any]:
            tables = ((stage, getattr(own, field) or {}) for stage, own in parts.items())
            return {f"{stage} {key}": x for stage, table in tables for key, x in table.items()}

        weights = (parts["fast"].weights + 3 * parts["strong"].weights) % 2**63
        return Fingerprint(weights, of_both("settings"), of_both("probe") or None)

    def keeps_answers(self, calibration: Calibration | None) -> bool:
        """Whether, under this calibration, each answer is still one model's own."""
        if calibration is None:
            return True
        return calibration.tuned[WEIGHT] == STRONG_ALONE and self.task != "textcat_multilabel"

    def collector_class(self, purpose: Purpose) -> type[Collector]:
        return _COLLECTORS[purpose]

    def drift_baseline(self) -> DriftBaseline:
        """With no calibration, the baseline is the drafts of the texts that it was fitted on."""
        return super().drift_baseline() or self.fitted.drift

    def drift_profiles(self, docs: Iterable[Doc]) -> list[dict[str, NDArray]]:
        if self.calibration.current() is not None:
            return super().drift_profiles(docs)
        return [draft.profile() for draft in self.fast.draft(list(docs))]

    def promises_ended_by(self, calibration: Calibration) -> Sequence[EndedPromise]:
        if self.agreement is None or self.keeps_answers(calibration):
            return ()
        if self.task == "textcat_multilabel":
            reason = (
                "calibrating a multi-label classifier changes the score at which a label is given, "
                "so the cascade may no longer give the labels that the strong model gives."
            )
        else:
            reason = (
                "it now weighs both models' answers, which is more often right on these labels, "
                "and so no longer always follows the strong model."
            )
        return [EndedPromise("agreement", self.agreement, reason)]

    def _models_are_as_fitted(self) -> bool:
        differences = self.fitted.fingerprint.differences(self.calibration.fingerprint())
        if differences and not self._warned and self.fitted.routing.agreement is not None:
            self._warned = True
            warnings.warn(
                f"The models of {self.name} have changed since it was fitted "
                f"({'; '.join(differences)}), so its promise of agreement is withdrawn. Call "
                "spacy_uq.cascade again.",
                stacklevel=2,
            )
        return not differences

    @property
    def agreement(self) -> float | None:
        """The level that is promised, or None if there is none or it has been withdrawn."""
        holds = self._models_are_as_fitted() and self.keeps_answers(self.calibration.current())
        return self.fitted.routing.agreement if holds else None

    @property
    def summary(self) -> RoutingSummary:
        return RoutingSummary(agreement=self.agreement, **self.fitted.routing.figures)

    def consult(
        self, docs: Iterable[Doc], threshold: float
    ) -> Iterator[TextOpinions | EntityOpinions]:
        """Draft the Docs that are not empty, and ask the strong model where the draft is unsure."""
        were_given = cache(self.fast.tokens_were_given)
        for draft in self.fast.draft(list(docs)):
            # A recogniser of the user's own may meet a label for the first time.
            self._labels = labels = tuple(dict.fromkeys([*self.labels, *draft.labels]))
            opinions: TextOpinions | EntityOpinions
            if self.task == "ner":
                opinions = EntityOpinions.of(draft, labels, self.span_group is not None)
            else:
                opinions = TextOpinions.of(draft, self.fast.probs_of(draft), labels)
            unsure = np.flatnonzero(opinions.units.sureness < threshold).tolist()
            places = map(opinions.place_of, unsure)
            questions = [question_about(doc[a:b], were_given(doc)) for doc, a, b in places]
            replies = dict(zip(unsure, self.strong.ask(questions), strict=True))
            yield opinions.with_replies(replies, self.label_map) if replies else opinions

    def _scores(self, docs: Iterable[Doc]) -> tuple[list[Any], Calibration | None]:
        if self.task == "ner":
            forget_entities(docs := list(docs), self.name)
        batches = list(self.consult(docs, self.fitted.routing.threshold))
        # Look the calibration up only now, so that it is checked against a fresh probe.
        calibration = self.calibration.current()
        weight = STRONG_ALONE if calibration is None else calibration.tuned[WEIGHT]
        return [opinions.weighted(weight) for opinions in batches], calibration

    def predict(self, docs: Iterable[Doc]) -> list[Any]:
        return self._scores(docs)[0]

    def annotate(self, docs: Sequence[Doc]) -> None:
        scores, calibration = self._scores(docs)
        if self.fitted.routing.agreement is not None:
            self._models_are_as_fitted()
        where = Destination(self, self.labels, True, getattr(self.fast.source, "spans_key", None))
        write_cascade_results(docs, scores, where, calibration)
        self.fast.finish(docs)

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        if self.span_group is not None:
            return super().score(examples)
        return SCORERS[self.task](examples, component=self.name, labels=self.labels)

    def memory_zone(self, memory: Any = None) -> AbstractContextManager[Any]:
        """Open a zone for the strong pipeline's vocab, which spaCy's own zone does not cover."""
        own = self.strong.nlp.vocab is not self.fast.nlp.vocab
        return self.strong.nlp.memory_zone(memory) if own else nullcontext()

    def _cfg(self) -> dict[str, Any]:
        self._require_models()
        return super()._cfg() | {
            "labels": list(self.labels),
            "label_map": self.label_map,
            "fast": self.fast.component,
            "strong": self.strong.component,
            "known": sorted(self.strong.known or ()),
            "probe": self.strong.probe,
        }

    def _parts(self, exclude: Sequence[str]) -> dict[str, bytes]:
        return super()._parts(exclude) | {"routing": srsly.msgpack_dumps(to_plain(self.fitted))}

    def to_bytes(self, *, exclude: Sequence[str] = ()) -> bytes:
        inner = saving.to_bytes(self.fast.nlp, self.strong.nlp)
        return srsly.msgpack_dumps(self._parts(exclude) | inner)

    def to_disk(self, path: str | Path, *, exclude: Sequence[str] = ()) -> None:
        super().to_disk(path, exclude=exclude)
        saving.to_disk(Path(path), self.fast.nlp, self.strong.nlp)

    def _restore(self, parts: Parts) -> None:
        cfg = parts.cfg()
        fitted = parts.load("routing", lambda data: from_plain(srsly.msgpack_loads(data)))
        fast, second = saving.load_fast(parts, self.host.nlp), saving.load_strong(parts)
        strong = StrongStage(second, cfg["strong"], cfg["known"])
        strong.probe, self._warned = cfg["probe"], False
        self.hold(FastStage(fast, cfg["fast"]), strong, cfg["labels"], cfg["label_map"])
        fingerprint = self.calibration.with_saved_inputs(fitted.fingerprint, parts.folder)
        self.fitted = replace(fitted, fingerprint=fingerprint)
        super()._restore(parts)
