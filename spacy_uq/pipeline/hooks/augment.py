"""An augmenter that trains on both the tokenizer's tokens and the corpus's own."""

from collections.abc import Callable, Iterator

import numpy as np
from spacy.attrs import ORTH
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import registry


def add_reference_tokens(nlp: Language, example: Example) -> Iterator[Example]:
    """Yield the example, and then a copy with the corpus's own tokens if those differ.

    A model that has seen only "London", "-", "based" does badly on text that arrives already
    tokenised, with "London-based" as one token.
    """
    yield example
    reference = example.reference
    if not np.array_equal(example.predicted.to_array(ORTH), reference.to_array(ORTH)):
        words, spaces = [t.text for t in reference], [bool(t.whitespace_) for t in reference]
        yield Example(Doc(nlp.vocab, words=words, spaces=spaces), reference)


@registry.augmenters("spacy-uq.ReferenceTokens.v1")
def make_reference_tokens() -> Callable[[Language, Example], Iterator[Example]]:
    return add_reference_tokens
