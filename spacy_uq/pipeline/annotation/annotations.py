"""Everything that one source has to say about one Doc, ready to be written."""

from dataclasses import dataclass
from typing import NamedTuple

from ...core.results import DocResult, Result
from .token_table import PackedTable


class ScoredEntity(NamedTuple):
    start_char: int
    end_char: int
    text_check: int  # See `attributes.text_check`.
    result: Result


@dataclass(slots=True)
class Annotations:
    result: DocResult
    probs: list[float] | None = None  # A classifier's calibrated probability of each label.
    entities: list[ScoredEntity] | None = None  # Only a recogniser has a list.
    tokens: PackedTable | None = None
