"""The scores that stock `spancat` and `spancat_singlelabel` give to every suggested span."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.pipeline import SpanCategorizer
from spacy.tokens import Doc
from thinc.api import Ragged, to_numpy

from ....core.predictions import Task
from ....core.spans import Spans
from ....stats import biluo
from ..scores.spans import SpanScores
from ..tokens import Tokens, by_token_count
from ..validity.host import Host
from .kept_outputs import KeptOutputs
from .protocol import StockReader

_LOWEST_SCORE = 1e-6  # Spans that score less than this are left out, for speed.


def _by_doc(inputs: tuple[list[Doc], Ragged], scores: Any) -> Iterator[tuple[Doc, Any]]:
    docs, spans = inputs
    cuts = to_numpy(spans.lengths).cumsum()[:-1]
    parts = (np.split(to_numpy(array), cuts) for array in (spans.dataXd, scores))
    return zip(docs, zip(*parts, strict=True), strict=True)


class StockSpancatReader(StockReader):
    task: Task = "ner"

    def __init__(self, pipe: Any, host: Host) -> None:
        super().__init__(pipe, host)
        self._outputs = KeptOutputs.of(pipe.model, _by_doc)

    @classmethod
    def accepts(cls, pipe: object) -> bool:
        return isinstance(pipe, SpanCategorizer)

    @property
    def reads(self) -> str:
        return f"spans:{self.pipe.key}"

    @property
    def _settings(self) -> dict[str, Any]:
        nlp = self._host.nlp
        name = next(name for name, pipe in nlp.components if pipe is self.pipe)
        suggester = sorted(nlp.get_pipe_config(name).get("suggester", {}).items())
        deciding = ("threshold", "max_positive", "allow_overlap")
        return {key: self.pipe.cfg.get(key) for key in deciding} | {"suggester": str(suggester)}

    def _has_run_on(self, doc: Doc, labels: Sequence[str]) -> bool:
        return self.pipe.key in doc.spans

    def score(self, docs: Sequence[Doc], labels: tuple[str, ...]) -> list[SpanScores]:
        return [self._score(Tokens(batch), labels) for batch in by_token_count(docs, len(labels))]

    def _suggested(self, tokens: Tokens) -> tuple[NDArray, NDArray]:
        """Return each suggested span's start and end in the batch, and its score for each label."""
        bounds, scores = [np.zeros((0, 2), int)], [np.zeros((0, self.pipe._n_labels), np.float32)]
        outputs = self._outputs.take(tokens.docs, self.pipe.predict)
        for output, offset in zip(outputs, tokens.bounds.tolist(), strict=False):
            if output is not None:
                bounds.append(output[0].reshape(-1, 2) + offset)
                scores.append(output[1])
        return np.concatenate(bounds), np.concatenate(scores)

    def _score(self, tokens: Tokens, labels: tuple[str, ...]) -> SpanScores:
        bounds, scores = self._suggested(tokens)
        threshold = self.pipe.cfg["threshold"]
        least = scores.max(axis=1) if threshold is None else np.full(len(scores), threshold)
        scores = scores[:, : len(labels)]  # Drop the column for "no label".
        likely = scores >= least.astype(scores.dtype)[:, None]
        row, label = np.nonzero(likely)
        places = zip(*bounds[row].T.tolist(), [labels[i] for i in label.tolist()], strict=True)
        cell_of = dict(zip(places, (row * len(labels) + label).tolist(), strict=True))
        predicted, others = [], []
        for number, (doc, offset, _) in enumerate(tokens.ranges()):
            for span in doc.spans.get(self.pipe.key, ()):
                place = offset + span.start, offset + span.end, span.label_
                if place in cell_of:
                    predicted.append(cell_of.pop(place))
                else:  # The model would not have chosen this span, so something else added it.
                    others.append((number, span.start_char, span.end_char, span.label_))
        rest = (scores >= _LOWEST_SCORE).ravel()
        rest[predicted] = False
        row, label = np.divmod(np.append(predicted, np.flatnonzero(rest)).astype(int), len(labels))
        considered = biluo.Entities(bounds[row, 0], bounds[row, 1], label)
        score = scores[row, label].astype(float)
        return SpanScores.of(tokens, labels, considered, score, len(predicted), Spans.of(others))
