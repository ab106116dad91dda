"""How `uq_confidence` gets scores out of a component that is not ours."""

from collections.abc import Sequence
from typing import Any, Protocol

from spacy.tokens import Doc
from thinc.api import Model

from ....core.predictions import Task
from ....models.task import misses_its_encoder
from ..validity.fingerprint import Fingerprint, Host, WeightsChecksum


class Reader(Protocol):
    """Made for one component, and made again if that is replaced."""

    pipe: Any

    @property
    def task(self) -> Task: ...

    @property
    def reads(self) -> str:
        """Where the component's answers are, as `uq_confidence`'s setting says it."""

    @property
    def labels(self) -> Sequence[str]: ...

    def fingerprint(self) -> Fingerprint: ...

    def annotated(self, docs: Sequence[Doc], labels: Sequence[str]) -> list[Doc]:
        """The Docs that the component has run on, and the empty ones."""

    def score(self, docs: Sequence[Doc], labels: tuple[str, ...]) -> list[Any]:
        """`Scores` for those that are not empty."""


def group_in(reads: str) -> str | None:
    """The key in `doc.spans`, if that is where the answers are."""
    return reads.removeprefix("spans:") if reads.startswith("spans:") else None


class StockReader(Reader):
    """For spaCy's own components, whose weights can be read."""

    def __init__(self, pipe: Any, host: Host) -> None:
        self.pipe, self._host, self._checksum = pipe, host, WeightsChecksum(host)

    @classmethod
    def accepts(cls, pipe: object) -> bool:
        raise NotImplementedError

    @property
    def labels(self) -> Sequence[str]:
        return self.pipe.labels

    @property
    def _models(self) -> Sequence[Model]:
        """Those whose weights the scores depend on."""
        return [self.pipe.model]

    @property
    def _settings(self) -> dict[str, Any]:
        """Those that change what it predicts."""
        return {}

    def _has_run_on(self, doc: Doc, labels: Sequence[str]) -> bool:
        raise NotImplementedError

    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self._checksum.of(self._models), self._settings)

    def annotated(self, docs: Sequence[Doc], labels: Sequence[str]) -> list[Doc]:
        if not self.pipe.labels:
            raise ValueError(
                f"uq_confidence has nothing to score: train or initialize {self.pipe.name} first."
            )
        first = next(filter(len, docs), None)
        if first and misses_its_encoder(self.pipe.model, first):  # that was switched off
            return []
        return [doc for doc in docs if not len(doc) or self._has_run_on(doc, labels)]
