"""How `uq_confidence` gets scores out of a component that is not ours."""

from collections.abc import Sequence
from typing import Any, Protocol

from spacy.tokens import Doc
from thinc.api import Model

from ...core.predictions import Task
from .fingerprint import Host


class Reader(Protocol):
    """Made for one component, and made again if that is replaced."""

    def __init__(self, pipe: Any, host: Host) -> None: ...

    @classmethod
    def accepts(cls, pipe: object) -> bool: ...

    @property
    def task(self) -> Task: ...

    @property
    def labels(self) -> Sequence[str]: ...

    @property
    def models(self) -> Sequence[Model]:
        """Those whose weights the scores depend on."""

    def annotated(self, docs: Sequence[Doc], labels: Sequence[str]) -> list[Doc]:
        """The Docs that the component has run on, and the empty ones."""

    def score(self, docs: Sequence[Doc], labels: tuple[str, ...]) -> list[Any]:
        """`Scores` for those that are not empty."""
