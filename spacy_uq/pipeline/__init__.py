"""Components, extensions and scorers: Docs in, annotations out."""

# Importing a module registers its factories, scorers, callbacks and augmenters.
from . import augment, confidence, ner, scorers, tagger, textcat, threshold  # noqa: F401
