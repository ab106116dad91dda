"""`uanet_ner`."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import ENT_IOB, ENT_KB_ID, ENT_TYPE
from spacy.language import Language
from spacy.strings import get_string_id
from spacy.tokens import Doc
from thinc.api import Model

from ...core.predictions import Task
from ...stats import biluo
from ..extensions.attributes import record_of
from ..extensions.writing import Destination, write_scores
from ..sources.entity_scores import EntityScores
from ..sources.token_scores import MISSING, TokenScores
from ..sources.tokens import Tokens, column
from .sequence import DEFAULT_MODEL, SequencePipe

# spaCy's ENT_IOB codes. A beginning with no type blocks the token from any entity.
_INSIDE, _OUTSIDE, _BEGINS = 1, 2, 3
_ATTRIBUTES = [ENT_IOB, ENT_TYPE, ENT_KB_ID]


@lru_cache(maxsize=16)
def _token_values(labels: tuple[str, ...]) -> NDArray:
    """Each tag's values of `_ATTRIBUTES`."""
    codes = (_BEGINS, _INSIDE, _INSIDE, _BEGINS)
    inside = [(code, get_string_id(label), 0) for label in labels for code in codes]
    return np.array([(_OUTSIDE, 0, 0), *inside], dtype=np.uint64)


class UANetEntityRecognizer(SequencePipe):
    task: Task = "ner"
    scores_class = EntityScores

    def __init__(
        self, nlp: Language, model: Model, name: str, *, spans_key: str | None, **settings: Any
    ) -> None:
        super().__init__(nlp, model, name, **settings)
        self.spans_key = spans_key

    @property
    def tags(self) -> Sequence[str]:
        return biluo.tag_names(self.labels)

    def _set_by_others(self, tokens: Tokens) -> NDArray:
        """The tokens in an entity that is not this component's, or blocked from entities."""
        taken = (tokens.ent_iob == _BEGINS) | (tokens.ent_iob == _INSIDE)
        if taken.any():
            for doc, offset, _ in tokens.ranges():
                for ent in doc.ents:
                    if record_of(ent, self.name):
                        taken[offset + ent.start : offset + ent.end] = False
        return taken

    def decode(self, scores: TokenScores) -> NDArray:
        tokens, log_probs = scores.tokens, np.log(np.maximum(scores.probs, 1e-30))
        if tokens.is_space.any():  # whitespace may lie inside an entity, but not at its edge
            for part in (biluo.BEGIN, biluo.LAST, biluo.UNIT):
                log_probs[tokens.is_space, 1 + part :: 4] = biluo.FORBIDDEN
        if not tokens.ent_iob.any():
            return biluo.best_valid_path(log_probs, tokens.breaks)
        taken = self._set_by_others(tokens)
        log_probs[taken, 0], log_probs[taken, 1:] = 0, biluo.FORBIDDEN
        return np.where(taken, MISSING, biluo.best_valid_path(log_probs, tokens.breaks))

    def count_matches(self, tags: NDArray, targets: NDArray) -> tuple[int, int, int]:
        start, end, _ = biluo.entities(tags)
        masked = np.append(0, np.cumsum(targets == MISSING))
        wrong = np.append(0, np.cumsum(tags != targets))
        judged = masked[end] == masked[start]
        right = wrong[end] == wrong[start]
        return int(right.sum()), int(judged.sum()), len(biluo.entities(targets).start)

    def set_annotations(self, docs: Iterable[Doc], scores: list[TokenScores]) -> None:
        for part in scores:
            values = _token_values(self.labels)[part.tags]
            if (taken := part.tags == MISSING).any():
                values[taken] = column(part.tokens.docs, _ATTRIBUTES)[taken]
            for doc, start, end in part.tokens.ranges():
                doc.from_array(_ATTRIBUTES, values[start:end])  # type: ignore[arg-type]
        where = Destination(self.name, self.task, self.labels, spans_key=self.spans_key)
        write_scores(list(docs), scores, where, self.calibration.current())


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
