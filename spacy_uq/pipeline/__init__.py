"""Components, sources, extensions and storage: Docs in, annotations out."""

# Importing a module registers its factories, scorers, callbacks, augmenters and tokenizers.
from .components import confidence, huggingface, ner, tagger, textcat  # noqa: F401
from .judging import scorers  # noqa: F401
from .training import augment, threshold, tokenizer  # noqa: F401
