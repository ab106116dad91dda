"""Where a source's scores go."""

from collections.abc import Sequence
from typing import NamedTuple

from ..sources.protocol import Source


class Destination(NamedTuple):
    source: Source
    labels: Sequence[str]
    sets_cats: bool = False  # False where they are another component's
    spans_key: str | None = None  # a span group that also gets the entities

    @property
    def component(self) -> str:
        """The key in `._.uq`."""
        return self.source.filed_under
