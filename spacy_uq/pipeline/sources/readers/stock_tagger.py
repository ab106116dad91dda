"""The distributions behind stock `tagger`'s tags."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from spacy.attrs import TAG
from spacy.pipeline import Tagger
from spacy.strings import get_string_id
from spacy.tokens import Doc
from thinc.api import NumpyOps, to_numpy

from ....core.predictions import Task
from ..scores.tags import MISSING, TokenScores
from ..tokens import Tokens, by_token_count, column
from ..validity.host import Host
from .kept_outputs import KeptOutputs
from .protocol import StockReader


class StockTaggerReader(StockReader):
    task: Task = "tagger"
    reads = "tags"

    def __init__(self, pipe: Any, host: Host) -> None:
        super().__init__(pipe, host)
        self._outputs = KeptOutputs.of(pipe.model, zip)

    @classmethod
    def accepts(cls, pipe: object) -> bool:
        return type(pipe) is Tagger  # Subclasses of Tagger set morphology or sentence starts.

    def _has_run_on(self, doc: Doc, labels: Sequence[str]) -> bool:
        return doc.has_annotation("TAG")

    def score(self, docs: Sequence[Doc], labels: tuple[str, ...]) -> list[TokenScores]:
        return [self._score(batch, labels) for batch in by_token_count(docs, len(labels))]

    def _score(self, docs: list[Doc], labels: tuple[str, ...]) -> TokenScores:
        outputs = self._outputs.take(docs, self.pipe.predict)
        probs = np.concatenate([to_numpy(output) for output in outputs])
        layer = self.pipe.model.maybe_get_ref("softmax")
        if layer is not None and not layer.attrs.get("softmax_normalize", True):
            probs = NumpyOps().softmax(probs, inplace=True)
        scores = TokenScores.unrefined(Tokens(docs), labels, probs)
        best, hashes = probs.argmax(axis=1), np.array(list(map(get_string_id, labels)), np.uint64)
        scores.tags = np.where(hashes[best] == column(docs, TAG), best, MISSING)
        return scores
