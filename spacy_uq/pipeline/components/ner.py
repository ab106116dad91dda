"""`uanet_ner`: an entity recogniser that refines the tokens it is unsure of."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.language import Language
from spacy.tokens import Doc
from thinc.api import Model

from ...core.predictions import Task
from ...stats import biluo
from ..annotation.answering import annotate_docs
from ..annotation.earlier_entities import surviving_tokens
from ..annotation.tagging import decode_entities, set_entities
from ..annotation.writing import Destination
from ..sources.scores.entities import EntityScores
from ..sources.scores.tags import MISSING, TokenScores
from .overwriting import OverwritesEntities
from .sequence import SequencePipe


class UANetEntityRecognizer(OverwritesEntities, SequencePipe):
    task: Task = "ner"
    scores_class = EntityScores

    def __init__(
        self,
        nlp: Language,
        model: Model,
        name: str,
        *,
        spans_key: str | None,
        overwrite_ents: bool | None,
        **settings: Any,
    ) -> None:
        super().__init__(nlp, model, name, **settings)
        self.spans_key, self.overwrite_ents = spans_key, overwrite_ents

    @property
    def tags(self) -> Sequence[str]:
        return biluo.tag_names(self.labels)

    def decode(self, scores: TokenScores) -> NDArray:
        return decode_entities(scores, self)

    def count_matches(self, tags: NDArray, targets: NDArray) -> tuple[int, int, int]:
        start, end, _ = biluo.entities(tags)
        masked = np.append(0, np.cumsum(targets == MISSING))
        wrong = np.append(0, np.cumsum(tags != targets))
        judged = masked[end] == masked[start]
        right = wrong[end] == wrong[start]
        return int(right.sum()), int(judged.sum()), len(biluo.entities(targets).start)

    def set_annotations(self, docs: Iterable[Doc], scores: list[TokenScores]) -> None:
        for part in scores:
            set_entities(part, surviving_tokens(part, self.name))
        where = Destination(self, self.labels, spans_key=self.spans_key)
        annotate_docs(list(docs), scores, where, self.calibration.current())
