"""Tells a spaCy application how far to trust each prediction."""

from .pipeline.extensions import register_extensions

__version__ = "0.1.0"
__all__ = ["register_extensions"]
