"""An augmenter that trains on both the tokenizer's tokens and the corpus's own."""

from collections.abc import Callable, Iterator

from spacy.language import Language
from spacy.training import Example
from spacy.util import registry

from ..components.targets import on_reference_tokens


def add_reference_tokens(nlp: Language, example: Example) -> Iterator[Example]:
    """Yield the example, and then a copy with the corpus's own tokens if those differ.

    A model with spacy-uq's own word embedding trains on both without this augmenter.
    """
    yield example
    if (other := on_reference_tokens(example)) is not example:
        yield other


@registry.augmenters("spacy-uq.ReferenceTokens.v1")
def make_reference_tokens() -> Callable[[Language, Example], Iterator[Example]]:
    return add_reference_tokens
