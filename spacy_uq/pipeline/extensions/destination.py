"""Where a source's scores go."""

from collections.abc import Sequence
from typing import NamedTuple

from ...core.predictions import Task


class Destination(NamedTuple):
    component: str  # the key in `._.uq`
    task: Task
    labels: Sequence[str]
    sets_cats: bool = False  # False where they are another component's
    spans_key: str | None = None  # a span group that also gets the entities
    span_group: str | None = None  # where the spans are, if not in `doc.ents`
