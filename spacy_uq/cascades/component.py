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
from ..pipeline.judging.scorers import SCORERS
from ..pipeline.sources.protocol import Source
from ..pipeline.sources.validity.fingerprint import Fingerprint
from . import inner_pipelines
from .blending import STRONG_ALONE
from .entity_scores import EntityChain
from .routing import Routing, RoutingSummary
from .stages import FastStage, Question, StrongStage
from .text_scores import TextChain
from .writing import forget_entities, write_chain

WEIGHT = "strong_weight"


@saved_as("cascade")
@dataclass(frozen=True)
class Fitted:
    routing: Routing
    fingerprint: Fingerprint  # of the two models, when it was fitted
    drift: DriftBaseline  # of the drafts


class Cascade(UntrainedSource):
    """Made by `spacy_uq.cascade`. Its Docs are the fast pipeline's, whose vocab it shares."""

    fast: FastStage
    strong: StrongStage
    fitted: Fitted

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
    def pipelines(self) -> tuple[Language, Language]:
        return self.fast.nlp, self.strong.nlp

    @property
    def inner_sources(self) -> dict[str, Source]:
        return {"fast": self.fast.source, "strong": self.strong.source}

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
        """Whether what is sent on gets the strong model's answer, and the rest the draft."""
        if calibration is None:
            return True
        return calibration.tuned[WEIGHT] == STRONG_ALONE and self.task != "textcat_multilabel"

    def _models_are_as_fitted(self) -> bool:
        differences = self.fitted.fingerprint.differences(self.calibration.fingerprint())
        if differences and not self._warned and self.fitted.routing.agreement is not None:
            self._warned = True
            warnings.warn(
                f"{self.name} has other models than it was fitted with ({'; '.join(differences)}), "
                "so its promise of agreement is withdrawn. Call spacy_uq.cascade again.",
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

    def chains(self, docs: Iterable[Doc], threshold: float) -> Iterator[TextChain | EntityChain]:
        """For the Docs that are not empty, with the strong model asked in one batch for each."""
        were_given = cache(self.fast.tokens_were_given)
        for draft in self.fast.draft(list(docs)):
            # A recogniser of the user's own may meet a label for the first time.
            self._labels = labels = tuple(dict.fromkeys([*self.labels, *draft.labels]))
            chain: TextChain | EntityChain
            if self.task == "ner":
                chain = EntityChain.of(draft, labels, self.span_group is not None)
            else:
                chain = TextChain.of(draft, self.fast.probs_of(draft), labels)
            unsure = np.flatnonzero(chain.units.sureness < threshold).tolist()
            places = map(chain.place_of, unsure)
            questions = [Question.of(doc[start:end], were_given(doc)) for doc, start, end in places]
            replies = dict(zip(unsure, self.strong.ask(questions), strict=True))
            yield chain.told(replies, self.label_map) if replies else chain

    def _scores(self, docs: Iterable[Doc]) -> tuple[list[Any], Calibration | None]:
        if self.task == "ner":
            forget_entities(docs := list(docs), self.name)
        chains = list(self.chains(docs, self.fitted.routing.threshold))
        calibration = self.calibration.current()  # only now, with a fresh probe of the strong model
        weight = STRONG_ALONE if calibration is None else calibration.tuned[WEIGHT]
        return [chain.weighted(weight) for chain in chains], calibration

    def predict(self, docs: Iterable[Doc]) -> list[Any]:
        return self._scores(docs)[0]

    def annotate(self, docs: Sequence[Doc]) -> None:
        scores, calibration = self._scores(docs)
        if self.fitted.routing.agreement is not None:
            self._models_are_as_fitted()
        where = Destination(self, self.labels, True, getattr(self.fast.source, "spans_key", None))
        write_chain(docs, scores, where, calibration)
        self.fast.finish(docs)

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        if self.span_group is not None:
            return super().score(examples)
        return SCORERS[self.task](examples, component=self.name, labels=self.labels)

    def memory_zone(self, memory: Any = None) -> AbstractContextManager[Any]:
        """spaCy's own zone covers only the vocab that the fast pipeline shares."""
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
        inner = inner_pipelines.to_bytes(self.fast.nlp, self.strong.nlp)
        return srsly.msgpack_dumps(self._parts(exclude) | inner)

    def to_disk(self, path: str | Path, *, exclude: Sequence[str] = ()) -> None:
        super().to_disk(path, exclude=exclude)
        inner_pipelines.to_disk(Path(path), self.fast.nlp, self.strong.nlp)

    def _restore(self, parts: Parts) -> None:
        cfg = parts.cfg()
        fitted = parts.load("routing", lambda data: from_plain(srsly.msgpack_loads(data)))
        fast, second = inner_pipelines.restore(parts, self.host.nlp)
        strong = StrongStage(second, cfg["strong"], cfg["known"])
        strong.probe, self._warned = cfg["probe"], False
        self.hold(FastStage(fast, cfg["fast"]), strong, cfg["labels"], cfg["label_map"])
        fingerprint = self.calibration.with_saved_inputs(fitted.fingerprint, parts.folder)
        self.fitted = replace(fitted, fingerprint=fingerprint)
        super()._restore(parts)
