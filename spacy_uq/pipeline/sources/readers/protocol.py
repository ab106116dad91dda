"""How `uq_confidence` gets scores out of a component that is not ours."""

from collections.abc import Sequence
from typing import Any, Protocol

from spacy.tokens import Doc
from thinc.api import Model

from ....core.predictions import Task
from ....models.task import misses_its_encoder
from ..validity.fingerprint import Fingerprint, WeightsChecksum
from ..validity.host import Host


class ComponentReader(Protocol):
    """Gets the scores of one component. A new reader is made if that component is replaced."""

    pipe: Any

    @property
    def task(self) -> Task: ...

    @property
    def reads(self) -> str:
        """Where the component leaves its answers, as a value of `uq_confidence`'s `reads`."""

    @property
    def labels(self) -> Sequence[str]: ...

    def fingerprint(self) -> Fingerprint: ...

    def annotated(self, docs: Sequence[Doc], labels: Sequence[str]) -> list[Doc]:
        """Keep the Docs that the component has run on, and the empty ones."""

    def score(self, docs: Sequence[Doc], labels: tuple[str, ...]) -> list[Any]:
        """Return `Scores` for the Docs that are not empty."""


def group_in(reads: str) -> str | None:
    """Return KEY if the setting is "spans:KEY", and otherwise None."""
    return reads.removeprefix("spans:") if reads.startswith("spans:") else None


class StockReader(ComponentReader):
    """The base of the readers of spaCy's own components, whose weights can be checksummed."""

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
        """The models whose weights the scores depend on."""
        return [self.pipe.model]

    @property
    def _settings(self) -> dict[str, Any]:
        """The settings that change what the component predicts."""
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
        # The shared encoder is disabled, so the component cannot have run.
        if first and misses_its_encoder(self.pipe.model, first):
            return []
        return [doc for doc in docs if not len(doc) or self._has_run_on(doc, labels)]
