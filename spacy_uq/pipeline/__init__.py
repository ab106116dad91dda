"""Components, extensions and scorers: Docs in, annotations out."""

# Importing a module registers its factories, scorers and callbacks.
from . import ner, scorers, tagger, textcat, threshold  # noqa: F401
