"""What a cascade's two pipelines share, and the fast one, which drafts on the Doc itself."""

import json
import zlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import ORTH
from spacy.language import Language
from spacy.tokens import Doc, Span

from ..core.calibration.calibrators import EachLabel
from ..core.predictions import Detail
from ..core.promises import LabelPrecision
from ..core.promises.protocol import Promise
from ..core.timing import Stopwatch
from ..pipeline.sources.protocol import Source
from ..pipeline.sources.validity.fingerprint import Fingerprint
from ..pipeline.sources.validity.reads_and_writes import is_users_own
from .replies import Question


class Stage:
    """One of a cascade's pipelines. `component` names the source in it that gives the answers."""

    def __init__(self, nlp: Language, component: str) -> None:
        self.nlp, self.component = nlp, component
        self.stopwatch = Stopwatch()

    @property
    def source(self) -> Source:
        return self.nlp.get_pipe(self.component)  # type: ignore[return-value]

    @property
    def before(self) -> list[str]:
        return self.nlp.pipe_names[: self.nlp.pipe_names.index(self.component)]

    @property
    def after(self) -> list[str]:
        return self.nlp.pipe_names[len(self.before) + 1 :]

    @property
    def words_a_second(self) -> float | None:
        return self.stopwatch.words_a_second if self.stopwatch.words else None

    def _deciding_calibrator(self) -> Any:
        """Return the calibrator if it changes the model's answers, as a multi-label one does."""
        if self.source.task != "textcat_multilabel":
            return None
        return (calibration := self.source.calibration.current()) and calibration.calibrator

    def _label_precision(self) -> Promise | None:
        """Return the promise that holds some of a multi-label model's labels back, if any."""
        calibration = self.source.calibration.current()
        return None if calibration is None else calibration.promises.get(LabelPrecision.name)

    def probs_of(self, scores: Any) -> NDArray:
        """Return a classifier's probabilities.

        A multi-label model's are clipped, so that exactly its chosen labels have 0.5 or more.
        """
        if (calibrator := self._deciding_calibrator()) is None:
            return scores.measures.probs
        predictions = scores.predictions(Detail(signals=True))
        answers = calibrator.apply(predictions)
        if promise := self._label_precision():
            answers = promise.apply(predictions, answers)
        return np.where(answers.chosen, answers.probs.clip(0.5), answers.probs.clip(0, 0.499))

    def _settings_of_earlier_components(self) -> dict[str, int]:
        """Checksum the settings of each earlier component that the user wrote."""
        pipes = ((name, self.nlp.get_pipe(name)) for name in self.before)
        return {
            name: zlib.crc32(json.dumps(self.nlp.get_pipe_config(name), sort_keys=True).encode())
            for name, pipe in pipes
            if is_users_own(pipe)
        }

    def fingerprint(self) -> Fingerprint:
        own = self.source.fingerprint()
        own = replace(own, settings={**own.settings, **self._settings_of_earlier_components()})
        if not isinstance(calibrator := self._deciding_calibrator(), EachLabel):
            return own
        if isinstance(promise := self._label_precision(), LabelPrecision):
            own = replace(own, settings={**own.settings, promise.name: str(promise.threshold)})
        return replace(own, weights=own.weights + zlib.crc32(calibrator.curves.tobytes()))


class FastStage(Stage):
    def _run(self, names: Collection[str], docs: Sequence[Doc]) -> None:
        if not names:
            return
        others = [name for name in self.nlp.pipe_names if name not in names]
        for doc, result in zip(docs, self.nlp.pipe(docs, disable=others), strict=True):
            if result is not doc:
                raise ValueError(f"A cascade needs {names} to return the Docs that they are given.")

    def draft(self, docs: Sequence[Doc]) -> Sequence[Any]:
        with self.stopwatch.running(sum(map(len, docs))):
            self._run(self.before, docs)
            return self.source.predict(docs)

    def finish(self, docs: Sequence[Doc]) -> None:
        self._run(self.after, docs)

    def tokens_were_given(self, doc: Doc) -> bool:
        return not np.array_equal(doc.to_array(ORTH), self.nlp.make_doc(doc.text).to_array(ORTH))


def question_about(span: Span, keep_tokens: bool) -> Question:
    if not keep_tokens:
        return Question(span.text)
    spaces = [bool(token.whitespace_) for token in span[:-1]]
    return Question(span.text, [token.text for token in span], [*spaces, False])
