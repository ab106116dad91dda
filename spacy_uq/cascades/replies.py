"""What a cascade asks its strong model, and what it hears back, as plain data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

ERROR, NO_ANSWER, UNKNOWN_LABEL = "error", "no answer", "unknown label"  # The kinds of failure.


class Question(NamedTuple):
    text: str
    words: list[str] | None = None  # Set if the caller gave the tokens, which must then be kept.
    spaces: list[bool] | None = None


class Reply(NamedTuple):
    """What a model says of one text, in the model's own labels and tokens."""

    labels: Sequence[str] = ()
    probs: Any = None  # (labels,) for a classifier, and (tokens, BILUO tags) for a recogniser.
    places: Any = None  # (tokens, 2): the characters at which each token starts and ends.
    entities: Sequence[tuple[int, int, str, float]] = ()  # Start, end, label and confidence.
    failure: str | None = None
    cause: str = ""
