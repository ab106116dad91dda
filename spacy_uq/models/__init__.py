"""Registered architectures: Docs to features, and torch inside thinc."""

# Importing a module registers its architectures.
from . import embed, sentence_encoder, sequence, textcat  # noqa: F401
