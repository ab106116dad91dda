"""`uanet_ner`."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import ENT_IOB, IS_SPACE
from spacy.language import Language
from spacy.tokens import Doc, Span
from thinc.api import Model

from ..stats import biluo
from .annotate_tokens import annotate_empty, annotate_entities
from .extensions import Writer, record_of
from .gold import MISSING, Task
from .scores import TokenScores, column
from .sequence import DEFAULT_MODEL, SequencePipe

_BEGINS = 3  # spaCy's ENT_IOB code; with no type it blocks the token from any entity


class UANetEntityRecognizer(SequencePipe):
    task: Task = "entity"

    def __init__(
        self, nlp: Language, model: Model, name: str, *, spans_key: str | None, **settings: Any
    ) -> None:
        super().__init__(nlp, model, name, **settings)
        self.spans_key = spans_key

    @property
    def tags(self) -> Sequence[str]:
        return biluo.tag_names(self.labels)

    def _set_by_others(self, doc: Doc) -> tuple[list[Span], list[Span]]:
        """The entities, and the tokens blocked from entities, that are not this component's."""
        begins = np.flatnonzero(doc.to_array(ENT_IOB) == _BEGINS)
        if not len(begins):
            return [], []
        ents = [ent for ent in doc.ents if not record_of(ent, self.name)]
        return ents, [doc[i : i + 1] for i in begins.tolist() if not doc[i].ent_type]

    def decode(self, scores: TokenScores) -> NDArray:
        log_probs = np.log(np.maximum(scores.probs, 1e-30))
        # Whitespace may lie inside an entity, but not at its edge.
        spaces = np.flatnonzero(column(scores.docs, IS_SPACE))
        for part in (biluo.BEGIN, biluo.LAST, biluo.UNIT):
            log_probs[spaces, 1 + part :: 4] = biluo.FORBIDDEN
        taken = np.zeros(len(log_probs), dtype=bool)
        if (column(scores.docs, ENT_IOB) == _BEGINS).any():
            for doc, offset, _ in scores.ranges():
                ents, blocked = self._set_by_others(doc)
                for span in (*ents, *blocked):
                    taken[offset + span.start : offset + span.end] = True
            log_probs[taken, 0], log_probs[taken, 1:] = 0, biluo.FORBIDDEN
        return np.where(taken, MISSING, biluo.best_valid_path(log_probs, scores.breaks))

    def count_matches(self, tags: NDArray, targets: NDArray) -> tuple[int, int, int]:
        start, end, _ = biluo.entities(tags)
        masked = np.append(0, np.cumsum(targets == MISSING))
        wrong = np.append(0, np.cumsum(tags != targets))
        judged = masked[end] == masked[start]
        right = wrong[end] == wrong[start]
        return int(right.sum()), int(judged.sum()), len(biluo.entities(targets).start)

    def set_annotations(self, docs: Iterable[Doc], scores: list[TokenScores]) -> None:
        writer, fit = Writer(self.name), self.calibration.current(self)
        for part in scores:
            others = [self._set_by_others(doc) for doc in part.docs]
            found = annotate_entities(part, writer, self.labels, fit, self.spans_key)
            for doc, spans, (kept, blocked) in zip(part.docs, found, others, strict=True):
                doc.set_ents(kept + spans, blocked=blocked, default="outside")
        annotate_empty(list(docs), writer, fit, self.spans_key)


@Language.factory(
    "uanet_ner",
    assigns=["doc.ents", "token.ent_iob", "token.ent_type", "doc._.uq", "span._.confidence"],
    default_config={
        "model": DEFAULT_MODEL,
        "n_samples": 8,
        "threshold": None,
        "spans_key": None,
        "scorer": {"@scorers": "spacy-uq.EntityScorer.v1"},
    },
    default_score_weights={
        "ents_f": 1.0,
        "ents_p": 0.0,
        "ents_r": 0.0,
        "ents_ece": 0.0,
        "ents_error_auroc": 0.0,
        "ents_per_type": None,
    },
)
def make_ner(
    nlp: Language,
    name: str,
    model: Model,
    n_samples: int,
    threshold: float | None,
    spans_key: str | None,
    scorer: Callable | None,
) -> UANetEntityRecognizer:
    return UANetEntityRecognizer(
        nlp,
        model,
        name,
        n_samples=n_samples,
        threshold=threshold,
        spans_key=spans_key,
        scorer=scorer,
    )
