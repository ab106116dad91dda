"""The pipelines that a component may hold inside it, as a cascade holds its two models."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from spacy.language import Language


class InnerPipeline(NamedTuple):
    role: str  # Such as "fast". Saved fingerprints name the pipeline's inputs by it.
    nlp: Language
    source: Any  # The `Source` in `nlp` whose predictions are used.
    shares_docs: bool  # Whether it annotates the outer pipeline's own Docs, and not copies.


def inner_pipelines_of(pipe: object) -> Sequence[InnerPipeline]:
    """List the pipelines inside any component. Most have none."""
    return getattr(pipe, "inner_pipelines", ())
