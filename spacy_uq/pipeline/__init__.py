"""Components, sources, extensions and storage: Docs in, annotations out."""

# Importing a module registers its factories, scorers, callbacks and augmenters.
from .components import confidence, huggingface, ner, tagger, textcat  # noqa: F401
from .judging import scorers  # noqa: F401
from .training import augment, threshold  # noqa: F401
