"""What the readers of custom components share.

A custom component's weights cannot be read. So its fingerprint is its answers to a fixed text,
which is called the probe.
"""

import math
import time
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from spacy.tokens import Doc

from ....core.quoting import quoted
from ..validity.fingerprint import Fingerprint
from ..validity.host import Host

# Saved calibrations hold the answers to this text, so it must never change.
_PROBE = (
    "Maria Jones of Acme Bank in London says that it was not good: I paid $40 for order 88213 on "
    "Monday 3 March, so can you please help me to get the money back?"
)
_QUICK_SECONDS, _LONGEST_WAIT_SECONDS = 0.02, 3600.0
# A quick model is probed at every batch. A slow one waits this many times as long as a probe takes,
# so that probing costs a thousandth of its time.
_WAIT_PER_SECOND = 1000


class CustomReader:
    def __init__(
        self, pipe: Any, host: Host, name: str, reads: str, labels: Sequence[str], probe: bool
    ) -> None:
        self.pipe, self._host, self._name, self.reads = pipe, host, name, reads
        self._given_labels, self._probing = labels, probe
        self._answers: Mapping[str, float] | None = None
        self._probe_seconds, self._next_probe_at = math.inf, -math.inf

    @property
    def _declared_labels(self) -> list[str]:
        own = getattr(self.pipe, "labels", None)
        is_listed = hasattr(own, "__iter__") and not isinstance(own, str)
        return list(map(str, self._given_labels or (own if own is not None and is_listed else ())))

    def annotated(self, docs: Sequence[Doc], labels: Sequence[str]) -> list[Doc]:
        """Keep every Doc. One that has no answer is an error, which `score` explains."""
        return list(docs)

    def _run_on(self, doc: Doc) -> Mapping[str, float]:
        """Call the component, and name each number that it gives."""
        raise NotImplementedError

    def _run_probe(self) -> Mapping[str, float]:
        started, doc = time.perf_counter(), self._host.nlp.make_doc(_PROBE)
        try:
            for _, pipe in self._host.nlp.pipeline:
                if pipe is self.pipe:
                    break
                doc = pipe(doc)
            return self._run_on(doc)
        finally:
            self._probe_seconds = min(self._probe_seconds, time.perf_counter() - started)
            wait = 0.0
            if self._probe_seconds >= _QUICK_SECONDS:
                wait = min(self._probe_seconds * _WAIT_PER_SECOND, _LONGEST_WAIT_SECONDS)
            self._next_probe_at = time.time() + wait

    def _probe_answers(self) -> Mapping[str, float] | None:
        """Return the latest reliable answers to the probe, probing again if that is due."""
        if not self._probing or time.time() < self._next_probe_at:
            return self._answers
        try:
            answers = self._run_probe()
            if self._answers is None and Fingerprint(0, {}, answers).differences(
                Fingerprint(0, {}, self._run_probe())
            ):
                self._probing = False
                self._warn_that_probing_fails("gives the same text different answers")
            else:
                if self._answers is None and len(answers) != 1 and len(set(answers.values())) < 2:
                    self._warn_that_probing_fails("finds nothing in the probe text")
                self._answers = answers
        except Exception as error:  # A custom component may raise anything.
            self._warn_that_probing_fails(f"fails on the probe text ({type(error).__name__})")
        return self._answers

    def _warn_that_probing_fails(self, cause: str) -> None:
        warnings.warn(
            f"{self._name} {cause}, so uq_confidence cannot tell if its model changes. Calibrate "
            "again whenever it does. The probe is one fixed text, which uq_confidence uses to "
            'notice a change. To stop probing, set "probe" to false.',
            stacklevel=2,
        )

    def fingerprint(self) -> Fingerprint:
        return Fingerprint(0, {"reads": self.reads}, self._probe_answers())

    def _probability(self, value: Any, what: str, doc: Doc) -> float:
        try:
            number = float(value)
        except (TypeError, ValueError):
            number = math.nan
        if not 0 <= number <= 1 + 1e-6:
            raise ValueError(
                f"{self._name} gave {what} the score {quoted(value)} in {quoted(doc.text)}. "
                "uq_confidence needs numbers from 0 to 1, such as predict_proba's or a softmax's."
            )
        return min(number, 1.0)
